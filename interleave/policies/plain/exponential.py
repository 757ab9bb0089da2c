"""Softmax and Exp3 (Auer, Cesa-Bianchi, Freund and Schapire, 2002).

Both draw an arm by exponential weights. Their scores are the chances themselves. Exponents are
taken from the highest one, so no reward and no length of run can overflow them.
"""

from math import exp
from typing import Any

from interleave.arrays import Row
from interleave.policies.kernel import Parameter, pick
from interleave.policies.plain.method import EVERY_ARM, BanditMethod, score_by_mean


def _exponentiate(values: Row, temperature: float, exploring: float, scores: Row) -> None:
    top, total, arms = max(values), 0.0, range(len(scores))
    for arm in arms:
        scores[arm] = power = exp((values[arm] - top) / temperature)
        total += power
    scale, floor = (1 - exploring) / total, exploring / len(scores)
    for arm in arms:
        scores[arm] = scores[arm] * scale + floor


def score_softmax(trials: Row, weights: Row, scores: Row, arm: int, tau: float) -> None:
    score_by_mean(trials, weights, scores, EVERY_ARM, tau)
    _exponentiate(scores, tau, 0.0, scores)


def score_exp3(trials: Row, weights: Row, scores: Row, arm: int, gamma: float) -> None:
    _exponentiate(weights, 1.0, gamma, scores)


def exp3_weight(reward: float, gain: float, gamma: float, arms: int) -> float:
    """For Exp3 an arm's weight is a logarithm, and not the sum of its rewards."""
    return gamma * gain / arms


def choose(trials: Row, scores: Row, total: int, parameter: float, rng: Any) -> int:
    return pick(scores, rng.random())


def chances(trials: Row, scores: Row, total: int, parameter: float, rng: Any, out: Row) -> None:
    for arm in range(len(out)):
        out[arm] = scores[arm]


SOFTMAX = BanditMethod(score_softmax, choose, chances, {"tau": Parameter(0.05, 0, open_low=True)})
EXP3 = BanditMethod(
    score_exp3,
    choose,
    chances,
    {"gamma": Parameter(0.1, 0, 1, open_low=True)},
    exp3_weight,
)
