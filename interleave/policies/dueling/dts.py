"""Double Thompson Sampling, D-TS and D-TS+ (Wu and Liu, 2016). They seek a Copeland winner."""

from functools import partial
from math import inf, log
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.bounds import BOUNDS_PARAMETERS, Bounds, learn_bounds, no_bounds
from interleave.policies.dueling.posterior import Posterior, flat_posterior, learn_posterior
from interleave.policies.dueling.votes import Votes, divergence
from interleave.policies.kernel import Kernel, below
from interleave.statistics.rules import Rules

_TRIES = 50  # a sample that so many tries cannot find lies all but at 1/2


class State(NamedTuple):
    plus: bool  # among candidates that tie, D-TS+ takes the one that is cheapest to confirm
    bounds: Bounds
    posterior: Posterior
    defeats: Row  # how many rivals confidently beat each ranker
    recount_at: Row  # the ln t from which that number is out of date
    order: Row  # scratch: all rankers, the candidates first
    wins: Row  # scratch: of the ranker at each place in `order`, in the sampled tournament
    won: Table  # scratch: the sampled results, by those places


def start(k: int, rules: Rules, alpha: float, plus: bool = False) -> State:
    defeats, order, wins = np.zeros((3, k), np.int64)
    won = np.zeros((k, k), np.bool_)
    bounds, posterior = no_bounds(k, alpha), flat_posterior(k)
    return State(plus, bounds, posterior, defeats, np.zeros(k), order, wins, won)


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    learn_bounds(state.bounds, votes, a, b)
    learn_posterior(state.posterior, votes, a, b)
    state.recount_at[a] = state.recount_at[b] = 0.0


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    log_t = log(t)
    candidates = _gather_candidates(state, log_t)
    place = 0
    if candidates > 1:
        _sample_tournament(state, 0, candidates, rng)
        place, level = most_wins(state.wins, candidates, rng)
        if state.plus and level > 1:
            _sample_tournament(state, candidates, votes.k, rng)
            place = _cheapest(state, candidates, place, rng)
    first = state.order[place]
    return first, _sample_rival(state, first, log_t, rng)


def most_wins(wins: Row, count: int, rng: Generator) -> tuple[int, int]:
    """The place of the most among the first `count`, ties at random, and how many tie."""
    most, level = -1, 0
    for place in range(count):
        if wins[place] > most:
            most, level = wins[place], 0
        level += wins[place] == most
    skip = below(level, rng)
    place = 0
    while wins[place] != most or skip > 0:
        skip -= wins[place] == most
        place += 1
    return place, level


def _gather_candidates(state: State, log_t: float) -> int:
    """Puts the rankers with the fewest confident defeats first in `order`, and counts them."""
    defeats, k = state.defeats, len(state.defeats)
    fewest = k
    for ranker in range(k):
        if state.recount_at[ranker] <= log_t:
            row, count, soonest = state.bounds.beaten_until[ranker], 0, inf
            for rival in range(k):
                if row[rival] > log_t:
                    count += 1
                    soonest = min(soonest, row[rival])
            defeats[ranker], state.recount_at[ranker] = count, soonest
        fewest = min(fewest, defeats[ranker])
    candidates, back = 0, k
    for ranker in range(k):
        if defeats[ranker] == fewest:
            state.order[candidates] = ranker
            candidates += 1
        else:
            back -= 1
            state.order[back] = ranker
        state.wins[ranker] = 0
    return candidates


def _sample_tournament(state: State, start: int, stop: int, rng: Generator) -> None:
    """Plays each place from `start` to `stop` against all later ones."""
    order, wins = state.order, state.wins
    for place in range(start, stop):
        ahead, results, count = state.posterior.ahead[order[place]], state.won[place], 0
        for later in range(place + 1, len(order)):
            won = rng.random() < ahead[order[later]]
            results[later] = won
            count += won
            wins[later] += not won
        wins[place] += count


def _cheapest(state: State, candidates: int, best: int, rng: Generator) -> int:
    order, wins, shape = state.order, state.wins, state.posterior.shape
    most, lowest = wins[best], inf
    for place in range(candidates):
        if wins[place] != most:
            continue
        price = 0.0
        for other in range(len(order)):
            if price >= lowest:
                break
            if wins[other] < most:  # a duel with any of the rest costs nothing
                won = state.won[place][other] if place < other else not state.won[other][place]
                i, j = (order[place], order[other]) if won else (order[other], order[place])
                rate = _sample_above_half(shape[i][j], shape[j][i], rng)
                price += (most - wins[other]) / max(divergence(rate), 1e-12)
        if price < lowest:
            best, lowest = place, price
    return best


def _sample_above_half(a: float, b: float, rng: Generator) -> float:
    for _ in range(_TRIES):
        rate = rng.beta(a, b)
        if rate > 0.5:
            return rate
    return 0.5


def _sample_rival(state: State, first: int, log_t: float, rng: Generator) -> int:
    """The best sample against `first`, which stands at 1/2, among those not sure to beat it."""
    shape, beaten_until = state.posterior.shape, state.bounds.beaten_until[first]
    best, highest = first, 0.5
    for rival in range(len(shape)):
        if rival != first and beaten_until[rival] <= log_t:
            rate = rng.beta(shape[rival][first], shape[first][rival])
            if rate > highest:
                best, highest = rival, rate
    return best


DTS = Kernel(start, learn, choose, parameters=BOUNDS_PARAMETERS)
DTS_PLUS = Kernel(partial(start, plus=True), learn, choose, parameters=BOUNDS_PARAMETERS)
