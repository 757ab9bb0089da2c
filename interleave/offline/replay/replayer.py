"""Drives a policy over logged traffic, with the simulator's kernels and books.

The policy picks an arm, and the log is read on to that arm's next usable search.
"""

import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.errors import unknown
from interleave.offline.replay.traffic import Traffic
from interleave.policies.kernel import Row, Table
from interleave.policies.registry import policies_for
from interleave.simulation.compiler import compiled
from interleave.simulation.duels import duel_games
from interleave.simulation.ratings import ratings_source
from interleave.simulation.rewards import rewards_source
from interleave.simulation.source import NOTE_SIZE, Game, Users

_SLICE = 1 << 18  # steps between chances to hear Ctrl-C
_CURSOR, _STEPS, _VERDICT_STEP, _VERDICT_CURSOR, _ENDED = range(5)


class Tape(NamedTuple):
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
    earned: Row  # the sum of the values, and their number
    progress: Row


class Playback(NamedTuple):
    steps: int
    read: int  # searches of the log
    picked: Table
    mean_value: float | None
    verdict: tuple[str, list[int], int, int] | None  # status, winners, step, searches of the log
    cpu_seconds: float


def sort_by_arm(traffic: Traffic, usable: Any) -> Tape:
    places = np.flatnonzero(usable)
    places = places[np.argsort(traffic.arm[places], kind="stable")]
    arm, k = traffic.arm[places], len(traffic.rankers)
    arm_of = np.full((k, k), -1)
    for number, rankers in enumerate(traffic.arms):
        arm_of[rankers[0], rankers[-1]] = arm_of[rankers[-1], rankers[0]] = number
    bounds = np.searchsorted(arm, np.arange(len(traffic.arms) + 1))
    keys = arm.astype(np.int64) * len(usable) + traffic.voter[places]
    votes = np.unique(keys, return_inverse=True)[1]
    return Tape(
        *(len(usable), arm_of, bounds[:-1], bounds[1:], places, traffic.value[places], votes),
        *(
            np.zeros(len(votes), bool),
            np.zeros((k, k), np.int64),
            np.zeros(2),
            np.zeros(5, np.int64),
        ),
    )


def find_game(traffic: Traffic, policy: str) -> Game:
    """The policy as it runs live. The simulator's users only give their notes a shape."""
    rules, k = traffic.rules, len(traffic.rankers)
    if policy not in (known := policies_for(rules.feedback)):
        raise unknown(f"policy for a log of {rules.feedback}:", policy, known)
    if rules.feedback == "clicks":
        return duel_games(Users(len, _note_duel))[policy]
    if rules.feedback == "reward":
        return rewards_source([0.5] * k, rules, steered=True).games[policy]
    even = np.full((k, len(rules.scale)), 1 / len(rules.scale))
    return ratings_source(even, rules, steered=True).games[policy]


def play_back(
    traffic: Traffic, tape: Tape, game: Game, parameters: Mapping[str, float], rng: Generator
) -> Playback:
    kernel, users, books = game
    rules, k = traffic.rules, len(traffic.rankers)
    tape = tape._replace(
        **{
            part: getattr(tape, part).copy()
            for part in ("heads", "voted", "picked", "earned", "progress")
        }
    )
    referee = books.referee(k, rules)
    world = users.start(np.arange(k)), np.zeros((users.notes_per_page, NOTE_SIZE)), np.zeros(k)
    arguments = (
        tape,
        referee,
        kernel.begin(k, rules, parameters),
        books.tallies(k, rules),
        *world,
        rng,
    )
    steps = kernel.choose, kernel.learn, books.record, books.judge
    loop = compiled(_loop(*steps, *_family(rules.feedback, users.play)), *arguments)
    began = time.thread_time()
    while not tape.progress[_ENDED]:
        loop(*arguments)
    seconds = time.thread_time() - began
    read, done, verdict_step, verdict_cursor, _ = tape.progress.tolist()
    verdict = None
    if verdict_step:
        status, winners = books.ruling(referee)
        verdict = status, list(winners), verdict_step, verdict_cursor
    total, count = tape.earned.tolist()
    return Playback(done, read, tape.picked, total / count if count else None, verdict, seconds)


def _pair(picks: Any) -> tuple[int, int]:
    return min(picks[0], picks[1]), max(picks[0], picks[1])


def _single(picks: Any) -> tuple[int, int]:
    return picks[0], picks[0]


def _note_duel(world: Any, picks: Any, rng: Generator, notes: Table, shown: Row) -> int:
    notes[0][0], notes[0][1] = _pair(picks)
    return 1


def _fill_margin(note: Row, value: float) -> bool:
    clicked = not np.isnan(value)
    note[2], note[3] = value if clicked else 0.0, 1.0 if clicked else 0.0
    return True


def _fill_level(note: Row, value: float) -> bool:
    note[2] = value
    return not np.isnan(value)


def _fill_reward(note: Row, value: float) -> bool:
    note[1] = value
    return True


def _family(feedback: str, play: Any) -> tuple[Any, Any, Any]:
    fill = {"clicks": _fill_margin, "ratings": _fill_level, "reward": _fill_reward}[feedback]
    return _pair if feedback == "clicks" else _single, play, fill


@cache
def _loop(
    choose: Any, learn: Any, record: Any, judge: Any, rankers_of: Any, play: Any, fill: Any
) -> Callable[..., None]:
    def loop(
        tape: Tape,
        referee: Any,
        state: Any,
        tallies: Any,
        world: Any,
        notes: Table,
        shown: Row,
        rng: Generator,
    ) -> None:
        progress = tape.progress
        for _ in range(_SLICE):
            picks = choose(state, tallies, progress[_STEPS] + 1, rng)
            a, b = rankers_of(picks)
            arm, at, place = tape.arm_of[a][b], 0, progress[_CURSOR]
            if arm >= 0:  # a ranker alone among pairs takes any one search, and learns nothing
                at = tape.heads[arm]
                while at < tape.ends[arm] and tape.places[at] < place:
                    at += 1
                tape.heads[arm] = at
                place = tape.places[at] if at < tape.ends[arm] else tape.size
            if place >= tape.size:
                progress[_ENDED] = 1
                return
            progress[_CURSOR] = place + 1
            progress[_STEPS] += 1
            tape.picked[a][b] += 1
            if arm < 0:
                continue
            value = tape.values[at]
            if not np.isnan(value):
                tape.earned[0] += value
                tape.earned[1] += 1
            if tape.voted[tape.votes[at]]:
                continue
            for note in range(play(world, picks, rng, notes, shown)):
                if fill(notes[note], value):
                    tape.voted[tape.votes[at]] = True
                    a, b = record(tallies, notes[note], True, True)
                    learn(state, tallies, a, b)
                    if not progress[_VERDICT_STEP] and judge(referee, tallies, a, b):
                        progress[_VERDICT_STEP] = progress[_STEPS]
                        progress[_VERDICT_CURSOR] = progress[_CURSOR]

    return loop
