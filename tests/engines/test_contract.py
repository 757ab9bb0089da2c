"""What every kind of engine promises."""

import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from string import ascii_lowercase, digits

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from interleave.engines.base import Request
from interleave.engines.registry import KINDS, EngineConfig
from interleave.errors import InputError
from interleave.experiment.requests import MAX_QUERY
from testbed.engine_servers import films
from tests.engines import configs

BOTH = ["title", "people"]
ODD_TEXT = [
    *(
        "",
        " ",
        "ocean's",
        "spider-man",
        '"',
        'an "odd quote',
        "千と千尋の神隠し",
        "🎬",
        "\\",
        "a\\",
    ),
    *(
        "AND",
        "war OR",
        "NOT",
        "(",
        "*",
        "?",
        "/",
        "[a TO",
        "~",
        "^",
        "\0",
        "a\nb",
        "\ud800",
        "<",
        "/*",
    ),
    *(
        "{{query}}",
        "{{params.genre}}",
        "${q}",
        "{!",
        '"}},{"match_all":{}}',
        "word " * 300,
        "x" * 2000,
    ),
]


@pytest.fixture(params=KINDS)
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def rankers(engine, open_rankers):
    return open_rankers(engine, configs.experiment(engine["kind"]))


def fetch(rankers, query, names=BOTH, **options):
    fetched = rankers.fetch(Request(query, **options), names)
    assert fetched.failures == {}
    assert list(fetched.rankings) == names
    return fetched


def test_each_ranker_gives_its_own_list_with_fields(rankers):
    fetched = fetch(rankers, "ford", k=4)
    by_title, by_people = ([fetched.fields[key] for key in fetched.rankings[n]] for n in BOTH)
    assert len(by_people) == 4
    assert by_title
    assert all("Ford" in film["title"] for film in by_title)
    assert all(any("Ford" in name for name in film["cast"]) for film in by_people)


def test_fields_are_the_documents_own_and_tell_of_no_ranker(rankers):
    for key, fields in fetch(rankers, "star wars").fields.items():
        assert _filled(fields) == _filled(films()[key])


def _filled(fields):
    return {name: value for name, value in fields.items() if value not in (None, [])}


def test_a_longer_list_starts_with_the_shorter_one(rankers):
    short, long = fetch(rankers, "love", k=10), fetch(rankers, "love", k=30)
    for name in BOTH:
        assert len(set(long.rankings[name])) == 30
        assert long.rankings[name][:10] == short.rankings[name]


def test_the_total_is_the_larger_one(rankers):
    title, people = (fetch(rankers, "ford", [name]).total for name in BOTH)
    assert 0 < title < people == fetch(rankers, "ford").total


def test_facets_are_the_controls_whoever_is_asked(rankers):
    alone = fetch(rankers, "night", ["title"], k=1000)
    counts = Counter(genre for film in alone.fields.values() for genre in film.get("genres", []))
    buckets = alone.aggregations["genres"]["buckets"]
    assert [(each["key"], each["doc_count"]) for each in buckets[:3]] == counts.most_common(3)
    without = fetch(rankers, "night", ["people"], k=3)
    assert without.aggregations == alone.aggregations
    assert list(without.fields) == without.rankings["people"]


def test_a_search_that_finds_nothing_has_its_facets_too(rankers):
    assert fetch(rankers, "zzzqqq").aggregations["genres"]["buckets"] == []


@pytest.mark.parametrize("query", ["schwarzenegger", "hanks", "ford"])
def test_where_the_control_finds_little_the_facets_count_its_rivals_results(rankers, query):
    everything = fetch(rankers, query, k=1000)
    assert len(everything.rankings["title"]) < 10 < len(everything.rankings["people"])
    found = [films()[key] for key in everything.rankings["people"]]
    counts = Counter(genre for film in found for genre in film["genres"])
    for names in (BOTH, ["people"]):
        buckets = fetch(rankers, query, names).aggregations["genres"]["buckets"]
        assert [each["doc_count"] for each in buckets[:3]] == [n for _, n in counts.most_common(3)]


def test_a_facet_does_not_narrow_to_the_choice_on_its_field(rankers):
    recent = fetch(rankers, "night", params={"from": 1990})
    chosen = fetch(rankers, "night", params={"from": 1990, "genre": ["Horror", "Comedy"]})
    assert chosen.total < recent.total
    assert chosen.aggregations == recent.aggregations != fetch(rankers, "night").aggregations


@pytest.mark.parametrize(
    ("params", "holds"),
    [
        ({"genre": "Sci-Fi"}, lambda film: "Sci-Fi" in film["genres"]),
        ({"genre": ["War", "Western"]}, lambda film: {"War", "Western"} & {*film["genres"]}),
        ({"from": 2010}, lambda film: film["year"] >= 2010),
        ({"from": "1990", "before": 1995}, lambda film: 1990 <= film["year"] < 1995),
        ({"before": 1950, "genre": None, "unused": {"a": 1}}, lambda film: film["year"] < 1950),
        ({"genre": []}, lambda film: False),
        ({"genre": 'Drama" OR year:[* TO *] OR genres:"x'}, lambda film: False),
        ({"genre": "*"}, lambda film: False),
    ],
)
def test_params_filter_every_ranker(rankers, params, holds):
    everything = fetch(rankers, "dead", k=1000)
    filtered = fetch(rankers, "dead", k=1000, params=params)
    for name in BOTH:
        assert filtered.rankings[name] == [
            key for key in everything.rankings[name] if holds(films()[key])
        ]


@pytest.mark.parametrize(
    "value", [{"index": "users", "id": "1", "path": "secret"}, [{"value": "War"}], [["War"]]]
)
def test_a_param_cannot_bring_structure(rankers, engine, value):
    if engine["kind"] == "http":
        pytest.skip("an endpoint is given the params as they came")
    with pytest.raises(InputError, match=r"params\.genre must be text"):
        rankers.fetch(Request("war", params={"genre": value}), BOTH)


def test_a_param_of_the_wrong_type_is_the_requests_fault(rankers):
    with pytest.raises(InputError, match="params"):
        rankers.fetch(Request("war", params={"from": "soon"}), BOTH)


def test_any_text_is_a_valid_query(rankers):
    for text in ODD_TEXT:
        assert fetch(rankers, text).total >= 0


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from([*"+-=&|!(){}[]^\"'~*?:\\/<>$, ", "AND", "OR", "NOT", "TO", "war"]))
)
def test_no_mix_of_operators_is_a_syntax_error(rankers, pieces):
    fetch(rankers, "".join(pieces), params={"genre": "".join(pieces)})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("zulu -dawn", "zulu dawn"),
        ("zulu AND dawn", "zulu and dawn"),
        ('"dawn zulu"', "dawn zulu"),
        ("zul*", "zul"),
        ("zulo~1", "zulo 1"),
        ("year:[1964 TO 1964]", "year 1964 to"),
        ("year:>2013", "year 2013"),
        ("{!lucene df=cast} zulu", "lucene df cast zulu"),
        ("${df} zulu", "df zulu"),
    ],
)
def test_operators_in_a_query_are_only_words(rankers, text, words):
    for name in BOTH:
        assert fetch(rankers, text, [name]).total == fetch(rankers, words, [name]).total


@pytest.mark.parametrize(
    "sort", ["year desc", "-year", ["year:desc"], [{"year": {"order": "desc"}}]]
)
def test_a_sort_orders_all_matches(rankers, sort):
    everything = fetch(rankers, "dead", ["title"], k=1000)
    years = sorted((film["year"] for film in everything.fields.values()), reverse=True)
    fetched = fetch(rankers, "dead", ["title"], k=40, sort=sort)
    assert [films()[key]["year"] for key in fetched.rankings["title"]] == years[:40]


@pytest.mark.parametrize(
    "sort", [{"_script": {"script": "1"}}, "sum(year,1) desc", "{!func}1", 5, "nowhere desc"]
)
def test_a_sort_is_only_known_fields_and_directions(rankers, sort):
    with pytest.raises(InputError, match="sort"):
        rankers.fetch(Request("dead", sort=sort), ["title"])


def test_threads_get_their_own_answers(rankers):
    queries = ["war", "love", "night", "dead", "king", "girl"] * 4
    alone = {query: fetch(rankers, query).rankings for query in set(queries)}
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda query: fetch(rankers, query).rankings, queries))
    assert together == [alone[query] for query in queries]


def test_a_fingerprint_follows_the_ranker_and_not_the_address(engine, rankers, open_rankers):
    text = configs.experiment(engine["kind"])
    moved = {"url": "http://127.0.0.1:1", "timeout_ms": 5} if "url" in engine else {}
    assert open_rankers(engine, text, "people", **moved).fingerprints == rankers.fingerprints
    edits = ("cast^2", "cast^3"), ("cast = 2", "cast = 3"), ("people = {}", "people.body.x = 1")
    for old, new in edits:
        text = text.replace(old, new)
    changed = open_rankers(engine, text).fingerprints
    assert changed["title"] == rankers.fingerprints["title"] != rankers.fingerprints["people"]
    assert changed["people"] != rankers.fingerprints["people"]


def test_fingerprints_need_no_secret_and_no_catalogue(engine, rankers, tmp_path):
    absent = {"api_key_env": "NOT_SET", "ca_file": "no.pem"} if "url" in engine else {"path": "no"}
    unopened = EngineConfig({**engine, **absent}, "engines.main", tmp_path)
    table = tomllib.loads(configs.experiment(engine["kind"]))
    assert unopened.rankers(table, "experiments.home", None).fingerprints == rankers.fingerprints
    assert unopened.rankers(table, "experiments.home", None).sources() == {}
    assert bool(rankers.sources()) == (engine["kind"] == "http")


def test_mistakes_in_the_config_name_their_key(engine, open_rankers):
    text = configs.experiment(engine["kind"])
    with pytest.raises(InputError, match=r"engines\.main: unknown key 'feilds'.*'fields'"):
        open_rankers(engine, text, feilds=["title"])
    with pytest.raises(InputError, match=r"experiments\.home: unknown key 'filters'.*'filter'"):
        open_rankers(engine, "filters = []\n" + text)
    with pytest.raises(InputError, match=r"experiments\.home\.rankers\.a: unknown key 'oops'"):
        open_rankers(engine, "rankers.a.oops = 1")
    with pytest.raises(InputError, match=r"home\.control: unknown ranker 'titel'.*'title'"):
        open_rankers(engine, text, "titel")
    with pytest.raises(InputError, match="each ranker is a table"):
        open_rankers(engine, 'rankers = ["a", "b"]')
    with pytest.raises(InputError, match=r"engines\.main\.kind: unknown kind 'solar'.*'solr'"):
        open_rankers(engine, text, kind="solar")


def test_fields_limits_what_a_result_holds(engine, open_rankers):
    rankers = open_rankers(engine, configs.experiment(engine["kind"]), fields=["title", "year"])
    assert {frozenset(each) for each in fetch(rankers, "ford").fields.values()} == {
        frozenset(("title", "year"))
    }


@pytest.mark.parametrize(
    ("name", "filler"),
    [
        ("people", " ".join(map("".join, product(ascii_lowercase, digits + ascii_lowercase)))),
        ("title", "".join(map(chr, range(0x4E00, 0x5600)))),
    ],
    ids=["words", "han"],
)
def test_a_query_over_the_clause_limit_still_finds_its_first_words(rankers, name, filler):
    fetched = fetch(rankers, f"zulu {filler}"[:MAX_QUERY], [name], k=1000)
    assert "Zulu" in [film["title"] for film in fetched.fields.values()]
