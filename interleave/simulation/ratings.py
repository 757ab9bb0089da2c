"""Pages that come from one ranker and are rated by a draw from its distribution of levels."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.kernels import KERNELS
from interleave.policies.dueling.votes import Votes, no_votes, set_sums
from interleave.policies.exploration import EXPLORE
from interleave.policies.kernel import Kernel, pick
from interleave.policies.ordinal.planning import POLICY_KERNELS, planned
from interleave.simulation.distributions import read_distributions
from interleave.simulation.duels import TALLYING as DUEL_TALLYING
from interleave.simulation.duels import judge_rivals
from interleave.simulation.problem import (
    Environment,
    Floats,
    Observation,
    Order,
    Problem,
    Tallying,
    Users,
    observation_type,
)
from interleave.simulation.regret import preference_regrets
from interleave.statistics.ratings import EVEN_WEIGHT, as_sums, duel_all
from interleave.statistics.rules import Rules

RATING = observation_type("level", "weight")  # of a page from a, for its comparison with b


class Raters(NamedTuple):
    shares: Table


class Ratings(NamedTuple):
    counts: Table
    rated: Row  # one entry
    weights: Table  # [ranker][rival][level]
    squares: Table
    pulls: Table  # working space
    votes: Votes


def ratings_problem(ratings: Any, rules: Rules, *, steered: bool = False) -> Problem:
    """`ratings` is a CSV file, rows of level probabilities, a mapping of them or a data frame.

    The policies run as published unless `steered`, which is how they run live.
    """
    names, shares = read_distributions(ratings)
    k, levels = shares.shape
    not_below = shares @ shares.cumsum(axis=1).T
    matrix = 0.5 + np.round(not_below - not_below.T, 12) / 2
    start = partial(_shuffled, shares)
    environments = {
        name: Environment(
            planned(name, EXPLORE if steered else 0.0), Users(start, play, k), TALLYING
        )
        for name in POLICY_KERNELS
    }
    for name, kernel in KERNELS.items():
        environments[name] = Environment(
            _two_pages_a_duel(kernel), Users(start, play_duel), DUEL_TALLYING
        )
    rules = structs.replace(rules, feedback="ratings", scale=tuple(range(1, levels + 1)))
    return Problem(names, rules, environments, matrix, *preference_regrets(matrix))


def _shuffled(shares: Floats, order: Order) -> Raters:
    return Raters(shares[order])


def play(
    raters: Raters, picks: tuple[int, Row], rng: Generator, observations: Row, shown: Row
) -> int:
    """Writes an observation for every ranker as the rival."""
    ranker, chances = picks
    shown[ranker] += 1
    level = pick(raters.shares[ranker], rng.random())
    for rival in range(len(chances)):
        both = chances[ranker] + chances[rival]
        observation = observations[rival]
        observation["a"], observation["b"], observation["level"] = ranker, rival, level
        observation["weight"] = chances[rival] / both if both else EVEN_WEIGHT
    return len(chances)


def no_ratings(k: int, rules: Rules) -> Ratings:
    levels = len(rules.scale)
    weights, squares = np.zeros((2, k, k, levels))
    counts, pulls = np.zeros((k, levels)), np.zeros((2, levels))
    return Ratings(counts, np.zeros(1), weights, squares, pulls, no_votes(k))


def record(ratings: Ratings, observation: Observation, served: bool, answered: bool) -> None:
    a, b = observation["a"], observation["b"]
    level, weight = int(observation["level"]), observation["weight"]
    if answered and a == b:
        ratings.counts[a][level] += 1
        ratings.rated[0] += 1
    elif answered:
        weights, squares = ratings.weights, ratings.squares
        ours, theirs = ratings.pulls[0], ratings.pulls[1]
        weights[a][b][level] += weight
        squares[a][b][level] += weight * weight
        worth, above, below = duel_all(weights[a][b], weights[b][a], ours, theirs)
        total, spread, magnitude = as_sums(
            worth, above, below, ours, theirs, squares[a][b], squares[b][a]
        )
        set_sums(ratings.votes, a, b, worth, total, spread, magnitude)


TALLYING = Tallying(RATING, no_ratings, record, judge_rivals)


class Paired(NamedTuple):
    policy: Any  # a dueling policy's state
    picks: Row


@cache
def _paired_steps(learn: Any, choose: Any) -> tuple[Callable[..., None], Callable[..., Any]]:
    def learn_paired(state: Paired, votes: Votes, a: int, b: int) -> None:
        learn(state.policy, votes, a, b)

    def choose_paired(state: Paired, votes: Votes, t: int, rng: Generator) -> tuple[int, int, int]:
        if t % 2:
            state.picks[0], state.picks[1] = choose(state.policy, votes, (t + 1) // 2, rng)
        return state.picks[0], state.picks[1], t % 2

    return learn_paired, choose_paired


def _two_pages_a_duel(kernel: Kernel) -> Kernel:
    """A dueling policy that pays two steps for a duel, so that steps count ratings for all."""
    steps = _paired_steps(kernel.learn, kernel.choose)
    return Kernel(partial(_start_paired, kernel), *steps, None, kernel.parameters)


def _start_paired(kernel: Kernel, k: int, rules: Rules, **parameters: float) -> Paired:
    return Paired(kernel.start(k, rules, **parameters), np.zeros(2, np.int64))


def play_duel(
    raters: Raters, picks: tuple[int, int, int], rng: Generator, observations: Row, shown: Row
) -> int:
    a, b, is_first_page = picks
    shown[a if is_first_page else b] += 1
    if is_first_page or a == b:
        return 0
    gap = pick(raters.shares[a], rng.random()) - pick(raters.shares[b], rng.random())
    observation = observations[0]
    observation["a"], observation["b"] = a, b
    observation["margin"], observation["clicked"] = min(max(gap, -1), 1), 1.0
    return 1
