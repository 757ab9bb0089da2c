"""Closed windows, `min_days`, wrong clocks and forecasts."""

import json
from datetime import datetime, timedelta

import pytest

from interleave import analyze
from testbed import visitors
from testbed.sites import START
from testbed.visitors import prefers
from tests.verdicts.reading import KINDS, NO_LUCK, decisions, exported, logged, verdict, watch


def test_quick_buyers_make_no_winner(open_site):
    site = open_site(goal="purchase", alpha=NO_LUCK)
    visit = visitors.buys_slowly_from_new(0.5)
    seen = watch(site, visit, 300, 0.25)
    report = site.experiment.report()
    assert (report.pending, report.period, report.pairs[0].voters) == (300, None, 0)
    seen += watch(site, visit, 300, 1.25)
    assert {status for status, _, _ in seen} == {"undecided"}


def test_slow_buyers_who_buy_more_win(open_site):
    site = open_site(goal="purchase", min_days=0)
    seen = watch(site, visitors.buys_slowly_from_new(0.75), 600, 2)
    assert all(winners != ["old"] for _, winners, _ in seen)
    assert seen[-1] == ("winner", ["new"], True)
    report = site.experiment.report()
    assert report.pending == pytest.approx(300, abs=1)
    assert report.pending + report.pairs[0].voters == 600
    assert datetime.fromisoformat(report.period.end) <= site.now - timedelta(1)
    assert report.period.days == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("feedback", "visit"), [("ratings", visitors.rates_late), ("reward", visitors.rewards_late)]
)
def test_late_feedback_makes_no_wrong_verdict_final(open_site, feedback, visit):
    site = open_site(feedback=feedback, min_days=0, alpha=NO_LUCK)
    site.receive(visit, 400, 0.5)
    assert verdict(site) == ("winner", ["old"], False)
    (reason,) = site.experiment.report().verdict.waiting_for
    assert "window of 24 hours has closed; 400 are still open" in reason
    assert not any(final for _, _, final in watch(site, visit, 100, 1.5))
    assert decisions(site.experiment) == []


@pytest.mark.parametrize("feedback", KINDS)
def test_a_verdict_waits_until_its_closed_votes_span_a_week(open_site, feedback):
    site, visit = open_site(feedback=feedback), prefers(0.95, feedback)
    site.receive(visit, 300, 7.9)
    assert verdict(site) == ("winner", ["new"], False)
    (reason,) = site.experiment.report().verdict.waiting_for
    assert "must span 7 days, and they span 6.8" in reason
    site.receive(visit, 10, 0.2)
    assert verdict(site) == ("winner", ["new"], True)
    assert site.experiment.report().verdict.waiting_for == []


def test_days_without_votes_do_not_count_towards_min_days(open_site):
    site = open_site(min_days=2)
    site.receive(prefers(0.95), 150, 1)
    site.wait(30)
    assert verdict(site) == ("winner", ["new"], False)


def test_one_late_visitor_does_not_stretch_the_votes_to_a_week(open_site):
    site = open_site()
    site.receive(prefers(0.95), 150, 1)
    site.wait(30)
    page = site.search("q", "tester")
    for doc in page.docs:
        site.send(page, "click", doc=doc)
    site.wait(2)
    assert verdict(site) == ("winner", ["new"], False)


@pytest.mark.parametrize("restarts", [False, True])
def test_one_write_from_a_clock_far_ahead_does_not_stop_the_time(open_site, store, restarts):
    site = open_site(store=store, goal="purchase", min_days=0)
    site.receive(prefers(1, action="purchase"), 60, 0.1)
    site.now += timedelta(30)
    site.search("q", "ahead")
    site.now -= timedelta(30)
    if restarts:
        site.reopen()
    for hours in (1, 25):
        site.send(site.search("q", f"after {hours}"), "click", hours, doc="old0", action="purchase")
    assert site.experiment.report().pending == 63
    assert decisions(site.experiment) == []
    site.wait(2)
    report = site.experiment.report()
    assert (report.pairs[0].wins, report.pairs[0].losses) == (60, 1)
    assert (report.events["late"], report.pending) == (1, 1)
    assert datetime.fromisoformat(logged(site.experiment, "search")[-1]["time"]) < site.now


@pytest.mark.parametrize("slip", ["a search and its click", "a report"])
def test_what_a_clock_far_ahead_decided_is_withdrawn(open_site, slip):
    site = open_site(goal="purchase", min_days=0, on_verdict="promote", alpha=NO_LUCK)
    visit = visitors.buys_slowly_from_new(0.5)
    site.receive(visit, 200, 0.1)
    site.now += timedelta(30)
    if slip == "a report":
        site.experiment.report()
    else:
        site.send(page := site.search("q", "ahead"), "click", doc=page.docs[0])
    site.now -= timedelta(30)
    site.receive(visit, 5, 0.01)
    assert site.experiment.state().promoted is None
    assert verdict(site) == ("undecided", [], False)
    site.wait(2)
    assert verdict(site) == ("undecided", [], False)


def test_votes_in_many_short_bursts_span_them_all(open_site):
    site = open_site()
    site.receive(prefers(1), 150, 600)
    assert verdict(site) == ("winner", ["new"], True)
    assert site.experiment.report().period.days > 400


def test_a_pause_does_not_slow_the_forecast(open_site):
    def forecast_after(pause):
        site = open_site()
        site.receive(prefers(0.5), 200, 1)
        site.experiment.pause()
        site.wait(pause)
        site.experiment.resume()
        site.receive(prefers(0.5), 200, 1)
        return site.experiment.report().forecast

    paused = forecast_after(20)
    assert paused.searches_per_day == pytest.approx(200, rel=0.02)
    assert paused.days == pytest.approx(forecast_after(0).days, rel=0.02)


def test_a_row_dated_1970_changes_neither_the_forecast_nor_the_period(open_site, tmp_path):
    site = open_site(alpha=NO_LUCK)
    site.receive(prefers(0.5), 200, 1)
    path = exported(site.experiment, tmp_path)
    events = list(map(json.loads, path.read_text().splitlines()))
    for event in events:
        if site.pages[100].id in (event.get("id"), event.get("search")):
            event["time"] = "1970-01-01T00:00:01Z"
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    report = analyze(path)
    assert report.forecast.days == pytest.approx(site.experiment.report().forecast.days, rel=0.1)
    assert datetime.fromisoformat(report.period.start) >= START


def test_no_verdict_is_promised_once_the_policy_has_stopped_comparing(open_site):
    site = open_site(policy="low-regret", alpha=1e-12)
    site.receive(prefers(0.7), 600, 3)
    report = site.experiment.report()
    assert sum(len(page.rankers) > 1 for page in site.pages[-200:]) < 40
    assert report.verdict.status == "undecided"
    assert (report.forecast.searches, report.forecast.days) == (None, None)
    assert "more searches" not in str(report)
