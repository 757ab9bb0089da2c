"""Quick versions of benchmarks/accuracy/error_rates.py, with a look after every search."""

from dataclasses import replace

import pytest
from scipy.stats import binom

from interleave.statistics import pair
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


def allowed(runs, rate):
    """The most errors that so few runs may show by luck, if their true rate is at its limit."""
    return binom.ppf(0.99, runs, rate)


@pytest.mark.parametrize("name", EQUAL)
def test_equal_rankers_seldom_get_a_winner_or_an_alarm(name):
    scenario, runs = EQUAL[name][0], 10
    seen = watch(replace(scenario, searches=400), runs)
    assert ever(seen, "winner") <= allowed(runs, 0.05)
    assert ever(seen, "invalid") <= allowed(runs, 0.01)


def test_a_lax_threshold_would_be_noticed(monkeypatch):
    monkeypatch.setattr(pair, "winners_bar", lambda tallies, rules: 0.1)
    assert ever(watch(Scenario(400), 10), "winner") > allowed(10, 0.05)


@pytest.mark.parametrize(("equal", "rankers"), [(2, 2), (3, 3), (8, 8), (2, 8)])
def test_long_experiments_keep_the_error_rate(equal, rankers):
    assert false_winners(400, 5000, matrix=equal_at_the_top(equal, rankers)) <= 0.05 * 400


def test_fair_coins_seldom_fail_however_long_they_are_watched():
    assert false_imbalances(1000, 10_000) <= 0.01 * 1000 / 3


@pytest.mark.parametrize("name", UNEQUAL)
def test_intervals_cover_the_truth_at_every_look(name):
    seen = watch(replace(UNEQUAL[name][0], searches=300), 15)
    assert sum(bool(each.missed) for each in seen) <= allowed(15, 0.05)


@pytest.mark.parametrize("name", DROPPED)
def test_dropped_results_are_caught_before_they_make_a_winner(name):
    seen = watch(replace(DROPPED[name][0], searches=300), 10, until="invalid")
    assert ever(seen, "winner") <= 1


def test_only_clicked_searches_can_show_that_rankers_are_equivalent():
    lost = Scenario(2500, min_effect=0.2, logged_until=100)
    assert ever(watch(replace(lost, logged_until=None), 1, until="equivalent"), "equivalent")
    assert not ever(watch(lost, 2), "equivalent")
    assert not ever(watch(replace(lost, logged_until=0), 1), "equivalent")
