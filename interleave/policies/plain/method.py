"""The form of a plain bandit policy, and the steps that several of them share.

One player's state is three rows with an entry per arm: `trials`, `weights`, and `scores`, which
the policy derives from the other two so that a choice has little left to compute. The rows are
lists in `Bandit` and in live experiments, and arrays in the simulator, which compiles these same
functions. So they allocate nothing, and take all chance from `rng`.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from interleave.arrays import Row
from interleave.policies.kernel import Parameter


def plain_weight(reward: float, gain: float, parameter: float, arms: int) -> float:
    return reward


class BanditMethod(NamedTuple):
    """A policy over arms 0 to k - 1. `total` is the sum of the trials.

    `rescore(trials, weights, scores, arm, parameter)` follows a change to one arm, or to any
    number of them when `arm` is EVERY_ARM.

    `choose(trials, scores, total, parameter, rng)` gives an arm.

    `chances(trials, scores, total, parameter, rng, out)` writes how likely `choose` is to give
    each arm.

    `weigh(reward, gain, parameter, k)` gives an arm's weight from the sum of its rewards, and the
    sum of each reward divided by the chance that the arm had.
    """

    rescore: Callable[[Row, Row, Row, int, float], None]
    choose: Callable[[Row, Row, int, float, Any], int]
    chances: Callable[[Row, Row, int, float, Any, Row], None]
    parameters: Mapping[str, Parameter] = {}  # one at most; a Jubatus config must give it
    weigh: Callable[[float, float, float, int], float] = plain_weight


EVERY_ARM = -1


def mean(trials: float, weight: float) -> float:
    return weight / trials if trials else 0.0


def score_by_mean(trials: Row, weights: Row, scores: Row, arm: int, parameter: float) -> None:
    if arm == EVERY_ARM:
        for each in range(len(scores)):
            scores[each] = mean(trials[each], weights[each])
    else:
        scores[arm] = mean(trials[arm], weights[arm])


def first_best(scores: Row) -> int:
    best, top, arm = 0, -math.inf, 0
    for score in scores:
        if score > top:
            best, top = arm, score
        arm += 1  # noqa: SIM113 (a third faster than enumerate)
    return best


def favour(best: int, exploring: float, out: Row) -> None:
    """The chances of playing `best`, but for an even share of `exploring` to every arm."""
    for arm in range(len(out)):
        out[arm] = exploring / len(out)
    out[best] += 1 - exploring
