"""Every pair equally often, whatever the votes say: the baseline, and a way to fill the matrix."""

from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel, below, learn_nothing
from interleave.statistics.rules import Rules


class Everyone(NamedTuple):
    rankers: Row
    width: int


def start(k: int, rules: Rules, width: int = 2) -> Everyone:
    return Everyone(np.arange(k), min(width, k))


def choose(state: Everyone, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    a = below(votes.k, rng)
    b = below(votes.k - 1, rng)
    return a, b + 1 if b >= a else b


def propensity(state: Everyone, votes: Votes, t: int, picks: object) -> float:
    return 1 / comb(votes.k, state.width)


def choose_many(state: Everyone, votes: Votes, t: int, rng: Generator) -> tuple[Row, int]:
    rankers = state.rankers
    if state.width < votes.k:
        for place in range(state.width):
            drawn = place + below(votes.k - place, rng)
            rankers[place], rankers[drawn] = rankers[drawn], rankers[place]
    return rankers, state.width


def wide_kernel(width: int) -> Kernel:
    return Kernel(partial(start, width=width), learn_nothing, choose_many, propensity)


KERNEL = Kernel(start, learn_nothing, choose, propensity)
