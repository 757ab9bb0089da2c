"""Relative Confidence Sampling (Zoghi, Whiteson, de Rijke and Munos, 2014)."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.bounds import (
    BOUNDS_PARAMETERS,
    Bounds,
    learn_bounds,
    no_bounds,
    strongest_rival,
)
from interleave.policies.dueling.posterior import Posterior, flat_posterior, learn_posterior
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel
from interleave.statistics.rules import Rules


class State(NamedTuple):
    bounds: Bounds
    posterior: Posterior
    times_first: Row


def start(k: int, rules: Rules, alpha: float) -> State:
    return State(no_bounds(k, alpha), flat_posterior(k), np.zeros(k, np.int64))


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    learn_bounds(state.bounds, votes, a, b)
    learn_posterior(state.posterior, votes, a, b)


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    first, unbeaten = _sample_champion(state.posterior.ahead, rng)
    if not unbeaten:
        for ranker in range(votes.k):
            if state.times_first[ranker] < state.times_first[first]:
                first = ranker
    state.times_first[first] += 1
    return first, strongest_rival(state.bounds, first, sqrt(log(t)))


def _sample_champion(ahead: Table, rng: Generator) -> tuple[int, bool]:
    """Only a knock-out's survivor can win a whole tournament, so other pairs need no sample."""
    champion, deposed = 0, 0
    for rival in range(1, len(ahead)):
        if rng.random() >= ahead[champion][rival]:
            champion, deposed = rival, champion
    for rival in range(champion):
        if rival != deposed and rng.random() >= ahead[champion][rival]:
            return champion, False
    return champion, True


KERNEL = Kernel(start, learn, choose, parameters=BOUNDS_PARAMETERS)
