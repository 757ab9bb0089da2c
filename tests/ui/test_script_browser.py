"""/interleave.js, on the pages of a site at another origin."""

import json
import time

import pytest
from werkzeug import Response

from interleave.service.app import create_app
from testbed.shop import shop


class Site:
    """A results page, with the script from the service."""

    def __init__(self, serve, allowed):
        self.experiment = shop()
        self.served = self.experiment.search("shoes")
        self.address = serve(self.answer)
        origins = [self.address] if allowed else []
        self.service = serve(create_app({"shop": self.experiment}, "a token", origins))

    def answer(self, environ, start_response):
        rows = "".join(
            f"""<li data-interleave-doc="{doc}" id="{doc}"><a href="/item/{doc}"><b>{doc}</b></a>
            <button data-interleave-action="buy" onclick="event.stopPropagation()">Buy</button>
            <button data-interleave-ignore>Hide</button> <span>details</span></li>"""
            for doc in self.served.docs
        )
        results = f"""<script src="{self.service}/interleave.js"></script>
            <style>li:last-child {{ display: none }}</style>
            <ol data-interleave-experiment="shop" data-interleave-search="{self.served.id}">
            {rows}</ol>"""
        body = results if environ["PATH_INFO"] == "/" else "An item"
        return Response(body, mimetype="text/html")(environ, start_response)

    def logged(self, kind):
        feedback = self.experiment.explain(self.served.id)["feedback"]
        return [event for event in feedback if event["type"] == kind]

    def wait_for(self, kind, count):
        deadline = time.monotonic() + 30
        while len(self.logged(kind)) < count and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.logged(kind)

    def clicks(self, count):
        return {
            (each["doc"], each.get("action", "click")) for each in self.wait_for("click", count)
        }


@pytest.fixture
def site(serve, page):
    site = Site(serve, allowed=True)
    page.goto(site.address)
    return site


def test_plain_clicks_and_actions_count_and_others_do_not(page, site):
    first, second, third, fourth = site.served.docs[:4]
    page.locator(f"#{first}").get_by_text("Hide").click()
    page.locator(f"#{second} a").click(button="right")
    page.locator(f"#{third} span").click()
    page.locator(f"#{fourth}").get_by_text("Buy").click()
    assert site.clicks(2) == {(third, "click"), (fourth, "buy")}


def test_a_middle_click_counts(page, site):
    doc = site.served.docs[2]
    with page.context.expect_page():
        page.locator(f"#{doc} b").click(button="middle")
    assert site.clicks(1) == {(doc, "click")}


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_a_click_that_leaves_the_page_counts(page, site, by_keyboard):
    doc = site.served.docs[1]
    link = page.locator(f"#{doc} a")
    link.press("Enter") if by_keyboard else link.click()
    page.wait_for_url(f"**/item/{doc}")
    assert site.clicks(1) == {(doc, "click")}


def test_a_result_that_the_site_hides_is_noticed(site):
    assert site.wait_for("shown", 1)[0]["docs"] == site.served.docs[:-1]


def test_a_long_list_of_results_is_sent_in_parts_that_the_service_takes(page, site):
    docs = [f"{number}-{'é' * 100}" for number in range(700)]
    bodies = []
    page.on("request", lambda request: bodies.append(request.post_data_buffer or b"{}"))
    event = {"type": "shown", "search": "long", "docs": docs}
    assert page.evaluate("event => interleave.send('shop', event)", event)
    parts = [part for part in map(json.loads, bodies) if part.get("search") == "long"]
    assert sorted(doc for part in parts for doc in part["docs"]) == sorted(docs)
    assert max(map(len, bodies)) <= 65536


def test_a_site_that_is_not_listed_cannot_vote(page, serve, problems):
    site = Site(serve, allowed=False)
    page.goto(site.address)
    with page.expect_event("requestfailed"):
        page.locator("span").first.click()
    assert site.logged("click") == []
    page.close()
    problems[:] = [each for each in problems if "CORS" not in each and "ERR_FAILED" not in each]
