from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from interleave import Experiment
from interleave.reporting.html import render_fragment, render_page
from interleave.service.app import create_app
from testbed.shop import ODD, browse, shop


@pytest.fixture
def dashboard(serve, page):
    """Opens the page of an experiment."""

    def open_page(experiment, token=None):
        address = serve(create_app({experiment.name: experiment}, token))
        page.goto(address)
        if not token:
            page.get_by_role("link", name=experiment.name, exact=True).click()

    return open_page


def assert_charts_load(page, count):
    expect(page.locator("main img")).to_have_count(count)
    page.locator("#traffic").scroll_into_view_if_needed()
    for chart in page.locator("main img").all():
        assert chart.evaluate("chart => chart.decode().then(() => chart.naturalWidth)") > 0


def assert_markup_is_text(page):
    expect(page.locator("body")).to_contain_text(ODD)
    assert page.locator("img[src=x], .odd").count() == 0


def test_an_empty_page_fills_in_live_and_keeps_the_readers_place(page, dashboard, audit):
    experiment = shop()
    dashboard(experiment)
    expect(page.get_by_role("heading", name="Get the first results")).to_be_visible()
    audit()

    browse(experiment, 150)
    expect(page.locator("#verdict")).to_contain_text("Users prefer new to old")
    assert_charts_load(page, 2)
    audit()

    segment = page.locator("#segments details[data-name=phone]")
    segment.locator("summary").press("Enter")
    before = segment.locator("summary").inner_text()
    browse(experiment, 20)
    expect(segment.locator("summary")).not_to_have_text(before, use_inner_text=True)
    expect(segment.locator("table")).to_be_visible()
    expect(segment.locator("summary")).to_be_focused()


def test_promotion_by_keyboard_then_resume_and_pause(page, dashboard, audit):
    now = [datetime.now(UTC)]
    experiment = shop(searches=150, min_days=0, clock=lambda: now[0])
    dashboard(experiment)
    expect(page.locator(".waiting-for")).to_contain_text("150 are still open")
    expect(page.get_by_role("link", name="Promote new")).to_have_count(0)
    now[0] += timedelta(days=2)
    page.reload()
    page.get_by_role("link", name="Promote new").press("Enter")
    expect(page.get_by_role("radio", name="new")).to_be_checked()
    assert experiment.state().promoted is None
    audit()

    page.get_by_role("button", name="Promote").press("Enter")
    expect(page.get_by_text("Promoted: new")).to_be_visible()
    assert experiment.search("boots").rankers == ["new"]

    page.get_by_role("button", name="Resume").press("Enter")
    expect(page.locator("#controls")).to_contain_text("Running")
    page.get_by_role("button", name="Pause").press("Enter")
    expect(page.locator("#serving")).to_contain_text("Paused: the control, old")
    assert experiment.search("boots").rankers == ["old"]


def test_markup_in_names_queries_and_titles_stays_text(page, dashboard, audit, tmp_path):
    experiment = shop(ODD, rankers=(ODD, "old"), searches=50, word=ODD)
    dashboard(experiment)
    assert_markup_is_text(page)
    assert_charts_load(page, 2)
    for link in ("Promote…", "Restart…", "Experiments"):
        page.get_by_role("link", name=link).click()
        assert_markup_is_text(page)
        page.go_back()

    page.locator("#queries a").first.click()
    expect(page.locator(".sides li")).to_have_count(20)
    assert_markup_is_text(page)
    audit()

    saved = tmp_path / "report.html"
    saved.write_text(render_page(experiment.report(), experiment.history()), encoding="utf-8")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(saved.as_uri())
    assert_markup_is_text(page)
    assert_charts_load(page, 2)
    assert [url for url in requests if not url.startswith("data:")] == [saved.as_uri()]


@pytest.mark.parametrize(
    ("feedback", "count", "section"),
    [("clicks", 12, "#matrix"), ("ratings", 3, "#ratings"), ("reward", 3, "#rewards")],
)
def test_every_ranker_has_its_row(page, dashboard, audit, feedback, count, section):
    names = [f"a-ranker-with-a-long-name-{place}" for place in range(count)]
    dashboard(shop(rankers=names, searches=60, feedback=feedback))
    expect(page.locator(f"{section} tbody tr")).to_have_count(count)
    audit()


def test_a_phones_first_screen_says_who_is_served_and_what_to_do(page, dashboard):
    timed = {"new": lambda _: ["a", "b"], "old": lambda _: ["b", "a"]}
    experiment = Experiment("shop", timed)
    experiment.click(experiment.search("boots", "u1").id, "a")
    page.set_viewport_size({"width": 360, "height": 740})
    dashboard(experiment)
    for part in ("#serving", "#verdict h2", "#next-step", ".waiting-for li >> nth=0"):
        expect(page.locator(part)).to_be_in_viewport()
    expect(page.locator("#standings")).to_contain_text("ms median")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_signing_in_and_out(page, dashboard, audit, problems):
    dashboard(shop(), token="open sesame")
    page.goto(f"{page.url}dashboard/experiments/shop/compare/?query=red%20boots")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    audit()

    page.get_by_label("Token").fill("open sesame")
    page.keyboard.press("Enter")
    expect(page.locator("[name=query]")).to_have_value("red boots")
    page.get_by_role("link", name="Experiments").click()
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()
    audit()

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    problems[:] = [problem for problem in problems if "401" not in problem]


def test_a_page_says_when_it_has_lost_the_service(page, dashboard, problems):
    dashboard(shop(searches=20))
    expect(page.locator("#verdict")).to_be_visible()
    page.context.set_offline(True)
    expect(page.get_by_role("status")).to_contain_text("may be out of date")
    page.locator("#health").scroll_into_view_if_needed()
    expect(page.get_by_role("status")).to_be_in_viewport()
    expect(page.locator("#health")).to_have_css("filter", "grayscale(1)")
    page.context.set_offline(False)
    expect(page.get_by_role("status")).to_be_hidden()
    problems[:] = [problem for problem in problems if "ERR_INTERNET_DISCONNECTED" not in problem]


def test_a_notebooks_own_styles_are_left_alone(page):
    own = "<h2 id=own class='card quiet'>Notes</h2><table><td id=cell>1</table>"
    styles = """() => [own, cell].map((each) => {
        const { font, color, padding, border } = getComputedStyle(each);
        return [font, color, padding, border];
    })"""
    page.set_content(own)
    before = page.evaluate(styles)
    page.set_content(own + render_fragment(shop(searches=20).report()))
    expect(page.get_by_role("heading", name="Standings")).to_be_visible()
    assert page.evaluate(styles) == before
