"""Conversions, identities, history and maintenance on a SQLite store, by the clock.

The baselines work on a plain SQLite table of the same events, indexed by user, search and time.
They check nothing and keep no tallies. A change "until counted" includes the next report.
"""

import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import msgspec
import urllib3

from benchmarks.measure import Timing, print_timings
from benchmarks.speed.conversions import NAME, RANKERS, SETTINGS, fill, write_config
from benchmarks.speed.live import PLAIN_REPORT, plain_copy, wall_seconds
from benchmarks.speed.serving import service
from interleave import Experiment
from interleave.statistics.calendar import microseconds
from interleave.stores.retention import drop_some
from interleave.stores.store import Store
from testbed.commands import bearer

SIZES = 10_000, 100_000  # searches
USERS = [f"user-{n % 10}-{n // 10}" for n in range(200)]
VISITORS, BOTS = USERS[:100], USERS[100:]
FORGOTTEN = "user-0-99"
KEPT_DAYS = 3

PLAIN_TABLES = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
CREATE TABLE events AS SELECT body, json_extract(body, '$.user') AS user,
    coalesce(json_extract(body, '$.id'), json_extract(body, '$.search')) AS search,
    json_extract(body, '$.doc') AS doc, julianday(json_extract(body, '$.time')) AS time FROM log;
DROP TABLE log; CREATE VIEW log AS SELECT body FROM events;
CREATE INDEX by_user ON events (user, time); CREATE INDEX by_search ON events (search);
CREATE INDEX by_time ON events (time); CREATE TABLE orders (user, doc, value, id UNIQUE, time)
"""
PLAIN_CREDIT = """
INSERT INTO orders SELECT :user, :doc, :value, :id, max(page.time)
FROM events AS page JOIN events AS click USING (search) WHERE page.user = :user AND click.doc = :doc
    AND page.time BETWEEN julianday(:time) - 1 AND julianday(:time)
"""
PLAIN_BACKUP = (
    "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('VACUUM INTO ?', sys.argv[2:])"
)
RECOUNT = "a script that counts the log's clicks"

Baseline = tuple[str, float]


def seconds(*steps: Callable[[], object]) -> float:
    start = time.perf_counter()
    for step in steps:
        step()
    return time.perf_counter() - start


def plain_baselines(plain: Path, orders: list[dict]) -> dict[str, Baseline]:
    def commit(statement: str, *rows: object) -> None:
        with database:
            database.executemany(statement, rows)

    insert, rename = (
        "INSERT INTO orders (user) VALUES (?)",
        "UPDATE events SET user = ? WHERE user = ?",
    )
    delete = "DELETE FROM events WHERE search IN (SELECT search FROM events WHERE user = ?)"
    old = datetime.now(UTC) - timedelta(KEPT_DAYS + 4)  # the log ends two days ago; two more stay
    with closing(sqlite3.connect(plain)) as database:
        database.executescript(PLAIN_TABLES)
        recount = wall_seconds("-c", PLAIN_REPORT, plain)
        one = seconds(*(partial(commit, insert, [user]) for user in USERS)) / len(USERS)
        batch = seconds(partial(commit, PLAIN_CREDIT, *orders))
        joined = seconds(*(partial(commit, rename, ("c" + user, user)) for user in VISITORS))
        excluded = seconds(partial(commit, delete, *zip(BOTS)))
        vacuum = partial(database.execute, "VACUUM")
        forgotten = seconds(partial(commit, rename, ("", FORGOTTEN)), vacuum)
        drop = "DELETE FROM events WHERE time < julianday(?)"
        return {
            "recount": (RECOUNT, recount),
            "convert": ("one bare commit", one),
            "batch": ("inserting each with its last click", batch),
            "identify": ("an update and a commit each", joined),
            "exclude": ("deleting their rows, and that script", excluded + recount),
            "forget": ("an update and VACUUM", forgotten),
            "retention": ("one DELETE", seconds(partial(commit, drop, [old.isoformat()]))),
        }


def calls(do: Callable[..., object], orders: list[dict]) -> Iterator[tuple[str, str, float]]:
    """What the library and HTTP both offer: each feature, its baseline's key, and its time."""
    report = partial(do, "report")
    report()
    batches = (partial(do, "batch", orders[at : at + 5000]) for at in range(0, len(orders), 5000))
    yield "an order per 10 searches, until counted", "batch", seconds(*batches, report)
    singles = (partial(do, "convert", user=user, doc="sku-1") for user in USERS)
    yield "one `convert`", "convert", seconds(*singles) / len(USERS)
    report()
    joins = (partial(do, "identify", anonymous=user, user="c" + user) for user in VISITORS)
    yield "100 `identify`, until counted", "identify", seconds(*joins, report)
    exclude = partial(do, "exclude", users=BOTS)
    yield "`exclude` of 100, until counted", "exclude", seconds(exclude, report)
    yield "`forget`", "forget", seconds(partial(do, "forget", FORGOTTEN))
    do("restart")
    yield "`runs`", "recount", min(seconds(partial(do, "runs")) for _ in range(3))
    yield "report on an earlier run", "recount", min(seconds(partial(report, 1)) for _ in range(3))


def in_library(experiment: Experiment, name: str, *values: object, **fields: object) -> None:
    getattr(experiment, {"batch": "record_conversions"}.get(name, name))(*values, **fields)


def over_http(url: str, headers: dict, name: str, value: object = "", **fields: object) -> None:
    own = f"experiments/{NAME}"
    method, path, body = {
        "batch": ("POST", "conversions", value),
        "convert": ("POST", "conversions", fields),
        "identify": ("POST", "identify", fields),
        "forget": ("DELETE", f"users/{FORGOTTEN}", None),
        "runs": ("GET", f"{own}/runs", None),
        "report": ("GET", f"{own}/report" + "?run=1" * (value == 1), None),
    }.get(name, ("POST", f"{own}/{name}", fields or None))
    reply = urllib3.request(method, f"{url}/v1/{path}", json=body, headers=headers, timeout=60)
    if reply.status != 200:
        raise RuntimeError(f"{path} answered {reply.status}: {reply.data[:200]}")


def drop_old_events(path: Path) -> None:
    with closing(Store(str(path), NAME)) as store, store.folding() as repository:
        while drop_some(repository, microseconds(datetime.now(UTC))):
            pass


def at_size(folder: Path, searches: int) -> Iterator[Timing]:
    def row(feature: str, interface: str, took: float, baseline: Baseline) -> Timing:
        return Timing(feature, interface, f"{searches:,} searches", took, *baseline)

    fill(folder, searches)
    config, store, copy = write_config(folder), folder / "store.db", folder / "copy.db"
    batches = (folder / "orders.jsonl").read_bytes().splitlines()
    orders = [order for batch in batches for order in msgspec.json.decode(batch)]
    plain = plain_baselines(plain_copy(config), orders)
    command = partial(wall_seconds, "-m", "interleave")

    vacuum = wall_seconds("-c", PLAIN_BACKUP, store, copy, repeats=1)
    backup = command("backup", config, folder / "backup.db", repeats=1)
    yield row("`backup`", "command", backup, ("a script that runs VACUUM INTO", vacuum))
    yield row("`rebuild`", "command", command("rebuild", config, NAME, repeats=1), plain["recount"])
    with Experiment(NAME, RANKERS, store=copy, **SETTINGS) as experiment:
        yield row("`rebuild`", "library", seconds(experiment.rebuild), plain["recount"])
        for feature, key, took in calls(partial(in_library, experiment), orders):
            yield row(feature, "library", took, plain[key])
    with service(config) as (url, _):
        for feature, key, took in calls(partial(over_http, url, bearer(config)), orders):
            yield row(feature, "HTTP", took, plain[key])
    yield row("`runs`", "command", command("runs", config, NAME), plain["recount"])
    took = command("report", config, NAME, "--run", 1)
    yield row("report on an earlier run", "command", took, plain["recount"])

    with Experiment(NAME, RANKERS, store=copy, retention_days=KEPT_DAYS, **SETTINGS) as experiment:
        experiment.resume()  # logs its setup
    took = seconds(partial(drop_old_events, copy))
    yield row("retention, dropping half", "library", took, plain["retention"])


def timings() -> Iterator[Timing]:
    for searches in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            yield from at_size(Path(folder), searches)


if __name__ == "__main__":
    print_timings(timings())
