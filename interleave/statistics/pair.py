"""What each kind of feedback hands to the verdict: the evidence on a pair of rankers."""

from typing import NamedTuple

from interleave.statistics import sequential
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Sums, Tallies


def winners_bar(tallies: Tallies, rules: Rules) -> float:
    """The evidence that settles a pair of this experiment."""
    return sequential.winner_threshold(len(tallies.rankers), tallies.rankers_ever, rules.alpha)


def by_points(decisive: float, total: float, magnitude: float) -> float:
    """Wins less losses, with the decisive votes shared out by their points.

    Counting them would mislead: between equals, one side may win often by a little and lose
    seldom by a lot.
    """
    # Dividing first keeps a clean sweep at exactly 1, where rounding could pass it.
    return decisive * max(-1.0, min(1.0, total / magnitude)) if magnitude > 0 else 0.0


class Pair(NamedTuple):
    """Everything is from a's side."""

    a: str
    b: str
    searches: int
    voters: int
    wins: int
    losses: int
    preference: float | None  # 1/2 is even; None without any evidence
    low: float
    high: float
    state: int  # OPEN, WON, LOST or EQUIVALENT, at `winners_bar`
    strict: int  # the same at sequential.cycle_threshold
    win_rate: float  # for the standings: ties as halves, and the rest shared out by points
    sums: Sums  # what the test was given

    @classmethod
    def from_sums(
        cls, a: str, b: str, searches: int, voters: int, sums: Sums, tallies: Tallies, rules: Rules
    ) -> "Pair":
        """Applies the sequential test. `tallies` only says how many rankers there have been."""
        clicked, wins, losses, total, squares, magnitude = sums
        bar = winners_bar(tallies, rules)
        strict_bar = sequential.cycle_threshold(tallies.rankers_ever, rules.alpha)
        return cls(
            *(a, b, searches, voters, wins, losses),
            *sequential.interval(total, squares, magnitude, bar, clicked, rules.min_effect),
            sequential.pair_state(total, squares, magnitude, clicked, bar, rules.min_effect),
            sequential.pair_state(total, squares, magnitude, clicked, strict_bar, rules.min_effect),
            0.5 + by_points(wins + losses, total, magnitude) / (2 * voters) if voters else 0.5,
            sums,
        )

    def with_lead_of(self, cautious: "Pair") -> "Pair":
        """Takes on a win that holds on votes which understate this pair's lead."""
        won = sequential.WON if self.sums.total > 0 else sequential.LOST
        if cautious.state != won:
            return self
        strict = won if cautious.strict == won else self.strict
        if won == sequential.WON:
            return self._replace(state=won, strict=strict, low=max(self.low, cautious.low))
        return self._replace(state=won, strict=strict, high=min(self.high, cautious.high))
