"""What a report holds. `docs/report.md` explains each field."""

from typing import Any

import msgspec
from msgspec import Struct

from interleave.evidence.conversions import ConversionRow
from interleave.evidence.guardrails import Breach
from interleave.evidence.health import Check
from interleave.evidence.planning import Forecast
from interleave.evidence.serving import Serving
from interleave.evidence.weighing import Standings
from interleave.reporting.confirmation import Confirmation, lift_rows
from interleave.reporting.decisions import DecisionRow
from interleave.reporting.sentences import Verdict
from interleave.reporting.tuning import Tuning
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
    coverage: float  # how much of `preference` is owed to results that only one of them had


class RankerRow(Struct, frozen=True):
    name: str
    searches: int
    share: float  # of the traffic; a page is split among its rankers
    failed: int
    short: int
    empty: int  # searches that it found nothing for
    surplus_clicks: int  # on a rival's extra results, where this one ran out
    coverage_clicks: int  # on its own extra results, where a rival ran out
    beats: int
    loses_to: int
    ahead_of: int  # rivals, proven or not; after `loses_to`, it sets the order
    median_ms: int | None  # the upper end of its bucket; None unless we asked the ranker ourselves
    p95_ms: int | None
    suspended: bool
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


class Period(Struct, frozen=True):
    """When the searches were made that the verdict's votes come from."""

    start: str
    end: str
    days: float


class ReportFields(Struct, frozen=True, kw_only=True):
    name: str
    run: int
    ended: str | None  # when the next run began
    feedback: str
    goal: str
    weigh_by: str
    alpha: float
    min_effect: float
    min_days: float
    attribution_hours: float
    control: str | None
    scale: list[Level]
    searches: int
    voters: int
    started: str | None
    latest: str | None
    pending: int  # searches whose attribution window is still open
    period: Period | None
    verdict: Verdict
    decisions: list[DecisionRow]
    forecast: Forecast
    standings: Standings
    rankers: list[RankerRow]
    pairs: list[PairRow]
    health: list[Check]
    breaches: list[Breach]  # of the guardrails
    events: dict[str, int]
    conversions: list[ConversionRow]
    goals: list[Slice]  # by count
    values: list[Slice]  # by value, for each action that has come with one
    segments: list[Slice]
    queries: list[RankerQueries]
    serving: Serving | None = None  # None once the run has ended, or if the log does not say
    tuning: Tuning | None = None
    confirmation: Confirmation | None = None  # the run's latest A/B test
    earlier_confirmations: list[Confirmation] = []

    @property
    def tests(self) -> list[Confirmation]:
        """The run's A/B tests, the earliest first."""
        return [*self.earlier_confirmations, self.confirmation] if self.confirmation else []

    @property
    def running_test(self) -> Confirmation | None:
        """The A/B test that has not ended, though it may be paused."""
        return self.confirmation if self.confirmation and not self.confirmation.ended_by else None

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON values."""
        return dict(msgspec.to_builtins(self))

    def lift_rows(self) -> list[dict[str, Any]]:
        """The metrics of the run's A/B tests as a table."""
        return [row._asdict() for test in self.tests for row in lift_rows(test)]

    def pair_rows(self) -> list[dict[str, Any]]:
        """The pairs as a table. It may be read alone, so it says whether the verdict is final."""
        verdict = "final" if self.verdict.final else "so far"
        rows = {
            (pair.a, pair.b): msgspec.structs.asdict(pair) | {"verdict": verdict}
            for pair in self.pairs
        }
        for part in self.values:
            valued = {(pair.a, pair.b): pair for pair in part.pairs}
            for names, row in rows.items():
                for key in ("preference", "low", "high", "state"):
                    row[f"{part.name}_value_{key}"] = getattr(valued.get(names), key, None)
        return list(rows.values())
