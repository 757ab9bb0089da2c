import asyncio
import contextvars
import inspect
import threading
from contextlib import closing
from functools import partial

import pytest

from interleave import AsyncExperiment, Experiment, InputError, UnavailableError
from interleave.stores.writer import Writer
from tests.experiment.conftest import LISTS

PATIENT = {"timeout_ms": 60_000, "policy": "uniform"}


async def a(request):
    return LISTS["a"][: request.k]


async def b(request):
    return LISTS["b"][: request.k]


async def hanging(request):
    await asyncio.Event().wait()


class Client:
    async def __call__(self, request):
        return await b(request)


async def yielding(request):
    yield "b0"


def run(scenario, rankers, **options):
    async def main():
        async with AsyncExperiment("home", rankers, **PATIENT | options) as home:
            return await asyncio.wait_for(scenario(home), 60)

    return asyncio.run(main())


def test_it_serves_and_reports_as_the_synchronous_class_does(make, now):
    async def scenario(home):
        pages = []
        for user in range(20):
            pages.append(await home.search("q", user, k=5))
            pages.append(await home.search("q", user, k=5, offset=5, search=pages[-1].id))
            await home.click(pages[-1].id, pages[-1].docs[0])
        lines = [line async for line in home.export()]
        return [page.docs for page in pages], (await home.report()).pairs, len(lines)

    plain, pages = make(), []
    for user in range(20):
        pages.append(plain.search("q", user, k=5))
        pages.append(plain.search("q", user, k=5, offset=5, search=pages[-1].id))
        plain.click(pages[-1].id, pages[-1].docs[0])
    expected = [page.docs for page in pages], plain.report().pairs, len(list(plain.export()))
    assert run(scenario, {"a": a, "b": b}, seed=0, clock=lambda: now[0]) == expected


def test_every_method_is_awaited_and_lists_can_be_brought():
    async def scenario(home):
        for name, _ in inspect.getmembers(Experiment, inspect.isfunction):
            if not name.startswith("_") and name != "export":
                assert inspect.iscoroutinefunction(getattr(home, name)), name
        chosen = await home.select("q", "u")
        page = await home.interleave("q", LISTS, "u", selection=chosen)
        with pytest.raises(InputError, match="unknown ranker"):
            await home.promote("c")
        return page.outcome, home.rankers, (await home.pause()).status

    assert run(scenario, ["a", "b"]) == ("counted", ("a", "b"), "paused")


@pytest.mark.parametrize("ranker", [b, partial(b), Client(), partial(Client()), Client().__call__])
def test_the_synchronous_class_refuses_an_async_ranker_and_names_this_one(ranker):
    with pytest.raises(InputError, match=r"'b' is async.*AsyncExperiment"):
        Experiment("home", {"a": lambda request: ["x"], "b": ranker})
    assert run(lambda home: home.search("q"), {"a": a, "b": ranker}).outcome == "counted"


def test_a_lambda_that_hides_a_coroutine_is_awaited_or_explained(make):
    rankers = {"a": lambda request: iter(["x"]), "b": lambda request: b(request)}
    assert "AsyncExperiment" in make(rankers).search("q").failures["b"]
    assert run(lambda home: home.search("q"), rankers).outcome == "counted"


def test_bad_arguments_are_refused():
    with pytest.raises(InputError, match="not yield them"):
        AsyncExperiment("home", {"a": a, "b": yielding})
    with pytest.raises(InputError, match="timeout_ms"):
        AsyncExperiment("home", {"a": a}, timeout_ms=0)


def test_hundreds_of_searches_and_their_rankers_all_wait_at_once(tmp_path):
    searches, trace = 200, contextvars.ContextVar("trace")
    in_threads, on_loop = threading.Barrier(searches + 1, timeout=60), asyncio.Barrier(searches + 1)

    def plain(request):
        in_threads.wait()
        return [f"plain-{trace.get()}"]

    async def awaiting(request):
        await on_loop.wait()
        return [f"async-{trace.get()}"]

    async def search(home, user):
        trace.set(user)
        return await home.search("q", user)

    async def scenario(home):
        pages = asyncio.gather(*(search(home, user) for user in range(searches)))
        while on_loop.n_waiting < searches or in_threads.n_waiting < searches:
            await asyncio.sleep(0.01)
        in_threads.wait()
        await on_loop.wait()
        return await pages, (await home.report()).searches

    pages, counted = run(scenario, {"a": plain, "b": awaiting}, store=tmp_path / "store.db")
    assert [set(page.docs) for page in pages] == [
        {f"plain-{user}", f"async-{user}"} for user in range(searches)
    ]
    assert counted == searches


@pytest.mark.parametrize("kind", ["async", "plain", "stubborn"])
def test_a_ranker_that_hangs_is_left_at_the_deadline_and_cut_off(kind):
    release, asked = threading.Event(), []

    def plain(request):
        asked.append(request)
        release.wait()

    async def waiting(request):
        asked.append(request)
        try:
            await hanging(request)
        finally:
            if kind == "stubborn":
                await hanging(request)

    async def scenario(home):
        early = await asyncio.gather(*(home.search("q", user) for user in range(8)))
        return early, [await home.search("q", user) for user in range(8, 58)]

    try:
        rankers = {"a": a, "b": plain if kind == "plain" else waiting}
        early, later = run(scenario, rankers, timeout_ms=100)
    finally:
        release.set()
    assert "no answer within 100 ms" in {page.failures.get("b") for page in early}
    assert all(page.docs == LISTS["a"][:10] for page in early + later)
    assert len(asked) < 30


@pytest.mark.parametrize("error", [ValueError("no model"), asyncio.CancelledError()])
def test_a_ranker_that_raises_fails_alone(error):
    async def raising(request):
        raise error

    page = run(lambda home: home.search("q"), {"a": a, "b": raising})
    assert (page.outcome, page.docs, list(page.failures)) == ("degraded", LISTS["a"][:10], ["b"])
    with pytest.raises(UnavailableError, match="no ranker answered"):
        run(lambda home: home.search("q"), {"a": raising, "b": raising})


def test_cancelled_searches_cancel_their_rankers_count_for_nothing_and_reveal_a_hang():
    begun, ended = asyncio.Queue(), asyncio.Queue()

    async def watched(request):
        begun.put_nowait(None)
        try:
            await hanging(request)
        finally:
            ended.put_nowait(None)

    async def scenario(home):
        searches = [asyncio.create_task(home.search("q", user)) for user in range(5)]
        for _ in searches:
            await begun.get()
        await asyncio.sleep(0.15)
        for search in searches:
            search.cancel()
            await ended.get()
            with pytest.raises(asyncio.CancelledError):
                await search
        lines = [line async for line in home.export() if b'"search"' in line]
        return lines, home._experiment._availability.breakers.outages()

    lines, outages = run(scenario, {"a": a, "b": watched})
    assert (lines, list(outages), outages["b"].hangs) == ([], ["b"], True)


def test_the_loop_runs_while_the_store_is_stuck_and_a_page_given_up_is_not_logged(
    tmp_path, monkeypatch
):
    arrived, is_free, submit = threading.Semaphore(0), threading.Event(), Writer.submit
    written = threading.Semaphore(0)

    def stuck(*arguments):
        arrived.release()
        is_free.wait(60)
        try:
            return submit(*arguments)
        finally:
            written.release()

    async def scenario(home):
        page = await home.search("q", "served")
        monkeypatch.setattr(Writer, "submit", stuck)
        calls = [home.search("q", "gone"), home.interleave("q", LISTS), home.click(page.id, "a0")]
        tasks = list(map(asyncio.create_task, calls))
        for _ in tasks:
            await asyncio.to_thread(arrived.acquire)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        is_free.set()
        for _ in tasks:
            await asyncio.to_thread(written.acquire)
        tallies = await home.tallies()
        return tallies.count("searches"), tallies.count("feedback")

    assert run(scenario, {"a": a, "b": b}, store=tmp_path / "store.db") == (1, 1)


def test_one_experiment_serves_one_loop_after_another():
    home = AsyncExperiment("home", {"a": a, "b": b}, **PATIENT)
    with closing(home._experiment):
        assert asyncio.run(home.search("q", "u")).id == asyncio.run(home.search("q", "u")).id
