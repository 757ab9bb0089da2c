import json
import re
import threading
import time
from contextlib import ExitStack
from itertools import count

import pytest

from interleave import InputError
from interleave.experiment.opening import open_experiment, open_experiments
from interleave.service.app import create_app
from testbed.commands import run_command
from testbed.engine_servers import serving
from tests.support import ROOT

IDS = [f"d{n}" for n in range(40)]
CONFIG = """
[engines.one]
kind = "http"
url = "URL/one"
timeout_ms = 60000
fields = ["title", "price", "tags", "only_one"]
aggregations = "facets"
[engines.two]
kind = "http"
url = "URL/two"
timeout_ms = 60000
fields = ["price", "tags", "title", "similarity"]
[experiments.home]
policy = "uniform"
"""
TWO_ENGINES = 'engine = "one"\nrankers.a = {}\nrankers.b.engine = "two"\n'
RERANK = """engine = "one"
rankers.a = {}
rankers.r.rerank = { ranker = "a", window = 15, url = "URL/rerank", timeout_ms = 60000 }
"""


def one(asked):
    results = [{"id": key, "title": key, "price": 1, "tags": "x", "only_one": 1} for key in IDS]
    return {"results": results[: asked["k"]], "total": 40, "facets": {"tags": 1}}


def two(asked):
    fields = {"price": 2.5, "tags": ["x"], "title": "two's", "similarity": 0.9}
    return [{"id": key, **fields} for key in ["d0", *IDS[:0:-1]][: asked["k"]]]


def backwards(asked):
    return {"results": [result["id"] for result in reversed(asked["results"])]}


@pytest.fixture
def site(tmp_path):
    """Engines and a reranker on one server. A route gives a reply, or a status."""
    numbers = count()

    def respond(call):
        reply = server.routes[call.path[1:]](json.loads(call.body))
        call.reply(*(({}, reply) if isinstance(reply, int) else (reply,)))

    def write(text):
        path = tmp_path / f"{next(numbers)}.toml"
        path.write_text((CONFIG + text).replace("URL", server.url))
        return path

    with serving(respond) as server, ExitStack() as stack:
        server.routes = {"one": one, "two": two, "rerank": backwards}
        server.write = write
        server.open = lambda text, store=":memory:": stack.enter_context(
            open_experiments(write(text), store)
        )["home"]
        server.asked = lambda route: [json.loads(b) for p, _, b in server.seen if p[1:] == route]
        yield server


def test_engines_are_asked_at_once_and_their_fields_give_no_team_away(site):
    both = threading.Barrier(2, timeout=30)
    site.routes["one"] = lambda asked: (both.wait(), one(asked))[1]
    site.routes["two"] = lambda asked: (both.wait(), two(asked))[1]
    client = create_app({"home": site.open(TWO_ENGINES)}, None, []).test_client()
    reply = json.loads(client.post("/v1/experiments/home/search", json={"query": "q"}).data)
    assert {result["id"] for result in reply["results"]} >= {"d1", "d39"}
    assert {tuple(result) for result in reply["results"]} == {("id", "price", "title")}
    assert reply["results"][0] == {"id": "d0", "price": 1, "title": "d0"}
    assert (reply["total"], reply["aggregations"]) == (40, {"tags": 1})


def test_the_facets_are_the_controls_even_on_a_page_without_it(site):
    fetched = site.open(TWO_ENGINES).preview("long " * 50, ["b"])
    assert (list(fetched.rankings), fetched.aggregations) == (["b"], {"tags": 1})
    assert [asked["query"] for asked in site.asked("one")] == ["long " * 50]


def test_an_engine_that_fails_or_refuses_takes_only_its_own_rankers(site):
    home = site.open(TWO_ENGINES)
    for status in 500, 400:
        site.routes["two"] = lambda _, status=status: status
        page = home.search("q", params={"a": 1})
        assert (page.outcome, page.docs, list(page.failures)) == ("degraded", IDS[:10], ["b"])
    site.routes["one"] = lambda _: 400
    with pytest.raises(InputError, match="check `params`"):
        home.search("q", params={"a": 1})


def test_a_filter_holds_on_every_engine_unless_a_ranker_has_its_own(site, tmp_path):
    (tmp_path / "a.csv").write_text("id,title,brand\n1,hat,x\n2,hat,y\n")
    (tmp_path / "b.csv").write_text("id,title,brand,maker\n3,hat,x,y\n4,hat,y,x\n")
    text = """filter = [{ term.brand = "{{params.brand}}" }]
        rankers.a = { engine = "a", fields = ["title"] }
        rankers.b = { engine = "b", fields = ["title"] }
        rankers.c = { engine = "b", fields = ["title"], filter.term.maker = "{{params.brand}}" }
        rankers.d = { engine = "two", filter = [] }
        [engines]
        a = { kind = "embedded", path = "a.csv" }
        b = { kind = "embedded", path = "b.csv" }"""
    fetched = site.open(text).preview("hat", list("abcd"), k=2, params={"brand": "x"})
    assert fetched.rankings == {"a": ["1"], "b": ["3"], "c": ["4"], "d": ["d0", "d39"]}
    checked = run_command("check", site.write(text), "--json", "--query", "hat", "--context", "a=1")
    assert site.asked("two")[-1]["context"] == {"a": 1}
    assert (checked.returncode, json.loads(checked.stdout)["ok"]) == (0, True)
    with pytest.raises(InputError, match=r"`filter = \[\]`"):
        site.open(text.replace(", filter = []", ""))


def test_a_reranker_shares_one_fetch_and_leaves_the_rest_in_order(site):
    home = site.open(RERANK)
    page = home.search("q", "u", k=5, params={"p": 1}, context={"c": 2})
    assert (page.outcome, set(page.docs) >= {"d0", "d14"}) == ("counted", True)
    assert set(page.milliseconds) == {"a", "r"}
    assert page.fields["d14"]["title"] == "d14"
    assert [asked["k"] for asked in site.asked("one")] == [15]
    (sent,) = site.asked("rerank")
    assert sent == {
        "ranker": "r",
        "query": "q",
        "user": "u",
        "params": {"p": 1},
        "context": {"c": 2},
        "results": one({"k": 15})["results"],
    }
    fetched = home.preview("q", ["a", "r"], k=20)
    assert fetched.rankings == {"a": IDS[:20], "r": IDS[14::-1] + IDS[15:20]}
    pages = [home.search("q", "v", offset=offset).docs for offset in range(0, 40, 10)]
    assert sorted(doc for docs in pages for doc in docs) == sorted(IDS)


def test_rerankers_may_be_stacked_or_be_the_control_and_run_side_by_side(site):
    both = threading.Barrier(2, timeout=30)
    site.routes["rerank"] = lambda asked: (both.wait(), backwards(asked))[1]
    site.routes["top"] = backwards
    more = """control = "top"
        rankers.s.rerank = { ranker = "a", window = 20, url = "URL/rerank", timeout_ms = 60000 }
        [experiments.home.rankers.top]
        rerank = { ranker = "r", window = 2, url = "URL/top", timeout_ms = 60000, fields = [] }"""
    fetched = site.open(RERANK + more).preview("q", ["top", "s"], k=3)
    assert fetched.rankings == {"top": ["d13", "d14", "d12"], "s": ["d19", "d18", "d17"]}
    assert (len(site.asked("one")), fetched.aggregations) == (1, {"tags": 1})
    assert site.asked("top")[0]["results"] == [{"id": "d14"}, {"id": "d13"}]


@pytest.mark.parametrize("reply", [["d3", "d2", "d3"], {"results": [{"id": "d3", "p": 1}, "d2"]}])
def test_what_a_service_leaves_out_follows_in_order(site, reply):
    site.routes["rerank"] = lambda _: reply
    assert site.open(RERANK).preview("q", ["r"], k=4).rankings["r"] == ["d3", "d2", "d0", "d1"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (500, "HTTP 500"),
        (400, "HTTP 400"),
        (["d1", "d15"], "'d15', which it was not sent"),
        ([], "none of the results"),
        ({"scores": [1]}, "its reply must be"),
        (b"<html>", "not the JSON"),
        (None, "no answer within 50 ms"),
    ],
)
def test_a_bad_service_fails_only_its_ranker(site, reply, reason):
    site.routes["rerank"] = lambda _: site.closing.wait() and [] if reply is None else reply
    text = RERANK.replace("60000", "50") if reply is None else RERANK
    page = site.open(text).search("q", params={"a": 1})
    assert (page.outcome, page.docs, list(page.failures)) == ("degraded", IDS[:10], ["r"])
    assert reason in page.failures["r"]
    assert len(site.asked("one")) == 1


@pytest.mark.parametrize(
    ("text", "route"), [(RERANK, "rerank"), (TWO_ENGINES, "two")], ids=["service", "engine"]
)
def test_a_service_or_engine_that_is_down_is_cut_off_and_let_back(site, text, route):
    home, working = site.open(text), site.routes[route]
    site.routes[route] = lambda _: 503
    assert "unlogged" in [home.search("q", user).outcome for user in range(12)]
    site.routes[route] = working
    deadline = time.monotonic() + 30
    while home.search("q").outcome != "counted":
        assert time.monotonic() < deadline


def test_a_sort_skips_the_service_and_a_failed_base_is_named(site):
    home = site.open(RERANK + 'control = "r"')
    assert (home.search("q", sort="price").docs, site.asked("rerank")) == (IDS[:10], [])
    site.routes["one"] = lambda _: 500
    assert home.preview("q", ["r"]).failures == {"r": "'a', which it reranks, failed: HTTP 500"}


def test_a_service_gets_its_own_credentials_only(site, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "model's")
    text = RERANK.replace("window", 'api_key_env = "MODEL_KEY", window')
    path = site.write(text)
    with open_experiments(path) as experiments:
        experiments["home"].search("q")
    keys = {route: headers.get("authorization") for route, headers, _ in site.seen}
    assert keys == {"/one": None, "/rerank": "Bearer model's"}
    monkeypatch.delenv("MODEL_KEY")
    with open_experiment(path, "home") as closed:
        assert closed.report().pairs[0].searches == 1


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("window = 15", "window = 16", {"r"}),
        ("URL/rerank", "URL/top", {"r"}),
        ("URL/rerank", "http://127.0.0.1:1/rerank", {"r"}),
        ("window", "fields = [], window", {"r"}),
        ("60000", "50000", set()),
        ("rankers.a = {}", 'rankers.a.params.q = "{{query}}"', {"a", "r"}),
        ("rankers.a = {}", 'rankers.a.url = "http://127.0.0.1:1/one"', {"a", "r"}),
        ("rankers.a = {}", "rankers.a = {}\nversions.a = 2", {"a", "r"}),
        ("rankers.a = {}", 'rankers.a = { engine = "two", url = "URL/one" }', {"a", "r"}),
        ("rankers.a = {}", 'rankers.a.engine = "one"', set()),
        ("rankers.r", "# rankers.r", set()),
    ],
)
def test_a_change_starts_just_those_rankers_afresh_that_it_touches(site, old, new, changed):
    def fingerprints(text):
        home = site.open(text)
        home.pause()
        return json.loads(next(home.export()))["fingerprints"]

    before, after = fingerprints(RERANK), fingerprints(RERANK.replace(old, new))
    assert {name for name in after if after[name] != before[name]} == changed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('ranker = "a"', 'ranker = "r"', "circle: r reranks r"),
        (
            "rankers.a = {}",
            'rankers.a.rerank = { ranker = "r", url = "URL" }',
            "a reranks r reranks a",
        ),
        ('ranker = "a"', 'ranker = "aa"', r"r\.rerank\.ranker: unknown ranker 'aa'; did you mean"),
        ("window = 15", "window = 0", r"r\.rerank\.window"),
        ("window", "windows", "did you mean 'window'"),
        ("URL/rerank", "rerank", r"r\.rerank\.url must be an address"),
        ("rankers.a = {}", 'rankers.a = {}\nrankers.r.engine = "two"', "unknown key 'engine'"),
        ("rankers.a = {}", 'rankers.a.engine = "too"', r"rankers\.a: unknown engine 'too'"),
        ("rankers.a = {}", "rankers.a.patch = {}", "`patch` cannot share"),
        ('engine = "one"', "", r"rankers\.a: engine is missing"),
    ],
)
def test_a_bad_config_is_refused_with_its_cause(site, old, new, message):
    with pytest.raises(InputError, match=message):
        site.open(RERANK.replace(old, new))


def test_the_documented_service_wins_with_users_who_like_what_it_does(site, tmp_path):
    example = {"__name__": "example"}
    page = (ROOT / "docs" / "combining.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], example)
    service = example["app"].test_client()
    titles = [{"id": key, "title": " ".join(IDS[n:15])} for n, key in enumerate(IDS)]
    site.routes["one"] = lambda asked: titles[: asked["k"]]
    site.routes["rerank"] = lambda asked: service.post("/rerank", json=asked).json
    home = site.open(RERANK)
    for user in range(60):
        page = home.search("hat", user)
        home.click(page.id, min(page.results, key=lambda result: len(result["title"]))["id"])
    assert home.report().verdict.winners == ["r"]


def test_opensearch_meets_solr(opensearch, solr, tmp_path):
    engines = "".join(
        f"engines.{table['kind']}.{key} = {json.dumps(value)}\n"
        for table in (opensearch, solr)
        for key, value in table.items()
    )
    (tmp_path / "home.toml").write_text(
        engines
        + """[experiments.home]
        filter = [{ range.year.gte = "{{params.from}}" }]
        aggs.genres.terms.field = "genres"
        rankers.title = { engine = "opensearch", query.match.title = "{{query}}" }
        rankers.cast = { engine = "solr", params = { defType = "edismax", qf = "cast" } }"""
    )
    with open_experiments(tmp_path / "home.toml", ":memory:") as experiments:
        page = experiments["home"].search("john", params={"from": 2000})
    assert (page.outcome, set(page.teams) >= {"title", "cast"}) == ("counted", True)
    assert all(result["year"] >= 2000 and result["title"] for result in page.results)
    assert page.aggregations["genres"]["buckets"]
