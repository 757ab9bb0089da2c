"""A final result of an A/B test is logged once, and stands until it is overturned."""

import pytest

from interleave import analyze
from interleave.reporting.advice import proven
from tests.confirming.shoppers import arm, buys, confirming, result
from tests.verdicts.reading import assert_gives_the_live_report, exported


def order(site, users, value, line="first"):
    site.experiment.record_conversions(
        {"user": user, "doc": "x", "value": value, "id": f"{user}/{line}"} for user in users
    )


def fate(site):
    found = result(site)
    return found.status, found.final, [each.status for each in found.decisions]


@pytest.fixture
def won(open_site):
    """A site where `new` has twice the orders of `old`, and the users of each."""
    site, users = confirming(open_site, goal="purchase", min_days=0), {"new": [], "old": []}
    for user in map(str, range(160)):
        users[arm(site.search("q", user))].append(user)
    order(site, users["new"] + users["old"], 10)
    order(site, users["new"], 10, "second")
    site.wait(2)
    assert fate(site) == ("better", True, ["better"])
    return site, users["new"], users["old"]


def test_it_outlasts_a_dip_and_an_export_agrees(won, tmp_path):
    site, new, _ = won
    order(site, new, 0, "second")
    assert result(site).metrics["purchase"].low < 0
    assert fate(site) == ("better", True, ["better"])
    assert "not enough to overturn it" in result(site).text
    assert site.experiment.report().decisions == []
    assert_gives_the_live_report(log := exported(site.experiment, tmp_path), site.experiment)
    assert not analyze(log, alpha=0.01).confirmation.final


def test_a_reversal_after_the_end_is_a_new_decision_in_the_history(won):
    site, new, _ = won
    site.experiment.promote("new")
    order(site, new, 0, "second")
    order(site, new[5:], 0)
    assert fate(site) == ("worse", True, ["better", "worse"])
    site.experiment.restart()
    run = site.experiment.runs()[0]
    assert (run.decisions, run.confirmations) == ([], [site.experiment.report(run=1).confirmation])
    first, second = (entry.text for entry in run.timeline if entry.type == "decision")
    assert first.startswith("The result of A/B test 1 became final. new is better than old")
    assert "new is worse than old" in second


def test_a_proven_loss_of_value_withdraws_it_until_the_loss_is_gone(won):
    site, _, old = won
    order(site, old, 100)
    assert fate(site) == ("better", False, ["better", "undecided"])
    order(site, old, 21)
    assert result(site).metrics["purchase_value"].high > 0
    assert fate(site) == ("better", False, ["better", "undecided"])
    order(site, old, 10)
    assert fate(site) == ("better", True, ["better", "undecided", "better"])


def test_a_check_that_fails_later_leaves_it_standing_but_stops_the_advice(won):
    site, _, old = won
    assert proven(site.experiment.report()) == ["new"]
    site.experiment.exclude(old[5:])
    assert fate(site) == ("better", True, ["better"])
    assert "has failed since" in result(site).next
    assert proven(site.experiment.report()) == []


def test_the_next_test_starts_undecided(won):
    site, _, _ = won
    site.experiment.confirm("new", 0.3)
    site.receive(buys({"new": 0.5, "old": 0.5}), 5, 2)
    assert fate(site) == ("undecided", False, [])
    assert site.experiment.report().earlier_confirmations[0].final
