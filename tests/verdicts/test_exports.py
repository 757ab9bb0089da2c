"""An export gives the live report."""

import pandas as pd
import pytest

from testbed.sites import lists_of
from testbed.visitors import prefers
from tests.verdicts.reading import KINDS, assert_gives_the_live_report, exported, verdict

SETTINGS = [{"feedback": kind} for kind in KINDS] + [{"feedback": "clicks", "goal": "purchase"}]
every_kind = pytest.mark.parametrize("settings", SETTINGS, ids=[*KINDS, "purchases"])


def visit_for(settings):
    return prefers(0.95, settings["feedback"], settings.get("goal", "click"))


@every_kind
def test_with_pending_searches_and_then_a_final_verdict(open_site, tmp_path, settings):
    site = open_site(**settings)
    for visitors, days, final in ((200, 3, False), (50, 6, True)):
        site.receive(visit_for(settings), visitors, days)
        site.wait(0.3)
        assert verdict(site) == ("winner", ["new"], final)
        assert site.experiment.report().pending
        assert_gives_the_live_report(exported(site.experiment, tmp_path), site.experiment)


@every_kind
def test_after_a_changed_rule(open_site, store, tmp_path, settings):
    site = open_site(store=store, **settings)
    site.receive(visit_for(settings), 10, 2)
    site.reopen(attribution_hours=6)
    site.receive(visit_for(settings), 10, 1)
    assert site.experiment.report().run == 2
    assert_gives_the_live_report(exported(site.experiment, tmp_path), site.experiment)


def test_after_a_changed_rule_and_before_its_first_search(open_site, store, tmp_path):
    site = open_site(store=store)
    site.receive(prefers(1), 10, 2)
    site.reopen(goal="purchase")
    assert_gives_the_live_report(exported(site.experiment, tmp_path), site.experiment)


@every_kind
def test_through_pandas(open_site, tmp_path, settings):
    site = open_site(**settings)
    site.receive(visit_for(settings), 150, 10)
    assert verdict(site) == ("winner", ["new"], True)
    log = pd.read_json(exported(site.experiment, tmp_path), lines=True, precise_float=True)
    assert_gives_the_live_report(log, site.experiment)
    log.to_parquet(tmp_path / "log.parquet")
    assert_gives_the_live_report(tmp_path / "log.parquet", site.experiment)


@pytest.mark.parametrize("searches_since", [0, 5])
def test_after_a_ranker_is_removed(open_site, store, tmp_path, searches_since):
    def prefers_a(site, user):
        page = site.search("q", user, lists_of(*site.experiment.rankers))
        is_level = "c" in page.rankers  # so that c would keep the verdict open
        site.send(page, "click", doc=page.docs[0] if is_level else "a0")

    site = open_site("abc", store=store, policy="uniform", alpha=0.01)
    site.receive(prefers_a, 200, 1)
    assert verdict(site)[0] == "undecided"
    site.reopen(rankers=["a", "b"])
    site.receive(prefers_a, searches_since, 1)
    assert verdict(site)[:2] == ("winner", ["a"])
    assert_gives_the_live_report(exported(site.experiment, tmp_path), site.experiment)


def test_after_a_promotion(open_site, tmp_path):
    site = open_site()
    site.receive(prefers(1), 5, 1)
    site.experiment.promote("new")
    assert_gives_the_live_report(exported(site.experiment, tmp_path), site.experiment)
