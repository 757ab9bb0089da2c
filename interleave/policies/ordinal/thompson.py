"""Thompson Condorcet and Thompson Borda sampling (Xu, Honda and Sugiyama, 2019).

Both draw a distribution of ratings for every ranker, and serve the winner of that draw.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.kernel import Kernel, learn_nothing
from interleave.policies.ordinal.levels import draw_shares, lead, pool
from interleave.statistics.rules import Rules

_DRAWS = 8  # where the rankers form a cycle, no number of draws would find a Condorcet winner


class Draw(NamedTuple):
    shares: Table
    pooled: Row


def start(k: int, rules: Rules) -> Draw:
    return Draw(np.zeros((k, len(rules.scale))), np.zeros(len(rules.scale)))


def choose_condorcet(draw: Draw, counts: Table, t: int, rng: Generator) -> int:
    shares = draw.shares
    for _ in range(_DRAWS):
        draw_shares(counts, shares, rng)
        champion = 0
        for rival in range(1, len(shares)):
            if lead(shares[rival], shares[champion]) > 0:
                champion = rival
        # It has beaten all that came after it.
        rival = 0
        while rival < champion and lead(shares[champion], shares[rival]) > 0:
            rival += 1
        if rival == champion:
            return champion
    return _copeland_winner(shares, rng)


def _copeland_winner(shares: Table, rng: Generator) -> int:
    best, most = 0, -1.0
    for ranker in range(len(shares)):
        wins = rng.random()  # breaks ties
        for rival in range(len(shares)):
            wins += lead(shares[ranker], shares[rival]) > 0
        if wins > most:
            best, most = ranker, wins
    return best


def choose_borda(draw: Draw, counts: Table, t: int, rng: Generator) -> int:
    draw_shares(counts, draw.shares, rng)
    pool(draw.shares, draw.pooled)
    best, highest = 0, -np.inf
    for ranker in range(len(counts)):
        score = lead(draw.shares[ranker], draw.pooled)
        if score > highest:
            best, highest = ranker, score
    return best


CONDORCET_KERNEL = Kernel(start, learn_nothing, choose_condorcet)
BORDA_KERNEL = Kernel(start, learn_nothing, choose_borda)
