"""Each pair's Beta posterior, for the policies that sample a tournament."""

from math import erfc, log, sqrt
from typing import NamedTuple

import numpy as np

from interleave.arrays import Table
from interleave.policies.dueling.votes import Votes, score


class Posterior(NamedTuple):
    shape: Table  # i's chance against j follows Beta(shape[i][j], shape[j][i])
    ahead: Table  # the mass above 1/2: where only a sample's side matters, a coin will do


def flat_posterior(k: int) -> Posterior:
    return Posterior(np.ones((k, k)), np.full((k, k), 0.5))


def learn_posterior(posterior: Posterior, votes: Votes, a: int, b: int) -> None:
    won, lost = score(votes, a, b) + 1, score(votes, b, a) + 1
    ahead = mass_above_half(won, lost)
    posterior.shape[a][b], posterior.shape[b][a] = won, lost
    posterior.ahead[a][b], posterior.ahead[b][a] = ahead, 1 - ahead


def mass_above_half(a: float, b: float) -> float:
    """P(Beta(a, b) > 1/2) for a, b >= 1, by Peizer and Pratt's normal approximation (1968).

    It takes constant time whatever the counts, and is within 0.005 of the exact value, or
    0.0002 once both are 4 or more.
    """
    if abs(a - b) < 1e-4:
        return 0.5
    ours, theirs, n = a - 0.5, b - 0.5, a + b - 1
    divergence = ours * log(2 * ours / n) + theirs * log(2 * theirs / n)
    lead = 0.5 * (a - b) + 0.01 * (1 / a - 1 / b)
    z = lead / abs(0.5 * (a - b)) * sqrt(2 * max(divergence, 0.0) / (1 + 1 / (6 * n)))
    return 0.5 * erfc(-z / sqrt(2.0))
