"""`interleave serve` in front of a real OpenSearch and a real Solr that hold the films."""

import json
import random
import time
from collections import Counter

import pytest

from testbed.commands import bearer, running
from testbed.engine_servers import call, films, wait_until_idle
from tests.engines import configs

DEADLINE_MS = 1500
TITLE = {
    "opensearch": 'rankers.title.query.match.title = "{{query}}"\n',
    "solr": 'rankers.title.params.df = "title"\n',
}
BROKEN = {
    "opensearch": 'rankers.other.query.mtach.title = "{{query}}"\n',
    "solr": 'rankers.other.params = { defType = "edismax", qf = "nowhere" }\n',
}
SLOW = {
    "opensearch": configs.SLOW_SCRIPT.format("other", 2500),
    "solr": 'rankers.other.params.q = "{!func}sleep(6000,1)"\n',
}


class Site:
    """What a team's site does, and what its operator sees."""

    def __init__(self, url, engine, headers):
        self.url, self.engine, self.headers = f"{url}/v1/experiments", engine, headers

    def post(self, path, **body):
        return call("POST", f"{self.url}/{path}", body, self.headers)

    def get(self, path):
        return call("GET", f"{self.url}/{path}", headers=self.headers)


@pytest.fixture(scope="module", params=["opensearch", "solr"])
def site(request, tmp_path_factory):
    kind, engine = request.param, request.getfixturevalue(request.param)
    text = 'store = ":memory:"\n'
    for name, table in {"main": engine, "hasty": {**engine, "timeout_ms": DEADLINE_MS}}.items():
        text += f"[engines.{name}]\n" + "".join(
            f"{k} = {json.dumps(v)}\n" for k, v in table.items()
        )
    for name, engine_name, rankers in (
        ("films", "main", configs.experiment(kind)),
        ("pages", "main", configs.experiment(kind)),
        ("broken", "main", TITLE[kind] + BROKEN[kind]),
        ("slow", "hasty", TITLE[kind] + SLOW[kind]),
    ):
        text += f'[experiments.{name}]\nengine = "{engine_name}"\ncontrol = "title"\n'
        text += rankers.replace("[rankers.", f"[experiments.{name}.rankers.")
    config = tmp_path_factory.mktemp(kind) / "experiments.toml"
    config.write_text(text)
    with running("serve", config, "--workers", 1) as (url, _):
        yield Site(url, engine, bearer(config))


def test_searchers_who_look_for_actors_choose_the_ranker_that_knows_the_cast(site):
    """The control searches titles alone. Clicks go by what a result says, with some noise."""
    draw = random.Random(0)
    roles = Counter(name for film in films().values() for name in film["cast"])
    actors = [name for name, _ in roles.most_common(300)]
    for user in range(400):
        actor = draw.choice(actors)
        page = site.post("films/search", query=actor, user=f"u{user}")
        assert page.keys() == {"id", "results", "total", "aggregations"}
        for film in page["results"]:
            assert film.keys() <= {"id", *films()[film["id"]]}
            if draw.random() < (0.5 if actor in film.get("cast", ()) else 0.05):
                site.post("films/events", type="click", search=page["id"], doc=film["id"])
        if user % 20 == 19 and site.get("films/report")["verdict"]["status"] != "undecided":
            break
    report = site.get("films/report")
    assert (report["verdict"]["status"], report["verdict"]["winners"]) == ("winner", ["people"])
    assert report["searches"] == user + 1


@pytest.mark.parametrize("user", ["ann", None])
def test_a_filtered_faceted_search_over_three_pages(site, user):
    asked = {"query": "young king", "params": {"genre": "Drama", "from": 1980}}
    first = site.post("pages/search", **asked, user=user)
    pages = [first] + [
        site.post("pages/search", **asked, user=user, search=first["id"], offset=offset)
        for offset in (10, 20)
    ]
    shown = [film["id"] for page in pages for film in page["results"]]
    assert len(set(shown)) == 30
    assert all("Drama" in films()[key]["genres"] and films()[key]["year"] >= 1980 for key in shown)

    lists = site.post("pages/preview", **asked, rankers=["title", "people"], k=1000)["rankings"]
    # No gap: together the pages hold the top of one list and the top of the other, and no more.
    tops = [
        ids[: next(n for n, key in enumerate(ids) if key not in shown)] for ids in lists.values()
    ]
    assert set(shown) == {*tops[0], *tops[1]}
    assert min(map(len, tops)) >= 15

    asked["params"].pop("genre")  # a facet leaves out the choice on its own field
    any_genre = site.post("pages/preview", **asked, rankers=["title"], k=1000)["rankings"]["title"]
    genres = Counter(genre for key in any_genre for genre in films()[key]["genres"])
    assert genres["Drama"] == len(lists["title"]) < len(any_genre)
    for page in pages:
        assert page["total"] == max(map(len, lists.values()))
        buckets = page["aggregations"]["genres"]["buckets"]
        assert [each["doc_count"] for each in buckets[:5]] == [n for _, n in genres.most_common(5)]

    site.post("pages/events", type="click", search=first["id"], doc=shown[25])
    assert any(site.get(f"pages/searches/{first['id']}")["margins"].values())


def test_a_sort_bypasses_the_experiment(site):
    before = site.get("pages/report")["searches"]
    page = site.post("pages/search", query="king", user="bob", sort="year desc")
    years = [film["year"] for film in page["results"]]
    assert years == sorted(years, reverse=True) != []
    assert site.get("pages/report")["searches"] == before


@pytest.mark.parametrize("name", ["broken", "slow"])
def test_a_failing_ranker_costs_the_searcher_nothing_and_counts_for_nothing(site, name):
    expected = site.post("films/preview", query="king", rankers=["title"])["rankings"]["title"]
    for user in range(1 if name == "slow" else 30):
        started = time.monotonic()
        page = site.post(f"{name}/search", query="king", user=f"u{user}")
        assert name != "slow" or time.monotonic() - started < DEADLINE_MS / 1000 + 0.9
        assert [film["id"] for film in page["results"]] == expected
        site.post(f"{name}/events", type="click", search=page["id"], doc=expected[0])
    assert site.get(f"{name}/searches/{page['id']}")["search"]["degraded"] == ["other"]
    report = site.get(f"{name}/report")
    assert not any(pair["wins"] or pair["losses"] for pair in report["pairs"])
    (check,) = [each for each in report["health"] if f"other failed on {user + 1} " in each["text"]]
    assert check["ok"] == (name == "slow")  # one failure is shown, but is no alarm yet
    if site.engine["kind"] == "opensearch":
        wait_until_idle(site.engine["url"])
