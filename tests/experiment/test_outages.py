"""Rankers that hang or fail for a while, and more searches than the rivals can take."""

import multiprocessing
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import pytest

from interleave import Experiment
from interleave.engines import breakers
from interleave.engines.registry import open_engine
from interleave.errors import UnavailableError
from interleave.experiment.availability import MAX_WAITING
from testbed.engine_servers import serving
from tests.engines.test_failure import RANKERS, answer, for_other
from tests.support import eventually

THREE = {name: [f"{name}{n}" for n in range(30)] for name in "abc"}
_users = count()


def search(experiment, **options):
    return experiment.search("q", f"u{next(_users)}", **options)


class Switch:
    """A ranker that can be made to fail or hang."""

    def __init__(self, name):
        self.ids, self.error, self.calls, self.threads = THREE[name], None, 0, set()
        self.free = threading.Event()
        self.free.set()

    def __call__(self, request):
        self.calls += 1
        self.threads.add(threading.get_ident())
        self.free.wait(30)
        if self.error:
            raise self.error
        return self.ids


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level("CRITICAL", "interleave")


def test_while_a_ranker_fails_the_others_are_compared_and_it_comes_back(make):
    experiment = make(THREE | {"c": (c := Switch("c"))})
    for _ in range(50):
        search(experiment)
    c.error = ConnectionError()
    pages = [search(experiment) for _ in range(600)]
    assert sum(page.outcome == "counted" for page in pages) > 560
    assert 5 <= experiment.tallies().count("failed", "c") < 25
    c.error = None
    eventually(lambda: "c" in search(experiment).rankers)
    assert sum("c" in search(experiment).rankers for _ in range(60)) > 25
    assert c.threads == {threading.get_ident()}


def test_a_selection_avoids_a_ranker_whose_lists_keep_coming_back_null():
    def page(down):
        user = f"u{next(_users)}"
        chosen = experiment.select("q", user)
        lists = {name: None if name == down else THREE[name] for name in chosen.rankers}
        return experiment.interleave("q", lists, user, selection=chosen)

    with Experiment("home", list(THREE), policy="uniform", seed=0) as experiment:
        for _ in range(30):
            page(None)
        assert sum(page("c").outcome == "counted" for _ in range(300)) > 270
        eventually(lambda: "c" in page(None).rankers)


def test_one_searcher_cannot_cut_a_ranker_off(make):
    experiment = make({"a": THREE["a"], "b": lambda request: [str(int(request.query))]})
    experiment.search("1")
    assert {experiment.search(f"odd {n}", "mallory").outcome for n in range(30)} == {"degraded"}
    assert experiment.search("1", "ann").outcome == "counted"


def test_a_function_that_hangs_holds_few_searches_and_is_cut_off(make, monkeypatch):
    monkeypatch.setattr(breakers, "STUCK", ((3, 1000), (1000, 1000)))
    experiment = make({"a": THREE["a"], "b": (b := Switch("b"))})
    b.free.clear()
    with ThreadPoolExecutor(MAX_WAITING) as pool:
        try:
            held = [pool.submit(search, experiment) for _ in range(MAX_WAITING)]
            eventually(lambda: b.calls == MAX_WAITING)
            shed = search(experiment)
            monkeypatch.setattr(breakers, "STUCK", ((3, 0), (16, 0)))
            chosen = [experiment.select("q").rankers for _ in range(40)]
        finally:
            b.free.set()
    assert (shed.outcome, shed.docs, b.calls) == ("unlogged", THREE["a"][:10], MAX_WAITING)
    assert chosen.count(["a"]) > 25
    assert all(each.result().docs for each in held)
    assert search(experiment).outcome == "counted"


def test_with_every_ranker_cut_off_a_search_still_tries_one(make):
    experiment = make({"a": (a := Switch("a")), "b": (b := Switch("b"))})
    a.error = b.error = ConnectionError()
    for _ in range(100):
        with pytest.raises(UnavailableError):
            search(experiment)
    assert experiment.tallies().count("degraded") < 25
    a.error = None
    assert search(experiment).docs == THREE["a"][:10]


@contextmanager
def on_server(kind, respond, control="good"):
    with serving(respond) as server:
        table = {"kind": kind, "url": server.url, "timeout_ms": 60_000}
        table |= {} if kind == "http" else {"index": "films"}
        with closing(open_engine(table, "engine", Path())) as engine:
            rankers = engine.rankers(tomllib.loads(RANKERS[kind]), "home", control)
            with Experiment("home", rankers, control=control, policy="uniform") as experiment:
                yield experiment, rankers


@pytest.mark.parametrize(("kind", "control"), [("http", "other"), ("opensearch", "good")])
def test_a_hanging_ranker_alone_is_cut_off_long_before_its_timeout(kind, control):
    free = threading.Event()
    respond = for_other(lambda request: (free.wait(60), answer(request)))
    with on_server(kind, respond, control) as (experiment, rankers):
        try:
            with ThreadPoolExecutor(4) as pool:
                first = list(pool.map(lambda _: search(experiment), range(4), timeout=30))
            assert list(rankers.breakers.outages()) == ["other"]
            later = [search(experiment) for _ in range(30)]
        finally:
            free.set()
        assert {tuple(page.rankers) for page in first + later} == {("good",)}
        assert experiment.tallies().count("degraded") < 10
        eventually(lambda: search(experiment).outcome == "counted")


def test_a_server_that_refuses_for_a_while_is_probed_in_the_background():
    down = threading.Event()
    respond = for_other(
        lambda request: request.reply({}, 503) if down.is_set() else answer(request)
    )
    with on_server("http", respond) as (experiment, rankers):
        down.set()
        pages = [search(experiment) for _ in range(40)]
        assert all("503" in page.failures["other"] for page in pages[:5])
        assert all("not asked" in page.failures.get("other", "not asked") for page in pages[5:])
        down.clear()
        eventually(lambda: search(experiment, enrol=False) and not rankers.breakers.outages())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_threads_and_connections_of_its_own():
    ports = []
    respond = lambda request: (ports.append(request.client_address), answer(request))  # noqa: E731
    with on_server("http", respond) as (experiment, _):
        experiment.preview("q", ["good"])
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(len(experiment.preview("q", ["good"]).failures))
        )
        child.start()
        child.join(30)
        experiment.preview("q", ["good"])
    assert child.exitcode == 0
    assert ports[0] == ports[2] != ports[1]
