"""What commit 3ec444b stored opens whole. `freeze.py` wrote the files."""

import gzip
import json
import multiprocessing
import os
import signal
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import pytest

import interleave
from interleave.jubatus.model_file import load_model
from interleave.stores import migrations
from interleave.stores.store import require_store
from tests.released.freeze import EXPERIMENTS, ranker

FOLDER = Path(__file__).with_name("format_1")


def unzipped(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


@cache
def frozen_in(database):
    return json.loads(unzipped(f"{database}.json"))


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, tmp_path):
    """A released store, and what that release said of each experiment in it."""
    if request.param == "sqlite":
        (store := tmp_path / "store.db").write_bytes(unzipped("sqlite.db"))
    else:
        store = request.getfixturevalue("postgres_url")
        import psycopg

        with psycopg.connect(store) as database:
            database.execute(unzipped("postgres.sql"))
    return str(store), frozen_in(request.param)


@pytest.mark.parametrize("postgres_url", ["SQL_ASCII", "LATIN1"], indirect=True)
def test_a_store_in_an_old_encoding_keeps_every_search(postgres_url):
    import psycopg

    select = "SELECT experiment, count(*) FROM {} WHERE {} GROUP BY 1 ORDER BY 1"
    with psycopg.connect(postgres_url, client_encoding="UTF8") as database:
        dump = unzipped("postgres.sql").decode()
        database.execute(dump.encode("latin-1", "replace").decode("latin-1"))
        database.execute("RESET search_path")
        database.execute("DELETE FROM interleave_records WHERE experiment = 'plain-clicks'")
        searches = "body::json ->> 'type' = 'search'"
        before = database.execute(select.format("interleave_events", searches)).fetchall()
        database.commit()
        require_store(postgres_url)
        after = database.execute(select.format("interleave_log", "type = 'search'")).fetchall()
    assert after == before != []


def opened(store, frozen, name, later=timedelta(days=2)):
    settings = dict(frozen[name]["settings"])
    rankers = {each: ranker(each, "plain" in name) for each in settings.pop("rankers")}
    now = datetime.fromisoformat(frozen[name]["report"]["latest"]) + later
    return interleave.Experiment(name, rankers, store=store, clock=lambda: now, **settings)


def assert_counts(report, was, name):
    """A plain run keeps every count. The others held faults, so only their feedback is the same."""
    assert report["started"] == was["started"]
    for key in ("degraded", "orphans"):
        assert report["events"][key] == was["events"][key]
    if "plain" not in name:
        assert report["searches"] == was["searches"] - repeats_in(was["export"])
        return
    for key in ("searches", "voters", "latest", "events", "queries"):
        assert report[key] == approx_tree(was[key])
    for key in ("condorcet", "copeland"):  # Borda scores are now shared out by points
        assert report["standings"][key] == was["report"]["standings"][key]
    for key in ("pairs", "rankers"):
        for row, old in zip(report[key], was[key], strict=True):
            assert counts_in(row, old) == approx_tree(counts_in(old, old))


def counts_in(row, keys):
    """Bounds come from the test, which may change, and not from the counting."""
    return {
        key: counts_in(row[key], row[key]) if isinstance(row[key], dict) else row[key]
        for key in keys
        if key not in ("low", "high")
    }


def approx_tree(value):
    if isinstance(value, dict):
        return {key: approx_tree(part) for key, part in value.items()}
    return pytest.approx(value) if isinstance(value, float) else value


def repeats_in(export):
    """The searches of the last run that only showed a user an earlier page again."""
    searches = [e for e in events(export) if e["type"] == "search" and "degraded" not in e]
    last = [e for e in searches if e.get("run") == searches[-1].get("run") and "user" in e]
    return len(last) - len({(search["user"], search["seed"]) for search in last})


def events(export):
    """Those that the release logged, with its ids, without what is filled in or added."""
    found, repeat = [], None
    for line in map(json.loads, export.splitlines()):
        is_added = repeat and line["type"] == "page"
        if line["type"] not in ("setup", "control", "decision", "clock") and not is_added:
            found.append(line | {"rules": None, "repeats": None})
        repeat = line.get("repeats")
    return found


def assert_whole(experiment, was):
    export = b"".join(experiment.export())
    first_of = {
        e["id"]: e["repeats"] for e in map(json.loads, export.splitlines()) if "repeats" in e
    }
    assert events(export) == [
        event | {"search": first_of[event["search"]]} if event.get("search") in first_of else event
        for event in events(was["export"])
    ]


def test_a_store_opens_whole_and_gives_its_counts_also_after_a_rebuild(released):
    store, frozen = released
    for name, was in frozen.items():
        with opened(store, frozen, name) as experiment:
            state = experiment.state()
            assert {key: getattr(state, key) for key in was["state"]} == was["state"]
            assert_whole(experiment, was)
            assert_counts(experiment.report().to_dict(), was["report"] | was, name)
            assert experiment.rebuild()
            assert_counts(experiment.report().to_dict(), was["report"] | was, name)


def test_a_run_goes_on_where_it_was(released):
    store, frozen = released
    *_, last = (e for e in events(frozen["plain-clicks"]["export"]) if e["type"] == "search")
    with opened(store, frozen, "plain-clicks", timedelta(minutes=1)) as experiment:
        before = experiment.report()
        assert experiment.search(last["query"], last["user"], k=6).docs == last["docs"]
        experiment.search("q999", last["user"])
        experiment.click(last["id"], last["docs"][0], action="add_to_cart")
        after = experiment.report()
        assert (after.voters, after.searches) == (before.voters, before.searches + 1)
        assert after.events["feedback"] == before.events["feedback"] + 1
        assert experiment.forget(last["user"]) == 4


def _migrate_until_killed(store, frozen, copies):
    copy = migrations._copy_experiment

    def copy_then_die(*arguments):
        copy(*arguments)
        if next(copies, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    migrations._copy_experiment = copy_then_die
    opened(store, frozen, "clicks")


def test_a_kill_during_the_migration_loses_nothing(released):
    store, frozen = released
    for copies in (0, 3, len(frozen) - 1):
        child = multiprocessing.get_context("fork").Process(
            target=_migrate_until_killed, args=(store, frozen, iter(range(copies)))
        )
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL
    for name, was in frozen.items():
        with opened(store, frozen, name) as experiment:
            assert_whole(experiment, was)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """For tests that each open another experiment in it, so that it is migrated once."""
    (path := tmp_path_factory.mktemp("released") / "store.db").write_bytes(unzipped("sqlite.db"))
    return path


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_export_gives_its_counts_and_those_of_the_store(name, store, tmp_path):
    frozen = frozen_in("sqlite")
    was = frozen[name]
    (tmp_path / "old.jsonl").write_text(was["export"])
    with opened(store, frozen, name) as experiment:
        live = experiment.report().to_dict()
        (tmp_path / "new.jsonl").write_bytes(b"".join(experiment.export()))
    for log in ("old.jsonl", "new.jsonl"):
        report = interleave.analyze(tmp_path / log, control="a", as_of="2030-01-01").to_dict()
        assert_counts(report, was["report"] | was, name)
        expected = live | {"skipped": report["skipped"]}
        if log == "old.jsonl":  # which does not say who is served, and so cannot advise on it
            expected["serving"] = None
            if was["state"]["status"] != "running":
                expected["forecast"] = report["forecast"]
                expected["verdict"] = live["verdict"] | {"next": report["verdict"]["next"]}
        assert report == expected


def test_a_click_on_a_repeat_of_that_release_goes_to_its_search(released):
    store, frozen = released
    with opened(store, frozen, "clicks", timedelta(hours=1)) as experiment:
        *_, repeat = (e for e in map(json.loads, experiment.export()) if "repeats" in e)
        before = experiment.report().events["feedback"]
        for search in (repeat["id"], repeat["repeats"]):
            experiment.click(search, repeat["docs"][0], action="add_to_cart")
        assert experiment.report().events["feedback"] == before + 1
        assert experiment.explain(repeat["id"])["search"]["id"] == repeat["repeats"]


def test_rules_that_were_left_out_are_those_of_that_release(released):
    store, frozen = released
    with opened(store, frozen, "plain-clicks") as experiment:
        rules = json.loads(next(experiment.export()))["rules"]
    assert '"rules":{}' in frozen["plain-clicks"]["export"]
    assert rules.items() >= {"goal": "click", "alpha": 0.05, "attribution_hours": 24}.items()


def test_a_saved_jubabandit_model_loads():
    _, bandit = load_model(FOLDER / "model.jubatus")
    for player, arms in json.loads((FOLDER / "jubabandit.json").read_text()).items():
        assert {arm: list(info) for arm, info in bandit.get_arm_info(player).items()} == arms
