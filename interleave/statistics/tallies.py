"""The sums that policies and verdicts read: named integer counters.

Integers add up the same in any order, so the running tallies, a rebuild from the log and the
bulk SQL agree exactly. `docs/architecture.md` lists the counters.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from interleave.statistics.calendar import Calendar, enter
from interleave.statistics.feed import Feed
from interleave.statistics.sequential import REVISION_COST
from interleave.statistics.values import VALUED, value_sums

UNIT = 1000  # margins are counted in thousandths of a point
MARGIN_LIMIT = 2.0  # a search's margin, and a vote, are clipped to this many points
VOTE_SEARCHES = 10  # a voter's first searches with feedback on a pair make its vote
QUERIES_SHOWN = 5  # of a ranker's best queries, and of its worst
QUERY_LENGTH = 200  # tallies by query go by this many first characters; a blank query has none

RATING = "rating"  # the goal fed by ratings of single results
COINS = ":coins"  # a pseudo-goal: who got the first credited slot of a voter's first page
SHOWN = ":shown"  # a pseudo-goal: how many more results one team showed on a voter's first page

# Sorts below every character of a name, so versioned names keep the order of plain ones.
VERSION_MARK = "\x1f"

Key = tuple[str, str, str, str, str]
"""(statistic, a, b, topic, segment), with "" where a part does not apply.

`a` alone is a ranker; `a` < `b` is a pair, counted from a's side. `topic` is a goal or a level.
Segment "" holds all traffic.
"""
Counts = dict[Key, int]


def versioned(name: str, fingerprint: str) -> str:
    """The name under which one definition of a ranker is counted."""
    return f"{name}{VERSION_MARK}{fingerprint}" if fingerprint else name


class Sums(NamedTuple):
    """The votes on one pair for one goal, in points, from the first ranker's side."""

    clicked: int  # votes with any feedback for the goal, decisive or not
    wins: int
    losses: int
    total: float
    squares: float  # and something more for the votes that were revised
    magnitude: float  # the sum of absolute values

    def mirrored(self) -> "Sums":
        return self._replace(wins=self.losses, losses=self.wins, total=-self.total)


class Totals(Struct):
    """All that some searches of one run add up to, whichever rankers they were of."""

    counts: Counts = {}
    searched: Calendar = {}
    answered: Calendar = {}  # the feedback for the goal, by the time of its search

    def add(self, other: "Totals") -> None:
        add_counts(self.counts, other.counts)
        for own, more in ((self.searched, other.searched), (self.answered, other.answered)):
            for day in more.values():
                enter(own, day)


def add_counts(counts: Counts, change: Counts, times: int = 1) -> None:
    for key, amount in change.items():
        counts[key] = counts.get(key, 0) + times * amount


@dataclass(frozen=True)
class Tallies:
    """The counters of an experiment, under the plain names of its present rankers."""

    rankers: tuple[str, ...]  # sorted
    counts: Counts = field(default_factory=dict)
    retired: tuple[str, ...] = ()  # a name per removed or redefined ranker that had traffic
    searched: Calendar = field(default_factory=dict)
    answered: Calendar = field(default_factory=dict)
    # Those of the searches whose attribution window has closed; None if that is all of them.
    closed: "Tallies | None" = None
    suspended: tuple[str, ...] = ()  # sorted; their counters are here, but they take no part
    feed: Feed = field(default_factory=Feed)

    @classmethod
    def current(
        cls, totals: Totals, fingerprints: Mapping[str, str], closed: Totals | None = None
    ) -> "Tallies":
        """Keeps the counters of the rankers as `fingerprints` defines them now."""
        names = {versioned(*ranker): ranker[0] for ranker in fingerprints.items()} | {"": ""}
        kept: Counts = {}
        gone = set()
        for (statistic, a, b, topic, segment), value in totals.counts.items():
            if a not in names:
                gone.add(a)
            elif value and b in names:
                kept[statistic, names[a], names[b], topic, segment] = value
        retired = sorted(name.partition(VERSION_MARK)[0] for name in gone)
        rankers = tuple(sorted(fingerprints))
        tallies = cls(rankers, kept, tuple(retired), totals.searched, totals.answered)
        if closed is None:
            return tallies
        settled = replace(cls.current(closed, fingerprints), retired=tallies.retired)
        return replace(tallies, closed=settled)

    def suspending(self, names: Collection[str]) -> "Tallies":
        if not names:
            return self
        return replace(
            self,
            rankers=tuple(name for name in self.rankers if name not in names),
            closed=self.closed and self.closed.suspending(names),
            suspended=tuple(sorted(names)),
        )

    @property
    def rankers_ever(self) -> int:
        """The K of the union bound."""
        return len(self.rankers) + len(self.retired) + len(self.suspended)

    def count(
        self, statistic: str, a: str = "", b: str = "", topic: str = "", segment: str = ""
    ) -> int:
        return self.counts.get((statistic, a, b, topic, segment), 0)

    def sums(
        self, a: str, b: str, goal: str, segment: str = "", shrinks_lead: bool = False
    ) -> Sums:
        """The votes between two rankers, in either order, from a's side. `goal` is a topic."""
        where = (min(a, b), max(a, b), goal, segment)
        if goal.endswith(VALUED):
            sums = Sums(*value_sums(self.counts, where, MARGIN_LIMIT, shrinks_lead))
        else:
            clicked, wins, losses, total, squares, magnitude = (
                self.counts.get((statistic, *where), 0) for statistic in Sums._fields
            )
            squares += round(REVISION_COST * self.counts.get(("revised", *where), 0))
            sums = Sums(clicked, wins, losses, total / UNIT, squares / UNIT**2, magnitude / UNIT)
        return sums if a < b else sums.mirrored()

    def goals(self) -> list[str]:
        """The commonest first."""
        return [topic for topic in self._topics() if not topic.endswith(VALUED)]

    def valued_goals(self) -> list[str]:
        """Those that have come with values."""
        return [topic.removesuffix(VALUED) for topic in self._topics() if topic.endswith(VALUED)]

    def _topics(self) -> list[str]:
        votes: Counter[str] = Counter()
        for (statistic, _, _, topic, segment), count in self.counts.items():
            if statistic == "clicked" and not segment and topic not in (COINS, SHOWN):
                votes[topic] += count
        return sorted(votes, key=lambda goal: (-votes[goal], goal))

    def segments(self) -> list[str]:
        return sorted({segment for *_, segment in self.counts} - {""})


class QueryTally(NamedTuple):
    """What one query earned one ranker for the deciding goal."""

    ranker: str
    query: str
    searches: int  # those with a margin other than 0
    margin: float  # their sum, in points, against whichever rivals it met


class Snapshot(NamedTuple):
    """The tallies at an earlier time: `searches` overall and per ranker, and the goal's sums."""

    time: datetime
    tallies: Tallies
