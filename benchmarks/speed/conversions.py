"""A batch of conversions against a large log, while the service goes on serving searches.

python -m benchmarks.speed.conversions FOLDER [SEARCHES] [STEP ...]

The steps are `fill`, `import` and `fold`; by default all run, and the last deletes the store.
There is one conversion for every ten of the SEARCHES (10,000,000: about 5 GB). Needs Linux.
"""

import os
import re
import sqlite3
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from itertools import count, product
from pathlib import Path
from random import Random

import msgspec
import urllib3
from msgspec.structs import replace

from benchmarks.speed.serving import service
from interleave import Experiment
from interleave.evidence.clicks import Click
from interleave.evidence.events import Search, user_digest
from interleave.stores import checkpoints
from interleave.stores.repository import Repository
from interleave.stores.rows import to_row
from interleave.stores.store import Store
from testbed.commands import bearer, workers_of

NAME, RANKERS = "home", ["bm25", "ltr"]
SETTINGS = {"goal": "purchase", "policy": "uniform"}
DOCS = [f"sku-{n}" for n in range(14)]
SEARCHES_PER_USER, SEARCHES_PER_ORDER = 5, 10
BATCH = 5000  # conversions in a request
PACE = 100  # searches a second during the import
DAYS = 10
COPIES = 100


class Log:
    """Says who made each search, and when. Pages come from a pool that the product merged.

    It is `COPIES` times one smaller log, each copy with users of its own. So its tallies and votes
    follow from those of the first copy, which spares half an hour of folding.
    """

    def __init__(self, searches: int) -> None:
        self.size, self.start = searches // COPIES, datetime.now(UTC) - timedelta(DAYS + 2)
        self.users = self.size // SEARCHES_PER_USER  # of one copy
        rng = Random(0)
        with Experiment(NAME, RANKERS, seed=0, **SETTINGS) as source:
            for _ in range(2003):
                source.interleave("q", {name: rng.sample(DOCS, 10) for name in RANKERS})
            lines = [line for line in source.export() if line.startswith(b'{"type":"search"')]
        self.pages = [msgspec.json.decode(line, type=Search) for line in lines]

    def search(self, n: int, copy: int) -> Search:
        number = n * COPIES + copy
        return replace(
            self.pages[n % len(self.pages)],
            id=f"{number:011x}{number * 0x9E3779B97F4A7C15 % 2**96:024x}",
            time=self.start + timedelta(DAYS * n / self.size),
            user=f"user-{n * 2_654_435_761 % 1_000_000_007 % self.users}-{copy}",
            query=f"query {n % 50_021}",
        )

    def rows(self, copies: int, position: int) -> Iterator[tuple]:
        """With a click on every fifth search."""
        positions = count(position + 1)
        for n, copy in product(range(self.size), range(copies)):
            search = self.search(n, copy)
            yield NAME, *to_row(next(positions), search, user_digest(search.user) + bytes(6))
            if n % 5 == 0:
                click = Click(search=search.id, doc=search.docs[0], time=search.time)
                yield NAME, *to_row(next(positions), click)

    def order(self, number: int) -> dict[str, object]:
        """Half follow a click, a quarter only a page, and the rest no search at all."""
        n, copy = divmod(number, COPIES)
        search = self.search(n * SEARCHES_PER_ORDER, copy)
        return {
            "user": search.user,
            "doc": (search.docs[0], search.docs[0], search.docs[3], "elsewhere")[number % 4],
            "value": round(Random(number).lognormvariate(3.5, 1), 2),
            "id": f"order-{number}/1",
            "time": search.time + timedelta(minutes=10),
        }


def write_log(database: sqlite3.Connection, log: Log, copies: int) -> int:
    """Replaces the searches and clicks, with the indexes built afterwards. Gives the log's end."""
    indexes = "SELECT name, sql FROM sqlite_master WHERE name LIKE 'interleave_log_%'"
    definitions = database.execute(indexes).fetchall()
    database.executescript("".join(f"DROP INDEX {name};" for name, _ in definitions))
    database.execute("DELETE FROM interleave_log WHERE search IS NOT NULL")
    last = "SELECT max(position) FROM interleave_log"
    rows = log.rows(copies, *database.execute(last).fetchone())
    database.executemany("INSERT INTO interleave_log VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    database.executescript("".join(f"{sql};" for _, sql in definitions))
    return database.execute(last).fetchone()[0]


def copy_sums(repository: Repository, log: Log, end: int) -> None:
    for user in range(log.users):
        votes = repository.votes_by(user_digest(f"user-{user}-0"))
        digests = [user_digest(f"user-{user}-{copy}") for copy in range(1, COPIES)]
        repository.put_votes({d + key[len(d) :]: votes[key] for d in digests for key in votes})
    checkpoint = checkpoints.load(repository, run=1)
    for series in (checkpoint.so_far, checkpoint.closed):
        one = deepcopy(series.totals)
        for _ in range(1, COPIES):
            series.add(one)
    checkpoints.save(repository, end, [checkpoint])


def fill(folder: Path, searches: int) -> None:
    log, path = Log(searches), folder / "store.db"
    with Experiment(NAME, RANKERS, store=path, **SETTINGS) as experiment:
        experiment.resume()  # logs its setup
    with closing(sqlite3.connect(path)) as database:
        write_log(database, log, copies=1)
    with Experiment(NAME, RANKERS, store=path, **SETTINGS) as experiment:
        experiment.tallies()
    with closing(sqlite3.connect(path)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000")
        end = write_log(database, log, COPIES)
        times = f"searches = searches * {COPIES}, margin = margin * {COPIES}"
        database.executescript(f"UPDATE interleave_margins SET {times}")
    with closing(Store(str(path), NAME)) as store, store.appending() as repository:
        copy_sums(repository, log, end)
    orders = range(searches // SEARCHES_PER_ORDER)
    with (folder / "orders.jsonl").open("wb") as file:
        for at in orders[::BATCH]:
            file.write(msgspec.json.encode(list(map(log.order, orders[at:][:BATCH]))) + b"\n")


def megabytes(processes: list[int]) -> float:
    statuses = (Path(f"/proc/{process}/status").read_text() for process in processes)
    return sum(int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) for status in statuses) / 1024


def cpu_seconds_of(processes: list[int]) -> float:
    fields = (Path(f"/proc/{process}/stat").read_text().split() for process in processes)
    return sum(int(each[13]) + int(each[14]) for each in fields) / os.sysconf("SC_CLK_TCK")


def post(url: str, body: bytes, headers: dict[str, str]) -> dict:
    reply = urllib3.request("POST", url, body=body, headers=headers, timeout=60, retries=False)
    if reply.status != 200:
        raise RuntimeError(f"{url} answered {reply.status}: {reply.data[:200]}")
    return reply.json()


def keep_searching(url: str, headers: dict[str, str], stop: threading.Event) -> dict[str, float]:
    """Gives the milliseconds that each search took, by its id."""
    took, lists = {}, {"bm25": DOCS[:10], "ltr": DOCS[:3:-1]}
    while not stop.wait(1 / PACE):
        body = {"query": "q", "user": f"new-{len(took)}", "rankings": lists}
        began = time.perf_counter()
        page = post(f"{url}/v1/experiments/{NAME}/interleave", msgspec.json.encode(body), headers)
        took[page["id"]] = (time.perf_counter() - began) * 1000
    return took


def write_config(folder: Path) -> Path:
    config = folder / "experiments.toml"
    keys = "".join(f'{key} = "{value}"\n' for key, value in SETTINGS.items())
    config.write_text(f'store = "store.db"\n[experiments.{NAME}]\nrankers = {RANKERS}\n{keys}')
    return config


def import_(folder: Path, searches: int) -> None:
    config, stop, memory, sent = write_config(folder), threading.Event(), [], 0
    with (
        service(config) as (url, server),
        ThreadPoolExecutor(1) as pool,
        (folder / "orders.jsonl").open("rb") as batches,
    ):
        headers, began = bearer(config), time.perf_counter()
        workers = workers_of(server)
        cpu = -cpu_seconds_of(workers)
        searching = pool.submit(keep_searching, url, headers, stop)
        try:
            for batch in batches:
                sent += post(f"{url}/v1/conversions", batch, headers)["accepted"]
                memory.append(megabytes([server.pid, *workers]))
        finally:
            seconds = time.perf_counter() - began
            stop.set()
        took = searching.result()
        cpu += cpu_seconds_of(workers)
    with closing(Store(str(folder / "store.db"), NAME)) as store, store.reading() as repository:
        logged = sum(map(bool, repository.events_of(took).values()))
    times = sorted(took.values())
    print(f"{sent:,} conversions against {searches:,} searches took {seconds:.1f} s")
    print(f"the workers used {cpu:.1f} s of CPU, and the load average is {os.getloadavg()[0]:.1f}")
    quarters = [memory[(len(memory) - 1) * n // 4] for n in range(1, 5)]
    print("the service's memory after each quarter:", *(f"{mb:.0f} MB" for mb in quarters))
    print(
        f"meanwhile {logged:,} of {len(times):,} searches were logged: median "
        f"{statistics.median(times):.1f} ms, p99 {times[len(times) * 99 // 100]:.0f} ms, "
        f"longest {times[-1]:.0f} ms"
    )


def fold(folder: Path, _: int) -> None:
    """What the service had not yet folded when the import ended."""
    path = folder / "store.db"
    with closing(Store(str(path), NAME)) as store, store.reading() as repository:
        left = repository.head().position - checkpoints.load_cursor(repository)
    began, cpu = time.perf_counter(), time.process_time()
    with Experiment(NAME, RANKERS, store=path, **SETTINGS) as experiment:
        [row] = experiment.report().conversions
    print(
        f"the last {left:,} events were folded in {time.perf_counter() - began:.0f} s, "
        f"{time.process_time() - cpu:.0f} s of CPU, ending at {megabytes(['self']):.0f} MB: {row}"
    )
    for name in ("store.db*", "orders.jsonl", "experiments.toml", "*.token"):
        for file in folder.glob(name):
            file.unlink()


STEPS = {"fill": fill, "import": import_, "fold": fold}

if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    for step in sys.argv[3:] or STEPS:
        STEPS[step](Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 10_000_000)
