"""The experiment in process, and the commands that read its store."""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path

import interleave
from benchmarks.measure import Timing, cpu_seconds, print_timings
from benchmarks.speed.scale import NAME, fill
from benchmarks.speed.serving import write_config

LISTS = {"bm25": [f"d{n}" for n in range(10)], "ltr": [f"d{n * 5 % 13}" for n in range(10)]}
PAGES = 500

# What a team would write for itself: no votes, no repeats, no checks.
PLAIN_REPORT = """
import collections, json, sqlite3, sys
teams, clicks = {}, collections.Counter()
for (body,) in sqlite3.connect(sys.argv[1]).execute("SELECT body FROM log"):
    event = json.loads(body)
    if event["type"] == "search":
        teams[event["id"]] = dict(zip(event["docs"], event["teams"]))
    elif event["type"] == "click":
        clicks[teams[event["search"]][event["doc"]]] += 1
print(clicks)
"""
PLAIN_EXPORT = """
import sqlite3, sys
for (body,) in sqlite3.connect(sys.argv[1]).execute("SELECT body FROM log"):
    print(body)
"""


def wall_seconds(*arguments: object, repeats: int = 3) -> float:
    times, env = [], os.environ | {"PYTHONUNBUFFERED": ""}  # that would slow a script's `print`
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, env=env
        )
        times.append(time.perf_counter() - start)
    return min(times)


def plain_copy(config: Path) -> Path:
    """The same events as a team would keep them: one JSON text a row."""
    command = [sys.executable, "-m", "interleave", "export", str(config), NAME]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    copy = config.with_name(f"plain-{len(lines)}.db")
    with closing(sqlite3.connect(copy)) as database, database:
        database.execute("CREATE TABLE log (body)")
        database.executemany("INSERT INTO log VALUES (?)", zip(lines))
    return copy


def in_process(folder: Path) -> Timing:
    users = count()

    def ours() -> None:
        for _ in range(PAGES):
            page = experiment.interleave("red shoes", LISTS, user=next(users))
            experiment.click(page.id, page.docs[0])

    def bare() -> None:
        for _ in range(PAGES):
            page = interleave.team_draft(LISTS)
            for event in ({"docs": page.docs, "teams": page.teams}, {"doc": page.docs[0]}):
                database.execute("INSERT INTO log VALUES (?)", (json.dumps(event),))

    with (
        interleave.Experiment(NAME, list(LISTS), store=folder / "ours.db") as experiment,
        closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as database,
    ):
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE log (body)")
        seconds = [cpu_seconds(work, 3) / PAGES for work in (ours, bare)]
    baseline = "a draft and two bare commits, which keep no tallies"
    return Timing(
        "search and click, on disk", "library", "one caller", seconds[0], baseline, seconds[1]
    )


def timings() -> Iterator[Timing]:
    ours, numpy = (wall_seconds("-c", f"import {name}") for name in ("interleave", "numpy"))
    yield Timing("import", "library", "", ours, "import numpy", numpy)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield in_process(folder)
        for events in (1_000, 200_000):
            fill(store := folder / f"{events}.db", events)
            config, size = write_config(folder, store.name, NAME), f"{events:,} events"
            plain = plain_copy(config)
            for command, argument, script, baseline in (
                ("report", NAME, PLAIN_REPORT, "a script that counts the log's clicks"),
                ("export", NAME, PLAIN_EXPORT, "a script that prints the table"),
                ("forget", "user-7", PLAIN_REPORT, "a script that parses the log"),
            ):
                seconds = wall_seconds("-m", "interleave", command, config, argument)
                theirs = wall_seconds("-c", script, plain)
                yield Timing(command, "command", size, seconds, baseline, theirs)


if __name__ == "__main__":
    print_timings(timings())
