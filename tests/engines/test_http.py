import json
from urllib.parse import parse_qs, urlsplit

import pytest

from interleave.engines.base import Request
from interleave.errors import InputError
from testbed.engine_servers import serving


@pytest.fixture
def ask(open_rankers):
    def asked(reply, text, request=Request("x"), **settings):  # noqa: B008
        with serving(lambda call: call.reply(reply(call) if callable(reply) else reply)) as server:
            table = {"kind": "http", "url": f"{server.url}/find", "timeout_ms": 20_000}
            rankers = open_rankers(table, text.replace("URL", server.url), **settings)
            return rankers.fetch(request, list(rankers.fingerprints)), server.seen

    return asked


def test_by_default_the_request_is_posted_with_the_rankers_name(ask):
    request = Request("red", "u1", 3, {"where": {"lat": 1}})
    fetched, ((path, _, body),) = ask([7, "007", "7", "b", "c"], "rankers.a = {}", request)
    assert path == "/find"
    assert json.loads(body) == {
        "ranker": "a",
        "query": "red",
        "user": "u1",
        "k": 3,
        "params": {"where": {"lat": 1}},
        "sort": None,
    }
    assert fetched.rankings == {"a": ["7", "007", "b"]}


def test_params_make_a_get_whose_values_stay_values(ask):
    text = """[rankers.a]
        url = "URL/v2"
        params = { q = "{{query}}", n = "{{k}}", tag = "{{params.tags}}", x = "{{params.absent}}" }
    """
    request = Request("a&n=1#/../é", params={"tags": ["p", "q"]})
    _, ((path, _, body),) = ask([], text, request)
    assert (urlsplit(path).path, body) == ("/v2", b"")
    assert parse_qs(urlsplit(path).query) == {"q": ["a&n=1#/../é"], "n": ["10"], "tag": ["p", "q"]}


def test_a_body_keeps_the_types_of_its_values(ask):
    text = 'rankers.a.body = { text = "is {{query}}", page.size = "{{k}}", on = "{{params.on}}" }'
    _, ((_, _, body),) = ask([], text, Request('"}', params={"on": False}))
    assert json.loads(body) == {"text": 'is "}', "page": {"size": 10}, "on": False}


def test_paths_find_the_results_and_only_named_fields_are_passed_on(ask):
    def reply(call):
        name = json.loads(call.body)["ranker"]
        extra = {"boosted": True} if name == "b" else {}
        hits = [{"doc": {"sku": key}, "by": name, "title": name, **extra} for key in ("both", name)]
        return {"data": {"hits": hits, "count": len(name) + 40}}

    paths = {"results": "data.hits", "id_field": "doc.sku", "total": "data.count"}
    text = "rankers = { a = {}, b = {} }"
    fetched, _ = ask(reply, text, **paths)
    assert (fetched.total, fetched.fields) == (41, {"both": {}, "a": {}, "b": {}})
    fetched, _ = ask(reply, text, fields=["title", "boosted"], **paths)
    assert fetched.fields == {"both": {"title": "a"}, "a": {"title": "a"}, "b": {"title": "b"}}


def test_a_reply_of_another_shape_says_which_key_to_set(ask):
    assert "set `results`" in ask({"hits": []}, "rankers.a = {}")[0].failures["a"]
    assert "set `id_field`" in ask([{"sku": 1}], "rankers.a = {}")[0].failures["a"]


def test_what_the_endpoint_would_ignore_is_refused(ask):
    with pytest.raises(InputError, match="sort"):
        ask([], 'rankers.a.params.q = "{{query}}"', Request("x", sort="year"))
    with pytest.raises(InputError, match="takes no `filter`"):
        ask([], "rankers.a = {}\nfilter = [{ term.a = 1 }]")
    with pytest.raises(InputError, match=r"rankers\.a\.url cannot hold a placeholder"):
        ask([], 'rankers.a.url = "URL/{{query}}"')


def test_a_rankers_source_is_its_scheme_host_and_port(open_rankers, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "secret")

    def sources(url, **settings):
        text = 'rankers = { a = {}, b.url = "http://127.0.0.1:2/b" }'
        return open_rankers({"kind": "http", "url": url}, text, **settings).sources()

    first = sources("http://localhost/find")
    assert sources("HTTP://LocalHost:80/other", api_key_env="SHOP_KEY") == first
    for url in "https://localhost:80/find", "http://localhost:81/find", "http://127.0.0.1/find":
        assert sources(url)["a"] != first["a"]
        assert sources(url)["b"] == first["b"]
