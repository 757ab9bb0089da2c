"""A store's size over a simulated year with `retention_days = 30`.

python -m benchmarks.speed.retention [POSTGRESQL_URL]

Each search is that of `size.py`. The same traffic goes to an experiment in memory that drops
nothing, and both must give the same report, also after a rebuild. It takes a few minutes.
"""

import random
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.speed.size import bytes_of, new_store, page_of
from interleave import Experiment

SEARCHES_A_DAY = 40
REGULARS = 20  # users, and as many queries
DAYS = (60, 120, 180, 270, 365)


def sizes(store: str, are_new: bool) -> Iterator[int]:
    now, rng = datetime(2027, 1, 1, tzinfo=UTC), random.Random(0)
    make = partial(Experiment, "home", ["bm25", "ltr"], seed=0, clock=lambda: now)
    with make() as whole, make(store=store, retention_days=30) as trimmed:
        for day in range(1, DAYS[-1] + 1):
            now += timedelta(days=1)
            for number in range(day * SEARCHES_A_DAY, (day + 1) * SEARCHES_A_DAY):
                user, query = (number if are_new else rng.randrange(REGULARS) for _ in range(2))
                for experiment in (whole, trimmed):
                    page_of(experiment, 14, number, user, query)
            if day % 5 == 0:  # autovacuum goes by real time, which is far too slow here
                size = bytes_of(store)
                if day in DAYS:
                    yield size
        right = whole.report().to_dict()
        for is_rebuilt in (False, True):
            if (is_rebuilt and not trimmed.rebuild()) or trimmed.report().to_dict() != right:
                raise RuntimeError("the reports differ")


def main() -> None:
    print("| store | users and queries |", " | ".join(f"day {day}" for day in DAYS), "|")
    print("|---" * (len(DAYS) + 2) + "|")
    for name, server in [("SQLite", None), *(("PostgreSQL", url) for url in sys.argv[1:2])]:
        for label, are_new in ((f"{REGULARS} of each", False), ("all new", True)):
            with new_store(server) as store:
                cells = " | ".join(f"{size / 1e6:.2f} MB" for size in sizes(store, are_new))
            print(f"| {name} | {label} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
