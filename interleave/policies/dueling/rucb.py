"""Relative Upper Confidence Bound (Zoghi, Whiteson, Munos and de Rijke, 2014)."""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.merging.page import NOBODY
from interleave.policies.dueling.bounds import (
    BOUNDS_PARAMETERS,
    Bounds,
    learn_bounds,
    no_bounds,
    strongest_rival,
)
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel, below
from interleave.statistics.rules import Rules


class State(NamedTuple):
    bounds: Bounds
    favourite: Row  # one ranker: the last to have been the only hopeful, while it stays one
    others: Row  # scratch: the other hopefuls
    alone_until: Row  # one t: before it, no rival's bound against the favourite reaches 1/2


def start(k: int, rules: Rules, alpha: float) -> State:
    return State(no_bounds(k, alpha), np.array([NOBODY]), np.zeros(k, np.int64), np.zeros(1))


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    learn_bounds(state.bounds, votes, a, b)
    state.alone_until[0] = 0.0


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    if t < state.alone_until[0]:
        return state.favourite[0], state.favourite[0]
    log_t = log(t)
    count = _gather_hopefuls(state, log_t)
    favourite = state.favourite[0]
    if favourite != NOBODY and (count == 0 or rng.random() < 0.5):
        first = favourite
    else:
        first = state.others[below(count, rng)] if count else below(votes.k, rng)
    second = strongest_rival(state.bounds, first, sqrt(log_t))
    if first == second == favourite:
        soonest = 100.0
        for rival in range(votes.k):
            if rival != first:
                soonest = min(soonest, state.bounds.beaten_until[rival][first])
        state.alone_until[0] = exp(soonest)
    return first, second


def _gather_hopefuls(state: State, log_t: float) -> int:
    """Finds those whom nobody confidently beats, and counts the ones besides the favourite."""
    out_until, favourite, count = state.bounds.out_until, state.favourite[0], 0
    if favourite != NOBODY and out_until[favourite] > log_t:
        favourite = NOBODY
    for ranker in range(len(out_until)):
        if out_until[ranker] <= log_t and ranker != favourite:
            state.others[count] = ranker
            count += 1
    if favourite == NOBODY and count == 1:
        favourite, count = state.others[0], 0
    state.favourite[0] = favourite
    return count


def propensity(state: State, votes: Votes, t: int, picks: tuple[int, int]) -> float:
    if t < state.alone_until[0]:
        return 1.0
    log_t = log(t)
    others = state.others[: _gather_hopefuls(state, log_t)]
    favourite = state.favourite[0]
    total = 0.0
    for first, second in {picks, picks[::-1]}:
        if first == favourite:
            leads = 0.5 if others else 1.0
        elif first in others:
            leads = (1.0 if favourite == NOBODY else 0.5) / len(others)
        elif favourite == NOBODY and not others:
            leads = 1 / votes.k
        else:
            continue
        if strongest_rival(state.bounds, first, sqrt(log_t)) == second:
            total += leads
    return total


KERNEL = Kernel(start, learn, choose, propensity, BOUNDS_PARAMETERS)
