"""Drives a policy over logged traffic, with the simulator's kernels and tallying.

The policy picks an arm, and the log is read on to that arm's next usable search.
"""

import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.errors import unknown
from interleave.offline.replay.kinds import KINDS
from interleave.offline.replay.traffic import Traffic
from interleave.policies.dueling.scoreboard import new_scoreboard
from interleave.policies.registry import policies_for
from interleave.simulation.compiler import compiled
from interleave.simulation.duels import ruling
from interleave.simulation.problem import Environment

_SLICE = 1 << 18  # steps between chances to hear Ctrl-C
_COUNTS = ("cursor", "steps", "verdict_step", "verdict_cursor", "ended", "valued")
_PROGRESS = np.dtype([*((name, np.int64) for name in _COUNTS), ("earned", np.float64)])


class ReplayIndex(NamedTuple):
    """The usable searches, sorted by arm and then by time."""

    size: int  # of the whole log
    arm_of: Table  # by two rankers, or by one twice; -1 if no arm
    heads: Row  # each arm's next search
    ends: Row
    places: Row  # in the log
    values: Row
    votes: Row  # a number for each voter and arm
    voted: Row
    picked: Table
    progress: Row  # one record


class Playback(NamedTuple):
    steps: int
    read: int  # searches of the log
    picked: Table
    mean_value: float | None
    verdict: tuple[str, list[int], int, int] | None  # status, winners, step, searches of the log
    cpu_seconds: float


def sort_by_arm(traffic: Traffic, usable: Any) -> ReplayIndex:
    places = np.flatnonzero(usable)
    places = places[np.argsort(traffic.arm[places], kind="stable")]
    arm, k = traffic.arm[places], len(traffic.rankers)
    arm_of = np.full((k, k), -1)
    for number, rankers in enumerate(traffic.arms):
        arm_of[rankers[0], rankers[-1]] = arm_of[rankers[-1], rankers[0]] = number
    bounds = np.searchsorted(arm, np.arange(len(traffic.arms) + 1))
    keys = arm.astype(np.int64) * len(usable) + traffic.voter[places]
    votes = np.unique(keys, return_inverse=True)[1]
    return ReplayIndex(
        *(len(usable), arm_of, bounds[:-1], bounds[1:], places, traffic.value[places], votes),
        *(
            np.zeros(len(votes), bool),
            np.zeros((k, k), np.int64),
            np.zeros(1, _PROGRESS),
        ),
    )


def find_environment(traffic: Traffic, policy: str) -> Environment:
    """The policy as it runs live."""
    rules, k = traffic.rules, len(traffic.rankers)
    if policy not in (known := policies_for(rules.feedback)):
        raise unknown(f"policy for a log of {rules.feedback}:", policy, known)
    return KINDS[rules.feedback].environments(k, rules)[policy]


def play_back(
    traffic: Traffic,
    index: ReplayIndex,
    environment: Environment,
    parameters: Mapping[str, float],
    rng: Generator,
) -> Playback:
    kernel, users, tallying = environment
    rules, k = traffic.rules, len(traffic.rankers)
    index = index._replace(
        **{part: getattr(index, part).copy() for part in ("heads", "voted", "picked", "progress")}
    )
    board = new_scoreboard(k, rules)
    world = (
        users.start(np.arange(k)),
        np.zeros(users.observations_per_page, tallying.observation),
        np.zeros(k),
    )
    arguments = (
        index,
        board,
        kernel.begin(k, rules, parameters),
        tallying.tallies(k, rules),
        *world,
        rng,
    )
    kind = KINDS[rules.feedback]
    steps = kernel.choose, kernel.learn, tallying.record, tallying.judge
    loop = compiled(_loop(*steps, kind.rankers_of, users.play, kind.fill), *arguments)
    progress = index.progress[0]
    began = time.thread_time()
    while not progress["ended"]:
        loop(*arguments)
    seconds = time.thread_time() - began
    verdict = None
    if progress["verdict_step"]:
        verdict = *ruling(board), int(progress["verdict_step"]), int(progress["verdict_cursor"])
    mean = float(progress["earned"] / progress["valued"]) if progress["valued"] else None
    done, read = int(progress["steps"]), int(progress["cursor"])
    return Playback(done, read, index.picked, mean, verdict, seconds)


@cache
def _loop(
    choose: Any, learn: Any, record: Any, judge: Any, rankers_of: Any, play: Any, fill: Any
) -> Callable[..., None]:
    def loop(
        index: ReplayIndex,
        board: Any,
        state: Any,
        tallies: Any,
        world: Any,
        observations: Row,
        shown: Row,
        rng: Generator,
    ) -> None:
        progress = index.progress[0]
        for _ in range(_SLICE):
            picks = choose(state, tallies, progress["steps"] + 1, rng)
            a, b = rankers_of(picks)
            arm, at, place = index.arm_of[a][b], 0, progress["cursor"]
            if arm >= 0:  # a ranker alone among pairs takes any one search, and learns nothing
                at = index.heads[arm]
                while at < index.ends[arm] and index.places[at] < place:
                    at += 1
                index.heads[arm] = at
                place = index.places[at] if at < index.ends[arm] else index.size
            if place >= index.size:
                progress["ended"] = 1
                return
            progress["cursor"] = place + 1
            progress["steps"] += 1
            index.picked[a][b] += 1
            if arm < 0:
                continue
            value = index.values[at]
            if not np.isnan(value):
                progress["earned"] += value
                progress["valued"] += 1
            if index.voted[index.votes[at]]:
                continue
            for observation in observations[: play(world, picks, rng, observations, shown)]:
                if fill(observation, value):
                    index.voted[index.votes[at]] = True
                    a, b = observation["a"], observation["b"]
                    record(tallies, observation, True, True)
                    learn(state, tallies, a, b)
                    if not progress["verdict_step"] and judge(board, tallies, a, b):
                        progress["verdict_step"] = progress["steps"]
                        progress["verdict_cursor"] = progress["cursor"]

    return loop
