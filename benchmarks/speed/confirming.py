"""What an A/B test adds to a search and to the report, beside an experiment that interleaves.

    python -m benchmarks confirming

Both experiments first get the same users, in a store on disk. Each user searches and clicks, and
every fifth buys. Then earlier users return, and the two experiments take turns. The library's times
are the CPU of every thread, with the fold. Those over HTTP are medians by the clock.
"""

import http.client
import json
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Timing, cpu_seconds
from benchmarks.speed.search_options import in_turns
from interleave import Experiment
from interleave.experiment.opening import open_experiments
from testbed.commands import bearer, running

USERS = 2_000, 20_000
SEARCHES, REPORTS = 500, 20
NAMES = "confirming", "ordinary"
LISTS = {name: [f"{name}{n}" for n in range(10)] for name in "ab"}
SETTINGS = 'rankers = ["a", "b"], goal = "purchase", weigh_by = "value"'

_queries = count()


def visit(experiment: Experiment, user: int) -> str:
    page = experiment.interleave(f"q{next(_queries)}", LISTS, user)
    if page.outcome != "counted":
        raise RuntimeError(f"a page was {page.outcome}")
    experiment.click(page.id, doc := page.docs[user % 10])
    return doc


def fill(store: Path, name: str, users: int) -> None:
    """Two days ago, so that their windows have closed."""
    settings = {"goal": "purchase", "weigh_by": "value", "store": store}
    settings["clock"] = lambda: datetime.now(UTC) - timedelta(days=2)
    with Experiment(name, list(LISTS), **settings) as experiment, ThreadPoolExecutor(16) as pool:
        if name == "confirming":
            experiment.confirm("b")
        docs = list(pool.map(partial(visit, experiment), range(users)))
        buyers = range(0, users, 5)
        experiment.record_conversions({"user": n, "doc": docs[n], "value": n % 99} for n in buyers)


def in_process(experiment: Experiment) -> tuple[float, float]:
    """The seconds of a search with its click, and of a report."""
    experiment.report()
    began = time.process_time()
    for user in range(SEARCHES):
        visit(experiment, user)
    experiment.tallies()
    return (time.process_time() - began) / SEARCHES, cpu_seconds(experiment.report, REPORTS)


def over_http(connection: http.client.HTTPConnection, headers: dict[str, str]) -> Iterator[list]:
    def call(name: str, path: str, **body: object) -> dict:
        method, text = ("POST", json.dumps(body).encode()) if body else ("GET", None)
        connection.request(method, f"/v1/experiments/{name}/{path}", text, headers)
        if (reply := connection.getresponse()).status >= 300:
            raise RuntimeError(f"{path} answered {reply.read()}")
        return json.loads(reply.read())

    def search(name: str) -> None:
        n = next(_queries)
        page = call(name, "interleave", query=f"q{n}", user=n % USERS[0], rankings=LISTS)
        call(name, "events", type="click", search=page["id"], doc=page["docs"][0])

    yield in_turns(*(partial(search, name) for name in NAMES), SEARCHES)
    yield in_turns(*(partial(call, name, "report") for name in NAMES), REPORTS)


def rows(interface: str, users: int, seconds) -> Iterator[Timing]:
    for feature, (ours, theirs) in zip(("search and click", "report"), seconds, strict=True):
        size = f"{users:,} users"
        yield Timing(f"{feature} while confirming", interface, size, ours, "interleaving", theirs)


def timings() -> Iterator[Timing]:
    for users in USERS:
        with TemporaryDirectory() as folder:
            config = Path(folder, "experiments.toml")
            config.write_text("".join(f"experiments.{n} = {{ {SETTINGS} }}\n" for n in NAMES))
            for name in NAMES:
                fill(Path(folder, "interleave.db"), name, users)
            with open_experiments(config) as experiments:
                rounds = [[in_process(experiments[name]) for name in NAMES] for _ in range(3)]
                tested = experiments["confirming"].report().confirmation
            if sum(tested.exposed.values()) != users:
                raise RuntimeError("some users were not in the test")
            least = (map(min, zip(*side, strict=True)) for side in zip(*rounds, strict=True))
            yield from rows("library", users, zip(*least, strict=True))
            with (
                running("serve", config, stderr=subprocess.DEVNULL) as (url, _),
                closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection,
            ):
                yield from rows("HTTP", users, over_http(connection, bearer(config)))
