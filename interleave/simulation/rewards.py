"""Pages that come from one ranker, and earn a reward of 1 at its rate and otherwise 0."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.errors import InputError
from interleave.policies.dueling.scoreboard import Scoreboard, new_scoreboard, retest, status_of
from interleave.policies.dueling.votes import Votes, no_votes, set_sums
from interleave.policies.exploration import EXPLORE, EXPLORING, steer
from interleave.policies.kernel import Kernel, pick
from interleave.policies.plain.method import EVERY_ARM
from interleave.policies.plain.methods import METHODS
from interleave.policies.plain.planning import has_moved, read_parameters
from interleave.simulation.duels import judge_rivals
from interleave.simulation.problem import (
    MAX_RANKERS,
    Environment,
    Floats,
    Observation,
    Order,
    Problem,
    Tallying,
    Users,
    observation_type,
)
from interleave.statistics.rewards import fair_squares, page_terms
from interleave.statistics.rules import Rules

# Of a page from a. `share` is b's share of their two chances or, where b is a, that one's chance.
REWARD = observation_type("reward", "baseline", "share")

_UNSTEERED = (
    "The policies run as published, and seek no verdict unless the parameter explore is above 0. "
    "Run until a verdict to see them as they run live."
)


class World(NamedTuple):
    rates: Row


class Earnings(NamedTuple):
    """The tallies. A page counts 0 until its reward arrives."""

    pages: Row
    reward: Row
    gain: Row
    overall: Row  # one entry: the reward of all rankers
    squares: Table  # only [a][b] with a < b, like the next
    spread: Table
    votes: Votes


class State(NamedTuple):
    parameter: float
    explore: float
    weights: Row
    scores: Row
    chances: Row
    board: Scoreboard
    planned_pages: Row  # one entry, like the next: the tallies when the chances were worked out
    planned_reward: Row


class Pick(NamedTuple):
    ranker: int
    chances: Row  # as published, these are the scores, which only Exp3 reads as chances
    baseline: float
    seeks_verdict: bool


def rewards_problem(reward_rates: Any, rules: Rules, *, steered: bool = False) -> Problem:
    """`reward_rates` is a sequence, or a mapping from names.

    The policies run as published unless `steered`, which is how they run live.
    """
    names, rates = _read_rates(reward_rates)
    users = Users(partial(_shuffled, rates), play, len(rates))
    environments = {
        name: Environment(_kernel(name, EXPLORE if steered else 0.0), users, TALLYING)
        for name in METHODS
    }
    both = rates[:, None] + rates
    preference = np.divide(rates[:, None], both, out=np.full_like(both, 0.5), where=both > 0)
    return Problem(
        names,
        structs.replace(rules, feedback="reward"),
        environments,
        preference,
        {"reward": rates.max() - rates},
        () if steered else (_UNSTEERED,),
    )


def _read_rates(given: Any) -> tuple[tuple[str, ...], Floats]:
    named = dict(given.items()) if hasattr(given, "items") else None
    try:
        rates = np.array(list(named.values()) if named is not None else given, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError("reward rates must be a list of numbers, as in [0.1, 0.2]") from None
    if rates.ndim != 1 or not 2 <= len(rates) <= MAX_RANKERS:
        raise InputError(f"give one reward rate for each of 2 to {MAX_RANKERS:,} rankers")
    for rate in rates:
        if not 0 <= rate <= 1:
            raise InputError(f"a reward rate is a chance from 0 to 1, not {rate:g}")
    return tuple(map(str, named or range(len(rates)))), rates


def _shuffled(rates: Floats, order: Order) -> World:
    return World(rates[order])


def _kernel(name: str, explore: float) -> Kernel:
    parameters = {**METHODS[name].parameters, "explore": EXPLORING._replace(default=explore)}
    return Kernel(partial(_start, name), *_steps(name), None, parameters)


def _start(name: str, k: int, rules: Rules, **values: float) -> State:
    method = METHODS[name]
    parameter, explore = read_parameters(method, values)
    weights, scores, chances = np.zeros((3, k))
    method.rescore(np.zeros(k), weights, scores, EVERY_ARM, parameter)
    board = new_scoreboard(k, rules)
    return State(parameter, explore, weights, scores, chances, board, *np.full((2, 1), -1.0))


@cache
def _steps(name: str) -> tuple[Callable[..., None], Callable[..., Pick]]:
    rescore, choose_arm, chances_of, _, weigh = METHODS[name]

    def learn(state: State, tallies: Earnings, a: int, b: int) -> None:
        if a == b:
            k = len(state.weights)
            state.weights[a] = weigh(tallies.reward[a], tallies.gain[a], state.parameter, k)
            rescore(tallies.pages, state.weights, state.scores, a, state.parameter)

    def choose(state: State, tallies: Earnings, t: int, rng: Generator) -> Pick:
        pages, reward = t - 1, tallies.overall[0]
        if state.explore == 0:
            arm = choose_arm(tallies.pages, state.scores, pages, state.parameter, rng)
            return Pick(arm, state.scores, 0.0, False)
        if has_moved(pages, reward, state.planned_pages[0], state.planned_reward[0]):
            state.planned_pages[0], state.planned_reward[0] = pages, reward
            for a in range(len(state.chances)):
                for b in range(a):
                    retest(state.board, tallies.votes, a, b)
            status_of(state.board)
            chances_of(tallies.pages, state.scores, pages, state.parameter, rng, state.chances)
            steer(state.chances, state.board.states, state.board.winners, pages, state.explore)
        baseline = state.planned_reward[0] / max(state.planned_pages[0], 1.0)
        return Pick(pick(state.chances, rng.random()), state.chances, baseline, True)

    return learn, choose


def play(world: World, picked: Pick, rng: Generator, observations: Row, shown: Row) -> int:
    ranker, chances, k = picked.ranker, picked.chances, len(picked.chances)
    shown[ranker] += 1
    reward = 1.0 if rng.random() < world.rates[ranker] else 0.0
    written = 0
    for rival in range(k) if picked.seeks_verdict else range(ranker, ranker + 1):
        share = chances[rival] / (chances[ranker] + chances[rival] if rival != ranker else 1.0)
        observation = observations[written]
        observation["a"], observation["b"], observation["share"] = ranker, rival, share
        observation["reward"], observation["baseline"] = reward, picked.baseline
        written += 1
    return written


def no_earnings(k: int, rules: Rules) -> Earnings:
    pages, reward, gain = np.zeros((3, k))
    squares, spread = np.zeros((2, k, k))
    return Earnings(pages, reward, gain, np.zeros(1), squares, spread, no_votes(k))


def record(tallies: Earnings, observation: Observation, served: bool, answered: bool) -> None:
    a, b = observation["a"], observation["b"]
    reward = observation["reward"] if answered else 0.0
    baseline, share = observation["baseline"], observation["share"]
    if a == b:
        tallies.pages[a] += served
        tallies.reward[a] += reward
        tallies.gain[a] += reward / share if share else 0.0
        tallies.overall[0] += reward
        return
    margin, swing, magnitude = page_terms(reward - baseline, reward, share)
    # An answer replaces what the page counted for while it waited.
    old_margin, old_swing, _ = page_terms(0.0 if served else -baseline, 0.0, share)
    votes, low, high = tallies.votes, min(a, b), max(a, b)
    tallies.squares[low][high] += margin * margin - old_margin * old_margin
    tallies.spread[low][high] += swing * swing - old_swing * old_swing
    squares = fair_squares(tallies.squares[low][high], tallies.spread[low][high])
    total = votes.total[a][b] + margin - old_margin
    set_sums(votes, a, b, 0.0, total, squares, votes.magnitude[a][b] + magnitude)


TALLYING = Tallying(REWARD, no_earnings, record, judge_rivals)
