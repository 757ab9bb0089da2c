"""Vector queries and retrievers. No server here has them, so these hold what we send to the
vendors' references, and stand in for the refusals that their sources make."""

import json

import pytest

from interleave.engines.base import Request
from interleave.engines.elastic.filters import filtered
from interleave.engines.elastic.retrievers import within_window, without_retriever
from interleave.experiment.opening import open_experiments
from testbed.engine_servers import serving
from tests.engines import configs

OWN, SHARED = {"exists": {"field": "own"}}, {"exists": {"field": "shared"}}
TEXT = {"match": {"title": "shoe"}}
ELASTIC_KNN = {"field": "v", "query_vector": [1, 2], "k": 5}
WHOLE = {"_shards": {"total": 1, "successful": 1, "failed": 0}}


def beside(query):
    return {"bool": {"must": [query], "filter": [SHARED]}}


VECTOR_QUERIES = [
    ({"knn": ELASTIC_KNN}, {"knn": {**ELASTIC_KNN, "filter": [SHARED]}}),
    ({"knn": {**ELASTIC_KNN, "filter": OWN}}, {"knn": {**ELASTIC_KNN, "filter": [OWN, SHARED]}}),
    (
        {"knn": {"field": {"vector": [1, 2], "k": 5}}},
        {"knn": {"field": {"vector": [1, 2], "k": 5, "filter": {"bool": {"filter": [SHARED]}}}}},
    ),
    (
        {"neural": {"v": {"query_text": "shoe", "filter": OWN}}},
        {"neural": {"v": {"query_text": "shoe", "filter": {"bool": {"filter": [OWN, SHARED]}}}}},
    ),
]


@pytest.mark.parametrize(("query", "expected"), VECTOR_QUERIES)
def test_the_filter_goes_inside_a_vector_query_wherever_that_stands(query, expected):
    def sent(query):
        return filtered({"query": query}, [SHARED])["query"]

    assert sent(query) == expected
    assert sent({"hybrid": {"queries": [TEXT, query], "pagination_depth": 50}}) == {
        "hybrid": {"queries": [beside(TEXT), expected], "pagination_depth": 50}
    }
    for around in (
        lambda inner: {"bool": {"should": [TEXT, inner], "must_not": query}},
        lambda inner: {"function_score": {"query": {"nested": {"path": "p", "query": inner}}}},
        lambda inner: {"dis_max": {"queries": [{"boosting": {"positive": inner}}]}},
    ):
        assert sent(around(query)) == beside(around(expected))

    def fused(inner, **more):
        return {"retriever": {"rrf": {"retrievers": [{"standard": {"query": inner}}], **more}}}

    assert filtered(fused(query), [SHARED]) == fused(expected, filter=[SHARED])


def test_a_field_named_knn_is_no_vector_query():
    query = {"term": {"knn": {"value": "x"}}}
    assert filtered({"query": query}, [SHARED]) == {"query": beside(query)}


def test_the_filter_reaches_a_knn_section():
    assert filtered({"knn": {"k": 5, "filter": OWN}}, [SHARED]) == {
        "knn": [{"k": 5, "filter": [OWN, SHARED]}]
    }
    assert filtered({"knn": [{"k": 5}], "query": TEXT}, [SHARED]) == {
        "knn": [{"k": 5, "filter": [SHARED]}],
        "query": beside(TEXT),
    }


@pytest.mark.parametrize(
    ("retriever", "size"),
    [
        ({"standard": {}}, 40),
        ({"knn": ELASTIC_KNN}, 40),
        ({"rrf": {}}, 10),
        ({"linear": {"rank_window_size": 25}}, 25),
        ({"text_similarity_reranker": {"rank_window_size": 100}}, 40),
        ({"rescorer": {"rescore": [{"window_size": 30}, {"window_size": 15}]}}, 15),
    ],
)
def test_a_retriever_is_asked_for_no_more_than_its_window(retriever, size):
    assert within_window({"retriever": retriever}, 40) == size


def test_a_sort_takes_retrievers_apart():
    parts = [{"knn": {**ELASTIC_KNN, "filter": OWN}}, {"standard": {"query": TEXT}}]
    assert without_retriever({"retriever": {"rrf": {"retrievers": parts, "filter": SHARED}}}) == {
        "knn": [{**ELASTIC_KNN, "filter": [SHARED, OWN]}],
        "query": {"bool": {"should": [beside(TEXT)]}},
    }
    short = {"linear": {"query": "shoe", "fields": ["title^2", "tag*"]}}
    assert without_retriever({"retriever": short})["query"]["bool"]["should"] == [
        TEXT,
        {"multi_match": {"query": "shoe", "fields": ["tag*"]}},
    ]


def as_elasticsearch_validates(request):
    responses = []
    for body in map(json.loads, request.body.splitlines()[1::2]):
        fused = body.get("retriever", {}).get("rrf")
        if fused and ("sort" in body or body["size"] > fused["rank_window_size"]):
            responses.append({"status": 400, "error": "action_request_validation_exception"})
        else:
            prefix = "sorted" if "sort" in body else "fused" if fused else "plain"
            hits = [{"_id": f"{prefix}{place}"} for place in range(body["size"])]
            responses.append({**WHOLE, "hits": {"hits": hits}})
    request.reply({"responses": responses})


def test_a_retrievers_list_ends_and_its_page_can_be_sorted(tmp_path):
    rankers = """
        rankers.fused.body.retriever.rrf.rank_window_size = 12
        rankers.fused.body.retriever.rrf.retrievers = [{ standard.query.match.a = "{{query}}" }]
        rankers.plain.query.match.a = "{{query}}"
    """
    with serving(as_elasticsearch_validates) as server:
        engine = {"kind": "elasticsearch", "url": server.url, "index": "a", "timeout_ms": 60_000}
        (tmp_path / "experiments.toml").write_text(configs.head(engine) + rankers)
        with open_experiments(tmp_path / "experiments.toml", ":memory:") as experiments:
            home = experiments["home"]
            pages = [home.search("shoe", "ann", offset=offset) for offset in (0, 10, 20)]
            by_price = home.search("shoe", "ann", sort="price", offset=10)
    assert [(page.outcome, page.failures) for page in pages] == [("counted", {})] * 3
    shown = {doc for page in pages for doc in page.docs}
    assert (len(shown), sum(doc.startswith("fused") for doc in shown)) == (30, 12)
    assert (by_price.rankers, by_price.docs[0]) == (["fused"], "sorted10")


@pytest.mark.parametrize(("score", "is_joined"), [(0.7, True), (-9549511700.0, False)])
def test_where_settings_are_secret_the_reply_shows_a_missing_pipeline(
    open_rankers, score, is_joined
):
    def respond(request):
        if "_settings" in request.path:
            return request.reply({}, 403)
        hits = [{"_id": "a", "_score": score}, {"_id": "b", "_score": 0.5}]
        return request.reply({"responses": [{**WHOLE, "hits": {"hits": hits}}]})

    with serving(respond) as server:
        engine = {"kind": "elasticsearch", "url": server.url, "index": "a", "timeout_ms": 60_000}
        rankers = open_rankers(engine, "rankers.a.query.hybrid.queries = []")
        fetched = [rankers.fetch(Request("shoe"), ["a"]) for _ in range(2)][-1]
        assert sum("_settings" in path for path, _, _ in server.seen) == 1
    assert fetched.rankings == ({"a": ["a", "b"]} if is_joined else {})
    assert is_joined or "needs a search pipeline" in fetched.failures["a"]
