"""One ranker through us gives what OpenSearch gives when it is asked directly."""

import json
import uuid

import pytest

from interleave.engines.base import Request
from interleave.experiment.opening import open_experiments
from testbed.engine_servers import call, opensearch_index
from tests.engines import configs

BRANDS = ["Acme", "Black & Decker", "A|B", "-5"]
SHOP = {
    str(n): {
        "title": "shoe" + " plain" * (n % 7),
        "brand": BRANDS[n % 4],
        "family": f"f{n // 3}",
        "price": n * 37 % 90,
    }
    for n in range(90)
}
KINDS = {"title": "text", "brand": "keyword", "family": "keyword", "price": "integer"}
SHOES = {"match": {"title": "{{query}}"}}


def by_price(modifier):
    factor = {"field": "price", "modifier": modifier}
    score = {"query": {"range": {"price": {"gt": 0}}}, "field_value_factor": factor}
    return {"function_score": score}


@pytest.fixture(scope="module")
def index(opensearch_server):
    properties = {field: {"type": kind} for field, kind in KINDS.items()}
    with opensearch_index(opensearch_server["url"], SHOP, properties) as name:
        yield name


@pytest.fixture
def shop(opensearch_server, index):
    return {**opensearch_server, "index": index}


@pytest.fixture
def config(tmp_path):
    """The TOML of some rankers, from their bodies."""

    def text(**bodies):
        for name, body in bodies.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(body))
        return "".join(f'rankers.{name}.body_file = "{name}.json"\n' for name in bodies)

    return text


@pytest.fixture
def ours(shop, open_rankers):
    def fetch(text, params=None, names=("a",), **settings):
        rankers = open_rankers(shop, text, **settings)
        fetched = rankers.fetch(Request("shoe", k=200, params=params or {}), list(names))
        assert fetched.failures == {}
        return fetched

    return fetch


def direct(shop, body, path="_search"):
    body = json.loads(json.dumps(body).replace("{{query}}", "shoe"))
    return call("POST", f"{shop['url']}/{shop['index']}/{path}", body)


def ids(reply):
    return [hit["_id"] for hit in reply["hits"]["hits"]]


@pytest.mark.parametrize("operator", ["and", "or"])
@pytest.mark.parametrize("kind", ["simple_query_string", "query_string"])
@pytest.mark.parametrize("brands", [BRANDS[:2], BRANDS[2:], BRANDS[:1], []])
def test_a_list_in_a_query_string_is_any_of_its_items(shop, config, ours, kind, operator, brands):
    clause = {"query": "{{params.brands}}", "fields": ["brand"], "default_operator": operator}
    fetched = ours(config(a={"query": {"bool": {"filter": {kind: clause}}}}), {"brands": brands})
    expected = ids(direct(shop, {"size": 200, "query": {"terms": {"brand": brands}}}))
    assert fetched.rankings["a"] == expected


@pytest.mark.parametrize("fields", [["title"], ["price"], ["*"]])
@pytest.mark.parametrize("query", ["{{params.any}}", "37 + {{params.any}}"])
def test_an_empty_list_matches_nothing_in_any_field(config, ours, fields, query):
    clause = {"query": query, "fields": fields}
    assert ours(config(a={"query": {"simple_query_string": clause}}), {"any": []}).total == 0


def test_a_group_is_one_result_and_is_credited_as_one(shop, config, ours, tmp_path):
    collapse = {"collapse": {"field": "family"}, "_source": ["price"]}
    bodies = {"a": by_price("none"), "b": by_price("reciprocal")}
    text = config(**{name: {"query": query, **collapse} for name, query in bodies.items()})
    own = {n: ids(direct(shop, {"size": 99, "query": bodies[n], **collapse})) for n in bodies}
    assert ours(text).rankings["a"] == own["a"]
    assert not set(own["a"]) & set(own["b"])
    lists = ours(text, names=bodies).rankings
    for name in bodies:
        assert [SHOP[key]["family"] for key in lists[name]] == [
            SHOP[key]["family"] for key in own[name]
        ]
    assert set(lists["a"]) == set(lists["b"])

    (tmp_path / "experiments.toml").write_text(configs.head(shop) + text)
    with open_experiments(tmp_path / "experiments.toml", ":memory:") as experiments:
        home = experiments["home"]
        pages = [home.search("shoe", "ann", offset=offset) for offset in (0, 10, 20, 30)]
        home.click(pages[0].id, pages[0].docs[0])
        margins = home.explain(pages[0].id)["margins"]
    results = [result for page in pages for result in page.results]
    assert len(results) == len({SHOP[each["id"]]["family"] for each in results}) == 30
    assert all(each == {"id": each["id"], "price": SHOP[each["id"]]["price"]} for each in results)
    assert max(margins, key=margins.get) == pages[0].teams[0]


def test_one_id_in_two_indexes_is_two_results(shop, config, ours):
    twins = {key: {"title": "shoe", "twin": True} for key in list(SHOP)[:5]}
    with opensearch_index(shop["url"], twins) as other:
        both = f"{shop['index']},{other}"
        fetched = ours(config(a={"query": SHOES}), index=both)
        hits = direct({**shop, "index": both}, {"size": 200, "query": SHOES})["hits"]["hits"]
    assert len(hits) == 95
    assert [fetched.fields[key] for key in fetched.rankings["a"]] == [h["_source"] for h in hits]
    assert [key.rpartition("/")[2] for key in fetched.rankings["a"]] == [h["_id"] for h in hits]


@pytest.mark.parametrize("key", ["fields", "docvalue_fields"])
def test_every_ranker_returns_the_controls_fields(shop, config, ours, key):
    control = {"query": SHOES, "_source": False, key: ["brand", {"field": "pri*"}]}
    expected = {
        hit["_id"]: hit["fields"] for hit in direct(shop, {**control, "size": 99})["hits"]["hits"]
    }
    text = config(a=control, b={"query": SHOES, "collapse": {"field": "family"}, key: ["family"]})
    assert ours(text).fields == expected
    assert ours(config(c={**control, "stored_fields": "_none_"}), names=["c"]).fields == expected
    collapsed = ours(text, names=["b"]).fields
    assert collapsed == {key: expected[key] for key in collapsed} != {}


def test_a_templates_fields_hold_for_its_rivals(config, ours, store_template):
    name = store_template(
        '{"_source": false, "fields": ["brand"], "query": {"match": {"title": "{{q}}"} } }'
    )
    text = f'rankers.a = {{ template = "{name}", params.q = "{{{{query}}}}" }}\n' + config(
        b={"query": SHOES}
    )
    for ranker in "ab":
        assert ours(text, names=[ranker]).fields == {k: {"brand": [SHOP[k]["brand"]]} for k in SHOP}


def test_a_template_takes_values_without_quotes(shop, open_rankers, store_template):
    name = store_template("""{"size": 200, "track_scores": {{exact}}, "query": {"script_score": {
        "query": {"bool": {"must": {"match": {"title": "{{q}}"} },
            "must_not": {"term": {"family": "f{{max}}"} },
            "filter": {"range": {"price": {"gte": {{min}}, "lte": {{max}} } } } } },
        "script": {"source": "100 + params.by * doc['price'].value", "params": {"by": {{by}} } }
    } } }""")
    passed = "".join(f', {key} = "{{{{params.{key}}}}}"' for key in ("min", "max", "by", "exact"))
    text = f'rankers.a = {{ template = "{name}", params = {{ q = "{{{{query}}}}"{passed} }} }}'
    rankers = open_rankers(shop, text)
    for params in (
        {"min": 0, "max": 20, "by": 1, "exact": True},
        {"min": "0", "max": "20", "by": "-0.5", "exact": "true"},
        {"min": "7", "max": "11", "by": "2", "exact": "true"},
    ):
        expected = direct(shop, {"id": name, "params": {"q": "shoe", **params}}, "_search/template")
        fetched = rankers.fetch(Request("shoe", k=200, params=params), ["a"])
        assert fetched.rankings == {"a": ids(expected)} != {"a": []}
    crafted = {**params, "max": '9, "gt": 5'}
    assert "cannot render" in rankers.fetch(Request("shoe", params=crafted), ["a"]).failures["a"]


def test_facets_are_those_of_a_post_filter(shop, config, ours):
    aggs = {
        "brands": {"terms": {"field": "brand"}},
        "prices": {"histogram": {"field": "price", "interval": 30}},
        "mean": {"avg": {"field": "price"}},
    }
    text = config(a={"query": SHOES, "aggs": aggs}) + """filter = [
        { term.brand = "{{params.brand}}" },
        { range.price.lt = "{{params.below}}" },
        { range.price.gte = 10 },
    ]"""  # fmt: skip
    fetched = ours(text, {"brand": BRANDS[:2], "below": 50})
    brand, price = {"terms": {"brand": BRANDS[:2]}}, {"range": {"price": {"lt": 50}}}
    both = {"bool": {"filter": [brand, price]}}
    expected = direct(shop, {
        "size": 200,
        "query": {"bool": {"must": SHOES, "filter": {"range": {"price": {"gte": 10}}}}},
        "post_filter": both,
        "aggs": {
            name: {"filter": clause, "aggs": {name: aggs[name]}}
            for name, clause in {"brands": price, "prices": brand, "mean": both}.items()
        },
    })  # fmt: skip
    assert fetched.rankings["a"] == ids(expected)
    assert fetched.aggregations == {name: expected["aggregations"][name][name] for name in aggs}


@pytest.mark.parametrize("kind", ["opensearch", "elasticsearch"])
def test_a_hybrid_query_is_sent_only_with_a_pipeline(shop, proxy, open_rankers, kind):
    """This server has no `hybrid` query, so its own refusal shows that one was sent."""
    engine = {**shop, "kind": kind, "url": proxy.url if kind == "elasticsearch" else shop["url"]}
    hybrid = 'rankers.a.query.hybrid.queries = [{ match.title = "{{query}}" }]\n'

    def failure(text):
        return open_rankers(engine, text).fetch(Request("shoe"), ["a"]).failures["a"]

    assert "needs a search pipeline" in failure(hybrid)
    assert "needs a search pipeline" in failure(hybrid + 'rankers.a.search_pipeline = "_none"')
    assert "unknown query [hybrid]" in failure(hybrid + 'rankers.a.search_pipeline = "joins"')
    settings = f"{shop['url']}/{shop['index']}/_settings"
    call("PUT", settings, {"index.search.default_pipeline": "joins"})
    try:
        assert "unknown query [hybrid]" in failure(hybrid)
    finally:
        call("PUT", settings, {"index.search.default_pipeline": None})


def test_a_rankers_pipeline_runs(shop, config, ours):
    name = f"test-{uuid.uuid4().hex}"
    pipeline = {"request_processors": [{"filter_query": {"query": {"term": {"brand": "Acme"}}}}]}
    call("PUT", f"{shop['url']}/_search/pipeline/{name}", pipeline)
    try:
        expected = direct(shop, {"size": 200, "query": SHOES}, f"_search?search_pipeline={name}")
        for given in (
            f'"{name}"',
            '{ request_processors = [{ filter_query.query.term.brand = "Acme" }] }',
        ):
            fetched = ours(config(a={"query": SHOES}) + f"rankers.a.search_pipeline = {given}")
            assert fetched.rankings["a"] == ids(expected)
            assert fetched.total == 23
    finally:
        call("DELETE", f"{shop['url']}/_search/pipeline/{name}")


def test_a_sorted_retriever_finds_what_its_parts_do(shop, open_rankers, config):
    """A sort leaves no retriever in the body, so this server can answer it."""
    acme, cheap = {"term": {"brand": "Acme"}}, {"range": {"price": {"lt": 9}}}
    parts = [
        {"standard": {"query": SHOES, "filter": acme}},
        {"retriever": {"standard": {"query": cheap}}, "weight": 2},
    ]
    reranked = {"text_similarity_reranker": {"retriever": {"rrf": {"retrievers": parts}}}}
    text = config(a={"retriever": reranked}) + 'filter.range.price.lt = "{{params.below}}"'
    request = Request("shoe", k=200, params={"below": 60}, sort="price desc")
    found = {
        "should": [acme, cheap],
        "minimum_should_match": 1,
        "filter": {"range": {"price": {"lt": 60}}},
    }
    expected = direct(shop, {"size": 200, "query": {"bool": found}, "sort": {"price": "desc"}})
    assert open_rankers(shop, text).fetch(request, ["a"]).rankings == {"a": ids(expected)}
    assert len(ids(expected)) > 10
