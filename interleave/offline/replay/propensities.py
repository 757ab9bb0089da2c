"""Undoes the logging policy's preferences, or says why that cannot be done."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import chdtrc

from interleave.errors import InputError
from interleave.offline.replay.traffic import Traffic

_PERIODS = 10
_SURPRISE = 5.0  # standard errors; many arms are tested at once
_FALSE_ALARMS = 5e-5  # of each test for even traffic
_FEWEST = 30


def logged_propensities(traffic: Traffic) -> Any:
    """Each search's chance. A log that gives none must look as if all arms had the same."""
    on_arm = traffic.arm >= 0
    missing = np.isnan(traffic.chance) & on_arm
    if not missing.any():
        return traffic.chance
    if not _looks_even(traffic):
        raise InputError(
            f"{missing.sum():,} searches do not give the chance that their rankers would be "
            "picked, and the rankers were not shown evenly over time and segments, so a replay "
            "could be biased; log each search's `chance` (in a table of rewards, name its column "
            "with --column chance=NAME), or replay a period of uniform traffic"
        )
    return np.full(len(on_arm), on_arm.mean() / len(traffic.arms))


def fair_sample(traffic: Traffic, rng: Generator) -> Any:
    """Which searches a replay may use.

    A search is kept with probability (its arm's least chance) / (its own chance). Each arm's
    kept searches are then an even sample of all traffic, whatever its chances followed.
    """
    chance = logged_propensities(traffic)
    on_arm = np.flatnonzero(traffic.arm >= 0)
    arm, chance, arms = traffic.arm[on_arm], chance[on_arm], len(traffic.arms)
    logged = np.bincount(arm, minlength=arms)
    if not logged.all():
        raise InputError(f"the log never shows {_name(traffic, logged.argmin())}; replay needs all")
    # Inverse chances add up to all traffic only if the arm could have been picked on all of it.
    size = len(traffic.arm)
    reach = np.bincount(arm, 1 / chance, arms)
    least = np.ones(arms)
    np.minimum.at(least, arm, chance)
    error = np.sqrt(
        np.maximum(size / reach, 1) * np.bincount(arm, np.abs(1 - chance) / chance**2, arms)
    )
    for short in np.flatnonzero(reach + _SURPRISE * error < 0.98 * size):
        raise InputError(
            f"{_name(traffic, short)} had a chance on only about {reach[short] / size:.0%} of the "
            "searches, and the log cannot say how it would have done on the rest; replay a "
            "period in which every ranker was explored (--since, --until)"
        )
    usable = np.bincount(arm, least[arm] / chance, arms)
    for thin in np.flatnonzero(usable < np.minimum(_FEWEST, logged / 2)):
        raise InputError(
            f"the chance of {_name(traffic, thin)} fell to {least[thin]:.2g}, so an unbiased "
            f"replay could use only about {usable[thin]:.0f} of its {logged[thin]:,} searches; "
            "replay an earlier period (--until), or estimate a fixed --target"
        )
    kept = np.zeros(size, bool)
    kept[on_arm] = rng.random(len(arm)) * chance < least[arm]
    return kept


def _looks_even(traffic: Traffic) -> bool:
    """A chi-squared test on each voter's first search, by period and by context."""
    firsts = np.unique(traffic.voter, return_index=True)[1]
    firsts = firsts[traffic.arm[firsts] >= 0]
    arm, arms = traffic.arm[firsts], len(traffic.arms)
    periods = firsts * _PERIODS // len(traffic.arm)
    for groups in np.zeros(len(arm), np.int64), periods, traffic.context[firsts].astype(np.int64):
        cells, counts = np.unique(groups * arms + arm, return_counts=True)
        sizes = np.bincount(groups)
        statistic = (counts**2 * arms / sizes[cells // arms]).sum() - len(arm)
        freedom = np.count_nonzero(sizes) * (arms - 1)
        if chdtrc(freedom, statistic) < _FALSE_ALARMS:
            return False
    return True


def _name(traffic: Traffic, arm: Any) -> str:
    return " against ".join(repr(traffic.rankers[ranker]) for ranker in traffic.arms[arm])
