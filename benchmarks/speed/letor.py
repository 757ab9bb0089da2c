"""Reading LETOR files and simulating searches on them.

The peer is mpkato/interleaving: name its checkout in INTERLEAVING_PATH. Without it, the baselines
are a plain split of each line and our own functions called from Python.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from operator import itemgetter
from pathlib import Path

import numpy as np

import interleave
from benchmarks.measure import Timing, cpu_seconds, print_timings
from interleave.simulation.letor_file import read_queries

DOCUMENTS, FEATURES = 40, 46
SEARCHES = 1_000_000


def _write(path: Path, queries: int) -> None:
    rng = np.random.default_rng(queries)
    form = "%d qid:%d " + " ".join(f"{number}:%.6f" for number in range(1, FEATURES + 1))
    grades = rng.choice(3, queries * DOCUMENTS, p=[0.8, 0.13, 0.07])
    features = grades[:, None] / 4 + rng.random((len(grades), FEATURES))
    np.savetxt(path, np.c_[grades, np.arange(len(grades)) // DOCUMENTS, features], form)


def _split_lines(path: Path) -> object:
    with path.open() as file:
        rows = ([cell.split(":") for cell in line.split()[2:]] for line in file)
        return [{int(number): float(value) for number, value in row} for row in rows]


def _from_python(path: Path, searches: int) -> Callable[[], object]:
    query = next(read_queries(path))
    rankings = {str(column): np.argsort(-query.features[:, column]).tolist() for column in (0, 1)}
    return lambda: [interleave.team_draft(rankings).outcome([0]) for _ in range(searches)]


def _peer(path: Path, searches: int) -> Callable[[], object]:
    library, parts = import_module("interleaving"), import_module("interleaving.simulation")
    rankers = [parts.Ranker(itemgetter(feature)) for feature in (1, 2)]
    user = parts.User([0.05, 0.5, 0.95], [0.2, 0.5, 0.9])
    return partial(parts.Simulator([path], searches).evaluate, rankers, user, library.TeamDraft)


def _ours(path: Path, rankers: int, method: str) -> float:
    """The time of the whole call, reading included. No search is served by one ranker alone."""
    options = {"features": range(1, rankers + 1), "method": method, "policy": "uniform"}
    run = partial(interleave.simulate, letor=path, runs=1, seed=0, workers=1, **options)
    run(steps=1)  # compiles
    began = time.process_time()
    run(steps=SEARCHES)
    return time.process_time() - began


def timings() -> Iterator[Timing]:
    peer = os.environ.get("INTERLEAVING_PATH")
    if peer:
        sys.path.append(peer)
        import_module("interleaving.simulation")  # so that no timing includes it
    with tempfile.TemporaryDirectory() as folder:
        for queries in (100, 1000):
            path = Path(folder, f"{queries}.txt")
            _write(path, queries)
            size = f"{queries:,} queries"
            read = partial(_peer, path, 1) if peer else partial(_split_lines, path)
            yield Timing(
                "read a LETOR file",
                "library",
                size,
                cpu_seconds(lambda path=path: list(read_queries(path)), 2),
                "mpkato/interleaving" if peer else "a split of each line",
                cpu_seconds(read, 1),
            )
            slow = (
                cpu_seconds((_peer if peer else _from_python)(path, 10_000), 1) * SEARCHES / 10_000
            )
            baseline = "mpkato/interleaving" if peer else "team_draft from Python"
            for rankers, method in ((2, "team-draft"), (16, "competitive-pairs")):
                feature = f"a million simulated searches, {rankers} rankers, {method}"
                seconds = _ours(path, rankers, method)
                yield Timing(feature, "library", size, seconds, f"{baseline}, scaled", slow)


if __name__ == "__main__":
    print_timings(timings())
