"""Final verdicts: what they need, how they are recorded, and what follows them."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from interleave import Experiment
from testbed import visitors
from testbed.visitors import prefers
from tests.verdicts.reading import KINDS, decisions, verdict, watch

NEW, OLD = ("winner", ["new"]), ("winner", ["old"])


def decided(open_site, feedback="clicks", **settings):
    site = open_site(feedback=feedback, **settings)
    site.receive(prefers(0.95, feedback), 200, 10)
    assert verdict(site) == (*NEW, True)
    return site


def share_without(site, ranker, pages):
    """The share of the next pages that do not come from that ranker alone."""
    served = [site.search("q", f"v{len(site.pages)}") for _ in range(pages)]
    return sum(page.rankers != [ranker] for page in served) / pages


@pytest.mark.parametrize("feedback", KINDS)
@pytest.mark.parametrize("anonymous", [1.0, 0.2])
def test_votes_without_a_user_make_nothing_final(open_site, feedback, anonymous):
    site, visit = open_site(feedback=feedback), prefers(0.95, feedback)
    site.receive(
        lambda _, user: visit(site, None if site.random.random() < anonymous else user), 200, 10
    )
    assert verdict(site) == (*NEW, False)
    (reason,) = site.experiment.report().verdict.waiting_for
    assert 'voter = "search"' in reason
    assert decisions(site.experiment) == []


def test_leaning_visitors_without_a_user_get_no_final_verdict(open_site):
    site = open_site(min_days=0)
    assert not any(final for _, _, final in watch(site, visitors.leans(1.0), 100, 10))
    assert [check.check for check in site.experiment.report().health if not check.ok] == ["voters"]


def test_independent_searches_may_decide_without_users(open_site):
    site = open_site(voter="search")
    site.receive(lambda site, _: prefers(0.95)(site, None), 150, 10)
    assert verdict(site) == (*NEW, True)


def test_a_final_verdict_outlasts_a_dip_below_the_bar(open_site):
    site = decided(open_site)
    assert set(map(str, watch(site, prefers(0.05), 180, 9))) == {str((*NEW, True))}
    assert site.experiment.report().pairs[0].state == "open"
    assert decisions(site.experiment) == [NEW]


def test_a_beaten_winner_is_withdrawn_though_min_days_has_been_raised(open_site, store):
    site = open_site(store=store, min_days=0)
    site.receive(prefers(1), 30, 1)
    site.wait(2)
    assert verdict(site) == (*NEW, True)
    site.reopen(min_days=30)
    site.receive(prefers(0), 100, 1)
    site.wait(2)
    assert verdict(site) == (*OLD, False)
    assert decisions(site.experiment) == [NEW, ("undecided", [])]


def test_a_final_verdict_outlasts_a_passing_health_alarm(open_site):
    site = decided(open_site)

    def loses_results(site, user):
        page = site.search("q", user)
        site.send(page, "shown", docs=[doc for doc in page.docs if doc.startswith("new")])

    site.receive(loses_results, 200, 1)
    assert "invalid" in [check.severity for check in site.experiment.report().health]
    advice = site.experiment.report().verdict.next
    assert "has failed since" in advice and "Serve" not in advice
    assert verdict(site) == (*NEW, True)
    assert decisions(site.experiment) == [NEW]


def test_traffic_alone_records_a_decision(open_site, caplog):
    site = open_site()
    with caplog.at_level(logging.INFO, "interleave"):
        site.receive(prefers(0.95), 200, 10)
    assert caplog.messages == ["home: the final verdict is winner: new"]


def test_two_servers_record_one_decision(open_site, shared_store):
    site = open_site(store=shared_store, min_days=0)
    with site.open(seed=1) as other, ThreadPoolExecutor(4) as pool:
        servers = [site.experiment, other]
        for _ in range(2):
            servers.reverse()
            site.experiment = servers[0]
            site.receive(prefers(1), 30, 0.1)
        site.wait(2)
        reports = list(pool.map(Experiment.report, servers * 2))
        assert [(len(each.decisions), each.verdict.final) for each in reports] == [(1, True)] * 4
    site.reopen()
    site.receive(prefers(1), 5, 2)
    assert decisions(site.experiment) == [NEW]


def test_a_reversal_is_followed_and_announced(open_site, caplog):
    site = decided(open_site)
    seen = watch(site, prefers(0.1), 600, 30)
    assert seen[-1] == (*OLD, True)
    assert all(len(page.rankers) == 2 for page in site.pages)
    report, log = site.experiment.report(), decisions(site.experiment)
    assert report.pairs[0].preference == pytest.approx(0.31, abs=0.06)
    assert [each for each in log if each[1]] == [NEW, OLD]
    assert [(each.status, each.winners) for each in report.decisions] == log
    assert "for new no longer stands" in report.verdict.text
    assert caplog.records[-1].levelname == "WARNING"
    assert "now winner: old" in caplog.records[-1].message


@pytest.mark.parametrize("feedback", KINDS)
def test_by_default_a_verdict_promotes_nobody(open_site, feedback):
    site = decided(open_site, feedback)
    assert site.experiment.state().status == "running"
    if feedback == "clicks":
        assert share_without(site, "new", 50) == 1
    else:
        assert 0.05 <= share_without(site, "new", 1500) < 0.2
    site.experiment.promote("new")
    assert share_without(site, "new", 50) == 0


@pytest.mark.parametrize("feedback", KINDS)
def test_promotion_waits_for_a_final_verdict_and_keeps_comparing(open_site, feedback):
    site = open_site(feedback=feedback, on_verdict="promote")
    site.receive(prefers(0.95, feedback), 200, 5)
    assert verdict(site) == (*NEW, False)
    assert site.experiment.state().promoted is None
    site.receive(prefers(0.95, feedback), 50, 5)
    state = site.experiment.state()
    assert (state.status, state.promoted, state.automatic) == ("promoted", "new", True)
    assert 0.05 <= share_without(site, "new", 3000) < 0.12


def test_resume_ends_an_automatic_promotion_for_good(open_site):
    site = decided(open_site, on_verdict="promote")
    site.experiment.pause()
    assert site.experiment.resume().promoted == "new"
    assert site.experiment.resume().status == "running"
    site.receive(prefers(0.95), 50, 3)
    assert verdict(site) == (*NEW, True)
    assert share_without(site, "new", 50) == 1


@pytest.mark.parametrize("feedback", KINDS)
def test_a_reversal_moves_the_promotion(open_site, feedback):
    site = open_site(feedback=feedback, on_verdict="promote", min_days=0)
    for share, ranker, batch in ((1, "new", 10), (0, "old", 100)):
        for _ in range(100):
            site.receive(prefers(share, feedback), batch, 1)
            if site.experiment.state().promoted == ranker:
                break
        assert site.experiment.state().promoted == ranker
    assert [each for each in decisions(site.experiment) if each[1]] == [NEW, OLD]
    assert share_without(site, "old", 100) < 0.25
