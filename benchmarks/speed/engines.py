"""The embedded engine beside SQLite's FTS5, and the CPU that `/search` adds to an engine call.

    python -m benchmarks.speed.engines

The second part needs the servers of `.ci/servers`, with their variables in the environment.
"""

import json
import os
import random
import re
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import urllib3
from flask import Flask

from benchmarks.measure import Timing, cpu_seconds, print_timings
from benchmarks.speed.serving import open_app, served
from interleave.engines.base import Request
from interleave.engines.http_client import HttpClient
from interleave.engines.registry import open_engine
from interleave.engines.server import Server
from testbed import engine_servers

FIELDS = ("title", "cast", "directors")
RANKERS = {"a": ["title"], "b": list(FIELDS)}


def queries(count: int) -> list[str]:
    titles = [re.findall(r"\w+", film["title"].lower()) for film in engine_servers.films().values()]
    return [" ".join(words[-2:]) for words in random.Random(0).sample(titles, count) if words]


def embedded_timings(copies: int) -> Iterator[Timing]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "films.jsonl")
        with path.open("w") as file:
            for copy in range(copies):
                for key, film in engine_servers.films().items():
                    print(json.dumps({"id": f"{key}-{copy}", **film}), file=file)
        started = time.process_time()
        engine = open_engine({"kind": "embedded", "path": path.name}, "engine", path.parent)
        rankers = engine.rankers({"rankers": {"b": {"fields": RANKERS["b"]}}}, "experiment", None)
        opened = time.process_time()
        database = fts_index(path)
        ours, theirs = opened - started, time.process_time() - opened
    size = f"{copies * len(engine_servers.films()):,} films"
    yield Timing("open a catalogue", "library", size, ours, "SQLite FTS5, text only", theirs)

    asked = queries(100)
    top = "SELECT * FROM films WHERE films MATCH ? ORDER BY rank LIMIT 10"
    matches = [" OR ".join(f'"{word}"' for word in query.split()) for query in asked]
    with closing(database):
        ours = cpu_seconds(lambda: [rankers.fetch(Request(query), ["b"]) for query in asked], 3)
        theirs = cpu_seconds(lambda: [database.execute(top, [m]).fetchall() for m in matches], 1)
    count = len(asked)
    yield Timing("embedded search", "library", size, ours / count, "SQLite FTS5", theirs / count)


def fts_index(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE films USING fts5(id UNINDEXED, a, b, c)")
    with path.open() as file:
        rows = (
            (film["id"], film["title"], " ".join(film["cast"]), " ".join(film["directors"]))
            for film in map(json.loads, file)
        )
        database.executemany("INSERT INTO films VALUES (?, ?, ?, ?)", rows)
    return database


@contextmanager
def metered_app(config: Path) -> Iterator[Flask]:
    with open_app(config) as app:
        app.get("/cpu")(lambda: {"seconds": time.process_time()})
        yield app


def bare_opensearch(url: str, index: str) -> Callable[[str], object]:
    from opensearchpy import OpenSearch

    client = OpenSearch(url)

    def search(query: str) -> object:
        bodies = [
            {"query": {"multi_match": {"query": query, "fields": f}}} for f in RANKERS.values()
        ]
        return client.msearch(index=index, body=[line for body in bodies for line in ({}, body)])

    return search


def bare_client(url: str) -> Callable[[str, bytes, str], bytes]:
    """Posts through libcurl, as the service does: that is quicker than any client in Python."""
    client = HttpClient(Server(url, 60, None, {}, []))

    def post(path: str, body: bytes, media_type: str) -> bytes:
        headers, deadline = {"content-type": media_type}, time.monotonic() + 60
        return client.send("POST", url + path, body, headers, deadline).body

    return post


def bare_solr(url: str, index: str) -> Callable[[str], object]:
    post, media_type = bare_client(url), "application/x-www-form-urlencoded"

    def search(query: str) -> object:
        forms = [{"q": query, "defType": "edismax", "qf": " ".join(f)} for f in RANKERS.values()]
        bodies = [urlencode(form).encode() for form in forms]
        return [json.loads(post(f"/{index}/select", body, media_type)) for body in bodies]

    return search


KINDS = {
    "opensearch": (
        engine_servers.opensearch_films,
        bare_opensearch,
        lambda fields: f'query.multi_match = {{ query = "{{{{query}}}}", fields = {fields} }}',
    ),
    "solr": (
        engine_servers.solr_films,
        bare_solr,
        lambda fields: f'params = {{ defType = "edismax", qf = "{" ".join(fields)}" }}',
    ),
}


def search_cpu(kind: str, url: str, rounds: int = 5, each: int = 150) -> tuple[float, float]:
    """CPU seconds per search, for one caller alone: the whole worker, with its HTTP and its
    flushed log, and a plain client that fetches the same two lists. They take turns."""
    fill, connect, ranker = KINDS[kind]
    with fill(url) as index, tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "experiments.toml")
        config.write_text(
            f'[engines.e]\nkind = "{kind}"\nurl = "{url}"\nindex = "{index}"\ntimeout_ms = 60000\n'
            '[experiments.x]\nengine = "e"\n'
            + "".join(f"rankers.{name}.{ranker(fields)}\n" for name, fields in RANKERS.items())
        )
        bare, asked, ours, theirs = connect(url, index), queries(each), [], []
        # One connection, so that one worker does all the work and reports its own CPU time.
        with served(partial(metered_app, config)) as (service, _), urllib3.PoolManager() as site:
            for turn in range(1 + rounds):
                before = site.request("GET", f"{service}/cpu").json()["seconds"]
                for number, query in enumerate(asked):
                    body = {"query": query, "user": f"{turn}-{number}"}
                    site.request("POST", f"{service}/v1/experiments/x/search", json=body)
                ours.append(site.request("GET", f"{service}/cpu").json()["seconds"] - before)
                theirs.append(cpu_seconds(lambda: [bare(query) and None for query in asked], 1))
            report = site.request("GET", f"{service}/v1/experiments/x/report").json()
    if report["searches"] != (1 + rounds) * len(asked):
        raise RuntimeError("some searches failed or were not logged")
    return statistics.median(ours[1:]) / len(asked), statistics.median(theirs[1:]) / len(asked)


def search_timings() -> Iterator[Timing]:
    for kind in KINDS:
        if url := os.environ.get(f"INTERLEAVE_TEST_{kind.upper()}"):
            ours, bare = search_cpu(kind, url)
            size = f"one caller; adds {(ours - bare) * 1000:.2f} ms of CPU"
            yield Timing(f"/search on {kind}", "HTTP", size, ours, "the engine call alone", bare)


def timings() -> Iterator[Timing]:
    yield from embedded_timings(1)
    yield from embedded_timings(10)
    yield from search_timings()


if __name__ == "__main__":
    print_timings(timings())
