"""The tallies as of some position in the log, so that nothing need read the log again."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

import msgspec
import zstandard
from msgspec import Struct, field

from interleave.evidence.conversions import has_arms, sent_until
from interleave.evidence.events import Search
from interleave.statistics import slopes
from interleave.statistics.calendar import extent, microseconds, to_time
from interleave.statistics.feed import Feed
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Counts, Tallies, Totals, add_counts
from interleave.stores.repository import Repository

_CURSOR, _FEED = "cursor", "feed"
_PAUSE = 0.005  # seconds in which the writers that waited get their turn


class Series(Struct):
    """Totals, and when the charts want their next point: those come ever further apart."""

    totals: Totals = field(default_factory=Totals)
    searches: int = 0
    next_snapshot: int = 10

    @property
    def room(self) -> int:
        """The searches until then."""
        return max(1, self.next_snapshot - self.searches)

    def add(self, totals: Totals) -> None:
        self.totals.add(totals)
        self.searches += sum(day.events for day in totals.searched.values())

    def remove(self, totals: Totals) -> None:
        """Leaves each day's first and last time as they are, unless nothing of the day is left."""
        own = self.totals
        add_counts(own.counts, totals.counts, -1)
        own.counts = {key: count for key, count in own.counts.items() if count}
        for calendar, gone in ((own.searched, totals.searched), (own.answered, totals.answered)):
            for day, stretch in gone.items():
                if (left := calendar.pop(day, None)) and left.events > stretch.events:
                    calendar[day] = left._replace(events=left.events - stretch.events)
        self.searches -= sum(day.events for day in totals.searched.values())


class Checkpoint(Struct):
    """Of one run."""

    run: int
    position: int = 0  # the events up to here are counted
    so_far: Series = field(default_factory=Series)
    closed: Series = field(default_factory=Series)  # of the searches made up to `closed_until`
    closed_until: int | None = None
    feed: Feed = field(default_factory=Feed)  # like `position`, that of all runs

    def horizon(self, rules: Rules, now: int) -> int:
        """The searches made up to this time may close."""
        totals = self.so_far.totals
        is_tested = bool(self.feed.days) and has_arms(totals.counts)
        return sent_until(self.feed, totals.searched, rules.goal, is_tested, now) - rules.window

    def has_closed(self, search: Search) -> bool:
        return self.closed_until is not None and microseconds(search.time) <= self.closed_until

    def has_open_days(self, until: int) -> bool:
        """Whether a day that ended by then has searches which the closed tallies still lack."""
        closed = self.closed.totals.searched
        return any(
            (self.closed_until or 0) < own.last <= until
            and (day not in closed or closed[day].events < own.events)
            for day, own in self.so_far.totals.searched.items()
        )

    def tallies(self, fingerprints: Mapping[str, str]) -> Tallies:
        tallies = Tallies.current(self.so_far.totals, fingerprints, self.closed.totals)
        return replace(tallies, feed=self.feed)


_decode = msgspec.msgpack.Decoder(Checkpoint).decode
_decode_feed = msgspec.msgpack.Decoder(Feed).decode
_decode_snapshot = msgspec.msgpack.Decoder(tuple[int, Counts]).decode


def load_cursor(repository: Repository) -> int | None:
    """The position that the fold has reached, or None if it has yet to begin."""
    stored = repository.get(_CURSOR)
    return int(stored[_CURSOR]) if stored else None


def load(repository: Repository, run: int) -> Checkpoint:
    stored = repository.get(_CURSOR, _FEED, key := f"tallies/{run}")
    checkpoint = _decode(stored[key]) if key in stored else Checkpoint(run)
    checkpoint.position = int(stored.get(_CURSOR, 0))
    checkpoint.feed = _decode_feed(stored[_FEED]) if _FEED in stored else Feed()
    return checkpoint


def load_feed(repository: Repository) -> Feed:
    return load(repository, 0).feed


def save_feed(repository: Repository, feed: Feed) -> None:
    repository.put({_FEED: msgspec.msgpack.encode(feed)})


class ByRun(dict[int, Checkpoint]):
    """Loads each as it is asked for: an order may belong to a search of any run."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def __missing__(self, run: int) -> Checkpoint:
        return self.setdefault(run, load(self._repository, run))


def load_all(repository: Repository) -> dict[int, Checkpoint]:
    """By run. Only the holder of the fold's turn gets them all as of one position."""
    position = load_cursor(repository) or 0
    found = map(_decode, repository.get_all("tallies/"))
    return {each.run: msgspec.structs.replace(each, position=position) for each in found}


def stored_runs(repository: Repository) -> set[int]:
    return {int(key.removeprefix("tallies/")) for key in repository.keys("tallies/")}


def start_over(repository: Repository) -> None:
    """Sets the tallies to those of the base, in steps so that appends never wait long."""
    while True:
        with repository.saving():
            if not repository.drop_some_sums():
                break
        time.sleep(_PAUSE)
    copied = None
    while True:
        with repository.saving():
            if (copied := repository.query_sums.copy_base(after=copied)) is None:
                repository.copy_base_checkpoints()
                repository.put({_CURSOR: b"0"})
                return
        time.sleep(_PAUSE)


def save(repository: Repository, cursor: int, checkpoints: Iterable[Checkpoint]) -> None:
    records = {_CURSOR: b"%d" % cursor}
    for checkpoint in checkpoints:
        for closed, series in enumerate((checkpoint.so_far, checkpoint.closed)):
            if series.searches >= series.next_snapshot and (days := extent(series.totals.searched)):
                series.next_snapshot = series.searches + max(10, series.searches // 10)
                key = f"history/{checkpoint.run}/{closed}/{series.searches:015}"
                charted = days.last, _charted(series.totals.counts)
                records[key] = zstandard.compress(msgspec.msgpack.encode(charted))
        records[f"tallies/{checkpoint.run}"] = msgspec.msgpack.encode(checkpoint)
    repository.put(records)


def snapshots(repository: Repository, run: int, closed: bool) -> Iterator[tuple[datetime, Totals]]:
    for stored in repository.get_all(f"history/{run}/{closed:d}/"):
        latest, counts = _decode_snapshot(zstandard.decompress(stored))
        yield to_time(latest), Totals(counts)


def _charted(counts: Counts) -> Counts:
    return {
        (statistic, a, b, topic, segment): value
        for (statistic, a, b, topic, segment), value in counts.items()
        if not (segment or topic.startswith(":") or statistic == slopes.STATISTIC)
    }
