"""What the endpoint refuses and how it bears failures, in front of an engine that only records."""

import base64
import gzip
import json
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from interleave.engines.endpoint.elastic.query import filters_of, typed_text
from interleave.errors import InputError
from interleave.experiment.opening import open_experiment
from testbed import engine_servers
from testbed.commands import free_port
from tests.endpoint.conftest import BEARER, TOKEN, endpoints_in, write_config

RANKERS = "rankers.a.patch = {}\nrankers.b.patch.min_score = 1\n"
LOOKUP = {"terms": {"id": {"index": "users", "id": "1", "path": "seen"}}}
WORDS = {"match": {"name": "red shoes"}}


def item(body):
    hits = [{"_index": "products", "_id": key} for key in ("xy" if "min_score" in body else "yx")]
    found = {"hits": {"hits": hits}, "_shards": {"total": 1, "successful": 1, "failed": 0}}
    return found | ({"aggregations": {"by": "min_score" in body}} if "aggs" in body else {})


def respond(request):
    if "_msearch" not in request.path:
        return request.reply({"forwarded": True})
    bodies = list(map(json.loads, request.body.splitlines()))[1::2]
    return request.reply({"responses": [request.server.item(body) for body in bodies]})


@contextmanager
def recording():
    with engine_servers.serving(respond) as server:
        server.item = item
        server.table = {"kind": "elasticsearch", "url": server.url, "index": "products,logs-*"}
        server.table["timeout_ms"] = 60_000
        yield server


@pytest.fixture
def engine():
    with recording() as server:
        yield server


@pytest.fixture(scope="module")
def refusing(tmp_path_factory):
    """An endpoint of each kind, for the requests that must not reach the engine."""
    with recording() as server, endpoints_in(tmp_path_factory.mktemp("refusing")) as opened:
        elastic, solr = (
            opened(server.table | {"kind": k}, RANKERS) for k in ("opensearch", "solr")
        )
        yield SimpleNamespace(elastic=elastic, solr=solr, seen=server.seen)


def basic(pair):
    return base64.b64encode(pair.encode()).decode()


@pytest.mark.parametrize(
    ("given", "status"),
    [
        ("", 401),
        ("Bearer wrong", 401),
        (f"Basic {basic(f'{TOKEN}:wrong')}", 401),
        ("ApiKey é", 401),
        (f"Bearer {TOKEN}", 200),
        (f"ApiKey {TOKEN}", 200),
        (f"Basic {basic(f'shop:{TOKEN}')}", 200),
    ],
)
def test_it_needs_the_token_and_keeps_it(endpoint, engine, monkeypatch, given, status):
    monkeypatch.setenv("SHOP_KEY", "the-engines-own")
    home = endpoint({**engine.table, "api_key_env": "SHOP_KEY"}, RANKERS)
    for params in ("", "sort=price"):
        headers = {"Authorization": given, "Cookie": "a=b", "es-security-runas-user": "root"}
        reply = home.open(f"products/_search?{params}", headers=headers)
        assert (reply.status_code, reply.headers["X-Elastic-Product"]) == (status, "Elasticsearch")
    sent = [(headers["authorization"], "root" in str(headers)) for _, headers, _ in engine.seen]
    assert sent == [("ApiKey the-engines-own", False)] * (2 if status == 200 else 0)


@pytest.mark.parametrize(
    ("call", "body"),
    [
        *((f"POST {index}/_search", {}) for index in ("users", "*", "_all", "prod*", "logs-?")),
        *((f"POST products{more}/_search", {}) for more in (",users", "%2Cusers", ",", ",-x")),
        *((f"POST {path}/_search", {}) for path in ("far:logs-1", "logs-1:users", "<logs-{now}>")),
        ("POST logs-1%2F..%2Fusers/_search", {}),
        ("POST logs-1/../users/_search", {}),
        ("POST _search", {}),
        ("POST products/_search?index=users", {}),
        ("POST products/_search?source={}", {"size": 1}),
        (f"GET products/_search?source={json.dumps({'query': LOOKUP})}", None),
        ("POST products/_search", {"pit": {"id": "abc"}}),
        ("POST products/_search", {"post_filter": {"bool": {"must": [LOOKUP]}}}),
        ("POST products/_search", {"size": 0, "aggs": {"a": {"filter": LOOKUP}}}),
        ("POST products/_search", {"query": {"wrapper": {"query": basic(json.dumps(LOOKUP))}}}),
        ("POST products/_search", {"query": {"more_like_this": {"like": [{"_index": "users"}]}}}),
        ("POST products/_search", {"query": {"geo_shape": {"a": {"indexed_shape": {"id": 1}}}}}),
        ("POST products/_search", {"query": {"percolate": {"index": "users", "id": 1}}}),
        ("POST products/_search", {"runtime_mappings": {"a": {"target_index": "users"}}}),
        *((f"POST products/{call}", {}) for call in ("_doc", "_delete_by_query", "_msearch")),
        ("POST products/_search/template", {}),
        ("DELETE products/_search", None),
        ("DELETE products", None),
        ("DELETE _search/scroll", {"scroll_id": ["_all"]}),
        ("DELETE _search/scroll/_all", None),
        ("GET ", None),
    ],
)
def test_only_searches_on_the_configs_indexes_reach_the_engine(refusing, call, body):
    method, path = call.split(" ", 1)
    reply = refusing.elastic.open(path, method=method, json=body)
    assert (reply.status_code, reply.json["status"], refusing.seen) == (403, 403, [])


def test_the_configs_indexes_may_be_searched_and_looked_up(endpoint, engine):
    home = endpoint(engine.table, RANKERS)
    lookup = {"terms": {"id": {"index": "logs-2026", "id": "1", "path": "seen"}}}
    body = {"query": lookup, "highlight": {"fields": {"id": {}, "index": {}}}}
    for index in ("products", "logs-*", "logs-1,products", "products,logs-*"):
        assert home.open(f"{index}/_search", "ann", json=body).json["interleave"]
    assert home.searches == 4
    home.open("products/_search?size=0&a=1;index=users")
    assert engine.seen[-1][0] == "/products/_search?size=0&a=1%3Bindex%3Dusers"


@pytest.mark.parametrize(
    "params",
    [
        {"shards": "localhost/solr/users"},
        {"collection": "products,users"},
        {"qt": "/update"},
        {"shards.qt": "/export"},
        {"stream.body": "<delete/>"},
        {"stream.file": "secrets.txt"},
        {"wt": "xslt"},
        {"spellcheck.build": "true"},
        {"q": "{!join fromIndex=users from=id to=id}*:*"},
        {"q": "{!join fromIndex=$other from=id to=id}*:*", "other": "users"},
        {"q": "{!join fromIndex=products\\x from=id to=id}*:*"},
        {"fq": r"""_query_:"{!query v='{!join from\\u0049ndex=users}'}" """},
        {"fq": "{!join method=crossCollection fromIndex=products solrUrl=elsewhere}"},
        {"q": "{!join fromIndex='products,users' from=id to=id}*:*"},
        {"q": "{!join fromIndex=products,users from=id to=id}*:*"},
        {"q": "{!xmlparser}<a/>"},
        {"fl": "a:[subquery]", "a.collection": "users"},
        {"fl": "a:[subquery]", "a.q": "{!join ${x:from}Index=users}"},
        {"${x:shards}": "elsewhere"},
        {"json.facet": "{a:{domain:{join:{fromIndex:users}}}}"},
        {"json": json.dumps({"params": {"shards": "elsewhere"}})},
        {"json": json.dumps({"query": {"join": {"fromIndex": "users"}}})},
        {"json.params.shards": "elsewhere"},
        *("users/select", "products/update", "products/select/../update", "admin/cores", ""),
    ],
    ids=str,
)
def test_only_selects_on_the_configs_collections_reach_solr(refusing, params):
    home = refusing.solr
    path = params if isinstance(params, str) else f"products/select?{urlencode(params)}"
    replies = [home.open(path, method="GET")]
    if isinstance(params, dict):
        replies.append(home.open("products/select", data=params))
    assert ({reply.json["error"]["code"] for reply in replies}, refusing.seen) == ({403}, [])


def test_solr_takes_a_join_within_the_config_and_any_words(endpoint, engine):
    home = endpoint({**engine.table, "kind": "solr"}, RANKERS)
    params = {"q": r"fromIndex zkHost C:\\temp", "fq": "{!join fromIndex=logs-1 to=id}a", "rows": 0}
    assert home.open("products/select", data=params).json == {"forwarded": True}


@pytest.mark.parametrize(
    ("data", "headers", "status", "cause"),
    [
        (b"{query: 1}", {}, 400, "strict JSON"),
        (b"[]", {}, 400, "one object"),
        (b'{"q": "\xff"}', {}, 400, "strict JSON"),
        (b'{"query":' + b"[" * 10**5, {}, 400, "recursion"),
        (b'{"query": {"wrapper": {"query": "LS0t"}}}', {}, 400, "wrapper"),
        (b"{}", {"Content-Encoding": "gzip"}, 400, "not in gzip"),
        (b"{}", {"Content-Encoding": "br"}, 415, "gzip"),
        (gzip.compress(b" " * 2**21), {"Content-Encoding": "gzip"}, 413, "at most"),
        (b"{}", {"X-Interleave-Enrol": "maybe"}, 400, "X-Interleave.enrol"),
        (b"{}", {"X-Interleave-User": "u" * 300}, 400, "X-Interleave.user"),
    ],
    ids=range(10),
)
def test_bad_input_names_its_cause(refusing, data, headers, status, cause):
    reply = refusing.elastic.open("products/_search", data=data, headers=BEARER | headers)
    assert (reply.status_code, cause in reply.json["error"]["reason"]) == (status, True)


def test_an_experiment_without_patches_says_so(endpoint, engine):
    reply = endpoint(engine.table, "rankers.a.query.match_all = {}").open("products/_search")
    assert (reply.status_code, "`patch`" in reply.json["error"]) == (404, True)


def test_headers_give_the_text_and_the_segment(endpoint, engine):
    home = endpoint(engine.table, RANKERS)
    headers = BEARER | {"X-Interleave-Query": "%E9%9D%B4 a+b", "X-Interleave-Segment": "phone"}
    logged = home.logged(home.open("products/_search", "undefined", headers=headers).json)
    assert (logged["query"], logged["segment"], logged.get("user")) == ("靴 a+b", "phone", None)


def test_a_patch_on_the_text_sits_out_a_request_without_text(endpoint, engine):
    home = endpoint(engine.table, RANKERS + "rankers.b.patch.query.match.name = '{{query}}'")
    assert home.open("products/_search", json={"query": WORDS}).json["interleave"]
    assert home.open("products/_search", json={"query": {"term": {"a": 1}}}).json["forwarded"]


def test_a_failing_control_leaves_the_page_and_the_facets_to_its_rival(endpoint, engine):
    engine.item = lambda body: item(body) if "min_score" in body else {"error": "-", "status": 500}
    home = endpoint(engine.table, RANKERS)
    reply = home.open("products/_search", json={"aggs": {}}).json
    assert ([hit["_id"] for hit in reply["hits"]["hits"]], reply["aggregations"]) == (
        ["x", "y"],
        {"by": True},
    )
    assert home.logged(reply)["degraded"] == ["a"]


def test_a_ranker_that_keeps_failing_is_cut_off(endpoint, engine):
    engine.item = lambda body: {"error": "-", "status": 503} if "min_score" in body else item(body)
    home = endpoint(engine.table, RANKERS)
    replies = [home.open("products/_search", f"u{n}").json for n in range(40)]
    assert {reply["hits"]["hits"][0]["_id"] for reply in replies} == {"y"}
    assert home.searches < 20


def test_partial_results_come_from_the_engine_and_count_for_nothing(endpoint, engine):
    engine.item = lambda body: {**item(body), "timed_out": True}
    assert endpoint(engine.table, RANKERS).open("products/_search").json == {"forwarded": True}


def test_an_engine_that_hangs_or_is_down_gives_a_503(endpoint, engine):
    engine.respond = lambda request: request.server.closing.wait()
    down = {"url": f"http://127.0.0.1:{free_port()}"}
    for change, params in (({"timeout_ms": 50}, ""), (down, ""), (down, "size=0")):
        reply = endpoint(engine.table | change, RANKERS).open(f"products/_search?{params}")
        assert (reply.status_code, reply.json["status"]) == (503, 503)


@pytest.mark.parametrize(
    ("kind", "rankers", "cause"),
    [
        ("opensearch", RANKERS + "rankers.c.query.match_all = {}", "all are"),
        ("opensearch", RANKERS + "filter.term.a = 1", "the caller's to send"),
        ("opensearch", "rankers.a.patch.size = 3", "paging"),
        ("opensearch", "rankers.a.patch.query.term.a = '{{params.a}}'", "has no params.a"),
        ("opensearch", "rankers.a.patch.query = '{{orignal}}'", "unknown placeholder"),
        ("solr", "rankers.a.patch.rows = 3", "paging"),
        ("solr", "rankers.a.patch.q = '{!boost b=a v={{original}}}'", "refer to that as"),
    ],
)
def test_a_wrong_config_names_its_cause(endpoint, engine, kind, rankers, cause):
    with pytest.raises(InputError, match=cause):
        endpoint({**engine.table, "kind": kind}, rankers)


def test_the_results_open_without_the_engine_and_the_api_is_described(endpoint, engine, tmp_path):
    home = endpoint(engine.table, RANKERS, tmp_path / "store.db")
    home.open("products/_search", "ann")
    config = write_config(tmp_path, engine.table, RANKERS)
    config.write_text(config.read_text().replace(":memory:", "store.db"))
    with open_experiment(config, "home") as experiment:
        assert [ranker.searches for ranker in experiment.report().rankers] == [1, 1]
    fresh = endpoint(engine.table, RANKERS).app.test_client()
    assert b"home/engine" in fresh.get("/dashboard/experiments/home", headers=BEARER).data
    paths = home.app.test_client().get("/openapi.json", headers=BEARER).json["paths"]
    assert "X-Interleave-User" in str(paths["/v1/experiments/{name}/engine/{index}/_search"])


@pytest.mark.parametrize(
    ("query", "text", "filters"),
    [
        (WORDS, "red shoes", [{"match_all": {}}]),
        ({"term": {"a": 1}}, "", [{"term": {"a": 1}}]),
        (
            {"bool": {"filter": {"match": {"a": "b"}}, "must": [LOOKUP, WORDS], "must_not": WORDS}},
            "red shoes",
            [{"match": {"a": "b"}}, {"bool": {"must_not": WORDS}}, LOOKUP],
        ),
        (
            {"function_score": {"query": {"bool": {"should": [WORDS], "filter": [LOOKUP]}}}},
            "red shoes",
            [LOOKUP],
        ),
        ({"bool": {"should": [LOOKUP]}}, "", [{"bool": {"should": [LOOKUP]}}]),
        (both := {"neural": {"v": {"query_text": "hat", "filter": LOOKUP}}}, "hat", [both]),
    ],
)
def test_the_text_and_the_filters_of_a_query(query, text, filters):
    assert (typed_text(query), filters_of(query)) == (text, {"bool": {"filter": filters}})
