"""What each kind of feedback hands to the verdict: the evidence on a pair of rankers."""

from typing import NamedTuple

from interleave.statistics import sequential
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Sums, Tallies


def winners_bar(tallies: Tallies, rules: Rules) -> float:
    """The evidence that settles a pair of this experiment."""
    return sequential.winner_threshold(len(tallies.rankers), tallies.rankers_ever, rules.alpha)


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
    firm: int  # the same at sequential.cycle_threshold
    win_rate: float  # for the standings: ties as halves, and the rest shared out by points
    sums: Sums  # what the test was given

    @classmethod
    def from_sums(
        cls, a: str, b: str, searches: int, voters: int, sums: Sums, tallies: Tallies, rules: Rules
    ) -> "Pair":
        """Applies the sequential test. `tallies` only says how many rankers there have been."""
        clicked, wins, losses, total, squares, magnitude = sums
        bar = winners_bar(tallies, rules)
        firm_bar = sequential.cycle_threshold(tallies.rankers_ever, rules.alpha)
        # Dividing first keeps a clean sweep at exactly 1, where rounding could pass it.
        lead = max(-1.0, min(1.0, total / magnitude)) if magnitude else 0.0
        net_wins = (wins + losses) * lead
        return cls(
            *(a, b, searches, voters, wins, losses),
            *sequential.interval(total, squares, magnitude, bar, clicked, rules.min_effect),
            sequential.pair_state(total, squares, magnitude, clicked, bar, rules.min_effect),
            sequential.pair_state(total, squares, magnitude, clicked, firm_bar, rules.min_effect),
            0.5 + net_wins / (2 * voters) if voters else 0.5,
            sums,
        )
