"""Verdicts by value, and what values do to a verdict by count."""

from collections import Counter
from random import Random

import pytest

from interleave import InputError, analyze
from interleave.evidence.weighing import compare_pairs
from interleave.statistics.sequential import LOST, OPEN, WON
from interleave.statistics.tallies import Tallies
from interleave.statistics.values import add_value_votes, worth
from testbed.order_values import EQUAL, RULES, looks
from testbed.sites import LiveSite
from tests.verdicts.reading import assert_gives_the_live_report, decisions, exported, verdict


def by_value(values):
    """Positive ones are a's."""
    counts = Counter()
    add_value_votes(counts, ("a", "b"), RULES.topic, "", list(map(worth, values)), 1)
    return compare_pairs(Tallies(("a", "b"), counts), RULES, [("a", "b")])[0]


def sell(site, buyers, new, days=8):
    """Of every 11 buyers `new` take that ranker's best result. Gives their orders, unsent."""
    orders = []
    for buyer in range(buyers):
        user, doc = f"u{site.visitors + buyer}", "new0" if buyer % 11 < new else "old0"
        site.search("q", user)
        orders.append({"user": user, "doc": doc, "id": user, "time": site.now})
        site.wait(days / buyers)
    site.visitors += buyers
    site.wait(1)
    return orders


def priced(orders, new, old):
    return [order | {"value": new if order["doc"] == "new0" else old} for order in orders]


def test_cheapest_first_wins_by_count_but_is_not_final_and_loses_by_value(tmp_path):
    site = LiveSite(goal="purchase", on_verdict="promote", policy="uniform")
    orders = priced(sell(site, 1870, new=6), new=25, old=60)  # 20% more, and half the revenue
    site.experiment.record_conversions(orders)
    report = site.experiment.report()
    assert verdict(site) == ("winner", ["new"], False)
    assert "new loses to old by the value" in report.verdict.waiting_for[0]
    assert report.values[0].pairs[0].preference == pytest.approx(1 / 3, abs=0.01)
    assert (site.experiment.state().promoted, decisions(site.experiment)) == (None, [])
    assert report.pair_rows()[0]["purchase_value_state"] == "lost"
    assert "By value" in str(report)

    valued = analyze(exported(site.experiment, tmp_path), weigh_by="value").verdict
    assert (valued.winners, valued.final) == (["old"], True)
    assert valued.text.startswith("old earns more value than new")


def test_values_that_come_later_withdraw_a_final_verdict(tmp_path):
    site = LiveSite(goal="purchase", on_verdict="promote", policy="uniform")
    orders = sell(site, 330, new=8)
    site.experiment.record_conversions(orders)
    assert (verdict(site), site.experiment.state().promoted) == (("winner", ["new"], True), "new")
    site.experiment.record_conversions(priced(orders, new=1, old=6))
    assert verdict(site) == ("winner", ["new"], True)  # the loss is not yet proven
    site.experiment.record_conversions(priced(orders, new=1, old=100))
    assert verdict(site) == ("winner", ["new"], False)
    assert site.experiment.state().promoted is None
    assert decisions(site.experiment) == [("winner", ["new"]), ("undecided", [])]
    assert_gives_the_live_report(exported(site.experiment, tmp_path), site.experiment)


def test_a_likely_loss_of_value_keeps_a_verdict_from_becoming_final():
    site = LiveSite(goal="purchase", policy="uniform")
    site.experiment.record_conversions(priced(sell(site, 220, new=8), new=1, old=6))
    assert verdict(site) == ("winner", ["new"], False)
    assert "new seems to lose to old" in site.experiment.report().verdict.text


def test_a_win_by_value_waits_for_the_losers_large_orders():
    site = LiveSite(goal="purchase", weigh_by="value", on_verdict="promote", policy="rucb")
    orders = priced(sell(site, 660, new=5), new=30, old=10)
    site.experiment.record_conversions(orders)
    report = site.experiment.report()
    assert (verdict(site), site.experiment.state().promoted) == (("winner", ["new"], False), None)
    [reason] = report.verdict.waiting_for
    assert reason.startswith("old must have 750 buyers") and reason.endswith("it has 360.")
    assert report.forecast.searches == pytest.approx(660 * (750 / 360 - 1), abs=1)
    sell(site, 11, new=5, days=0)
    assert {len(page.rankers) for page in site.pages[-9:]} == {2}
    site.experiment.record_conversions(priced(orders, new=40, old=10))  # too far ahead to catch
    assert verdict(site) == ("winner", ["new"], True)
    site.experiment.record_conversions(orders)  # what is on record stands
    assert (verdict(site)[2], site.experiment.report().forecast.searches) == (True, 0)


def test_a_policy_follows_value():
    site = LiveSite(goal="purchase", weigh_by="value", policy="rucb")
    site.experiment.record_conversions(priced(sell(site, 220, new=7), new=2, old=60))
    assert verdict(site) == ("winner", ["old"], True)
    sell(site, 30, new=7, days=1)
    assert {(*page.rankers,) for page in site.pages[-30:]} - {("new", "old")} == {("old",)}


def test_value_needs_a_goal_that_has_values(make):
    for settings in {}, {"goal": "purchase", "feedback": "reward"}:
        with pytest.raises(InputError, match='such as goal = "purchase"'):
            make(weigh_by="value", **settings)
    shop = make(goal="purchase", weigh_by="value")
    shop.search("q", "u")
    shop.convert("u", "a0")
    assert "no 'purchase' has come with one" in str(shop.report())


def test_no_few_orders_settle_a_pair_or_hide_a_lead():
    level, lead = [40, -40] * 500, [80, -40] * 1000
    assert by_value([*level, 1e9, 1e9, 1e9]).state == OPEN
    assert by_value(lead).state == by_value([*lead, 1e9]).state == WON
    assert by_value([-value for value in [*lead, 1e9]]).state == LOST
    assert by_value([*lead, -1e9]).state == OPEN


def test_the_currency_changes_nothing_but_rounding():
    rng = Random(0)
    values = [rng.lognormvariate(0, 1) * rng.choice([1.5, -1]) for _ in range(3000)]
    pairs = [by_value([value * rate for value in values]) for rate in (0.01, 1, 1e9)]
    share = sum(value for value in values if value > 0) / sum(map(abs, values))
    for pair in pairs:
        assert (pair.state, pair.preference) == (WON, pytest.approx(share, abs=1e-4))
        assert pair.low == pytest.approx(pairs[0].low, abs=0.01)


@pytest.mark.parametrize("name", EQUAL)
def test_false_winners_stay_within_alpha_when_a_few_orders_are_huge(name):
    rng, runs = Random(name), 20
    states = [{pair.state for _, pair in looks(EQUAL[name], 600, 0.5, rng)} for _ in range(runs)]
    assert sum(not each.isdisjoint((WON, LOST)) for each in states) <= RULES.alpha * runs
