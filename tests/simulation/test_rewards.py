import numpy as np
import pytest

from interleave import InputError, simulate


def result(rates, **options):
    return simulate(reward_rates=rates, seed=0, workers=1, **options).results[0]


@pytest.mark.parametrize("policy", ["ucb1", "ts"])
def test_regret_grows_with_the_logarithm_of_the_steps(policy):
    regrets = [
        result([0.2, 0.4, 0.6], policy=policy, steps=steps, runs=runs).regret.mean
        for steps, runs in ((10**3, 200), (10**4, 100), (10**5, 40))
    ]
    first, second = np.diff(regrets)
    # Each tenfold adds about the same; a square root would add 3.2 times as much.
    assert 0.4 * first < second < 1.6 * first


def test_regret_is_the_reward_that_was_given_up():
    found = result([0.1, 0.5], policy="ucb1", steps=1000, runs=3)
    assert found.regret.mean == pytest.approx(0.4 * 1000 * found.shares["0"])


@pytest.mark.parametrize("delay", [0, 200])
def test_until_a_verdict_the_policy_is_steered_to_the_right_one(delay):
    verdicts = result([0.1, 0.2, 0.3], until_verdict=True, delay=delay, runs=100).verdicts
    assert (verdicts.reached, verdicts.wrong) == (1, 0)
    assert verdicts.median_steps < 1500


@pytest.mark.parametrize("delay", [0, 500])
def test_equal_rankers_seldom_give_a_winner(delay):
    verdicts = result([0.3, 0.3], until_verdict=True, delay=delay, steps=10_000, runs=500).verdicts
    assert verdicts.wrong <= 0.05


@pytest.mark.parametrize("rates", [[0.5], [0.1, 1.5], [0.1, float("nan")], "0.1,0.2", [[0.1, 0.2]]])
def test_bad_rates_are_refused(rates):
    with pytest.raises(InputError, match="reward rate"):
        result(rates)
