"""The lift and its bounds, on sums."""

from math import inf, isnan

import numpy as np
import pytest

from interleave.evidence.ab_tests.result import growth_needed
from interleave.statistics.lift import Exposed, Sample, estimate
from interleave.statistics.rules import Rules
from testbed.ab_traffic import Shop, intervals, looks_at, missed, run_test


def sample(treated, control):
    arms = (Exposed(len(x), sum(x), sum(v * v for v in x), 0, 0) for x in (treated, control))
    return Sample(*arms, 0, 0)


@pytest.mark.parametrize(
    "shop",
    [
        Shop(),
        Shop(effect=0.3, differing=0.2),
        Shop(effect=-0.3, pareto=1.5, share=0.1),
        Shop("click", 0.1, affected=0.3),
    ],
)
def test_the_bounds_hold_the_truth_at_every_look(shop):
    assert missed(shop, looks_at(3000, 1.3), 40, compiling=False) <= 0.05


def test_where_every_search_differs_it_is_the_ratio_of_the_arms_means():
    seen = run_test(Shop(effect=0.2), looks_at(3000, 2), np.random.default_rng(0))
    users, total, _, other_users, other_total, _ = seen.plain[-1]
    lifts, _, _ = intervals(seen, compiling=False)
    assert lifts[-1] == pytest.approx(total / users / (other_total / other_users) - 1)


def test_leaving_out_unexposed_users_narrows_the_bounds_on_the_same_lift():
    seen = run_test(Shop("click", 0.3, 0.3), looks_at(20_000, 2), np.random.default_rng(0))
    _, low, high = intervals(seen, compiling=False)[:, -1]
    everyone = (Exposed(*sums, 0, 0) for sums in seen.plain[-1].reshape(2, 3))
    plain = estimate(Sample(*everyone, 0, 0), 0.05)
    assert 0 < low < seen.truth[-1] < high
    assert high - low < 0.7 * (plain.high - plain.low)


def test_one_huge_order_proves_nothing():
    found = estimate(sample([1e9] + [1] * 999, [1] * 1000), 0.05)
    assert found.low < 0 < found.lift


def test_a_few_users_who_all_agree_prove_nothing():
    found = estimate(sample([2] * 5, [1] * 5), 0.05)
    assert found.low < 0 < found.lift


def test_an_arm_without_outcomes_bounds_the_lift_from_one_side():
    some, none = [1, 0] * 200, [0] * 400
    gain, loss = estimate(sample(some, none), 0.05), estimate(sample(none, some), 0.05)
    assert (isnan(gain.lift), gain.low > 1, gain.high) == (True, True, inf)
    assert loss.low == loss.lift == -1 < loss.high < -0.5


def test_the_unit_of_the_values_is_of_no_account():
    treated, control = [0, 3, 5] * 300, [0, 2, 4] * 300
    cents = estimate(sample([100 * v for v in treated], [100 * v for v in control]), 0.05)
    assert cents == pytest.approx(estimate(sample(treated, control), 0.05))


def test_the_forecast_is_near_what_tests_then_take():
    rng, looks, ratios = np.random.default_rng(3), looks_at(10_000, 1.15), []
    at = np.searchsorted(looks, 1000)
    for _ in range(30):
        seen = run_test(Shop("click", 0.2), looks, rng)
        _, lows, _ = intervals(seen, compiling=False)
        taken = min(looks[lows > 0], default=looks[-1])
        sums = seen.ours[at]
        so_far = estimate(Sample(Exposed(*sums[:5]), Exposed(*sums[5:10]), *sums[10:]), 0.05)
        if taken > looks[at]:
            ratios.append(looks[at] * growth_needed(so_far, Rules()) / taken)
    assert 0.6 < np.median(ratios) < 1.6
