"""Elasticsearch's client and OpenSearch's, both against a real OpenSearch."""

import json
import re
import threading
import time

import pytest

from interleave.engines.base import Request
from interleave.errors import InputError
from testbed.engine_servers import call, films, opensearch_index, serving, wait_until_idle
from tests.engines.configs import SLOW_SCRIPT

GOOD = 'rankers.good.query.match.title = "{{query}}"\n'
GENRE = 'filter = [{ term.genres = "{{params.genre}}" }]\naggs.genres.terms.field = "genres"\n'
OFFLINE = {"kind": "elasticsearch", "url": "http://127.0.0.1:1", "index": "never-asked"}


@pytest.fixture(params=["elasticsearch", "opensearch"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def other(engine, open_rankers):
    """Fetches `good` beside a ranker `other`, and checks that `good` is unharmed."""

    def fetch(text, query="dead", params=None, **settings):
        rankers = open_rankers(engine, GOOD + text, **settings)
        fetched = rankers.fetch(Request(query, params=params or {}), ["good", "other"])
        assert fetched.rankings["good"], fetched.failures
        assert ("other" in fetched.rankings) != ("other" in fetched.failures)
        return fetched

    return fetch


@pytest.fixture
def template(store_template):
    def store(source, params='{ q = "{{query}}" }'):
        return f'rankers.other = {{ template = "{store_template(source)}", params = {params} }}\n'

    return store


def test_the_rankers_and_the_controls_facets_travel_in_one_msearch(
    elasticsearch, proxy, open_rankers
):
    text = GOOD + GOOD.replace("good", "b") + GOOD.replace("good", "c") + GENRE
    proxy.seen.clear()
    fetched = open_rankers(elasticsearch, text).fetch(Request("dead"), ["b", "c"])
    ((path, headers, body),) = proxy.seen
    bodies = [json.loads(line) for line in body.splitlines()][1::2]
    assert path == "/_msearch"
    assert headers["content-type"] == "application/vnd.elasticsearch+x-ndjson; compatible-with=8"
    assert [(each["size"], "aggs" in each) for each in bodies] == [(10, 0), (10, 0), (0, 1)]
    assert fetched.aggregations["genres"]["buckets"]


@pytest.mark.parametrize("index", ["no-such-index", "no-such-*"])
def test_trap_missing_index(other, index):
    text = f'rankers.other = {{ index = "{index}", query.match_all = {{}} }}'
    assert "index" in other(text).failures["other"]


def test_trap_result_window(other, opensearch):
    with opensearch_index(opensearch["url"], {"1": {"title": "dead"}}) as index:
        call("PUT", f"{opensearch['url']}/{index}/_settings", {"max_result_window": 5})
        fetched = other(f'rankers.other = {{ index = "{index}", query.match_all = {{}} }}')
    assert "window is too large" in fetched.failures["other"]


@pytest.mark.parametrize("kind", ["query_string", "simple_query_string"])
@pytest.mark.parametrize("form", ["{{query}}", "title:{{query}}", '\\"{{query}}\\"', "{{query}}*"])
def test_trap_unbalanced_quote(other, kind, form):
    text = f'rankers.other.query.{kind} = {{ query = "{form}", fields = ["title"] }}'
    assert other(text, 'the "dead').failures == {}


def test_trap_too_many_clauses(other):
    text = 'rankers.other.query.match.title = "{{params.words}}"'
    words = " ".join(f"w{number}" for number in range(1100))
    assert "clause" in other(text, params={"words": words}).failures["other"].lower()


def test_trap_a_malformed_body_does_not_take_the_batch_down(other):
    fetched = other('rankers.other.query.mtach.title = "{{query}}"')
    assert "HTTP 400" in fetched.failures["other"]
    assert "mtach" in fetched.failures["other"]


def test_trap_one_of_two_shards_fails(other):
    fetched = other(
        """
        [rankers.other.query.script_score]
        query.match.title = "{{query}}"
        script.source = "if (doc['_id'].value == params.id) { throw new Exception('no') } return 1"
        script.params.id = "ID"
    """.replace("ID", next(k for k, film in films().items() if film["title"] == "The Dead"))
    )
    assert "script" in fetched.failures["other"]


def test_trap_the_engines_own_timeout(other):
    text = 'rankers.other.body.timeout = "1ms"\n' + SLOW_SCRIPT.format("other.body", 300)
    assert "time" in other(text).failures["other"].lower()


@pytest.mark.parametrize(
    "flaw",
    [
        {"timed_out": True},
        {"_shards": {"total": 2, "successful": 1, "failed": 1}},
        {"_shards": {"total": 2, "successful": 1, "failed": 0}},
        {"_clusters": {"total": 2, "successful": 1, "skipped": 1}},
    ],
)
def test_trap_a_full_page_of_partial_results(open_rankers, flaw):
    """As a cluster answers if it is not told to refuse them."""
    whole = {
        "_shards": {"total": 2, "successful": 2, "failed": 0},
        "hits": {"hits": [{"_id": "a"}]},
    }
    with serving(lambda request: request.reply({"responses": [whole, whole | flaw]})) as server:
        text = GOOD + GOOD.replace("good", "other")
        rankers = open_rankers(OFFLINE, text, url=server.url, timeout_ms=30_000)
        fetched = rankers.fetch(Request("x"), ["good", "other"])
    assert fetched.rankings == {"good": ["a"]}
    assert fetched.failures["other"].startswith("partial results")


def test_trap_the_engine_overruns_its_timeout(other, opensearch):
    started = time.monotonic()
    fetched = other(SLOW_SCRIPT.format("other", 2500), timeout_ms=1500)
    assert fetched.failures == {"other": "no answer within 1500 ms"}
    assert time.monotonic() - started < 2.4
    wait_until_idle(opensearch["url"])


def test_trap_unknown_template(other):
    text = 'rankers.other = { template = "no-such-template", params.q = "{{query}}" }'
    assert "no-such-template" in other(text).failures["other"]


@pytest.mark.parametrize("source", ['{"query": {"mtach": "{{q}}"}}', '{"query": {{q}}'])
def test_trap_malformed_template(other, template, source):
    assert re.search("mtach|template.*not valid JSON", other(template(source)).failures["other"])


@pytest.mark.parametrize("tag", ['"{{q}}"', '"{{{q}}}"', "{{#toJson}}q{{/toJson}}"])
def test_trap_a_quote_in_a_template_stays_text(other, template, tag):
    tag = f'"{tag}"' if "toJson" in tag else tag
    text = template('{"query": {"match": {"title": {"query": ' + tag + " } } } }")
    fetched = other(text, 'dead", "operator": "and", "_name": "zulu')
    assert fetched.rankings["other"] == fetched.rankings["good"]


def test_trap_template_without_its_parameter(other, template):
    text = template('{"query": {"match": {"title": "{{text}}"} } }')
    assert "never uses the param" in other(text).failures["other"]


def test_a_template_keeps_its_logic_and_gets_the_shared_filter(engine, open_rankers, template):
    source = """{"size": 2, "query": {"bool": {"must": {"query_string":
        {"query": "{{q}}", "fields": ["title"]} }, "filter": [
        {{#has}}{"terms": {"countries": {{#toJson}}countries{{/toJson}} } }{{/has}} ] } } }"""
    params = '{ q = "{{query}}", has = "{{params.local}}", countries = "{{params.countries}}" }'
    rankers = open_rankers(engine, GOOD + template(source, params) + GENRE)

    def found(query, **params):
        fetched = rankers.fetch(Request(query, k=500, params=params), ["other"])
        return [films()[key] for key in fetched.rankings["other"]]

    horror = found('"dead', genre="Horror")
    assert len(horror) > 10
    assert all("Horror" in film["genres"] for film in horror)
    for places in (["Canada"], ["Italy"], ["Italy", "Spain"]):
        local = found("dead", genre="Horror", local=True, countries=places)
        assert local == [film for film in horror if {*places} & {*film["countries"]}] != []


def test_a_pasted_body_keeps_its_order_but_not_its_paging_or_its_fields(other, tmp_path):
    body = {
        "from": 20,
        "size": 3,
        "_source": ["year"],
        "highlight": {"fields": {"title": {}}},
        "query": {"match": {"title": "{{query}}"}},
    }
    (tmp_path / "pasted.json").write_text(json.dumps(body), encoding="utf-8-sig")
    fetched = other('rankers.other.body_file = "pasted.json"')
    assert fetched.rankings["other"] == fetched.rankings["good"]
    assert fetched.fields == {key: films()[key] for key in fetched.rankings["good"]}


def test_what_the_control_hides_stays_hidden(engine, open_rankers):
    text = 'rankers.a.body = { _source = ["title"], query.match.title = "{{query}}" }\n'
    text += 'rankers.b.query.match.cast = "{{query}}"'
    fetched = open_rankers(engine, text).fetch(Request("ford"), ["b"])
    assert {name for fields in fetched.fields.values() for name in fields} == {"title"}


def test_rescoring_reorders_and_gives_way_to_a_sort(engine, open_rankers):
    rankers = open_rankers(engine, GOOD + GENRE + """
        [rankers.good.rescore]
        window_size = 500
        query.query_weight = 0
        query.rescore_query.function_score.field_value_factor.field = "year"
    """)  # fmt: skip
    for sort, newest_first in ((None, True), ("year", False)):
        fetched = rankers.fetch(Request("dead", k=500, sort=sort), ["good"])
        years = [films()[key]["year"] for key in fetched.rankings["good"]]
        assert years == sorted(years, reverse=newest_first) != []


def test_an_index_of_its_own_gives_no_team_away(engine, opensearch, open_rankers):
    shared = next(key for key, film in films().items() if film["title"] == "Zulu Dawn")
    documents = {key: {"model": 2, "year": 1, "title": "zulu"} for key in (shared, "new")}
    with opensearch_index(opensearch["url"], documents) as index:
        text = GOOD + GOOD.replace("good", "other") + f'rankers.other.index = "{index}"'
        rankers = open_rankers(engine, text)
        replies = [
            rankers.fetch(Request("zulu"), n) for n in (["good", "other"], ["other", "good"])
        ]
    for fetched in replies:
        assert {tuple(fields) for fields in fetched.fields.values()} == {("title", "year")}
        assert fetched.fields[shared] == {"title": "Zulu Dawn", "year": 1979}


def test_a_missing_param_fails_only_the_ranker_that_needs_it(other):
    fetched = other('rankers.other.query.match.title = "{{params.title}}"')
    assert fetched.failures == {"other": "the request has no params.title"}


def test_a_broken_challenger_is_not_blamed_on_the_request(engine, open_rankers):
    rankers = open_rankers(engine, GOOD + "rankers.other.query.mtach = {}")
    assert list(rankers.fetch(Request("x", params={"a": 1}), ["other"]).failures) == ["other"]


@pytest.mark.parametrize(
    ("query", "wild"), [('wildcard.genres = "{}*"', "*e"), ('regexp.genres.value = "{}.*"', ".*e")]
)
def test_patterns_take_a_param_literally(other, query, wild):
    text = "rankers.other.query." + query.format("{{params.start}}")
    assert other(text, params={"start": "Sci-"}).rankings["other"]
    assert other(text, params={"start": wild}).rankings["other"] == []


def test_the_wrong_kind_is_named(opensearch, open_rankers):
    rankers = open_rankers(opensearch, GOOD, kind="elasticsearch")
    assert 'kind = "opensearch"' in rankers.fetch(Request("x"), ["good"]).failures["good"]


@pytest.mark.parametrize(
    ("ranker", "message"),
    [
        ('query.script.script.source = "doc.a == {{params.a}}"', "is code"),
        ('query.script_score.script = "{{params.a}}"', "is code"),
        ('query.wrapper.query = "{{query}}"', "is code"),
        ('query.match."{{params.field}}" = "x"', "is a key"),
        ('query.match.title = "{{q}}"', "unknown placeholder"),
        ('body_file = "absent.json"', r"body_file: cannot read .*absent\.json"),
        ('template = "t"', "must pass the query"),
        ('index = "other"', "exactly one of"),
    ],
)
def test_a_ranker_that_could_not_be_safe_is_refused(open_rankers, ranker, message):
    with pytest.raises(InputError, match=rf"experiments\.home\.rankers\.a.*{message}"):
        open_rankers(OFFLINE, f"rankers.a.{ranker}")


def test_a_stored_templates_source_follows_its_text(engine, open_rankers, template):
    source = '{"query": {"match": {"title": "{{q}}"} } }'
    rankers = open_rankers(engine, GOOD + template(source))
    first = rankers.sources()
    assert list(first) == ["other"]
    changed = open_rankers(engine, GOOD + template(source.replace("title", "cast")))
    assert rankers.sources() == changed.sources() != first
    assert rankers.fingerprints == changed.fingerprints
    template(source)
    assert rankers.sources() == first


def test_a_template_that_cannot_be_read_has_no_source(engine, open_rankers):
    text = 'rankers.other = { template = "no such/template", params.q = "{{query}}" }'
    assert open_rankers(engine, text).sources() == {}
    released = threading.Event()
    with serving(lambda request: released.wait(60)) as server:
        try:
            assert open_rankers(engine, text, url=server.url, timeout_ms=100).sources() == {}
        finally:
            released.set()
