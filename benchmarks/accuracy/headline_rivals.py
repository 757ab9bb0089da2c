"""The contestants of the headline benchmark. All are judged by the product's own test."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.dueling import auto, dts, survivors
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel, below, learn_nothing
from interleave.simulation.duels import TALLYING
from interleave.simulation.judged import Judged
from interleave.simulation.pages import World, draft_of, new_world, observe_pairs, plays
from interleave.simulation.problem import Environment, Order, Users
from interleave.simulation.searchers import browse, make_searcher
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import WON

Play = Callable[..., int]


class Contestant(NamedTuple):
    kernel: Kernel
    play: Play
    scale: float  # of its margins; a rival's is the power of two that suited it best in tuning
    searches_are_calls: bool = False  # a step serves one search to each ranker
    knows_best: bool = False
    slow: bool = False  # so far behind that one run a set will do


class Turn(NamedTuple):
    pair: Row


def _first_turn(k: int, rules: Rules) -> Turn:
    return Turn(np.zeros(2, np.int64))


def _round_robin(state: Turn, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    a, b = state.pair[0], state.pair[1] + 1
    if b == votes.k:
        a = a + 1 if a + 2 < votes.k else 0
        b = a + 1
    state.pair[0], state.pair[1] = a, b
    return a, b


def _dts_without_self(state: dts.State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    """In place of a self-duel, a rival drawn by its posterior chance of being the better."""
    first, second = dts.choose(state, votes, t, rng)
    if first == second:
        seen = 0.0
        for rival in range(votes.k):
            if rival != first:
                weight = max(state.posterior.ahead[rival][first], 1e-12)
                seen += weight
                if rng.random() * seen <= weight:
                    second = rival
    return first, second


def _first_against_rest(state: auto.State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    for rival in range(1, votes.k):
        if state.board.states[0][rival] != WON:
            return 0, rival
    return 0, 0


def _split_traffic(world: World, picks: Any, rng: Generator, observations: Row, shown: Row) -> int:
    """An A/B round: a search for each ranker, scored by its first click's reciprocal rank."""
    row, count = picks
    judged, answered = world.judged, False
    for place in range(count):
        ranker, query = world.rankers[row[place]], below(len(judged.lists), rng)
        docs, size = judged.lists[query][ranker], judged.lengths[query][ranker]
        answered |= browse(world.searcher, judged.grades, docs, size, rng, world.clicks)
        world.credit[ranker] = 0.0
        for slot in range(size):
            if world.clicks[slot]:
                world.credit[ranker] = 1 / (slot + 1)
                break
        shown[row[place]] += 1
    return observe_pairs(world, row, count, answered, observations)


@cache
def _counting_calls(play_many: Play) -> Play:
    """Makes `shown` count engine calls, as it does for a duel, and not shares of a page."""

    def play(world: World, picks: Any, rng: Generator, observations: Row, shown: Row) -> int:
        row, count = picks
        for place in range(count):
            shown[row[place]] += 1 - 2 / count
        return play_many(world, picks, rng, observations, shown)

    return play


def _duel(method: str) -> Play:
    return plays(draft_of(method))[0]


def _multileave(method: str) -> Play:
    return _counting_calls(plays(draft_of(method))[1])


DEFAULT = "default"
CONTESTANTS = {
    DEFAULT: Contestant(auto.KERNEL, _duel("competitive-pairs"), 1.0),
    "A/B test, dropping losers": Contestant(
        survivors.KERNEL, _split_traffic, 1.0, searches_are_calls=True, slow=True
    ),
    "Team-Draft, round robin": Contestant(
        Kernel(_first_turn, learn_nothing, _round_robin), _duel("team-draft"), 0.5, slow=True
    ),
    "Team-Draft, D-TS": Contestant(
        dts.DTS._replace(choose=_dts_without_self), _duel("team-draft"), 0.5
    ),
    "Team-Draft multileaving": Contestant(survivors.KERNEL, _multileave("team-draft"), 0.5),
    "pairwise-preference multileaving": Contestant(
        survivors.KERNEL, _multileave("pairwise-preference"), 0.125
    ),
    # No policy can do this. It shows how much any policy could gain.
    "default, told the best ranker": Contestant(
        auto.KERNEL._replace(choose=_first_against_rest),
        _duel("competitive-pairs"),
        1.0,
        knows_best=True,
    ),
}


def environment_of(contestant: Contestant, judged: Judged, user: str) -> Environment:
    k = len(judged.ndcg)
    searcher = make_searcher(user, judged.top_grade)

    def start(order: Order) -> World:
        if contestant.knows_best:
            order[:] = np.argsort(-judged.ndcg)  # in place: the runner names winners by it
        return new_world(judged, searcher, contestant.scale, order)

    return Environment(contestant.kernel, Users(start, contestant.play, k * (k - 1) // 2), TALLYING)
