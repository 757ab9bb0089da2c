"""What grows with the log: report time, restart time, a worker's memory and its request rate.

python -m benchmarks.speed.scale FOLDER [EVENTS]

Fills two SQLite stores in FOLDER, of 100,000 events and of EVENTS (10,000,000: about 7 GB and
20 minutes), and keeps them for the next run. Needs Linux and wrk.
"""

import os
import random
import re
import shutil
import statistics
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import urllib3

from benchmarks.speed.serving import load, open_app, served, write_config
from interleave import Experiment, competitive_pairs
from interleave.evidence.clicks import Click
from interleave.evidence.events import LOG_VERSION, Search, user_digest
from interleave.stores.admission import Batch, Record, Serve, View
from interleave.stores.state import State
from interleave.stores.store import Store

NAME = "home"
RANKERS = ("bm25", "ltr")
SEARCHES_PER_COMMIT = 20_000


def fill(store: Path, events: int) -> None:
    """A new user and query in each search, and a click on it, through the real write path."""
    rng = random.Random(0)
    docs = [f"sku-{n}" for n in range(14)]
    rankings = [{name: rng.sample(docs, 10) for name in RANKERS} for _ in range(20_000)]
    pages = [(lists, competitive_pairs(lists, 10, seed)) for seed, lists in enumerate(rankings)]
    start = datetime.now(UTC) - timedelta(days=30)
    with closing(Store(str(store), NAME)) as opened:
        for done in range(0, events // 2, SEARCHES_PER_COMMIT):
            numbers = range(done, min(done + SEARCHES_PER_COMMIT, events // 2))
            searches = [_search(number, *rng.choice(pages), rng) for number in numbers]
            clicks = [Click(search=search.id, doc=rng.choice(search.docs)) for search in searches]
            jobs = [Serve(user_digest(each.user), each, View(State())) for each in searches]
            jobs.append(Record(clicks))
            with opened.appending() as repository:
                batch = Batch(repository, NAME, start + timedelta(seconds=done / 4), jobs)
                for job in jobs:
                    batch.run(job)
                batch.save()
    with Experiment(NAME, RANKERS, store=store) as experiment:
        experiment.report()


def _search(number: int, rankings: dict, page, rng: random.Random) -> Search:
    flip = rng.random() < 0.5  # keeps the coins fair although pages are reused
    other = {None: None, "bm25": "ltr", "ltr": "bm25"}
    return Search(
        id=f"{number:011x}{rng.getrandbits(96):024x}",
        version=LOG_VERSION,
        user=f"user-{number}",
        query=f"query {rng.getrandbits(40)}",
        rankers=list(RANKERS),
        docs=page.docs,
        teams=[other[team] for team in page.teams] if flip else page.teams,
        weights=page.weights,
        rankings=rankings,
    )


def store_of(folder: Path, events: int) -> Path:
    store = folder / f"{events}.db"
    if not store.exists():
        fill(partly := folder / f"{events}.partial", events)
        partly.rename(store)
    return store


def get_ms(url: str) -> float:
    start = time.perf_counter()
    if (status := urllib3.request("GET", url, timeout=60).status) != 200:
        raise RuntimeError(f"{url} answered {status}")
    return (time.perf_counter() - start) * 1000


def worker_megabytes(parent: int) -> float:
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    statuses = (Path(f"/proc/{child}/status").read_text() for child in children)
    return max(int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) for status in statuses) / 1024


def measure(store: Path) -> tuple[float, ...]:
    """On a copy, so that every round starts from the same size."""
    copy = shutil.copy(store, store.with_name("copy.db"))
    os.sync()
    # With its verdict reached, `auto` would serve one ranker alone and write no more votes.
    config = write_config(store.parent, "copy.db", NAME, policy="uniform")
    start = time.perf_counter()
    with served(partial(open_app, config)) as (url, process):
        restart = time.perf_counter() - start
        report = statistics.median(get_ms(f"{url}/v1/experiments/{NAME}/report") for _ in range(9))
        dashboard = get_ms(f"{url}/dashboard/experiments/{NAME}")
        rate = load(url, NAME, 64, 10).per_second
        memory = worker_megabytes(process)
    for file in store.parent.glob(f"{Path(copy).name}*"):
        file.unlink()
    return report, dashboard, restart, memory, rate


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    sizes = (100_000, int(sys.argv[2]) if sys.argv[2:] else 10_000_000)
    stores = [store_of(folder, events) for events in sizes]
    rounds = [[measure(store) for store in stores] for _ in range(3)]
    print("| events | file | report | dashboard | restart | a worker's memory | requests/s |")
    print("|---|---|---|---|---|---|---|")
    for events, store, side in zip(sizes, stores, zip(*rounds, strict=True), strict=True):
        report, dashboard, restart, memory, rate = map(statistics.median, zip(*side, strict=True))
        print(
            f"| {events:,} | {store.stat().st_size / 1e6:,.0f} MB | {report:.1f} ms "
            f"| {dashboard:.0f} ms | {restart:.1f} s | {memory:.0f} MB | {rate:,.0f} |"
        )


if __name__ == "__main__":
    main()
