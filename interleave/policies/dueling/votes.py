"""The tallies that dueling kernels read."""

from math import log
from typing import NamedTuple

import numpy as np

from interleave.arrays import Table
from interleave.statistics.pair import by_points

# The published policies know no ties. Counted whole, ties would drown the decisive votes; left
# out, two rankers that always tie would look untried for ever and starve every other pair.
TIE_WEIGHT = 0.05


class Votes(NamedTuple):
    """Entry [a][b] is from a's side, in points; both sides of a pair are kept, as floats."""

    k: int
    rankers_ever: int  # the K of the verdict's union bound
    voters: Table  # votes begun, answered or not
    clicked: Table  # votes with any feedback
    wins: Table  # a's losses to b are wins[b][a]
    total: Table
    squares: Table
    magnitude: Table


def no_votes(k: int) -> Votes:
    return Votes(k, k, *np.zeros((6, k, k)))


def set_sums(
    votes: Votes, a: int, b: int, clicked: float, total: float, squares: float, magnitude: float
) -> None:
    """Writes what the test reads of a pair, given from a's side, to both sides."""
    votes.clicked[a][b] = votes.clicked[b][a] = clicked
    votes.total[a][b], votes.total[b][a] = total, -total
    votes.squares[a][b] = votes.squares[b][a] = squares
    votes.magnitude[a][b] = votes.magnitude[b][a] = magnitude


def net_wins(votes: Votes, a: int, b: int) -> float:
    """The wins of a over b less its losses."""
    return by_points(votes.wins[a][b] + votes.wins[b][a], votes.total[a][b], votes.magnitude[a][b])


def score(votes: Votes, a: int, b: int) -> float:
    """The wins of a over b, with its half of their ties."""
    decisive: float = votes.wins[a][b] + votes.wins[b][a]
    ties: float = votes.voters[a][b] - decisive
    return (decisive + net_wins(votes, a, b)) / 2 + 0.5 * TIE_WEIGHT * max(ties, 0.0)


def divergence(rate: float) -> float:
    """The Kullback-Leibler divergence of a coin with this rate from a fair one."""
    if rate <= 0 or rate >= 1:
        return log(2.0)
    return max(rate * log(2 * rate) + (1 - rate) * log(2 * (1 - rate)), 0.0)


def next_pair(a: int, b: int, k: int) -> tuple[int, int]:
    """Steps through the pairs a < b, from (0, 0) and back to it after the last."""
    if b + 1 < k:
        return a, b + 1
    return (a + 1, a + 2) if a + 2 < k else (0, 0)
