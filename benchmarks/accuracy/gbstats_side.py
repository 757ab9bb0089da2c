"""GrowthBook's side of `lift_rival`. It runs in the environment that has gbstats.

Reads a JSON line for each test: the tunings, the true lift's sign, and the two arms' sums at each
look. Answers with the first look at which each tuning is right, and with the lift at the last.
"""

import json
import sys
from functools import cache

import numpy as np
from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest, TwoSidedTTest
from gbstats.models.statistics import SampleMeanStatistic


def arms(sums):
    return SampleMeanStatistic(*sums[3:]), SampleMeanStatistic(*sums[:3])


@cache
def needed_leads(users, tunings):
    """In standard errors. They depend on nothing else, so gbstats is asked only once."""
    leads = []
    for tuning in tunings:
        config = SequentialConfig(sequential_tuning_parameter=tuning)
        test = SequentialTwoSidedTTest(*arms([users // 2, 1, 9, users - users // 2, 1, 9]), config)
        leads.append((test.confidence_interval[1] - test.point_estimate) / test.variance**0.5)
    return np.array(leads)


def first_results(tunings, sign, looks):
    first = np.full(len(tunings), len(looks))
    for at, sums in enumerate(looks):
        test = TwoSidedTTest(*arms(sums))
        if test.stat_a.mean and not test._has_zero_variance():
            reached = sign * test.critical_value > needed_leads(int(sums[0] + sums[3]), tunings)
            first[reached] = np.minimum(first[reached], at)
        if first.max() < len(looks):
            break
    return first.tolist()


if __name__ == "__main__":
    for line in sys.stdin:
        tunings, sign, looks = json.loads(line)
        lift = SequentialTwoSidedTTest(*arms(looks[-1])).compute_result().expected
        print(json.dumps([first_results(tuple(tunings), sign, looks), lift]), flush=True)
