"""The endpoint beside a real OpenSearch: what differs from the engine's own reply, and what not."""

import json

import pytest
import urllib3

from interleave.cli import check
from interleave.errors import UnavailableError
from testbed import engine_servers
from testbed import products as catalogue
from testbed.products import products
from tests.endpoint.conftest import BEARER, TOKEN, write_config

CURRENT = "rankers.current.patch = {}\n"
POPULAR = """
rankers.popular.patch.query.function_score = { query = "{{original}}", field_value_factor.field = "sales" }
"""  # noqa: E501
# It finds more than the control does, and asks for all that could give it away.
WIDER = """
[experiments.home.rankers.wider.patch]
explain = true
highlight.fields.description = {}
[experiments.home.rankers.wider.patch.query.bool]
filter = "{{filters}}"
must.multi_match = { query = "{{query}} winter", fields = ["name", "description^9"], _name = "own" }
should.nested = { path = "reviews", query.match_all = {}, inner_hits.name = "own" }
"""
RECENT = 'rankers.recent.patch.sort = [{ sales = "desc" }]\n'
WORDS = {"match": {"name": {"query": "trail shoe", "_name": "words"}}}
QUERY = {"bool": {"must": WORDS, "filter": {"term": {"in_stock": True}}}}
REVIEWS = {"nested": {"path": "reviews", "query": {"match": {"reviews.text": "grip soft warm"}}}}
REVIEWS["nested"]["inner_hits"] = {}
COLLAPSE = {"field": "model", "inner_hits": {"name": "variants", "sort": [{"sales": "desc"}]}}
RICH = {
    "query": QUERY,
    "post_filter": {"terms": {"brand": ["Acme", "Bolt", "Crest"]}},
    "aggs": {"brands": {"terms": {"field": "brand"}}},
    "suggest": {"spelling": {"text": "trial", "term": {"field": "name"}}},
    "highlight": {"fields": {"name": {}, "description": {}}, "require_field_match": False},
    "_source": ["name", "model"],
    "docvalue_fields": ["sales"],
    "version": True,
}
NESTED = {**RICH, "query": {"bool": {**QUERY["bool"], "should": REVIEWS}}}


def direct(engine, body, params=""):
    address = f"{engine['url']}/{engine['index']}/_search?{params}"
    return urllib3.request("POST", address, json=body, retries=False)


def via(home, engine, body, params="", user="ann", **options):
    return home.open(f"{engine['index']}/_search?{params}", user, json=body, **options)


def blind(node):
    """Without what the endpoint says that it changes."""
    if isinstance(node, list):
        return [blind(item) for item in node]
    if not isinstance(node, dict):
        return node
    hidden = ("_score", "max_score", "took", "interleave", "matched_queries")
    return {key: blind(item) for key, item in node.items() if key not in hidden}


def ids(reply):
    return [hit["_id"] for hit in reply["hits"]["hits"]]


@pytest.mark.parametrize(
    ("body", "params"),
    [
        (RICH, ""),
        (RICH, "from=7&size=5&typed_keys&rest_total_hits_as_int=true&seq_no_primary_term=true"),
        ({**NESTED, "collapse": COLLAPSE}, ""),
        ({**NESTED, "collapse": COLLAPSE, "from": 10}, "preference=x&track_total_hits=false"),
        ({"query": QUERY, "sort": ["_score"], "_source": False, "fields": ["n*"]}, ""),
        ({"query": {"match": {"name": "nothing"}}, "aggs": RICH["aggs"]}, ""),
        (None, "q=trail+shoe&df=name&default_operator=AND&_source_includes=name,brand"),
        (RICH, "q=name:boot&_source=b*,m*&_source_excludes=model&sort=_score:desc"),
        (None, "_source=false&search_type=dfs_query_then_fetch"),
    ],
)
def test_equal_rankers_give_the_engines_own_reply(endpoint, opensearch, body, params):
    home = endpoint(opensearch, CURRENT + "rankers.same.patch.query = '{{original}}'")
    reply = via(home, opensearch, body, params).json
    assert blind(reply) == blind(direct(opensearch, body, params).json())
    assert home.logged(reply)["docs"] == ids(reply)


@pytest.mark.parametrize("rival", [POPULAR, WIDER, RECENT], ids=["popular", "wider", "sorted"])
@pytest.mark.parametrize("body", [RICH, NESTED], ids=["flat", "nested"])
def test_every_hit_is_shown_as_the_control_would_show_it(endpoint, opensearch, rival, body):
    home = endpoint(opensearch, CURRENT + rival)
    everything = {"bool": {"should": [body["query"], {"match_all": {}}]}}
    highlight = {**body["highlight"], "highlight_query": body["query"]}
    whole = {**body, "query": everything, "highlight": highlight, "size": 300}
    shown = {hit["_id"]: blind(hit) for hit in direct(opensearch, whole).json()["hits"]["hits"]}
    own = direct(opensearch, {**body, "size": 300}).json()
    seen = []
    for offset in (0, 20):
        asked = {**body, "from": offset, "size": 20, "explain": True, "profile": True}
        reply = via(home, opensearch, asked).json
        assert reply.keys() == {*own, "interleave"}
        assert (reply["aggregations"], reply["suggest"]) == (own["aggregations"], own["suggest"])
        hits = reply["hits"]["hits"]
        assert [hit["_score"] for hit in hits] == [1 / (offset + n + 1) for n in range(20)]
        assert [blind(hit) for hit in hits] == [shown[key] for key in ids(reply)]
        assert "matched_queries" not in json.dumps(reply)
        seen += ids(reply)
    assert len(set(seen)) == 40
    assert all(products()[key]["in_stock"] and products()[key]["brand"] != "Dune" for key in seen)
    assert set(home.logged(reply)["teams"]) > {"current"}
    assert rival is not WIDER or set(seen) - set(ids(own))


@pytest.mark.parametrize("rival", [POPULAR, WIDER], ids=["popular", "wider"])
def test_a_group_comes_once_with_the_controls_members_if_it_has_any(endpoint, opensearch, rival):
    home, body = endpoint(opensearch, CURRENT + rival), {**RICH, "collapse": COLLAPSE, "size": 12}
    own = direct(opensearch, {**body, "size": 100}).json()["hits"]["hits"]
    members = {hit["_source"]["model"]: blind(hit["inner_hits"]) for hit in own}
    pages = [via(home, opensearch, {**body, "from": at}).json for at in (0, 12, 24)]
    hits = [hit for page in pages for hit in page["hits"]["hits"]]
    assert len({hit["_source"]["model"] for hit in hits}) == 36
    for hit in hits:
        assert list(hit["inner_hits"]) == ["variants"]
        assert hit["_id"] in ids(hit["inner_hits"]["variants"])
        found = blind(hit["inner_hits"])
        assert found == members.get(hit["_source"]["model"], found)


def test_a_ranker_that_collapses_alone_or_has_its_own_index_does_not_show(endpoint, opensearch):
    copy = {key: {**product, "name": "trail shoe"} for key, product in products().items()}
    with catalogue.in_opensearch(opensearch["url"], {**copy, "new": copy["m1-red"]}) as index:
        rival = f'rankers.other = {{ index = "{index}", patch.collapse.field = "model" }}'
        home = endpoint(opensearch, CURRENT + rival)
        hits = via(home, opensearch, {"query": WORDS, "size": 60}).json["hits"]["hits"]
    assert {(hit["_index"], *hit) for hit in hits} == {
        (opensearch["index"], "_index", "_id", "_score", "_source")
    }
    known = [hit for hit in hits if hit["_id"] != "new"]
    assert all(hit["_source"]["name"] == products()[hit["_id"]]["name"] for hit in known)
    assert any("boot" in hit["_source"]["name"] and "trail" not in str(hit) for hit in known)


def test_one_id_in_two_indexes_gets_an_id_to_click_with(endpoint, opensearch):
    with catalogue.in_opensearch(opensearch["url"]) as index:
        both = {**opensearch, "index": f"{opensearch['index']},{index}"}
        home = endpoint(both, CURRENT + POPULAR)
        reply = via(home, both, {"query": WORDS}).json
        assert via(home, opensearch, {"query": WORDS}).json["interleave"].keys() == {"id"}
    assert len({(hit["_index"], hit["_id"]) for hit in reply["hits"]["hits"]}) == 10
    assert reply["interleave"]["docs"] == home.logged(reply)["docs"] != ids(reply)


def test_the_facets_are_of_what_is_shown_when_the_control_finds_nothing(endpoint, opensearch):
    home = endpoint(opensearch, CURRENT + WIDER)
    reply = via(home, opensearch, {"query": {"match": {"name": "zzz"}}, "aggs": RICH["aggs"]}).json
    counts = [bucket["doc_count"] for bucket in reply["aggregations"]["brands"]["buckets"]]
    assert (len(ids(reply)), sum(counts)) == (10, reply["hits"]["total"]["value"])


@pytest.mark.parametrize("told", ["user", "search", "nothing"])
def test_pages_do_not_repeat_whatever_the_caller_tells(endpoint, opensearch, shared_store, told):
    home = endpoint(opensearch, CURRENT + POPULAR + RECENT, shared_store)
    for visitor in range(3):
        user, headers, seen, searches = f"u{visitor}" * (told == "user"), BEARER, [], set()
        for offset in (0, 7, 14):
            body = {"query": QUERY, "from": offset, "size": 7}
            body |= {} if offset else {"aggs": RICH["aggs"]}
            reply = via(home, opensearch, body, user=user, headers=headers).json
            seen += ids(reply)
            searches.add(reply["interleave"]["id"])
            if told == "search":
                headers = BEARER | {"X-Interleave-Search": reply["interleave"]["id"]}
                via(home, opensearch, {**body, "from": 0}, user=None)  # another visitor
        assert (len(set(seen)), len(searches)) == (21, 1)
    assert home.searches == 3 * (4 if told == "search" else 1)


def test_a_reload_is_the_same_search_and_another_filter_is_not(endpoint, opensearch):
    home = endpoint(opensearch, CURRENT + POPULAR)
    red = {**RICH, "query": {"bool": {"must": WORDS, "filter": {"term": {"colour": "red"}}}}}
    bodies = RICH, dict(reversed(RICH.items())), red, {**RICH, "post_filter": {"match_all": {}}}
    first, again, *others = (via(home, opensearch, body).json for body in bodies)
    assert {**again, "took": 0} == {**first, "took": 0}
    assert (home.searches, home.logged(others[0])["query"]) == (3, "trail shoe")
    stale = BEARER | {"X-Interleave-Search": "0" * 35}
    later = via(home, opensearch, {**RICH, "from": 10}, headers=stale).json
    assert later["interleave"] == first["interleave"]


@pytest.mark.parametrize(
    ("body", "params"),
    [
        ({**RICH, "sort": [{"sales": "desc"}]}, ""),
        ({**RICH, "sort": ["_score", "sales"], "search_after": [1, 500]}, ""),
        (RICH, "sort=sales:asc&filter_path=hits.hits._id&pretty"),
        ({**RICH, "size": 0}, ""),
        ({**RICH, "from": 995}, ""),
        (RICH, "suggest_field=name&suggest_text=trial"),
        ({"query": QUERY, "stored_fields": "_none_"}, ""),
        ({"query": {"mtach": {"name": "x"}}}, ""),
        ({"query": QUERY, "aggs": {"a": {"terms": {"field": "name"}}}}, ""),
        ({"query": {"range": {"sales": {"gte": "many"}}}}, ""),
        ({"query": QUERY, "size": -5}, ""),
        ({"query": QUERY, "from": 10_000}, ""),
        ({"query": [], "collapse": 3, "highlight": 1}, ""),
        ({"retriever": {"rrf": 5}}, ""),
        (RICH, "colour=red"),
    ],
)
def test_what_cannot_be_merged_and_errors_come_as_they_are(endpoint, opensearch, body, params):
    home, own = endpoint(opensearch, CURRENT + POPULAR), direct(opensearch, body, params)
    content = json.dumps(body, separators=(",", ":"))
    for user in range(1 if own.status == 200 else 6):
        path = f"{opensearch['index']}/_search?{params}"
        reply = home.open(path, f"u{user}", data=content, content_type="application/json")
        assert reply.status_code == own.status
        assert {**reply.json, "took": 0} == {**own.json(), "took": 0}
    assert home.searches == 0
    assert home.logged(via(home, opensearch, RICH).json)["rankers"] != ["current"]


def test_a_control_with_a_patch_keeps_it_under_a_sort(endpoint, opensearch):
    rankers = """rankers.red.patch.post_filter.term.colour = "red"
    rankers.red.patch.rescore.query.rescore_query = "{{original}}"
    """
    home = endpoint(opensearch, rankers + CURRENT)
    reply = via(home, opensearch, None, "q=name:shoe&sort=sales:desc").json
    body = {"query": {"match": {"name": "shoe"}}, "post_filter": {"term": {"colour": "red"}}}
    assert reply["hits"] == direct(opensearch, body, "sort=sales:desc").json()["hits"]


def test_a_broken_patch_costs_the_searcher_nothing(endpoint, opensearch):
    home = endpoint(opensearch, CURRENT + "rankers.broken.patch.query.mtach = {}")
    reply = via(home, opensearch, RICH).json
    assert blind(reply) == blind(direct(opensearch, RICH).json())
    assert home.logged(reply)["degraded"] == ["broken"]


def test_a_pause_and_a_promotion_hold(endpoint, opensearch):
    home = endpoint(opensearch, CURRENT + RECENT)
    best = ids(direct(opensearch, {**RICH, "sort": [{"sales": "desc"}]}).json())
    staff = BEARER | {"X-Interleave-Enrol": "false"}
    own = ids(direct(opensearch, RICH).json())
    assert ids(via(home, opensearch, RICH, headers=staff).json) == own
    home.experiment.promote("recent")
    assert ids(via(home, opensearch, RICH).json) == best
    home.experiment.pause()
    assert (ids(via(home, opensearch, RICH).json), home.searches) == (own, 0)


@pytest.mark.parametrize(
    "options",
    [
        {"headers": BEARER},
        {"http_auth": ("shop", TOKEN), "http_compress": True},
        {"headers": BEARER, "send_get_body_as": "source"},
    ],
)
def test_the_opensearch_client(endpoint, opensearch, options):
    library = pytest.importorskip("opensearchpy")
    home, path = endpoint(opensearch, CURRENT + POPULAR), f"/{opensearch['index']}/_search"
    client = library.OpenSearch(home.listen(), **options)
    headers = {"X-Interleave-User": "zoë"}
    reply = client.search(index=opensearch["index"], body=RICH, size=4, headers=headers)
    assert (len(ids(reply)), home.logged(reply)["user"]) == (4, "zoë")
    again = client.transport.perform_request("GET", path, {"size": 4}, RICH, headers=headers)
    assert (again["hits"], again["interleave"]) == (reply["hits"], reply["interleave"])
    with pytest.raises(library.RequestError, match="parsing_exception"):
        client.search(index=opensearch["index"], body={"query": {"mtach": {}}})
    with pytest.raises(library.AuthorizationException, match="_search"):
        client.index(index=opensearch["index"], body={})


@pytest.mark.parametrize(
    "options",
    [
        {"bearer_auth": TOKEN, "http_compress": True},
        {"api_key": TOKEN},
        {"api_key": ("shop", TOKEN)},
        {"basic_auth": ("shop", TOKEN)},
    ],
)
def test_the_elasticsearch_client(endpoint, opensearch, options):
    import elasticsearch

    with engine_servers.as_elasticsearch(opensearch["url"]) as proxy:
        home = endpoint(
            {**opensearch, "kind": "elasticsearch", "url": proxy.url}, CURRENT + POPULAR
        )
        client = elasticsearch.Elasticsearch(home.listen(), **options)
        ann = client.options(headers={"X-Interleave-User": "ann"})
        pages = [ann.search(index=opensearch["index"], query=QUERY, from_=n) for n in (0, 10)]
        assert (len({*ids(pages[0]), *ids(pages[1])}), home.searches) == (20, 1)
        assert "sort" in ann.search(index=opensearch["index"], sort="sales")["hits"]["hits"][0]
        with pytest.raises(elasticsearch.BadRequestError, match="parsing_exception"):
            ann.search(index=opensearch["index"], query={"mtach": {}})
        with pytest.raises(elasticsearch.AuthorizationException, match="secrets"):
            ann.search(index="secrets")
    version = elasticsearch.__version__[0]
    for _, headers, _ in proxy.seen:
        assert "authorization" not in headers
        assert headers["accept"].endswith(f"compatible-with={version}")


def test_a_scroll_goes_on_through_an_alias_but_not_over_another_index(endpoint, opensearch):
    library = pytest.importorskip("opensearchpy")
    url, alias = opensearch["url"], f"{opensearch['index']}-alias"
    engine_servers.call("PUT", f"{url}/{opensearch['index']}/_alias/{alias}")
    home = endpoint({**opensearch, "index": alias}, CURRENT + POPULAR)
    client = library.OpenSearch(home.listen(), headers=BEARER)
    assert len(list(library.helpers.scan(client, index=alias, size=100))) == len(products())
    with engine_servers.opensearch_index(url, {"a": {"n": 1}, "b": {"n": 2}}) as other:
        theirs = direct({"url": url, "index": other}, {"size": 1}, "scroll=1m").json()
        with pytest.raises(library.AuthorizationException):
            client.scroll(body={"scroll_id": theirs["_scroll_id"], "scroll": "1s"})


def test_a_scroll_goes_on_over_the_controls_own_index(endpoint, opensearch):
    with engine_servers.opensearch_index(opensearch["url"], {"a": {"n": 1}, "b": {"n": 2}}) as own:
        home = endpoint(opensearch, f'{CURRENT}rankers.current.index = "{own}"')
        first = via(home, opensearch, {"size": 1}, "scroll=1m").json
        second = home.open("_search/scroll", json={"scroll_id": first["_scroll_id"]}).json
    assert sorted(ids(first) + ids(second)) == ["a", "b"]


def test_check_tries_patches_on_a_plain_search_or_on_the_teams_own(opensearch, tmp_path, capsys):
    careless = "rankers.careless.patch.query.match.name = '{{query}}'\n"
    config = write_config(tmp_path, opensearch, CURRENT + POPULAR + careless)
    request = tmp_path / "request.json"
    request.write_text('{"query": {"term": {"colour": "{{query}}"}}, "from": 30}')
    for given, empty in ((None, [0, 0, 0]), (request, [0, 1, 1])):
        check.command(config, ["shoe"], request=given, as_json=True)
        found = json.loads(capsys.readouterr().out)["experiments"]["home"]
        assert [ranker["empty"] for ranker in found["rankers"]] == empty
        assert "the `query` of careless holds neither" in str(found["warnings"])
        assert ("--request" in str(found["warnings"])) == (given is None)
    request.write_text('{"query": {"mtach": "{{query}}"}}')
    with pytest.raises(UnavailableError):
        check.command(config, ["shoe"], request=request)
    assert "current failed: HTTP 400: parsing_exception" in capsys.readouterr().out
