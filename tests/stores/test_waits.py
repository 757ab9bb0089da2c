"""Whoever holds a store, or forks beside it, nobody waits for ever and nothing is miscounted."""

import multiprocessing
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count

import pytest

from interleave import UnavailableError
from interleave.experiment import pipeline
from interleave.stores import store as stores
from interleave.stores.store import Store, is_url
from tests.experiment.conftest import LISTS
from tests.stores.traffic import searching, visit
from tests.support import on_any_time_scale


@contextmanager
def locked_from_outside(location):
    if is_url(location):
        import psycopg

        with psycopg.connect(location) as database:
            database.execute("LOCK interleave_log")
            yield
    else:
        with closing(sqlite3.connect(location)) as database:
            database.execute("BEGIN IMMEDIATE")
            yield


def wait_until_it_writes(experiment):
    for _ in range(3000):
        with suppress(UnavailableError):
            return experiment.probe(30)
        time.sleep(0.01)
    raise TimeoutError


def test_a_page_that_gave_up_on_a_locked_store_is_not_counted(make, shared_store, monkeypatch):
    experiment = make(store=shared_store)
    experiment.search("before")
    monkeypatch.setattr(pipeline, "TIMEOUT", 0.1)
    with locked_from_outside(shared_store):
        assert experiment.search("meanwhile").outcome == "unlogged"
    wait_until_it_writes(experiment)
    assert experiment.tallies().count("searches") == 1


def test_a_held_fold_fails_its_own_reports_and_no_other(make, shared_store, monkeypatch):
    held, other = make(store=shared_store), make(name="other", store=shared_store)
    with closing(Store(shared_store, "home")) as store, store.folding():
        assert {visit(each, 1).outcome for each in (held, other)} == {"counted"}
        assert (other.report().searches, other.rebuild(), other.forget(1)) == (1, True, 1)
        with monkeypatch.context() as hasty:
            hasty.setattr(stores, "LOCK_TIMEOUT", 0.1)
            with pytest.raises(UnavailableError, match="without progress"):
                held.report()
    assert held.report().searches == 1


def test_a_report_outwaits_a_fold_that_gets_on(make, shared_store, monkeypatch):
    experiment = make(store=shared_store)
    searches = count(1)

    def check(seconds):
        monkeypatch.setattr(stores, "LOCK_TIMEOUT", seconds)
        with ThreadPoolExecutor() as pool, closing(Store(shared_store, "home")) as store:
            with store.folding() as repository:
                experiment.search(f"q{(made := next(searches))}")
                tallies = pool.submit(experiment.tallies)
                for _ in range(20):
                    with repository.saving():
                        repository.put({"step": b""})
                    time.sleep(seconds / 10)
            assert tallies.exception() is None
        assert tallies.result().count("searches") == made

    on_any_time_scale(check, 0.25)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_children_forked_while_threads_search_work(make, shared_store):
    experiment = make(store=shared_store, seed=None)

    def child(number):
        assert experiment.search("of a child", user=number).outcome == "counted"
        assert experiment.tallies().count("searches")

    fork = multiprocessing.get_context("fork").Process
    children = [fork(target=child, args=(number,), daemon=True) for number in range(4)]
    with searching(experiment) as pages:
        for each in children:
            each.start()
    for each in children:
        each.join(30)
    assert [each.exitcode for each in children] == [0] * 4
    assert (experiment.tallies().count("searches"), experiment.rebuild()) == (len(pages) + 4, True)


def test_a_promoted_ranker_that_left_the_config_shows_as_a_pause(make, tmp_path):
    make(LISTS | {"c": ["c0"]}, store=tmp_path / "s.db").promote("c")
    experiment = make(store=tmp_path / "s.db")
    state, page = experiment.state(), experiment.search("q")
    assert (state.status, state.promoted, page.rankers) == ("paused", None, ["a"])
    assert (experiment.resume().status, experiment.search("q").outcome) == ("running", "counted")


def test_after_a_start_in_an_outage_no_promotion_shows_until_it_is_served(make, postgres_url):
    import psycopg

    with make(store=postgres_url) as earlier:
        earlier.promote("b")
    server, _, name = postgres_url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        experiment = make(store=postgres_url)
        assert experiment.search("q").rankers == ["a"]
        with pytest.raises(UnavailableError):
            experiment.state()
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert (experiment.search("q").rankers, experiment.state().promoted) == (["b"], "b")


def test_an_experiment_in_memory_still_reports_once_closed(make):
    with make() as experiment:
        visit(experiment, 1)
    assert experiment.report().searches == 1
