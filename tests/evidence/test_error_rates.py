"""Quick versions of benchmarks/accuracy/error_rates.py."""

from dataclasses import replace
from itertools import chain

import pytest

from testbed.error_scenarios import (
    DROPPED,
    EQUAL,
    UNEQUAL,
    equal_at_the_top,
    ever,
    false_imbalances,
    false_winners,
    watch,
)
from testbed.made_up_traffic import Scenario
from testbed.visitors import CASES
from tests.evidence.limits import allowed, keeps_alpha, relax


def pooled(scenarios, searches, runs, until=None):
    """The runs of each scenario. No two share a seed, so that their errors add up like coins."""
    return {
        name: watch(replace(scenario, searches=searches), runs, until, first_seed=number * runs)
        for number, (name, (scenario, _)) in enumerate(scenarios.items())
    }


def test_equal_rankers_seldom_get_a_winner_or_an_alarm():
    found = pooled(EQUAL, 300, 10)
    for name, seen in found.items():
        assert ever(seen, "winner") <= allowed(len(seen)), name
    seen = list(chain(*found.values()))
    assert keeps_alpha(ever(seen, "winner"), len(seen))
    assert ever(seen, "invalid") <= allowed(len(seen), 0.01)


def test_a_threshold_that_errs_in_one_run_of_five_would_be_noticed(monkeypatch):
    relax(monkeypatch, 0.2)
    errors = ever(watch(Scenario(150), 150), "winner")
    assert errors <= 0.3 * 150
    assert not keeps_alpha(errors, 150)


def test_ordinary_visitors_seldom_get_a_wrong_verdict():
    runs = 12
    errors = {
        name: sum(case.goes_wrong(number * runs + run) for run in range(runs))
        for number, (name, case) in enumerate(CASES.items())
    }
    assert max(errors.values()) <= allowed(runs), errors
    assert keeps_alpha(sum(errors.values()), runs * len(CASES))


@pytest.mark.parametrize(("equal", "rankers"), [(2, 2), (3, 3), (8, 8), (2, 8)])
def test_long_experiments_keep_the_error_rate(equal, rankers):
    assert false_winners(400, 5000, matrix=equal_at_the_top(equal, rankers)) <= 0.05 * 400


def test_fair_coins_seldom_fail_however_long_they_are_watched():
    assert false_imbalances(1000, 10_000) <= 0.01 * 1000 / 3


def test_intervals_cover_the_truth_at_every_look():
    missed = [[bool(each.missed) for each in seen] for seen in pooled(UNEQUAL, 200, 40).values()]
    assert max(map(sum, missed)) <= allowed(40)
    assert keeps_alpha(sum(chain(*missed)), 40 * len(UNEQUAL))


def test_dropped_results_are_caught_before_they_make_a_winner():
    errors = [ever(seen, "winner") for seen in pooled(DROPPED, 300, 30, "invalid").values()]
    assert max(errors) <= allowed(30)
    assert keeps_alpha(sum(errors), 30 * len(DROPPED))


def test_only_clicked_searches_can_show_that_rankers_are_equivalent():
    lost = Scenario(2500, min_effect=0.2, logged_until=100)
    assert ever(watch(replace(lost, logged_until=None), 1, until="equivalent"), "equivalent")
    assert not ever(watch(lost, 2), "equivalent")
    assert not ever(watch(replace(lost, logged_until=0), 1), "equivalent")
