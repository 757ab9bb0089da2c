"""What a search and its click cost with 8 rankers on the page, beside the same with 2.

python -m benchmarks.speed.wide_pages

The store is SQLite on disk. Ids are UUIDs, each search has a new user and query, and each ranker
orders the same 20 documents with noise of its own. The CPU time is that of all threads, with the
fold and the closing of every window.
"""

import random
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from benchmarks.measure import Timing
from benchmarks.speed.size import bytes_of, new_store
from interleave import Experiment

SEARCHES = 2000
RANKERS = [f"ranker-{number}" for number in range(8)]


def searches(rankers: int) -> Iterator[tuple[str, dict[str, list[str]], str]]:
    rng = random.Random(0)
    for number in range(SEARCHES):
        user, *docs = (str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(21))
        orders = [sorted(range(20), key=lambda rank: rng.gauss(rank, 4)) for _ in RANKERS]
        lists = [[docs[rank] for rank in order[:10]] for order in orders]
        yield f"running shoes {number}", dict(zip(RANKERS[:rankers], lists, strict=False)), user


def measure(rankers: int, **settings: object) -> tuple[float, float]:
    """The CPU seconds and the bytes of one search with its click."""
    asked, rng, later = list(searches(rankers)), random.Random(0), [timedelta()]
    settings |= {"policy": "uniform", "clock": lambda: datetime.now(UTC) + later[0]}
    with (
        new_store(None) as store,
        Experiment("home", RANKERS[:rankers], store=store, **settings) as experiment,
    ):
        empty, began = bytes_of(store), time.process_time()
        for query, lists, user in asked:
            page = experiment.interleave(query, lists, user)
            experiment.click(page.id, rng.choice(page.docs))
        later[0] = timedelta(days=2)
        report, seconds = experiment.report(), time.process_time() - began
        if (report.searches, report.pending, len(page.rankers)) != (SEARCHES, 0, rankers):
            raise RuntimeError("some searches were not counted")
        return seconds / SEARCHES, (bytes_of(store) - empty) / SEARCHES


def compare() -> tuple[tuple[float, float], ...]:
    """The least of three rounds, which take turns."""
    rounds = [[measure(width, rankers_per_page=width) for width in (2, 8)] for _ in range(3)]
    return tuple(min(side) for side in zip(*rounds, strict=True))


def timings() -> Iterator[Timing]:
    (narrow, _), (wide, _) = compare()
    yield Timing("search and click, on disk", "library", "8 rankers", wide, "2 rankers", narrow)


if __name__ == "__main__":
    (narrow, few), (wide, many) = compare()
    print("| rankers a page | CPU | bytes |\n|---|---|---|")
    print(f"| 2 | {narrow * 1e6:.0f} µs | {few:,.0f} |\n| 8 | {wide * 1e6:.0f} µs | {many:,.0f} |")
    print(f"| ratio | {wide / narrow:.2f} | {many / few:.2f} |")
