"""The bytes that a search and its click take in a store, with all indexes and tallies.

python -m benchmarks.speed.size [POSTGRESQL_URL]

Documents and users have UUIDs, each search has a new user and query, and every attribution window
has closed. It uses only the public interface, so it can measure an earlier release too. On the
PostgreSQL server it makes a database of its own for each case.
"""

import random
import secrets
import sqlite3
import sys
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from interleave import Experiment

SEARCHES = 5000
WINDOW_SECONDS = 3.6


@contextmanager
def new_store(server: str | None) -> Iterator[str]:
    if server is None:
        with TemporaryDirectory() as folder:
            yield str(Path(folder, "store.db"))
        return
    import psycopg

    name = f"size_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield f"{server.rpartition('/')[0]}/{name}"
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def bytes_of(store: str) -> int:
    """With free pages, and without the write-ahead log. A plain vacuum stands in for autovacuum."""
    if "://" not in store:
        with closing(sqlite3.connect(store)) as file:
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(file.execute(size).fetchone()[0])
    import psycopg

    with psycopg.connect(store, autocommit=True) as database:
        tables = [name for (name,) in database.execute("SELECT relname FROM pg_stat_user_tables")]
        database.execute(f"VACUUM {', '.join(tables)}")
        size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(database.execute(size).fetchall()[0][0])


def page_of(experiment: Experiment, distinct: int, number: int, user: int, query: int) -> None:
    """One search on two lists of 10 that hold `distinct` documents, and one click."""
    rng = random.Random(number)
    docs = [str(uuid.UUID(int=rng.getrandbits(128), version=4)) for _ in range(distinct)]
    lists = {"bm25": docs[:10], "ltr": rng.sample(docs[-10:], 10)}
    who = uuid.UUID(int=random.Random(f"user {user}").getrandbits(128), version=4)
    page = experiment.interleave(f"running shoes {query}", lists, str(who))
    experiment.click(page.id, rng.choice(page.docs))


def _of_a_newcomer(experiment: Experiment, distinct: int, number: int) -> None:
    page_of(experiment, distinct, number, user=number, query=number)


def measure(server: str | None, distinct: int) -> float:
    hours = WINDOW_SECONDS / 3600
    with (
        new_store(server) as store,
        Experiment("home", ["bm25", "ltr"], store=store, attribution_hours=hours) as experiment,
    ):
        empty = bytes_of(store)
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(partial(_of_a_newcomer, experiment, distinct), range(SEARCHES)))
        time.sleep(WINDOW_SECONDS)
        if (counted := experiment.report().searches) != SEARCHES:
            raise RuntimeError(f"only {counted} searches were logged")
        return (bytes_of(store) - empty) / SEARCHES


def main() -> None:
    print("| store | 14 distinct documents | 20 distinct documents |\n|---|---|---|")
    for name, server in [("SQLite", None), *(("PostgreSQL", url) for url in sys.argv[1:2])]:
        print(f"| {name} | {measure(server, 14):,.0f} | {measure(server, 20):,.0f} |", flush=True)


if __name__ == "__main__":
    main()
