"""Every kind of ranker in a config gets its knobs."""

import json
from contextlib import ExitStack

import pytest

from interleave import InputError
from interleave.experiment.opening import open_experiments
from interleave.service.app import create_app
from testbed import engine_servers
from testbed.film_tuning import tune_films
from tests.engines.configs import head
from tests.experiment.conftest import patient

__all__ = ["patient"]

TUNE = """
[experiments.home.tune]
ranker = "tuned"
knobs.title = { start = 1, low = 1e-7, high = 1e7, scale = "log" }
"""
MATCH = 'query.multi_match = { query = "{{query}}", fields = ["title^WEIGHT", "cast"] }'
RANKERS = {
    "embedded": 'fields = { title = "WEIGHT", cast = 1 }',
    "opensearch": MATCH,
    "opensearch query string": 'query.query_string.query = "title:{{query}}^WEIGHT cast:{{query}}"',
    "opensearch patch": f"patch.{MATCH}",
    "solr": 'params = { defType = "edismax", qf = "title^WEIGHT cast" }',
    "solr lucene": 'params = { defType = "lucene", q = "title:{{query}}^WEIGHT cast:{{query}}" }',
    "solr patch": 'patch = { defType = "edismax", qf = "title^WEIGHT cast" }',
}


def rankers(definition):
    fixed = definition.replace('"WEIGHT"', "1").replace("WEIGHT", "1")
    return f"rankers.plain.{fixed}\nrankers.tuned.{definition.replace('WEIGHT', '{{knobs.title}}')}"


@pytest.fixture
def opened(tmp_path):
    with ExitStack() as stack:

        def opened(engine, text):
            (config := tmp_path / "experiments.toml").write_text(head(engine) + text)
            return stack.enter_context(open_experiments(config, ":memory:"))["home"]

        yield opened


@pytest.fixture
def few_films(tmp_path):
    films = [{"id": "a", "title": "Ford", "cast": "x"}, {"id": "b", "title": "y", "cast": "Ford"}]
    (tmp_path / "films.jsonl").write_text("\n".join(map(json.dumps, films)))
    return {"kind": "embedded", "path": "films.jsonl"}


def assert_settings_differ(experiment, page):
    logged = experiment.explain(page)["search"]
    assert (len(logged["rankers"]), logged.get("degraded")) == (4, None)
    assert any(map(any, logged["credit"]))


@pytest.mark.parametrize("case", RANKERS)
def test_the_settings_give_different_lists(case, opened, request):
    kind = case.split()[0]
    engine = request.getfixturevalue("few_films" if kind == "embedded" else kind)
    experiment = opened(engine, rankers(RANKERS[case]) + TUNE)
    if "patch" in case:
        path = f"/v1/experiments/home/engine/{engine['index']}/"
        client = create_app({"home": experiment}).test_client()
        if kind == "solr":
            reply = client.get(path + "select?q=ford")
        else:
            reply = client.post(path + "_search", json={"query": {"match": {"title": "ford"}}})
        assert_settings_differ(experiment, reply.json["interleave"]["id"])
    else:
        assert_settings_differ(experiment, experiment.search("ford").id)
    lists = experiment.preview("ford", ["plain", "tuned"]).rankings
    assert lists["tuned"] == lists["plain"] != []


def test_a_stored_template_is_rendered_once_for_all_settings(opened, opensearch, store_template):
    name = store_template(
        '{"query": {"bool": {"should": [{"match": {"cast": "{{q}}"}},'
        '{"match": {"title": {"query": "{{q}}", "boost": {{w}} }}}]}}}'
    )
    template = (
        f'template = "{name}"\nrankers.tuned.params = {{ q = "{{{{query}}}}", w = "WEIGHT" }}'
    )
    text = f"rankers.plain.{MATCH.replace('WEIGHT', '1')}\nrankers.tuned.{template}"
    with engine_servers.as_elasticsearch(opensearch["url"]) as proxy:
        engine = opensearch | {"kind": "elasticsearch", "url": proxy.url}
        experiment = opened(engine, text.replace("WEIGHT", "{{knobs.title}}") + TUNE)
        assert_settings_differ(experiment, experiment.search("ford").id)
        assert sum("_render" in str(each) for each in proxy.seen) == 1


@pytest.mark.parametrize("reranks", [False, True])
def test_only_the_tuned_service_is_sent_knobs(opened, reranks):
    sent = []

    def respond(request):
        sent.append(json.loads(request.body))
        request.reply(["a", "b"])

    with engine_servers.serving(respond) as server:
        rerank = f'rerank = {{ ranker = "plain", url = "{server.url}", timeout_ms = 60000 }}'
        experiment = opened(
            {"kind": "http", "url": server.url, "timeout_ms": 60_000},
            f"rankers.plain = {{}}\nrankers.tuned = {{ {rerank * reranks} }}{TUNE}",
        )
        assert experiment.search("ford").outcome == "counted"
    assert [each["ranker"] for each in sent if "knobs" not in each] == ["plain"] * reranks
    assert [each["ranker"] for each in sent if "knobs" in each] == ["tuned"] * 4
    assert len({each["knobs"]["title"] for each in sent if "knobs" in each}) > 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{{knobs.title}}", "{{knobs.titel}}", "rankers.tuned: unknown knob 'titel'"),
        ("title = 1,", 'title = "{{knobs.title}}",', "rankers.plain: only the tuned ranker"),
        (TUNE, "", r"needs a table \[experiments.home.tune\]"),
        ("{{knobs.title}}", "heavy", "the weight of 'title' must be a number"),
        ("start = 1,", "", "experiments.home.tune.knobs.title: .*`start`"),
    ],
)
def test_a_bad_config_is_named(opened, few_films, old, new, message):
    with pytest.raises(InputError, match=message):
        opened(few_films, (rankers(RANKERS["embedded"]) + TUNE).replace(old, new))


def test_searchers_tune_the_guides_boosts_to_a_final_verdict(opensearch):
    report = tune_films(opensearch["url"], opensearch["index"])
    knobs = report.tuning.knobs
    assert (report.tuning.done, report.verdict.final) == (True, True)
    assert report.verdict.winners == ["boosted"]
    assert knobs["directors"] > knobs["cast"]
