"""Preference-based racing for the Borda winner (Busa-Fekete et al., 2013).

Each round duels every pair with a ranker that is still in the race. A tie counts half a win, as
in the report's Borda scores.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.merging.page import NOBODY
from interleave.policies.dueling.votes import Votes, net_wins, next_pair
from interleave.policies.kernel import Kernel, Parameter, certain, learn_nothing
from interleave.statistics.rules import Rules


class Schedule(NamedTuple):
    """Rows of one entry each."""

    left: Row
    right: Row
    winner: Row


class State(NamedTuple):
    confidence: float
    rounds: float
    racing: Row
    upper: Row  # scratch
    schedule: Schedule


def start(k: int, rules: Rules, delta: float, rounds: float) -> State:
    confidence = log(2 * k * k * rounds / delta) / 2
    return State(
        confidence,
        rounds,
        np.ones(k, np.bool_),
        np.zeros(k),
        Schedule(*np.array([[0], [0], [NOBODY]])),
    )


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    schedule = state.schedule
    while schedule.winner[0] == NOBODY:
        if schedule.left[0] == schedule.right[0]:
            schedule.winner[0] = _judge_round(state, votes)
        a, b = next_pair(schedule.left[0], schedule.right[0], votes.k)
        schedule.left[0], schedule.right[0] = a, b
        if schedule.winner[0] == NOBODY and a != b and (state.racing[a] or state.racing[b]):
            return a, b
    return schedule.winner[0], schedule.winner[0]


def _judge_round(state: State, votes: Votes) -> int:
    """Drops whoever cannot catch up, and gives the winner if the race is over."""
    leader, best, bar, rounds = NOBODY, -1.0, 0.0, state.rounds
    for ranker in range(votes.k):
        if not state.racing[ranker]:
            continue
        total = lower = upper = 0.0
        for rival in range(votes.k):
            if rival != ranker:
                duels = votes.voters[ranker][rival]
                lead = net_wins(votes, ranker, rival)
                rate = 0.5 + 0.5 * lead / duels if duels > 0 else 0.5
                radius = sqrt(state.confidence / duels) if duels > 0 else 1.0
                total += rate
                lower += max(rate - radius, 0.0)
                upper += min(rate + radius, 1.0)
                rounds = min(rounds, duels)
        state.upper[ranker], bar = upper, max(bar, lower)
        if total > best:
            leader, best = ranker, total
    left = 0
    for ranker in range(votes.k):
        state.racing[ranker] &= state.upper[ranker] >= bar
        left += state.racing[ranker]
    return leader if left == 1 or rounds >= state.rounds else NOBODY


KERNEL = Kernel(
    start,
    learn_nothing,
    choose,
    certain,
    {"delta": Parameter(0.05, 1e-12, 0.5), "rounds": Parameter(1e6, 1, 1e15)},
)
