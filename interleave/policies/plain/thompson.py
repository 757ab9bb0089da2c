"""Thompson sampling (Thompson, 1933), with a Beta posterior per arm. Scores are successes."""

from typing import Any

from interleave.arrays import Row
from interleave.policies.plain.method import EVERY_ARM, BanditMethod, favour

DRAWS = 64  # behind the chances; a live choice is drawn from them, so they are exact as logged


def rescore(trials: Row, weights: Row, successes: Row, arm: int, parameter: float) -> None:
    for each in range(len(trials)) if arm == EVERY_ARM else range(arm, arm + 1):
        successes[each] = weights[each] if weights[each] > 0 else 0.0


def choose(trials: Row, successes: Row, total: int, parameter: float, rng: Any) -> int:
    best, top = 0, -1.0
    for arm, won in enumerate(successes):
        lost = trials[arm] - won  # below 0 where rewards came without a selection
        draw = rng.beta(won + 1.0, lost + 1.0 if lost > 0.0 else 1.0)
        if draw > top:
            best, top = arm, draw
    return best


def chances(trials: Row, successes: Row, total: int, parameter: float, rng: Any, out: Row) -> None:
    favour(choose(trials, successes, total, parameter, rng), 0.0, out)
    for _ in range(DRAWS - 1):
        out[choose(trials, successes, total, parameter, rng)] += 1
    for arm in range(len(out)):
        out[arm] /= DRAWS


THOMPSON = BanditMethod(rescore, choose, chances)
