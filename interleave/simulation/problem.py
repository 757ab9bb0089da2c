"""What a kind of simulated traffic provides, so that one runner can drive them all."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from interleave.arrays import Row
from interleave.policies.kernel import Kernel
from interleave.statistics.rules import Rules

Floats = NDArray[np.float64]
Order = NDArray[np.int64]
Observation = Any  # a numpy record: what one page says about one pair of rankers

MAX_RANKERS = 1000


def observation_type(*numbers: str) -> np.dtype[Any]:
    """Records of two rankers, `a` and `b`, and of the named numbers."""
    return np.dtype([("a", np.int64), ("b", np.int64), *((name, np.float64) for name in numbers)])


class Users(NamedTuple):
    """Who answers a page.

    `start(order)` gives one run's world, a named tuple of numbers and arrays, in which the
    policy's ranker i is the problem's ranker `order[i]`.

    `play(world, picks, rng, observations, shown)` is compiled. It serves one page, adds to
    `shown[i]` the weight of each ranker in the page's regret, writes the feedback into the first
    `observations`, and gives their number, which is at most `observations_per_page`.
    """

    start: Callable[[Order], Any]
    play: Callable[[Any, Any, Generator, Row, Row], int]
    observations_per_page: int = 1


class Tallying(NamedTuple):
    """How observations become tallies, and tallies a verdict.

    `tallies(k, rules)` gives an empty named tuple of numbers and arrays.

    `record(tallies, observation, served, answered)` is compiled. An observation comes once with
    both flags set or, when feedback is delayed, once for each.

    `judge(board, tallies, a, b)` is compiled. It follows each answered observation, and keeps
    the scoreboard current until it gives True, for a verdict.
    """

    observation: np.dtype[Any]
    tallies: Callable[[int, Rules], Any]
    record: Callable[[Any, Observation, bool, bool], None]
    judge: Callable[[Any, Any, int, int], bool]


class Environment(NamedTuple):
    kernel: Kernel
    users: Users
    tallying: Tallying


class Problem(NamedTuple):
    rankers: tuple[str, ...]
    rules: Rules
    environments: Mapping[str, Environment]  # by policy; the first is the default
    preference: Floats  # the truth behind verdicts: [i][j] > 1/2 where i is really the better
    regrets: Mapping[str, Floats]  # by kind, the default first: the cost of showing each ranker
    remarks: tuple[str, ...] = ()  # sentences for the user
