"""Independent Self-Sparring (Sui, Zhuang, Burdick and Yue, 2017).

Each side of a duel is a Thompson sample over the rankers' win rates against whomever they met.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.votes import Votes, score
from interleave.policies.kernel import Kernel, Parameter
from interleave.statistics.rules import Rules


class State(NamedTuple):
    eta: float
    scores: Table  # as they were when last learnt
    won: Row
    lost: Row


def start(k: int, rules: Rules, eta: float) -> State:
    return State(eta, np.zeros((k, k)), np.ones(k), np.ones(k))


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    for winner, loser in ((a, b), (b, a)):
        now = score(votes, winner, loser)
        gain = state.eta * (now - state.scores[winner][loser])
        state.scores[winner][loser] = now
        state.won[winner] += gain
        state.lost[loser] += gain


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    won, lost = state.won, state.lost
    first = second = 0
    for _ in range(2):
        first, highest = second, -1.0
        for ranker in range(votes.k):
            rate = rng.beta(won[ranker], lost[ranker])
            if rate > highest:
                second, highest = ranker, rate
    if first == second:  # against itself a ranker both wins and loses, and no tally records that
        won[first] += state.eta
        lost[first] += state.eta
    return first, second


KERNEL = Kernel(start, learn, choose, parameters={"eta": Parameter(1, 0.01, 100)})
