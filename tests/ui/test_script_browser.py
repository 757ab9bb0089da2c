"""/interleave.js, on the pages of a site at another origin, in Chromium and in Firefox."""

import json
from io import BytesIO

import pytest
from werkzeug import Request, Response

from interleave import Experiment
from interleave.service.app import create_app
from testbed.shop import shop
from tests.support import eventually
from tests.ui.conftest import PATIENCE_MS
from tests.ui.tabs import ChromiumTab, FirefoxTab, start_firefox

# The script's timers run only when a test says so: nothing depends on the machine's speed.
PRELUDE = """<!doctype html><link rel="icon" href="data:,"><script>
    const timers = [];
    window.setTimeout = (run) => timers.push(run);
    window.runTimers = () => timers.splice(0).forEach((run) => run());
    window.requests = [];
    const realFetch = fetch;
    window.fetch = (url, options) => (requests.push(options.body), realFetch(url, options));
    addEventListener("dblclick", () => (window.doubleClicked = true));
    window.part = (doc, selector) => {
        const row = document.getElementById(doc);
        return (row.shadowRoot ?? row).querySelector(selector);
    };
</script>"""
CONTROLS = """<button data-interleave-action="buy" onclick="event.stopPropagation()"
    ><i>Buy</i></button> <button data-interleave-ignore><u>Hide</u></button> <span>details</span>"""


class Site:
    """Results at /, items without the script at /item/, and a page with only the script."""

    def __init__(self, serve, tab, allowed=True, experiment=None):
        self.tab, self.experiment = tab, experiment or shop()
        self.is_down, self.received = False, []
        self.address = serve(self.answer)
        origins = [self.address] if allowed else []
        self._app = create_app({"shop": self.experiment}, "a token", origins)
        self.service = serve(self.forward)

    def show(self, served=None, row=None, before=""):
        self.served = served or self.experiment.search("shoes")
        self.docs = self.served.docs
        rows = "".join(
            f'<div data-interleave-doc="{doc}" id="{doc}">'
            + (row or f'<a href="/item/{doc}"><b>{doc}</b></a> {CONTROLS}')
            + "</div>"
            for doc in self.docs
        )
        self._results = f"""{before}<style>main > :last-child {{ display: none }}</style>
            <main data-interleave-experiment="shop" data-interleave-search="{self.served.id}">
            {rows}</main>"""
        self.tab.open(self.address)
        return self

    @Request.application
    def answer(self, request):
        script = f'<script src="{self.service}/interleave.js"></script>'
        body = {"/": self._results + script, "/basket": script}.get(request.path, "An item")
        return Response(PRELUDE + body, mimetype="text/html")

    def forward(self, environ, start_response):
        """As a proxy does, which answers for a service that is down."""
        if environ["REQUEST_METHOD"] != "POST":
            return self._app(environ, start_response)
        body = Request(environ).get_data()
        environ["wsgi.input"] = BytesIO(body)
        reply = (Response(status=502) if self.is_down else self._app)(environ, start_response)
        self.received.append(json.loads(body))
        return reply

    def point(self, doc, selector, across=0.5):
        box = self.tab.evaluate(f"part('{doc}', '{selector}').getBoundingClientRect().toJSON()")
        return round(box["x"] + box["width"] * across), round(box["y"] + box["height"] / 2)

    def click(self, doc, selector, **how):
        self.tab.click(self.point(doc, selector), **how)

    def follow(self, doc):
        self.click(doc, "b")
        self.tab.wait_for_address(f"{self.address}/item/{doc}")

    def settle(self):
        """Lets time pass until the service has answered every event."""
        eventually(lambda: self.tab.evaluate("runTimers(), localStorage.length") == 0)

    def requests(self, kind):
        """What the present page has tried to send."""
        events = map(json.loads, self.tab.evaluate("requests"))
        return [event for event in events if event["type"] == kind]

    def logged(self, kind, served=None):
        feedback = self.experiment.explain((served or self.served).id)["feedback"]
        return [event for event in feedback if event["type"] == kind]

    def clicks(self):
        return sorted((each["doc"], each.get("action", "click")) for each in self.logged("click"))

    def shown(self, served=None):
        return [event["docs"] for event in self.logged("shown", served)]


@pytest.fixture(scope="module")
def firefox():
    with start_firefox() as driver:
        yield driver


@pytest.fixture(params=["chromium", "firefox"])
def tab(request, serve, problems):
    if request.param == "chromium":
        # Not the `page` fixture: here, failed requests in the console are no fault.
        with request.getfixturevalue("browser").new_context() as context:
            context.set_default_timeout(PATIENCE_MS)
            context.on("weberror", lambda failure: problems.append(failure.error.message))
            yield ChromiumTab(context.new_page())
    else:
        yield FirefoxTab(driver := request.getfixturevalue("firefox"))
        driver.get("about:blank")


@pytest.fixture
def site(serve, tab):
    return Site(serve, tab)


def test_plain_clicks_and_actions_count_and_others_do_not(site):
    docs = site.show().docs
    site.click(docs[0], "u")
    site.click(docs[1], "i", button="middle")
    site.click(docs[2], "span", button="middle")
    site.click(docs[3], "span")
    site.click(docs[4], "i")
    site.click(docs[5], "span")
    site.tab.evaluate("addEventListener('contextmenu', (event) => event.preventDefault())")
    site.click(docs[6], "b", button="right")
    site.settle()
    assert site.clicks() == sorted([(docs[3], "click"), (docs[4], "buy"), (docs[5], "click")])
    assert len(site.requests("click")) == 3
    assert site.shown() == [docs[:-1]]


def test_a_middle_click_counts(site):
    doc = site.show().docs[2]
    site.click(doc, "b", button="middle")
    site.settle()
    assert site.clicks() == [(doc, "click")]
    assert len(site.requests("click")) == 1


def test_clicks_that_leave_the_page_count_once_with_back_and_reload(site, tab):
    first, second = site.show().docs[:2]
    site.follow(first)
    eventually(lambda: site.clicks() and site.shown())
    tab.back()
    tab.evaluate(f"part('{second}', 'a').focus()")
    tab.press_enter()
    tab.wait_for_address(f"{site.address}/item/{second}")
    eventually(lambda: len(site.clicks()) == 2)
    tab.back()
    site.follow(first)
    tab.open(site.address)
    site.settle()
    assert site.clicks() == sorted([(first, "click"), (second, "click")])
    assert site.shown() == [site.docs[:-1]]


def test_a_click_counts_where_the_sites_own_code_leaves_the_page(site, tab):
    doc = site.show(row="""<span onclick="location = '/item/1'">details</span>""").docs[0]
    site.click(doc, "span")
    tab.wait_for_address(f"{site.address}/item/1")
    eventually(site.clicks)
    assert site.clicks() == [(doc, "click")]


@pytest.mark.parametrize("returns", [True, False])
def test_a_click_during_an_outage_is_sent_by_a_later_page(site, tab, returns):
    doc = site.show().docs[1]
    site.is_down = True
    site.follow(doc)
    eventually(lambda: {"click", "shown"} <= {event["type"] for event in site.received})
    assert site.clicks() == []
    site.is_down = False
    tab.back() if returns else tab.open(f"{site.address}/basket")
    site.settle()
    assert site.clicks() == [(doc, "click")]
    assert site.shown() == [site.docs[:-1]]


def test_a_retry_does_not_bring_back_a_rating_that_was_changed(serve, tab):
    site = Site(serve, tab, experiment=shop(feedback="ratings")).show()
    rate = (
        f"(score) => interleave.send('shop', {{type: 'rating', search: '{site.served.id}', score}})"
    )
    site.is_down = True
    tab.evaluate(f"void ({rate})(5).then(() => (window.gaveUp = true))")
    eventually(lambda: site.received)
    site.is_down = False
    assert tab.evaluate(f"({rate})(1)")
    eventually(lambda: tab.evaluate("runTimers(), window.gaveUp"))
    assert [event["score"] for event in site.logged("rating")] == [1]


def test_clicks_count_where_storage_is_blocked(site):
    block = "Object.defineProperty(window, 'localStorage', {get() { throw new Error() }})"
    doc = site.show(before=f"<script>{block}</script>").docs[0]
    site.follow(doc)
    eventually(site.clicks)
    assert site.clicks() == [(doc, "click")]


def test_results_that_are_rendered_again_in_place_are_reported(site, tab):
    site.show().settle()
    boots = site.experiment.search("boots")
    tab.evaluate(f"""
        document.querySelector("main").dataset.interleaveSearch = "{boots.id}";
        document.querySelectorAll("main > div").forEach((row, place) => {{
            row.dataset.interleaveDoc = {json.dumps(boots.docs)}[place];
        }})""")
    site.settle()
    tab.evaluate("document.querySelector('main').className = 'wide'")
    site.settle()
    assert site.shown(boots) == [boots.docs[:-1]]
    assert [event["search"] for event in site.requests("shown")] == [site.served.id, boots.id]


@pytest.mark.parametrize(
    "row",
    [CONTROLS, f'<template shadowrootmode="open">{CONTROLS}</template>'],
    ids=["plain", "shadow"],
)
def test_selecting_text_is_no_click(serve, tab, row):
    while True:  # on a busy machine, the browser may take a double click for two single ones
        site = Site(serve, tab).show(row=row)
        site.click(site.docs[0], "span", times=2)
        if tab.evaluate("window.doubleClicked"):
            break
    second, third = site.docs[1:3]
    tab.drag(site.point(second, "span", 0.05), site.point(second, "span", 0.7))
    assert tab.evaluate("String(getSelection())").startswith("det")
    site.click(third, "i")
    site.settle()
    assert site.clicks() == [(third, "buy")]


def test_marks_hold_across_shadow_roots_and_slots(site, tab):
    row = f"""<template shadowrootmode="open">
        <style>:host {{ display: contents !important }}</style>
        <p>{CONTROLS} <em data-interleave-action="save"><slot></slot></em></p>
        </template><s>Save</s>"""
    docs = site.show(row=row).docs
    site.click(docs[0], "u")
    site.click(docs[1], "i")
    site.click(docs[2], "em")
    site.settle()
    assert site.clicks() == sorted([(docs[1], "buy"), (docs[2], "save")])
    assert [event["docs"] for event in site.requests("shown")] == [docs]

    tab.evaluate(f"part('{docs[0]}', 'span').dataset.interleaveDoc = 'inner'")
    site.settle()
    assert site.requests("shown")[-1]["docs"] == [*docs, "inner"]


@pytest.mark.parametrize("leaves", [False, True])
def test_700_long_ids_all_arrive(serve, tab, leaves):
    docs = [f"{number}-{'é' * 100}" for number in range(700)]
    experiment = Experiment("shop", ["new", "old"])
    served = experiment.interleave("shoes", {"new": docs, "old": docs[::-1]}, k=700)
    site = Site(serve, tab, experiment=experiment).show(served, row="A shoe")
    if leaves:
        tab.open(f"{site.address}/basket")
    site.settle()
    assert sorted(doc for part in site.shown() for doc in part) == sorted(served.docs[:-1])


def test_a_site_that_is_not_listed_cannot_vote(serve, tab):
    site = Site(serve, tab, allowed=False).show()
    site.click(site.docs[0], "i")
    eventually(lambda: site.received)
    assert site.clicks() == []
