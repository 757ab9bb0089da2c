"""`auto` for pages of more than two rankers: the leader, and as many of its rivals as fit."""

from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.dueling import auto
from interleave.policies.dueling.scoreboard import status_of
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel
from interleave.statistics.rules import Rules
from interleave.statistics.verdict import UNDECIDED


class State(NamedTuple):
    pairs: auto.State
    width: int
    picks: Row
    weights: Row  # scratch: of each rival in `picks`


def start(width: int, k: int, rules: Rules) -> State:
    return State(auto.start(k, rules), min(width, k), np.zeros(k, np.int64), np.zeros(k))


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    auto.learn(state.pairs, votes, a, b)


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[Row, int]:
    pairs, width, picks, weights = state
    decided = status_of(pairs.board) != UNDECIDED
    picks[0] = leader = auto.draw_leader(pairs, votes, decided, rng)
    count = 1
    for rival in range(votes.k):
        if rival != leader and (decided or pairs.eligible[leader][rival]):
            picks[count] = rival
            weights[count] = 1.0 if decided else pairs.threats[leader][rival]
            count += 1
    if count <= width:
        return picks, count
    for place in range(1, width):  # a weighted draw without replacement
        total = 0.0
        for later in range(place, count):
            total += weights[later]
        draw, drawn = rng.random() * total - weights[place], place
        while draw >= 0 and drawn < count - 1:
            drawn += 1
            draw -= weights[drawn]
        picks[place], picks[drawn] = picks[drawn], picks[place]
        weights[drawn] = weights[place]
    return picks, width


def propensity(state: State, votes: Votes, t: int, picks: tuple[Row, int]) -> float | None:
    """None where rivals were drawn by weight: that would be a sum over all their orders."""
    pairs, picked = state.pairs, set(picks[0][: picks[1]])
    leaders = pairs.leaders[: pairs.tied[0]]
    if status_of(pairs.board) != UNDECIDED:
        return len(picked.intersection(leaders)) / len(leaders) / comb(votes.k - 1, len(picked) - 1)
    pages = [
        {leader, *(rival for rival in range(votes.k) if pairs.eligible[leader][rival])}
        for leader in leaders
    ]
    return pages.count(picked) / len(pages) if max(map(len, pages)) <= state.width else None


def kernel(width: int) -> Kernel:
    return Kernel(partial(start, width), learn, choose, propensity)
