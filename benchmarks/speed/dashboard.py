"""Times the dashboard and the demo.

python -m benchmarks.speed.dashboard
"""

import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial

import urllib3

from benchmarks.measure import Timing, cpu_seconds, print_timings
from interleave.service.app import create_app
from testbed.commands import running
from testbed.shop import shop

PAGE = "/dashboard/experiments/shop"
START_LIMIT = 5.0
VERDICT_LIMIT = 30.0


def _visit(client) -> None:
    for chart in re.findall(r'<img src="([^"]*/charts/[^"]*)"', client.get(PAGE).text):
        client.get(chart)


def _page(rankers: int, searches: int) -> Timing:
    names = [f"r{place}" for place in range(rankers)]
    experiment = shop(rankers=names, searches=searches, policy="uniform")
    client = create_app({"shop": experiment}).test_client()
    return Timing(
        "the dashboard's page and charts",
        "HTTP",
        f"{rankers} rankers, {searches:,} searches",
        cpu_seconds(partial(_visit, client)),
        "the same view drawn afresh",
        cpu_seconds(partial(client.get, f"{PAGE}/export/report.html"), repeats=2),
    )


def _demo() -> list[Timing]:
    """By the clock, as a visitor waits."""
    call = partial(urllib3.request, timeout=60)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        with running("demo", cwd=folder, stderr=subprocess.DEVNULL) as (url, _):
            call("POST", f"{url}/v1/experiments/films/search", json={"query": "love"})
            searchable = time.perf_counter()
            progress = call("POST", f"{url}/demo/simulation/films", json={"kind": "fans"}).json()
            while progress["running"]:
                time.sleep(0.1)
                progress = call("GET", f"{url}/demo/simulation/films").json()
            decided = time.perf_counter()
    if "verdict" not in progress["ending"]:
        raise RuntimeError(progress["ending"])
    searches = f"{progress['searches']:,} searches"
    return [
        Timing("demo: start", "command", "17,472 films", searchable - start, "target", START_LIMIT),
        Timing("demo: verdict", "HTTP", searches, decided - searchable, "target", VERDICT_LIMIT),
    ]


def timings() -> Iterator[Timing]:
    yield _page(2, 1000)
    yield _page(30, 10_000)
    yield from _demo()


if __name__ == "__main__":
    print_timings(timings())
