"""UCB1 (Auer, Cesa-Bianchi and Fischer, 2002): the arm whose mean could be the highest."""

from math import inf, log, sqrt
from typing import Any

from interleave.arrays import Row
from interleave.policies.plain.method import BanditMethod, favour, score_by_mean


def choose(trials: Row, means: Row, total: int, parameter: float, rng: Any) -> int:
    doubt = 2 * log(total) if total else 0.0
    best, top, arm = 0, -inf, 0
    for count in trials:
        if not count:
            return arm
        bound = means[arm] + sqrt(doubt / count)
        if bound > top:
            best, top = arm, bound
        arm += 1  # noqa: SIM113 (faster than enumerate)
    return best


def chances(trials: Row, means: Row, total: int, parameter: float, rng: Any, out: Row) -> None:
    favour(choose(trials, means, total, parameter, rng), 0.0, out)


UCB1 = BanditMethod(score_by_mean, choose, chances)
