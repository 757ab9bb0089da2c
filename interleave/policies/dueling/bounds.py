"""Hoeffding bounds on each pair, kept so that a choice needs no pass over all the pairs."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from interleave.arrays import Row, Table
from interleave.policies.dueling.votes import Votes, score
from interleave.policies.kernel import Parameter

BOUNDS_PARAMETERS = {"alpha": Parameter(0.51, 0.01, 100)}  # the proofs need it above 1/2


class Bounds(NamedTuple):
    alpha: float
    threat: Table  # [i][j]: the rate at which j beats i; 1 while they have not met
    width: Table  # the bound's radius, over sqrt(ln t)
    beaten_until: Table  # [i][j]: i is confidently beaten by j while ln t is below this
    out_until: Row  # the most of each row of beaten_until


def no_bounds(k: int, alpha: float) -> Bounds:
    return Bounds(alpha, 1 - np.eye(k) / 2, np.zeros((k, k)), np.zeros((k, k)), np.zeros(k))


def learn_bounds(bounds: Bounds, votes: Votes, a: int, b: int) -> None:
    won, lost = score(votes, a, b), score(votes, b, a)
    duels = won + lost
    for i, j, deficit in ((a, b, lost - won), (b, a, won - lost)):
        bounds.threat[i][j] = 0.5 + 0.5 * deficit / duels if duels > 0 else 1.0
        bounds.width[i][j] = sqrt(bounds.alpha / duels) if duels > 0 else 0.0
        until = deficit * deficit / (4 * bounds.alpha * duels) if deficit > 0 else 0.0
        row = bounds.beaten_until[i]
        was_most = row[j] == bounds.out_until[i] > until
        row[j] = until
        most = 0.0 if was_most else max(until, bounds.out_until[i])
        for rival in range(votes.k if was_most else 0):
            most = max(most, row[rival])
        bounds.out_until[i] = most


def strongest_rival(bounds: Bounds, first: int, root_log_t: float) -> int:
    """Who has the highest upper bound against `first`, which itself stands at 1/2.

    Ties go to the earliest ranker, as in Komiyama's reference library.
    """
    threat, width = bounds.threat[first], bounds.width[first]
    best, highest = first, 0.0
    for rival in range(len(threat)):
        upper = threat[rival] + root_log_t * width[rival]
        if upper > highest:
            best, highest = rival, upper
    return best
