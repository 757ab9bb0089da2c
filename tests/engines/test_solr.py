import re
import time

import pytest

from interleave.engines.base import Request
from interleave.errors import InputError
from testbed.engine_servers import films, serving

GOOD = 'rankers.good.params = { defType = "edismax", qf = "title" }\n'
OFFLINE = {"kind": "solr", "url": "http://127.0.0.1:1", "index": "never-asked"}


@pytest.fixture
def other(solr, open_rankers):
    def fetch(text, query="dead", params=None, **settings):
        rankers = open_rankers(solr, GOOD + text, **settings)
        fetched = rankers.fetch(Request(query, k=500, params=params or {}), ["good", "other"])
        assert "good" in fetched.rankings, fetched.failures
        return fetched

    return fetch


@pytest.mark.parametrize(
    ("ranker", "reason"),
    [
        ('params = { defType = "edismax", qf = "nowhere" }', "HTTP 400.*nowhere"),
        ('index = "no-such-core"', "no such index"),
        ('params = { df = "title", group = true, "group.field" = "id" }', "group.main"),
        ('params = { df = "title", timeAllowed = 1, fq = "{!func}sleep(200,1)" }', "partial|time"),
    ],
)
def test_a_failing_ranker_leaves_the_other(other, ranker, reason):
    assert re.search(reason, other(f"rankers.other.{ranker}").failures["other"])


def test_a_slow_ranker_is_not_waited_for(other):
    started = time.monotonic()
    fetched = other('rankers.other.params.q = "{!func}sleep(6000,1)"', timeout_ms=1500)
    assert fetched.failures == {"other": "no answer within 1500 ms"}
    assert time.monotonic() - started < 4


def test_a_full_page_of_partial_results_is_a_failure(open_rankers):
    reply = {
        "responseHeader": {"partialResults": True},
        "response": {"numFound": 1, "docs": [{"id": "a"}]},
    }
    with serving(lambda request: request.reply(reply)) as server:
        rankers = open_rankers(OFFLINE, GOOD, url=server.url, timeout_ms=30_000)
        assert rankers.fetch(Request("x"), ["good"]).failures["good"].startswith("partial results")


def test_text_reaches_local_params_by_reference(other):
    text = 'rankers.other.params = { q = "{!edismax qf=title v=$text}", text = "{{query}}" }'
    for query in ("dead", "dead' qf='cast", "dead} *:*", '_query_:"{!lucene}*:*"', "${qf:dead}"):
        fetched = other(text, query)
        assert fetched.rankings["other"] == fetched.rankings["good"]
        assert fetched.total < 500


def test_filters_in_solrs_own_syntax_take_values(other):
    text = """
        rankers.other.params = { df = "title", fq = "oscars:[{{params.oscars}} TO *]" }
        filter = ["{!tag=g}genres:{{params.genre}}", "year:[{{params.from}} TO *]"]
    """
    fetched = other(text, "war", {"genre": ["Sci-Fi", "Western"], "from": 1980})
    assert fetched.rankings["other"]
    for film in map(films().get, fetched.fields):
        assert {"Sci-Fi", "Western"} & {*film["genres"]}
        assert film["year"] >= 1980
    assert other(text, "war", {"genre": "x OR *:*"}).total == 0
    winners = other(text, "war", {"oscars": 1}).rankings["other"]
    assert winners
    assert all(films()[key]["oscars"] for key in winners)


def test_a_number_can_be_a_boost(other):
    text = """rankers.other.params = { defType = "edismax", qf = "title", \
        boost = "pow(year,$power)", power = "{{params.power}}" }"""
    ranking = other(text, "dead", {"power": -8}).rankings
    assert ranking["other"] != ranking["good"]


def test_scores_and_aliases_stay_out_of_the_fields(solr, open_rankers):
    text = """
        rankers.a.params = { df = "title", fl = "title,score,by:score,[explain]" }
        rankers.b.params = { df = "cast", fl = "*,score" }
    """
    fetched = open_rankers(solr, text).fetch(Request("ford"), ["a", "b"])
    assert {tuple(fields) for fields in fetched.fields.values()} == {("title",)}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("""q = "{!edismax v='{{query}}'}" """, "local params"),
        ('fq = "{!func}{{params.a}}"', "local params"),
        ("""json.query = '{"lucene": "{{query}}"}' """, "inside JSON"),
        ('rq = "{!ltr efi.text=${q}}"', "macros"),
    ],
)
def test_a_ranker_that_could_not_be_safe_is_refused(open_rankers, params, message):
    with pytest.raises(InputError, match=rf"experiments\.home\.rankers\.a.*{message}"):
        open_rankers(OFFLINE, f"rankers.a.params.{params}")
