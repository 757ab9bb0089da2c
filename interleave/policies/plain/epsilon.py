"""Epsilon-greedy, at a fixed rate or a falling one (Auer, Cesa-Bianchi and Fischer, 2002)."""

from math import log
from typing import Any

from interleave.arrays import Row
from interleave.policies.kernel import Parameter
from interleave.policies.plain.method import BanditMethod, favour, first_best, score_by_mean


def choose(trials: Row, means: Row, total: int, epsilon: float, rng: Any) -> int:
    if rng.random() < epsilon:
        return int(rng.random() * len(means))
    return first_best(means)


def chances(trials: Row, means: Row, total: int, epsilon: float, rng: Any, out: Row) -> None:
    favour(first_best(means), epsilon, out)


def falling_epsilon(arms: int, total: int, rate: float) -> float:
    t = total + 1.0
    epsilon = 5.0 * arms * log(t) / t / rate / rate
    return epsilon if epsilon < 1.0 else 1.0


def choose_falling(trials: Row, means: Row, total: int, rate: float, rng: Any) -> int:
    return choose(trials, means, total, falling_epsilon(len(means), total, rate), rng)


def chances_falling(trials: Row, means: Row, total: int, rate: float, rng: Any, out: Row) -> None:
    chances(trials, means, total, falling_epsilon(len(means), total, rate), rng, out)


GREEDY = BanditMethod(score_by_mean, choose, chances, {"epsilon": Parameter(0.1, 0, 1)})
DECREASING = BanditMethod(
    score_by_mean,
    choose_falling,
    chances_falling,
    {"decreasing_rate": Parameter(0.5, 0, 1, open_low=True, open_high=True)},
)
