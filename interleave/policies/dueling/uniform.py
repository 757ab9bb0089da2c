"""Every pair equally often, whatever the votes say: the baseline, and a way to fill the matrix."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel, below, certain, learn_nothing
from interleave.statistics.rules import Rules


class Everyone(NamedTuple):
    rankers: Row


def start(k: int, rules: Rules) -> Everyone:
    return Everyone(np.arange(k))


def choose(state: Everyone, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    a = below(votes.k, rng)
    b = below(votes.k - 1, rng)
    return a, b + 1 if b >= a else b


def propensity(state: Everyone, votes: Votes, t: int, picks: tuple[int, int]) -> float:
    return 2 / (votes.k * (votes.k - 1))


def choose_all(state: Everyone, votes: Votes, t: int, rng: Generator) -> tuple[Row, int]:
    return state.rankers, votes.k


KERNEL = Kernel(start, learn_nothing, choose, propensity)
MULTILEAVE_KERNEL = Kernel(start, learn_nothing, choose_all, certain)
