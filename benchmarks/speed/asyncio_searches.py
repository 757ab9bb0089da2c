"""`AsyncExperiment`, beside what a team could write around `Experiment`.

    python -m benchmarks asyncio_searches

By hand, a search gathers both lists and awaits `interleave` in a thread; it has no deadline, and
skips `select`. The store is on disk. Each time is wall-clock per search, in the median
of three rounds. The HTTP row serves FastAPI on granian, and needs wrk on PATH.
"""

import asyncio
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.measure import Timing
from interleave import AsyncExperiment, Experiment
from testbed.commands import free_port, wait_until_up

LISTS = {name: [f"{name}{n}" for n in range(10)] for name in ("a", "b")}
BY_HAND = "gather, then interleave in a thread"
ROUNDS = 3
CONNECTIONS = 200

Search = Callable[[], Awaitable[object]]


def searches(folder: Path, seconds: float) -> dict[str, Search]:
    """Both ways to search, with rankers that take so long."""
    users = count()

    async def rank(name, request=None):
        await asyncio.sleep(seconds)
        return LISTS[name]

    rankers = {name: partial(rank, name) for name in LISTS}
    awaited = AsyncExperiment("ours", rankers, store=folder / "ours.db", timeout_ms=10_000)
    plain = Experiment("theirs", list(LISTS), store=folder / "theirs.db")

    def counted(page):
        if page.outcome != "counted":
            raise RuntimeError(f"a page was {page.outcome}")
        return page.docs

    async def ours():
        return counted(await awaited.search("q", next(users)))

    async def theirs():
        lists = dict(zip(LISTS, await asyncio.gather(*map(rank, LISTS)), strict=True))
        return counted(await asyncio.to_thread(plain.interleave, "q", lists, next(users)))

    return {"ours": ours, "theirs": theirs}


async def wall_seconds(search: Search, at_once: int, each: int) -> float:
    async def caller():
        for _ in range(each):
            await search()

    started = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(at_once)))
    return (time.perf_counter() - started) / (at_once * each)


def medians(measure: Callable[[str], float]) -> list[float]:
    """Ours and theirs take turns, after a round to warm up."""
    rounds = [[measure(side) for side in ("ours", "theirs")] for _ in range(1 + ROUNDS)]
    return [median(side) for side in zip(*rounds[1:], strict=True)]


def in_process(at_once: int, each: int, seconds: float) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        both = searches(Path(folder), seconds)
        return medians(lambda side: asyncio.run(wall_seconds(both[side], at_once, each)))


def create_app():
    from fastapi import FastAPI

    app = FastAPI()
    for side, search in searches(Path.cwd(), 0.02).items():
        app.get(f"/{side}")(search)
    return app


def http_seconds(url: str, side: str) -> float:
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d2s", f"{url}/{side}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in output:
        raise RuntimeError(output)
    return 1 / float(re.search(r"Requests/sec:\s*(\S+)", output)[1])


def over_http() -> Iterator[Timing]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "granian", "--interface", "asgi", "--no-log", "--factory"]
        command += ["--port", str(port), "--working-dir", folder, f"{__name__}:create_app"]
        server = subprocess.Popen(command)
        try:
            wait_until_up(url, server)
            ours, theirs = medians(partial(http_seconds, url))
            size = f"{CONNECTIONS} at once, rankers of 20 ms"
            yield Timing("AsyncExperiment in FastAPI", "HTTP", size, ours, BY_HAND, theirs)
        finally:
            server.terminate()
            server.wait(30)


def timings() -> Iterator[Timing]:
    for at_once, each, milliseconds in (1, 300, 0), (50, 20, 0), (500, 3, 100):
        ours, theirs = in_process(at_once, each, milliseconds / 1000)
        size = f"{at_once} at once, rankers of {milliseconds} ms"
        yield Timing("AsyncExperiment.search", "library", size, ours, BY_HAND, theirs)
    if shutil.which("wrk"):
        yield from over_http()
