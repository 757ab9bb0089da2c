"""Under any mix of tests, controls and orders, every way of counting gives one report."""

import pandas as pd
import pytest

from interleave import InputError, analyze, replay
from tests.confirming.shoppers import buys, confirming, result
from tests.conversions.test_agreement import DOCS, RANKERS, USERS, USUAL, Traffic
from tests.stores.traffic import bytes_of
from tests.verdicts.reading import assert_gives_the_live_report, exported

SETTINGS = {"goal": "purchase", "weigh_by": "value", "attribution_hours": 6}
STEERED = [*USUAL, "alike", "alike", "alike", "steer"]


class Tested(Traffic):
    __test__ = False

    def alike(self, experiments, rng):
        """Lists that differ only on the second page, or of which one is missing."""
        lists = {name: [*DOCS[:4], *rng.sample(DOCS[4:], 3)] for name in RANKERS}
        lists |= rng.choice([{}, {}, {"a": None}, {"b": None}])
        user = rng.choice(USERS)
        self.pages.append([each.interleave("alike", lists, user, k=4) for each in experiments])
        if rng.random() < 0.3:
            for each in experiments:
                each.interleave("alike", lists, user, k=3, offset=4)

    def steer(self, experiments, rng):
        calls = [("pause",), ("resume",), ("confirm", "c", 0.3), *[("confirm", "b")] * 7]
        call, *arguments = rng.choice(calls)
        for each in experiments:
            getattr(each, call)(*arguments)


def muddle(experiments, seed, now, steps=100):
    traffic = Tested(seed, now)
    traffic.run(experiments, 5, ["search"])
    traffic.run(experiments, steps, [*STEERED, "identify", "rare"])
    for each in experiments:
        each.confirm("b")
    traffic.run(experiments, 30, USUAL)


def test_a_rebuild_and_an_export_give_the_live_report(make, now, tmp_path):
    experiment = make(RANKERS, **SETTINGS)
    muddle([experiment], 0, now)
    live = experiment.report().to_dict()
    assert any(live["confirmation"]["metrics"]["purchase"]["per_user"].values())
    log = exported(experiment, tmp_path)
    offline = analyze(log).to_dict()
    assert not [each for each in offline.pop("skipped") if "feedback" not in each["reason"]]
    assert offline == live
    first = experiment.report(run=1)
    assert analyze(log, run=1).lift_rows() == first.lift_rows()
    assert experiment.rebuild()
    assert (experiment.report().to_dict(), experiment.report(run=1)) == (live, first)


def test_postgresql_gives_the_same_report(make, now, postgres_url):
    both = [make(RANKERS, store=store, **SETTINGS) for store in (None, postgres_url)]
    muddle(both, 0, now, steps=40)
    assert both[1].report() == both[0].report()


def test_retention_changes_no_report(make, now):
    both = whole, trimmed = [make(RANKERS, retention_days=d, **SETTINGS) for d in (None, 1)]
    traffic = Tested(1, now, reach=0.5)
    for each in both:
        each.confirm("b")
    traffic.run(both, 1, ["search"])
    traffic.run(both, 15, [*USUAL, *["identify"] * 4])
    traffic.run(both, 150, STEERED)
    assert b"".join(trimmed.export()).count(b'"conversion"') < len(traffic.orders)
    assert trimmed.report() == whole.report()
    assert (trimmed.rebuild(), trimmed.report()) == (True, whole.report())
    for each in both:
        each.exclude(USERS[:2])
    assert trimmed.report().lift_rows() == whole.report().lift_rows()

    traffic.reach *= 20
    traffic.run(both, 25, [*STEERED, "identify", "rare"])
    live = trimmed.report()
    assert (trimmed.rebuild(), trimmed.report()) == (True, live)


def test_an_order_long_after_a_dropped_search_survives_a_rebuild(open_site):
    site = confirming(open_site, retention_days=2)
    site.receive(buys({"new": 0, "old": 0}), 14, 7)
    site.experiment.convert("u0", "x")
    live = result(site)
    assert b'"u0","query"' not in b"".join(site.experiment.export())
    assert any(live.metrics["purchase"].per_user.values())
    assert (site.experiment.rebuild(), result(site)) == (True, live)


def test_a_log_of_nothing_but_a_test_as_a_data_frame(open_site, tmp_path):
    site = confirming(open_site, goal="purchase")
    site.receive(buys({"new": 0.9, "old": 0.5}), 30, 3)
    log = exported(site.experiment, tmp_path)
    assert_gives_the_live_report(pd.read_json(log, lines=True, precise_float=True), site.experiment)


def test_such_a_log_cannot_be_replayed(open_site, tmp_path):
    site = confirming(open_site)
    site.search("q", "u")
    with pytest.raises(InputError, match="A/B tests"):
        replay(exported(site.experiment, tmp_path), policy="uniform")


def test_a_forgotten_user_keeps_their_part_and_an_excluded_one_loses_it(open_site, store):
    site = confirming(open_site, store=store)
    for user in ("cookie-7", "other"):
        buys({"new": 1, "old": 1})(site, user)
    site.experiment.identify("cookie-7", "customer-7")
    site.wait(2)
    before = result(site)
    site.experiment.forget("customer-7")
    assert (result(site), site.experiment.rebuild()) == (before, True)
    assert b"customer-7" not in bytes_of(store.parent)
    site.experiment.exclude(["other"])
    assert sum(result(site).users.values()) == 1
