"""Every run stays on record, and its report stays what it was."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from interleave import Experiment, InputError, analyze
from interleave.cli.main import main
from interleave.experiment import pipeline
from interleave.experiment.archive import open_archive
from interleave.service.app import create_app
from interleave.stores.sqlite import SqliteConnection
from testbed.sites import LiveSite
from testbed.visitors import prefers
from tests.released.test_format_1 import frozen_in, opened, unzipped
from tests.verdicts.reading import exported, logged

API = "/v1/experiments/home"


def figures(report):
    """All but what says that the run is over."""
    found = report if isinstance(report, dict) else report.to_dict()
    return found | {"ended": None, "serving": None, "verdict": found["verdict"] | {"next": None}}


def texts(record):
    return [entry.text for entry in record.timeline]


@pytest.fixture(scope="module")
def old_store(tmp_path_factory):
    return tmp_path_factory.mktemp("history") / "store.db"


@pytest.fixture(scope="module")
def past(old_store):
    """A site in its second run, and the report that its first had. All of it lies in the past."""
    site = LiveSite(store=old_store, min_days=0, attribution_hours=1)
    site.now = site.now.replace(year=2020)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "TIMEOUT", 30)
        yield site, two_runs(site)
    site.experiment.close()


def two_runs(site):
    site.receive(prefers(1), 60, 0.5)
    site.wait(1)
    first = site.experiment.report()
    site.experiment.promote("new")
    site.wait(1)
    site.experiment.resume()
    site.reopen(goal="purchase")
    site.receive(prefers(1), 3, 0.5)
    site.wait(1)
    return first


def test_an_earlier_run_keeps_its_report_its_rules_and_its_decisions(past):
    site, first = past
    old = site.experiment.report(run=1)
    assert figures(old) == figures(first)
    assert (old.verdict.final, old.goal, old.ended[:10]) == (True, "click", "2020-01-07")
    assert "This run ended on 2020-01-07" in str(old)
    assert site.experiment.report(run=2) == site.experiment.report()
    assert site.experiment.history(1) != site.experiment.history() == []

    one, two = site.experiment.runs()
    assert [(each.run, each.rules.goal, each.searches) for each in (one, two)] == [
        *((1, "click", 60), (2, "purchase", 3))
    ]
    assert (one.decisions, one.ended, two.ended) == (first.decisions, two.started, None)
    [promotion] = one.promotions
    assert (promotion.ranker, promotion.automatic) == ("new", False)
    assert (promotion.time[:10], promotion.until[:10]) == ("2020-01-06", "2020-01-07")
    assert texts(one) == [
        "The run began with new and old.",
        "The verdict became final: new won.",
        "new was promoted by hand.",
        "The experiment was resumed. That ended the promotion of new.",
    ]
    assert "because `goal` changed from 'click' to 'purchase'" in texts(two)[0]


def test_an_export_gives_the_report_of_a_run_that_ended_with_open_windows(open_site, tmp_path):
    site = open_site()
    site.receive(prefers(1), 30, 0.5)
    site.experiment.restart()
    site.wait(0.75)
    offline = analyze(exported(site.experiment, tmp_path), run=1).to_dict()
    live = site.experiment.report(run=1)
    assert 0 < live.pending < 30
    assert "without a final verdict" in live.verdict.next
    assert offline == live.to_dict() | {"skipped": []}


def test_promotions_by_a_verdict_and_by_hand_are_followed_across_runs(open_site, shared_store):
    site = open_site(store=shared_store, min_days=0, attribution_hours=1, on_verdict="promote")
    site.receive(prefers(1), 40, 0.01)
    site.wait(1)
    site.experiment.report()
    site.experiment.promote("old")
    site.reopen(voter="search")  # a promotion by hand outlasts a change of rules
    site.experiment.set_traffic(0.5)
    site.experiment.exclude(["bot"])
    site.reopen(voter="search", rankers=["new", "next"], versions={"new": 2})
    site.experiment.pause()
    one, two = site.experiment.runs()
    assert [(each.ranker, each.automatic) for each in one.promotions] == [
        *(("new", True), ("old", False))
    ]
    assert one.promotions[0].until == one.promotions[1].time
    assert two.promotions == one.promotions[1:]
    assert texts(two)[1:] == [
        "The share of users enrolled was set to 50%.",
        "new was redefined. old was removed. next was added. That ended the promotion of old.",
        "The experiment was paused.",
    ]
    assert two.promotions[0].until == two.timeline[2].time


def test_a_verdict_that_a_new_ranker_reopens_is_on_record(open_site, store):
    site = open_site(store=store, min_days=0, attribution_hours=1)
    site.receive(prefers(1), 30, 0.01)
    site.wait(1)
    assert site.experiment.runs()[0].decisions
    site.reopen(rankers=["new", "old", "next"])
    assert texts(site.experiment.runs()[0])[-1] == "next was added. The final verdict lapsed."


def test_a_run_that_is_yet_to_begin_is_listed_and_looking_logs_nothing(open_site, store):
    site = open_site(store=store)
    assert [(each.run, each.started) for each in site.experiment.runs()] == [(1, None)]
    assert site.experiment.report(run=1).searches == 0
    site.receive(prefers(1), 2, 1)
    with site.open(goal="purchase") as changed:
        assert [(each.run, each.searches) for each in changed.runs()] == [(1, 2), (2, 0)]
        assert [changed.report(run).searches for run in (1, 2)] == [2, 0]
    assert len(site.experiment.runs()) == 1


@pytest.mark.parametrize("run", [0, -1, 2, 10**30, "1", 1.5, True])
def test_a_run_that_does_not_exist_is_refused(run):
    with pytest.raises(InputError, match=r"there is only run 1|run: Expected `int`"):
        Experiment("home", ["a", "b"]).report(run=run)


def test_dropped_events_and_a_rebuild_leave_the_record_as_it_was(open_site):
    site = open_site(retention_days=2, min_days=0)
    site.receive(prefers(1), 40, 2)
    site.wait(1)
    site.experiment.report()
    site.experiment.restart()
    before = site.experiment.report(run=1), site.experiment.runs()[0]
    site.receive(prefers(1), 16, 8)
    assert all(search.get("run") == 2 for search in logged(site.experiment, "search"))
    assert site.experiment.rebuild()
    assert (site.experiment.report(run=1), site.experiment.runs()[0]) == before


def test_listing_runs_scans_no_log(past, old_store, monkeypatch):
    site, _ = past
    site.experiment.runs()
    execute, statements = SqliteConnection.execute, []

    def noted(self, statement, values=()):
        statements.append((statement, values))
        return execute(self, statement, values)

    monkeypatch.setattr(SqliteConnection, "execute", noted)
    site.experiment.runs()
    with closing(sqlite3.connect(old_store)) as database:
        plans = [
            str(database.execute(f"EXPLAIN QUERY PLAN {statement}", values).fetchall())
            for statement, values in statements
            if "interleave_log" in statement and "LIMIT" not in statement
        ]
    assert plans
    assert all("interleave_log_steering" in plan for plan in plans)


def test_the_runs_of_a_released_store_have_their_reports(tmp_path):
    frozen = frozen_in("sqlite")
    (store := tmp_path / "store.db").write_bytes(unzipped("sqlite.db"))
    name = max(frozen, key=lambda name: frozen[name]["state"]["run"])
    (log := tmp_path / "old.jsonl").write_text(frozen[name]["export"])
    runs = open_archive(str(store), name).runs()
    assert [each.run for each in runs] == [1, 2]
    assert runs[0].started < runs[0].ended == runs[1].started
    with opened(store, frozen, name) as experiment:
        assert experiment.report().searches == runs[1].searches > 0
        first = experiment.report(run=1)
    assert first.searches == runs[0].searches > 0
    assert first.pairs == analyze(log, run=1, as_of="2030-01-01").pairs


@pytest.mark.parametrize("configured", ["home", "other"])
def test_over_http_also_once_it_has_left_the_config(past, old_store, configured):
    (site, first), store = past, old_store
    with Experiment(
        configured, ["new", "old"], store=store, goal="purchase", attribution_hours=1
    ) as served:
        client = create_app({configured: served}, "s3cret", store=str(store)).test_client()
        assert client.get(f"{API}/runs").status_code == 401
        client.environ_base["HTTP_AUTHORIZATION"] = "Bearer s3cret"
        runs = client.get(f"{API}/runs").json["runs"]
        assert [(each["run"], each["rules"]["goal"]) for each in runs] == [
            (1, "click"),
            (2, "purchase"),
        ]
        assert runs[0]["promotions"][0]["ranker"] == runs[0]["decisions"][0]["winners"][0] == "new"
        assert figures(client.get(f"{API}/report?run=1").json) == figures(first)
        assert client.get(f"{API}/report").json["run"] == 2
        assert client.get(f"{API}/export").data.count(b'"type":"search"') == 63
        for run, message in (("3", "the runs are 1 to 2"), ("x", "run: Expected"), ("", "run: Ex")):
            reply = client.get(f"{API}/report?run={run}")
            assert (reply.status_code, message in reply.json["error"]) == (400, True)
        reply = client.get("/v1/experiments/hone/runs")
        assert (reply.status_code, "did you mean 'home'" in reply.json["error"]) == (404, True)
        assert client.get(f"{API}/state").status_code == (200 if configured == "home" else 404)
    assert site.experiment.state().run == 2


@pytest.mark.parametrize("configured", ["home", "other"])
def test_the_dashboard_leads_from_the_list_to_an_earlier_run(past, old_store, configured):
    site, _ = past

    def link(page, words):
        return re.search(rf'href="([^"]*)">{words}', client.get(page).text)[1]

    rules = {"goal": "purchase", "attribution_hours": 1}
    with Experiment(configured, ["new", "old"], store=old_store, **rules) as served:
        client = create_app({configured: served}, store=str(old_store)).test_client()
        history = link(link("/dashboard/", "home"), "History")
        assert "new was promoted by hand." in client.get(history).text
        earlier = link(history, "Report on run 1")
        page = client.get(earlier).text
        assert "This run ended on 2020-01-07" in page
        assert ("has left the config" in page, "<form" in page) == (configured == "other", False)
        assert all("run=1" in each for each in re.findall(r'src="([^"]*/charts/[^"]*)"', page))
        assert (
            client.get(link(earlier, "The whole report")).json
            == site.experiment.report(1).to_dict()
        )
        latest = client.get(link(history, "Report on run 2"), follow_redirects=True).text
        assert ("Pause" in latest) == (configured == "home")
        assert client.get(f"{history}/9").status_code == 400


@pytest.mark.parametrize("left", ["", '[experiments.other]\nrankers = ["a", "b"]'])
def test_the_commands_read_an_experiment_that_has_left_the_config(past, old_store, left, capsys):
    (site, first), store = past, old_store
    (config := store.with_name("experiments.toml")).write_text(f'store = "{store.name}"\n{left}')

    def run(command, *arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main([command, str(config), *arguments])
        assert ended.value.code == status
        return "".join(capsys.readouterr())

    assert figures(json.loads(run("report", "home", "--run", "1", "--json"))) == figures(first)
    assert run("report", "home").startswith("home: 3 searches")
    assert "2020-01-06 00:00 UTC  new was promoted by hand." in run("runs", "home")
    assert len(json.loads(run("runs", "home", "--json"))["runs"]) == 2
    assert "the runs are 1 to 2" in run("report", "home", "--run", "3", status=2)
    assert "did you mean 'home'" in run("runs", "hone", status=2)
    assert len(site.experiment.runs()) == 2
