"""One simulated run: the loop of a live experiment, compiled for a policy and its users."""

import time
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.dueling.scoreboard import Scoreboard, new_scoreboard
from interleave.simulation.compiler import compiled
from interleave.simulation.duels import ruling
from interleave.simulation.problem import Environment, Floats, Order
from interleave.statistics.rules import Rules

_SLICE_SECONDS = 0.1  # compiled code hears no Ctrl-C and reports no progress, so it runs in slices


class RunConfig(NamedTuple):
    """What all the runs of one policy share."""

    environment: Environment
    rules: Rules
    parameters: Mapping[str, float]
    costs: Floats  # the regret of showing each ranker
    marks: Order  # the steps after which regret is noted; the last one ends the run
    delay: int
    until_verdict: bool
    seed: int


class Run(NamedTuple):
    regret: Floats  # at each mark; a run that ended early keeps its last value
    shown: Floats  # per ranker
    steps: int
    status: str  # of the first verdict
    winners: tuple[int, ...]
    verdict_step: int | None
    cpu_seconds: float


class RunState(NamedTuple):
    """The runner's own state."""

    delay: int
    until_verdict: bool
    observations: Row  # a ring of pages whose feedback is on its way
    counts: Order  # the observations of each page in the ring
    shown: Floats
    costs: Floats
    marks: Order
    regret: Floats
    verdict_step: Order  # one number; 0 before the verdict


def play_runs(
    config: RunConfig, numbers: Iterable[int], advance: Callable[[int], None]
) -> list[Run]:
    """A run's result depends on nothing but the config and its number.

    `advance` hears of the steps done, and may raise to stop the work.
    """
    loop = loop_for(config)
    rng = np.random.default_rng()  # one for all: compiled code never lets go of a generator
    runs = []
    for number in numbers:
        rng.bit_generator.state = np.random.PCG64([config.seed, number]).state
        runs.append(_play(config, loop, rng, advance))
    return runs


def _play(
    config: RunConfig, loop: Callable[..., int], rng: Generator, advance: Callable[[int], None]
) -> Run:
    order, arguments = _set_up(config, rng)
    run, board = arguments[:2]
    steps, done, size, spent = int(config.marks[-1]), 0, 1024, 0.0
    while done < steps and not (config.until_verdict and run.verdict_step[0]):
        began = time.thread_time()
        reached = loop(*arguments, done, min(steps, done + size))
        seconds = time.thread_time() - began
        spent += seconds
        size = 1 + int(size * min(16, _SLICE_SECONDS / max(seconds, 1e-9)))
        advance(reached - done)
        done = reached
    advance(steps - done)
    run.regret[config.marks > done] = run.shown @ run.costs
    verdict_step = int(run.verdict_step[0]) or None
    status, named = ruling(board) if verdict_step else ("undecided", ())
    winners = tuple(sorted(int(order[winner]) for winner in named))
    shown = run.shown[np.argsort(order)]
    return Run(run.regret, shown, done, status, winners, verdict_step, spent)


def loop_for(config: RunConfig) -> Callable[..., int]:
    """The compiled loop. Its first use compiles it, or loads it from the cache."""
    kernel, users, tallying = config.environment
    key = kernel.choose, kernel.learn, users.play, tallying.record, tallying.judge
    return compiled(_loop(*key), *_set_up(config, np.random.default_rng(0))[1], 0, 0)


def _set_up(config: RunConfig, rng: Generator) -> tuple[Order, tuple[Any, ...]]:
    kernel, users, tallying = config.environment
    k = len(config.costs)
    order = rng.permutation(k)
    ring = min(config.delay, int(config.marks[-1])) + 1
    run = RunState(
        delay=ring - 1,
        until_verdict=config.until_verdict,
        observations=np.zeros((ring, users.observations_per_page), tallying.observation),
        counts=np.zeros(ring, np.int64),
        shown=np.zeros(k),
        costs=config.costs[order],
        marks=config.marks,
        regret=np.zeros(len(config.marks)),
        verdict_step=np.zeros(1, np.int64),
    )
    state = kernel.begin(k, config.rules, config.parameters)
    board, tallies = new_scoreboard(k, config.rules), tallying.tallies(k, config.rules)
    return order, (run, board, state, tallies, users.start(order), rng)


@lru_cache
def _loop(choose: Any, learn: Any, play: Any, record: Any, judge: Any) -> Callable[..., int]:
    def loop(
        run: RunState,
        board: Scoreboard,
        state: Any,
        tallies: Any,
        world: Any,
        rng: Generator,
        done: int,
        stop: int,
    ) -> int:
        mark = 0
        while run.marks[mark] <= done:
            mark += 1
        slot = done % (run.delay + 1)
        while done < stop:
            done += 1
            picks = choose(state, tallies, done, rng)
            run.counts[slot] = play(world, picks, rng, run.observations[slot], run.shown)
            # First this page is tallied as served, then the oldest one as answered.
            served, answered = True, run.delay == 0
            while True:
                for place in range(run.counts[slot]):
                    observation = run.observations[slot][place]
                    a, b = observation["a"], observation["b"]
                    record(tallies, observation, served, answered)
                    learn(state, tallies, a, b)
                    if answered and not run.verdict_step[0] and judge(board, tallies, a, b):
                        run.verdict_step[0] = done
                if answered:
                    break
                served, answered = False, True
                slot = slot + 1 if slot < run.delay else 0
            if done == run.marks[mark]:
                for ranker in range(len(run.shown)):
                    run.regret[mark] += run.shown[ranker] * run.costs[ranker]
                mark += 1
            if run.until_verdict and run.verdict_step[0]:
                break
        return done

    return loop
