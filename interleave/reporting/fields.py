"""What a report holds. `docs/report.md` explains each field."""

from typing import Any

import msgspec
from msgspec import Struct

from interleave.evidence.health import Check
from interleave.evidence.planning import Forecast
from interleave.evidence.weighing import Standings
from interleave.reporting.sentences import Verdict
from interleave.statistics.rules import Level


class PairRow(Struct, frozen=True):
    """From the side of `a`, which sorts before `b`."""

    a: str
    b: str
    searches: int
    voters: int
    wins: int
    losses: int
    ties: int
    preference: float | None
    low: float
    high: float
    state: str


class RankerRow(Struct, frozen=True):
    name: str
    searches: int
    share: float  # of the traffic; a page is split among its rankers
    failed: int
    short: int
    surplus_clicks: int  # on a rival's extra results, where this one ran out
    beats: int
    loses_to: int
    ratings: list[int] | None = None  # per level of the scale
    reward: dict[str, float | None] | None = None  # mean, low and high


class Slice(Struct, frozen=True):
    """The overall leader's pairs for one goal or in one segment."""

    name: str
    decides: bool
    exploratory: bool
    searches: int
    leader: str | None  # who is ahead in this slice
    pairs: list[PairRow]


class QueryRow(Struct, frozen=True):
    query: str
    searches: int
    margin: float


class RankerQueries(Struct, frozen=True):
    ranker: str
    best: list[QueryRow]
    worst: list[QueryRow]
    exploratory: bool = True


class ReportFields(Struct, frozen=True, kw_only=True):
    name: str
    feedback: str
    goal: str
    alpha: float
    min_effect: float
    control: str | None
    scale: list[Level]
    searches: int
    voters: int
    started: str | None
    latest: str | None
    verdict: Verdict
    forecast: Forecast
    standings: Standings
    rankers: list[RankerRow]
    pairs: list[PairRow]
    health: list[Check]
    events: dict[str, int]
    goals: list[Slice]
    segments: list[Slice]
    queries: list[RankerQueries]

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values."""
        return dict(msgspec.to_builtins(self))
