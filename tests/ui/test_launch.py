"""The dashboard's way from a comparison through an A/B test to a promotion."""

import re

import pytest
from playwright.sync_api import expect

from interleave.reporting.html import render_page
from interleave.service.app import create_app
from interleave.service.dashboard.stages import stages
from testbed.sites import LiveSite
from testbed.visitors import prefers
from tests.confirming.shoppers import buys

PAGE = "/dashboard/experiments/home"


def compared(**settings):
    """A site on which `new` has won for good."""
    site = LiveSite(**{"control": "old", "min_days": 0, "attribution_hours": 1} | settings)
    receive(site, prefers(1), 40)
    return site


def receive(site, visit, visitors):
    site.receive(visit, visitors, 0.01)
    site.wait(1)


def steps(site):
    """Each step's progress, with its link if it has one."""
    report = site.experiment.report()
    return [
        f"{stage.progress}: {stage.link.label}" if stage.link else stage.progress
        for stage in stages(report, site.experiment.state())
    ]


def test_compare_confirm_and_promote_in_a_browser(page, serve, audit):
    site = compared()
    page.goto(serve(create_app({"home": site.experiment})) + PAGE)
    page.get_by_role("link", name="Confirm new").click()
    expect(page.get_by_role("radio", name="new")).to_be_checked()
    page.get_by_label("Percent of the users").fill("40")
    page.get_by_role("button", name="Start the test").click()
    expect(page.locator("#serving")).to_contain_text("40% of them get new and the rest old")

    receive(site, buys({"new": 1, "old": 0.1}), 100)
    page.reload()
    expect(page.locator("#confirmation")).to_contain_text("new is better than old")
    expect(page.locator(".lifts tbody tr", has_text="purchase_value")).to_contain_text("%")
    audit()

    page.get_by_role("link", name="Promote new").click()
    page.get_by_role("button", name="Promote").click()
    expect(page.locator("#stages .done")).to_have_count(3)
    page.get_by_role("link", name="History").click()
    expect(page.locator("#run-1")).to_contain_text("That ended the A/B test of new.")
    expect(page.locator("#run-1")).to_contain_text("new is better than old")
    audit()


def test_a_winner_that_fails_its_test_is_never_offered_again():
    site = compared()
    assert steps(site) == ["done", "now: Confirm new", "later: Promote new without a test"]
    site.experiment.confirm("new")
    assert steps(site) == ["done", "now", "later"]
    assert "Go by the A/B test" in site.experiment.report().verdict.next
    receive(site, buys({"new": 0.1, "old": 1}), 100)
    assert steps(site) == ["done", "done", "now: Promote old"]
    assert "Promote old" in site.experiment.report().verdict.next
    site.experiment.resume()
    assert steps(site) == ["done", "done", "now: Promote old"]
    client = create_app({"home": site.experiment}).test_client()
    for path in ("/dashboard/", PAGE):
        text = client.get(path).text
        assert ("Promote old instead" in text, "Winner found" in text) == (True, False)
        assert text.count("Do not serve new") == 1
    site.experiment.confirm("new", 0.2)
    site.experiment.resume()
    assert steps(site) == ["done", "done", "now: Promote old"]
    report = site.experiment.report()
    for view in (str(report), render_page(report)):
        assert ("Do not serve new" in view, "Serve new" in view) == (True, False)
    assert "Earlier test of new" in render_page(report)
    assert re.findall(r'value="(\w+)" required checked', client.get(f"{PAGE}/promote").text) == [
        "old"
    ]


@pytest.mark.parametrize(("better", "worse"), [("new", "old"), ("old", "new")])
def test_a_test_backs_a_promotion_without_a_final_comparison(better, worse):
    site = LiveSite(control="old", min_days=0, attribution_hours=1)
    site.experiment.confirm("new")
    receive(site, buys({better: 1, worse: 0.1}), 100)
    site.experiment.promote(better)
    assert site.experiment.report().verdict.next.startswith(f"Nothing: {better} is promoted")


def test_a_loser_of_a_test_does_not_make_the_control_the_best_of_three():
    site = LiveSite(["new", "old", "third"], control="old", min_days=0, attribution_hours=1)
    site.experiment.confirm("new")
    receive(site, buys({"new": 0.1, "old": 1}), 100)
    assert site.experiment.report().confirmation.next.startswith("End the test")
    assert steps(site) == ["skipped", "done", "later"]


def test_a_confirmed_winner_is_not_to_be_confirmed_again():
    site = compared()
    site.experiment.confirm("new")
    receive(site, buys({"new": 1, "old": 0.1}), 100)
    assert str(site.experiment.report()).count("Next:") == 1
    site.experiment.resume()
    assert site.experiment.report().verdict.next.startswith("Promote new, which beat the control")


def test_a_test_has_no_pace_from_its_first_moment_and_no_forecast_in_a_pause():
    site = LiveSite(control="old", attribution_hours=1)
    site.experiment.confirm("new")
    site.receive(buys({"new": 1, "old": 1}), 2, 1e-9)
    site.wait(1)
    assert site.experiment.report().confirmation.forecast.users_per_day is None
    site.experiment.pause()
    assert "pause" in site.experiment.report().confirmation.forecast.text


def test_ending_a_test_brings_no_automatic_promotion_back():
    site = compared(on_verdict="promote")
    experiment = site.experiment
    assert steps(site) == ["done", "skipped: Confirm new", "done"]
    assert experiment.state().promoted == "new"
    experiment.confirm("new")
    assert experiment.resume().status == "running"


def test_the_steps_before_a_verdict_and_where_the_control_wins():
    site = compared(min_days=7)
    assert steps(site) == ["now", "later", "later"]
    forecast = site.experiment.report().forecast
    assert (forecast.searches, round(forecast.days)) == (0, 7)
    site.experiment.promote("new")
    assert steps(site) == ["skipped", "skipped", "done"]
    assert steps(compared(control="new")) == ["done", "skipped", "now: Promote new"]


def test_a_saved_report_shows_values():
    site = LiveSite(control="old", attribution_hours=1)
    receive(site, buys({"new": 1, "old": 1}, value=12.5), 20)
    saved = render_page(site.experiment.report())
    assert "250.00" in saved.partition('id="conversions"')[2]
    assert "Preference for" in saved.partition('id="values"')[2].partition("</section>")[0]


@pytest.mark.parametrize("action", ["resume", "restart"])
def test_a_form_that_is_sent_twice_acts_once(action):
    experiment = LiveSite(control="old").experiment
    experiment.confirm("new")
    experiment.pause()
    client = create_app({"home": experiment}).test_client()
    seen = {"seen": re.search(r'name="seen" value="([^"]*)"', client.get(PAGE).text)[1]}
    assert client.post(f"{PAGE}/{action}", data=seen).status_code == 303
    state = experiment.state()
    assert "has changed since" in client.post(f"{PAGE}/{action}", data=seen).text
    assert experiment.state() == state


def test_a_stale_page_does_not_end_a_colleagues_promotion():
    experiment = LiveSite(control="old").experiment
    experiment.promote("new")
    client = create_app({"home": experiment}).test_client()
    seen = {"seen": re.search(r'name="seen" value="([^"]*)"', client.get(PAGE).text)[1]}
    experiment.promote("old")
    client.post(f"{PAGE}/resume", data=seen)
    assert experiment.state().promoted == "old"


@pytest.mark.parametrize("percent", ["0", "100", "half", "nan", None])
def test_a_bad_share_starts_no_test(percent):
    experiment = LiveSite(control="old").experiment
    client = create_app({"home": experiment}).test_client()
    reply = client.post(f"{PAGE}/confirm", data={"ranker": "new", "percent": percent})
    assert (reply.status_code, "Percent: Expected" in reply.text) == (400, True)
    assert experiment.state().status == "running"
