"""Borda-UCB (Xu, Honda and Sugiyama, 2019).

A Borda score depends on the weak rankers too. So whenever the highest upper bound is not that of
the most rated ranker, all the others get a page each.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.kernel import Kernel, Parameter, below, learn_nothing
from interleave.policies.ordinal.levels import lead, pool
from interleave.statistics.rules import Rules

_WARM_UP = 10  # ratings of each ranker before any bound is trusted


class Round(NamedTuple):
    alpha: float
    shares: Table
    pooled: Row
    rated: Row
    queue: Row  # the rankers that are still owed a page
    waiting: Row  # one entry: their number


def start(k: int, rules: Rules, alpha: float) -> Round:
    levels = len(rules.scale)
    queue, waiting = np.zeros(k, np.int64), np.zeros(1, np.int64)
    return Round(alpha, np.zeros((k, levels)), np.zeros(levels), np.zeros(k), queue, waiting)


def choose(state: Round, counts: Table, t: int, rng: Generator) -> int:
    queue, rated = state.queue, state.rated
    waiting: int = state.waiting[0]
    if not waiting:
        fewest, most, total = _count(state, counts)
        warm = fewest >= _WARM_UP
        if warm:
            best = _highest_bound(state, total)
            if rated[best] == most:
                return best
        for ranker in range(len(counts)):
            if rated[ranker] < (most if warm else _WARM_UP):
                queue[waiting] = ranker
                waiting += 1
    place = below(waiting, rng)
    chosen: int = queue[place]
    queue[place] = queue[waiting - 1]
    state.waiting[0] = waiting - 1
    return chosen


def _count(state: Round, counts: Table) -> tuple[float, float, float]:
    """Fills in the shares. Gives the fewest and the most ratings of a ranker, and their total."""
    fewest, most, total = np.inf, 0.0, 0.0
    for ranker in range(len(counts)):
        row, shares = counts[ranker], state.shares[ranker]
        rated = 0.0
        for level in range(len(row)):
            rated += row[level]
        for level in range(len(row)):
            shares[level] = row[level] / max(rated, 1.0)
        state.rated[ranker] = rated
        fewest, most, total = min(fewest, rated), max(most, rated), total + rated
    return fewest, most, total


def _highest_bound(state: Round, total: float) -> int:
    rivals = len(state.rated) - 1
    # A bound is a ranker's own radius plus the mean of the others', which leaves this share of its
    # own to tell it apart. With two rankers that would be none, and the policy would be greedy.
    reach = (1 - 1 / rivals if rivals > 1 else 1.0) * sqrt(state.alpha * log(total))
    pool(state.shares, state.pooled)
    best, highest = 0, -np.inf
    for ranker in range(rivals + 1):
        score = lead(state.shares[ranker], state.pooled) / (2 * rivals)
        bound = score + reach / sqrt(state.rated[ranker])
        if bound > highest:
            best, highest = ranker, bound
    return best


KERNEL = Kernel(start, learn_nothing, choose, parameters={"alpha": Parameter(0.5, 1e-6, 100)})
