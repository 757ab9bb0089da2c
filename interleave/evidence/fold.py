"""Turns events into changes of the tallies, whatever their order.

When a search gains an event it is scored as it was and as it is, and the difference is added: so
late, repeated and orphaned feedback need no special cases.
"""

from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from interleave.evidence.ab_tests.definition import Tests
from interleave.evidence.ab_tests.outcomes import count_arms
from interleave.evidence.conversions import Converted, count_received
from interleave.evidence.events import (
    USER_BYTES,
    Feedback,
    FollowUp,
    Search,
    SearchEvent,
    search_of,
    user_digest,
)
from interleave.evidence.kind import Ballot, PageScore, Vote, Voting, counted_name
from interleave.evidence.latency import count_times
from interleave.evidence.registry import KINDS, kind_of
from interleave.evidence.scoring import FOR_GOAL, count_search, score_search, shape
from interleave.evidence.tuning import TUNING
from interleave.statistics.calendar import DAY, Calendar, Stretch, enter, microseconds
from interleave.statistics.tallies import QUERY_LENGTH, Counts, Totals, add_counts

_NOTHING = PageScore({}, None, {})
_encode = msgspec.msgpack.Encoder().encode


class Change(NamedTuple):
    """The events of one search id, in time order, without and with the newest ones."""

    before: Sequence[SearchEvent]
    after: Sequence[SearchEvent]
    order: int | None = None  # among searches; by default the time


class _Cast(NamedTuple):
    order: int
    ballot: Ballot
    earlier: Ballot | None


class _Box:
    """The ballots of one run and kind of evidence that some changes bring."""

    def __init__(self) -> None:
        self.by_voter: dict[bytes, list[_Cast]] = defaultdict(list)
        self.alone: list[_Cast] = []  # each a vote of its own


class Fold:
    """Collects what some new events change: the totals of each run, votes, and sums by query."""

    def __init__(self, closed: bool = False, tests: Tests = ()) -> None:
        """A voter has one vote in the tallies so far, and another in those of `closed` windows."""
        self._closed = closed
        self._tests = tests
        self.totals: dict[int, Totals] = defaultdict(Totals)
        self.votes: dict[bytes, bytes] = {}
        self._votes_so_far = self.votes
        # (run, ranker, goal, query) -> [searches, margin]
        self.queries: dict[tuple[int, str, str, str], list[int]] = defaultdict(lambda: [0, 0])

    def trailing(self) -> "Fold":
        """The fold of the closed windows, for the changes that this one has had first."""
        fold = Fold(True, self._tests)
        fold._votes_so_far = self.votes
        return fold

    def add_closed(
        self,
        trailing: "Fold",
        changes: Sequence[Change],
        stored_votes: Callable[[set[bytes]], Mapping[bytes, bytes]],
    ) -> list[Change]:
        """Gives two new folds, for the work of one, those changes that count the same in both.

        All must be of closed windows. The ones that it returns are left for `add`.
        """
        keys: dict[int, tuple[bytes | None, bytes | None]] = {}
        for at, change in enumerate(changes):
            if (search := search_of(change.before)) and not (search.arm or search.trial):
                keys[at] = _voter(search, False), _voter(search, True)
        stored = stored_votes({key for both in keys.values() for key in both if key})
        alike = {
            at: (ours, theirs)
            for at, (ours, theirs) in keys.items()
            if not (ours and theirs) or stored.get(ours) == stored.get(theirs)
        }
        self.add(
            [changes[at] for at in alike], lambda own: {k: stored[k] for k in stored.keys() & own}
        )
        for run, totals in self.totals.items():
            trailing.totals[run].add(totals)
        for ours, theirs in alike.values():
            if theirs and ours in self.votes:
                trailing.votes[theirs] = self.votes[ours]
        return [change for at, change in enumerate(changes) if at not in alike]

    def add(
        self,
        changes: Iterable[Change],
        stored_votes: Callable[[set[bytes]], Mapping[bytes, bytes]] = lambda _: {},
        people: Mapping[str, Converted] = {},
    ) -> None:
        """`people` has the orders of those who made these searches, and of any whose changed."""
        for (run, action), more in count_received(people).items() if not self._closed else ():
            add_counts(self.totals[run].counts, {("received", "", "", action, ""): more})
        boxes: dict[tuple[int, Voting], _Box] = defaultdict(_Box)
        shapes: dict[object, list[Search]] = defaultdict(list)
        degraded: list[Search] = []
        tested: list[tuple[Search, Sequence[SearchEvent]]] = []
        uncompared: dict[int, list[Search]] = defaultdict(list)
        for before, after, order in changes:
            search, was_there = search_of(after), bool(before and search_of(before))
            if search and search.repeats:
                continue
            old = self._score(before, -1) if before else _NOTHING
            new = self._score(after, 1)
            if search is None:
                continue
            # Only the tuner reads a tuned page's vote, and it waits for no window.
            if (
                new.ballot is not None
                and new.ballot != old.ballot
                and not (search.trial and self._closed)
            ):
                self._cast(boxes, search, order, new.ballot, old.ballot)
            if search.arm or search.trial:
                tested += [(search, after)] * bool(search.arm)
                uncompared[search.run] += [search] * (not was_there)
                continue
            if not was_there:
                shapes[shape(search)].append(search)
                if search.milliseconds and not self._closed:
                    times = count_times(search, search.milliseconds)
                    add_counts(self.totals[search.run].counts, times)
                if search.degraded and not self._closed:
                    degraded.append(search)
            if more := new.counts.get(FOR_GOAL, 0) - old.counts.get(FOR_GOAL, 0):
                _enter(self.totals[search.run].answered, [search], more)
        for run, searches in uncompared.items():
            _enter(self.totals[run].searched, searches, 1)
        for alike in shapes.values():
            totals = self.totals[alike[0].run]
            add_counts(totals.counts, count_search(alike[0]), len(alike))
            _enter(totals.searched, alike, 1)
        voters = {voter for box in boxes.values() for voter in box.by_voter}
        self.votes.update(stored_votes(voters - self.votes.keys()))
        for (run, voting), box in boxes.items():
            self._count(self.totals[run], voting, box)
        if degraded:
            self._count_failures(degraded, stored_votes)
        if self._tests:

            def known(keys: set[bytes]) -> Mapping[bytes, bytes]:
                return ChainMap(self.votes, self._votes_so_far, dict(stored_votes(keys)))

            self.votes |= count_arms(self._tests, tested, people, known, self.totals, self._closed)

    def _cast(
        self,
        boxes: Mapping[tuple[int, Voting], _Box],
        search: Search,
        order: int | None,
        ballot: Ballot,
        earlier: Ballot | None,
    ) -> None:
        box = boxes[search.run, _voting(search)]
        cast = _Cast(microseconds(search.time) if order is None else order, ballot, earlier)
        voter = _voter(search, self._closed)
        (box.by_voter[voter] if voter else box.alone).append(cast)

    def _count_failures(
        self, searches: list[Search], stored_votes: Callable[[set[bytes]], Mapping[bytes, bytes]]
    ) -> None:
        """Counts the users whom each ranker has failed: one with odd queries counts once."""
        failures = [
            (
                search.run,
                ranker,
                search.user and user_digest(search.user) + _occasion(search.run, ranker),
            )
            for search in searches
            for ranker in (counted_name(search, name) for name in search.degraded)
        ]
        self.votes.update(stored_votes({key for *_, key in failures if key} - self.votes.keys()))
        for run, ranker, key in failures:
            if key not in self.votes:
                add_counts(self.totals[run].counts, {("failed_users", ranker, "", "", ""): 1})
            if key:
                self.votes[key] = b"1"

    def add_query_of(self, events: Sequence[SearchEvent], sign: int) -> None:
        """Only what one search adds to the sums by query."""
        if (search := search_of(events)) and not search.repeats:
            follow_ups = [event for event in events if isinstance(event, FollowUp)]
            self._add_queries(search, score_search(search, follow_ups).margins, sign)

    def _add_queries(self, search: Search, margins: Mapping[str, int], sign: int) -> None:
        for ranker, margin in margins.items():
            if margin and search.query:
                key = search.run, ranker, search.rules.goal, search.query[:QUERY_LENGTH]
                self.queries[key][0] += sign
                self.queries[key][1] += sign * margin

    def _score(self, events: Sequence[SearchEvent], sign: int) -> PageScore:
        search = search_of(events)
        follow_ups = [event for event in events if isinstance(event, FollowUp)]
        if search is None:
            runs = {each.identity(): each.run for each in follow_ups if isinstance(each, Feedback)}
            for run in runs.values():
                add_counts(self.totals[run].counts, {("orphans", "", "", "", ""): sign})
            return _NOTHING
        score = score_search(search, follow_ups)
        if score.counts:
            add_counts(self.totals[search.run].counts, score.counts, sign)
        if score.margins and not self._closed:
            self._add_queries(search, score.margins, sign)
        return score

    def _count(self, totals: Totals, kind: Voting, box: _Box) -> None:
        old: list[Vote] = []
        new: list[Vote] = []
        decode, empty = _decoder(kind), getattr(kind.vote, "__origin__", kind.vote)
        for voter, casts in box.by_voter.items():
            if stored := self.votes.get(voter):
                old.append(decode(stored))
            new.append(vote := decode(stored) if stored else empty())
            for cast in casts:
                kind.cast(vote, *cast)
            self.votes[voter] = _encode(vote)
        for order, ballot, earlier in box.alone:
            for votes, own in ((old, earlier), (new, ballot)):
                if own is not None:
                    votes.append(empty())
                    kind.cast(votes[-1], order, own, None)
        add_counts(totals.counts, kind.count_votes(new))
        if old:
            add_counts(totals.counts, kind.count_votes(old), -1)


def count_stored_votes(
    votes: Mapping[bytes, bytes], run: int, days: Collection[int], closed: bool
) -> Counts:
    """What those of the votes that were cast in this run add to its tallies."""
    counts: Counts = {}
    votings: list[Voting] = [*KINDS.values(), TUNING]
    for kind in votings:
        occasions = {_occasion(run, kind.name, day, closed) for day in (None, *days)}
        if own := [vote for key, vote in votes.items() if key[USER_BYTES:] in occasions]:
            add_counts(counts, kind.count_votes(list(map(_decoder(kind), own))))
    return counts


def _voting(search: Search) -> Voting:
    return TUNING if search.trial else kind_of(search.rules.feedback)


def _voter(search: Search, closed: bool) -> bytes | None:
    """The key of the vote that the search goes into, or None if it is a vote of its own."""
    if search.user is None or search.rules.voter == "search":
        return None
    day = microseconds(search.time) // DAY if search.rules.voter == "user-day" else None
    return user_digest(search.user) + _occasion(search.run, _voting(search).name, day, closed)


@lru_cache(maxsize=256)
def _occasion(*parts: object) -> bytes:
    return blake2b(_encode(parts), digest_size=5).digest()


@cache
def _decoder(kind: Voting) -> Callable[[bytes], Any]:
    return msgspec.msgpack.Decoder(kind.vote).decode


def _enter(calendar: Calendar, searches: list[Search], events: int) -> None:
    days: dict[int, list[int]] = defaultdict(list)
    for time in (microseconds(search.time) for search in searches if search.time):
        days[time // DAY].append(time)
    for times in days.values():
        enter(calendar, Stretch(events * len(times), min(times), max(times)))
