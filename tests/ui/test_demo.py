import socket
import time
from itertools import combinations
from random import Random

import pytest
import urllib3

from interleave.engines.embedded.catalogue import read_catalogue
from interleave.experiment.opening import open_experiments
from interleave.service.app import create_app
from testbed.commands import free_port, run_command, running
from webdemo import simulation, site
from webdemo.catalogue import FILMS
from webdemo.launch import CONFIG, open_app
from webdemo.searchers import KINDS, TUNING_KINDS, Searchers


@pytest.fixture(scope="module")
def experiments():
    with open_experiments(CONFIG, ":memory:") as experiments:
        yield experiments


@pytest.fixture(scope="module")
def films():
    return list(read_catalogue(FILMS, "id").values())


def test_the_page_describes_the_config(experiments):
    assert {name: each.rules.feedback for name, each in experiments.items()} == {
        name: mode.feedback for name, mode in site.MODES.items()
    }
    assert {name for each in experiments.values() for name in each.rankers} == set(site.RANKERS)


def test_every_two_rankers_differ_on_an_example(experiments):
    names = experiments["films"].rankers
    lists = {query: experiments["films"].preview(query, names).rankings for query in site.EXAMPLES}
    assert all(ranking for each in lists.values() for ranking in each.values())
    for a, b in combinations(lists["star wras"].values(), 2):
        assert a[:3] != b[:3]


@pytest.mark.parametrize(
    ("name", "kind", "winner"),
    [
        ("films", "fans", "popular"),
        ("film-ratings", "buffs", "award-winners"),
        ("film-bandit", "typists", "typo-tolerant"),
    ],
)
def test_searchers_find_the_ranker_that_suits_them(experiments, films, name, kind, winner):
    experiment = experiments[name]
    searchers = Searchers(KINDS[kind], films, Random(0))
    for count in range(1, 5001):
        wish = searchers.wish()
        page = experiment.search(wish.query)
        events = searchers.react(wish, page.results, experiment.rules.feedback)
        experiment.record([event | {"search": page.id} for event in events])
        if count % 50 == 0 and experiment.report().verdict.winners:
            break
    assert experiment.report().verdict.winners == [winner]


@pytest.mark.parametrize("feedback", ["clicks", "ratings"])
def test_random_clickers_ignore_what_the_results_say(films, feedback):
    def reactions(results):
        searchers = Searchers(KINDS["random"], films[:2000], Random(0))
        page = [film | {"id": place} for place, film in enumerate(results)]
        return [searchers.react(searchers.wish(), page, feedback) for _ in range(50)]

    assert any(reactions(films[:10]))
    assert reactions(films[:10]) == reactions(films[-10:])


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("films", {"kind": "fan"}, "did you mean 'fans'"),
        ("films", {"kind": 3}, "kind"),
        ("flims", {"kind": "fans"}, "did you mean 'films'"),
    ],
)
def test_a_bad_order_of_searchers_is_refused(experiments, path, body, message):
    app = create_app(experiments)
    app.register_blueprint(site.blueprint(experiments, f"http://127.0.0.1:{free_port()}"))
    reply = app.test_client().post(f"/demo/simulation/{path}", json=body)
    assert reply.status_code == 400
    assert message in reply.json["error"]


def test_rentals_are_labelled_as_simulated_and_reach_no_other_experiment(serve, monkeypatch):
    monkeypatch.setattr(simulation, "MOST_RENTING_SEARCHES", 100)
    with open_app(serve(lambda *request: app(*request)), ":memory:") as app:
        client, crowd = app.test_client(), f"/demo/simulation/{site.RENTALS}"
        client.post(crowd, json={"kind": "buffs"})
        while client.get(crowd).json["running"]:
            time.sleep(0.05)
        [row] = client.get(f"/v1/experiments/{site.RENTALS}/report").json["conversions"]
        assert (row["action"], row["received"] > 0) == ("simulated_rental", True)
        assert client.get("/v1/experiments/films/report").json["conversions"] == []
        for page in (f"/?experiment={site.RENTALS}", f"/dashboard/experiments/{site.RENTALS}"):
            assert "No money is real" in client.get(page).text


def test_a_stop_and_start_keeps_everything(tmp_path):
    def call(address, path, body=None):
        url = f"{address}/v1/experiments/films/{path}"
        return urllib3.request("POST" if body else "GET", url, json=body, timeout=60).json()

    ask = {"query": "star wras", "user": "u1"}
    with running("demo", cwd=tmp_path) as (address, _):
        page = call(address, "search", ask)
        click = {"type": "click", "search": page["id"], "doc": page["results"][0]["id"]}
        call(address, "events", click)
        before = call(address, "report")
    assert (tmp_path / "interleave-demo.db").exists()
    assert (before["searches"], before["events"]["feedback"]) == (1, 1)
    with running("demo", "--store", tmp_path / "interleave-demo.db") as (address, _):
        assert call(address, "report") == before
        assert call(address, "search", ask)["results"] == page["results"]


def test_a_busy_port_gets_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_command("demo", "--port", taken.getsockname()[1], cwd=tmp_path, timeout=60)
    assert result.returncode == 2
    assert "try another --port" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_store_is_left_as_it_was(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("Not a database. " * 100)
    result = run_command("demo", "--port", free_port(), "--store", notes, timeout=60)
    assert result.returncode == 2
    assert "notes.txt" in result.stderr
    assert "Traceback" not in result.stderr
    assert notes.read_text() == "Not a database. " * 100


def test_searchers_tune_the_weights_and_the_dashboard_shows_them(experiments, films):
    experiment = experiments[site.TUNING]
    searchers = Searchers(TUNING_KINDS["directors"], films, Random(0))
    for user in range(400):
        wish = searchers.wish()
        page = experiment.search(wish.query, user)
        events = searchers.react(wish, page.results, "clicks")
        experiment.record([event | {"search": page.id} for event in events])
    knobs = experiment.report().tuning.knobs
    assert knobs["directors"] > knobs["cast"]
    html = create_app(experiments).test_client().get(f"/dashboard/experiments/{site.TUNING}").text
    assert html.count("<polyline") == len(knobs)
    assert f"knobs.cast = {{ start = {knobs['cast']}," in html
