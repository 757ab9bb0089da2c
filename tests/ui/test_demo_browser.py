import re
from decimal import ROUND_HALF_UP, Context, Decimal

import pytest
import urllib3
from playwright.sync_api import expect

from testbed.commands import running
from testbed.shop import ODD
from webdemo.site import MODES, RANKERS, RENTALS


@pytest.fixture(scope="module")
def address():
    with running("demo", "--store", ":memory:") as (address, _):
        yield address


@pytest.fixture
def demo(address):
    for name in MODES:
        urllib3.request("POST", f"{address}/demo/simulation/{name}", json={"kind": None})
        urllib3.request("POST", f"{address}/v1/experiments/{name}/restart")
    return address


def api(demo, path):
    return urllib3.request("GET", f"{demo}/v1/experiments/{path}").json()


def search(page, query):
    page.get_by_role("searchbox").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_contain_text(f"“{query}”")
    return page.locator("#results").get_attribute("data-interleave-search")


def test_search_click_and_reveal(page, demo, audit):
    page.goto(demo)
    expect(page.locator("#verdict")).to_have_text("Nobody has searched yet.")
    audit()

    # Whichever two rankers are drawn, they differ on this query.
    logged = api(demo, f"films/searches/{search(page, 'star wras')}")["search"]
    expect(page.locator("#results > li")).to_have_count(10)
    expect(page.locator("#searches")).to_have_text("1")
    expect(page.locator("#feedback")).to_have_text("0")
    assert not [name for name in RANKERS if name in page.locator("#page").inner_html()]

    place, team = next((at, team) for at, team in enumerate(logged["teams"]) if team)
    result = page.locator("#results > li").nth(place)
    result.locator("summary").press("Enter")
    expect(page.locator("#feedback")).to_have_text("1")

    page.get_by_role("button", name="Reveal").click()
    weight = Decimal(logged["weights"][place])  # rounded as JavaScript does
    points = f"{float(Context(2, ROUND_HALF_UP).plus(weight)):g} point"
    expect(page.locator("#moves")).to_contain_text(f"{team} wins this page by {points}")
    expect(page.locator("#moves")).to_contain_text("went from 50% to 100%")
    expect(result).to_contain_text(f"{team} gained {points}")
    side = logged["rankers"].index(team)
    expect(result.locator(".coin")).to_contain_text(f"in which {'AB'[side]} goes first")
    for name, own in zip(logged["rankers"], ("#list-a", "#list-b"), strict=True):
        expect(page.locator(f"{own} li")).to_have_count(len(logged["rankings"][name]))
        expect(page.locator(f"{own} .drafted")).to_have_count(logged["teams"].count(name))
    audit()

    titles = page.locator("#results summary b").all_inner_texts()
    page.reload()
    expect(page.locator("#results summary b")).to_have_text(titles)
    expect(page.locator(".draft")).to_have_count(0)
    page.get_by_role("button", name="Reveal").click()
    expect(result).to_contain_text(f"{team} gained {points}")
    search(page, "war")
    page.go_back()
    expect(page.locator("#found")).to_contain_text("star wras")
    expect(result).to_contain_text(f"{team} gained {points}")
    expect(page.locator("#moves")).to_contain_text(f"{team} wins this page by {points}")
    expect(page.locator("#moves")).to_contain_text("is now 100%")
    expect(page.locator("#searches")).to_have_text("2")

    urllib3.request("POST", f"{demo}/v1/experiments/films/restart")
    result.locator("summary").click()
    expect(page.locator("#moves")).to_contain_text("from before the restart")
    expect(page.locator(".draft")).to_have_count(0)
    page.get_by_role("button", name="Search again").click()
    expect(page.locator("#moves")).to_contain_text("This page mixes")
    expect(page.locator("#outdated")).to_be_hidden()
    expect(page.locator("#searches")).to_have_text("1")


def test_an_empty_page_gives_a_reason_and_a_next_step(page, demo):
    page.goto(demo)
    search(page, "七人の侍")
    expect(page.get_by_text("try an English title")).to_be_visible()
    search(page, "oceans eleven")
    expect(page.get_by_text("try an English title")).to_be_hidden()
    expect(page.locator("#results summary b").first).to_contain_text("Ocean's")


def test_a_changed_rating_replaces_the_first(page, demo, audit):
    page.goto(demo)
    page.get_by_role("link", name="Star ratings").click()
    page.get_by_role("button", name="hitchcock").click()
    page.get_by_role("button", name="Reveal").click()
    for stars in (2, 5):
        page.get_by_label(f"{stars} of 5 stars").click()
        expect(page.locator("#moves")).to_contain_text(f"average rating is now {stars}.00")
    page.reload()
    expect(page.get_by_label("5 of 5 stars")).to_have_attribute("aria-pressed", "true")
    search(page, "war")
    expect(page.get_by_label("5 of 5 stars")).to_have_attribute("aria-pressed", "false")
    page.go_back()
    expect(page.get_by_label("5 of 5 stars")).to_have_attribute("aria-pressed", "true")
    ratings = [ranker["ratings"] for ranker in api(demo, "film-ratings/report")["rankers"]]
    assert list(map(sum, zip(*ratings, strict=True))) == [0, 0, 0, 0, 1]
    audit()


def test_a_click_rewards_the_bandit(page, demo):
    page.goto(f"{demo}/?experiment=film-bandit&q=love")
    page.locator("#results summary").first.click()
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator("#moves")).to_contain_text("went from 0.0% to 100.0%")

    page.reload()
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator("#moves")).to_contain_text("is now 100.0%")
    page.get_by_role("link", name="Star ratings").click()
    expect(page.locator("#found")).to_contain_text("“love”")
    page.go_back()
    expect(page.locator("#results summary")).to_have_count(10)
    expect(page.locator("#standings")).to_contain_text("100% of its pages were clicked")
    assert api(demo, "film-bandit/report")["searches"] == 1


def test_simulated_searchers_reach_a_verdict_that_can_be_promoted(page, demo, audit):
    page.goto(demo)
    page.get_by_role("combobox").select_option("Award buffs")
    page.get_by_role("button", name="Send simulated searchers").click()
    expect(page.locator("#progress")).to_contain_text("They stopped at the first sign of a verdict")
    expect(page.locator("#verdict")).to_contain_text("Users prefer award-winners")
    audit()

    page.get_by_role("link", name="Dashboard", exact=False).first.click()
    expect(page.locator("#segments")).to_contain_text("simulated award buffs")
    expect(page.locator(".waiting-for")).to_contain_text("must span 7 days")
    page.get_by_role("link", name="Promote…").click()
    expect(page.get_by_text("This verdict is not final")).to_be_visible()
    page.get_by_role("radio", name="award-winners").check()
    page.get_by_role("button", name="Promote").click()
    page.get_by_role("link", name="Film search").click()
    expect(page.locator("#stopped")).to_contain_text("award-winners is promoted")
    search(page, "war")
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator("#moves")).to_contain_text("outside the experiment")

    page.get_by_role("button", name="Reset", exact=True).click()
    expect(page.locator("#searches")).to_have_text("0")
    expect(page.locator("#stopped")).to_be_hidden()


def test_simulated_searchers_can_be_stopped(page, demo):
    page.goto(f"{demo}/?experiment={RENTALS}")  # where no chance verdict sends them away
    page.get_by_role("combobox").select_option("Random clickers")
    page.get_by_role("button", name="Send simulated searchers").click()
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.reload()
    expect(page.locator("option:checked")).to_have_text("Random clickers")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Stop")).to_have_count(0)
    page.reload()
    expect(page.locator("option:checked")).to_have_text("Random clickers")
    assert not urllib3.request("GET", f"{demo}/demo/simulation/{RENTALS}").json()["running"]


def test_markup_in_a_query_or_a_title_stays_text(page, demo):
    def retitle(route):
        reply = route.fetch().json()
        for film in reply.get("results") or reply["fields"].values():
            film.update(title=ODD, cast=[ODD], directors=[ODD])
        route.fulfill(json=reply)

    page.route(re.compile("/(search|preview)$"), retitle)
    page.goto(demo)
    search(page, f"war {ODD}")
    page.locator("#results summary").first.click()
    page.get_by_role("button", name="Reveal").click()
    expect(page.locator("#moves")).to_be_visible()
    expect(page.locator("#results summary b").first).to_have_text(ODD)
    assert page.locator("img[src=x], .odd").count() == 0
