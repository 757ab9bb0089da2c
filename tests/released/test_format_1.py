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


def opened(store, frozen, name, later=timedelta(days=2)):
    settings = dict(frozen[name]["settings"])
    rankers = {each: ranker(each, "plain" in name) for each in settings.pop("rankers")}
    now = datetime.fromisoformat(frozen[name]["report"]["latest"]) + later
    return interleave.Experiment(name, rankers, store=store, clock=lambda: now, **settings)


def counts(report):
    return report


def events(export):
    lines = [json.loads(line) for line in export.splitlines()]
    return [line | {"rules": None} for line in lines if line["type"] not in ("setup", "control")]


def test_a_store_opens_whole_and_gives_its_counts_also_after_a_rebuild(released):
    store, frozen = released
    for name, was in frozen.items():
        with opened(store, frozen, name) as experiment:
            state = experiment.state()
            assert {key: getattr(state, key) for key in was["state"]} == was["state"]
            assert events(b"".join(experiment.export())) == events(was["export"])
            assert counts(experiment.report().to_dict()) == counts(was["report"])
            assert experiment.rebuild()
            assert counts(experiment.report().to_dict()) == counts(was["report"])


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
            assert events(b"".join(experiment.export())) == events(was["export"])


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_export_gives_its_counts(name, tmp_path):
    was = frozen_in("sqlite")[name]
    (tmp_path / "log.jsonl").write_text(was["export"])
    report = interleave.analyze(tmp_path / "log.jsonl", control=was["report"]["control"]).to_dict()
    del report["skipped"]
    assert counts(report) == counts(was["report"])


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
