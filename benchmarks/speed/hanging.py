"""One ranker hangs behind `interleave serve`, while searches keep coming at a fixed rate.

    python -m benchmarks.speed.hanging [KIND ...]

A mock engine answers in 5 ms. Two experiments share it and the service's one worker. A latency
runs from the moment at which its search was due, and each median is over half a second. The exit
status is 1 if the experiment's median is not back within twice the healthy one in 2 s, or if the
other experiment's ever passes twice its own.
"""

import http.client
import json
import multiprocessing
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.measure import print_table
from testbed.commands import running
from testbed.engine_servers import serving

RATES = {"hit": 200, "other": 50}  # searches a second
HEALTHY, HANGS, RECOVERS, ENDS = 1, 3, 8, 11  # seconds from the first search
WINDOW = 0.5
RANKERS = {"http": "body.a", "opensearch": "query.match.a"}


class Search(NamedTuple):
    experiment: str
    due: float
    milliseconds: float
    status: int
    is_counted: bool


def run_engine(hangs, urls) -> None:
    def respond(request):
        request.server.seen.clear()
        time.sleep(0.005)
        while b"HANGS" in request.body and hangs.is_set():
            time.sleep(0.1)
        hits = {"hits": [{"_id": str(n)} for n in range(10)]}
        item = {"took": 5, "_shards": {"total": 1, "successful": 1, "failed": 0}, "hits": hits}
        batch = [item] * (request.body.count(b"\n") // 2)
        request.reply({"responses": batch, "results": list(range(10))})

    with serving(respond) as server:
        urls.put(server.url)
        server.closing.wait()


@contextmanager
def service(kind: str, control: str, hangs) -> Iterator[str]:
    urls = multiprocessing.SimpleQueue()
    engine = multiprocessing.Process(target=run_engine, args=(hangs, urls), daemon=True)
    engine.start()
    key, index = RANKERS[kind], ', index = "a"' * (kind != "http")
    try:
        with tempfile.TemporaryDirectory() as folder:
            config = Path(folder, "experiments.toml")
            config.write_text(f"""
                engines.mock = {{ kind = "{kind}", url = "{urls.get()}"{index} }}
                [experiments.hit]
                engine = "mock"
                control = "{control}"
                rankers = {{ sound.{key} = "x", hanging.{key} = "HANGS" }}
                [experiments.other]
                engine = "mock"
                rankers = {{ a.{key} = "x", b.{key} = "y" }}
            """)
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            with running("serve", config, "--workers", 1, **quiet) as (url, _):
                yield url.removeprefix("http://")
    finally:
        engine.terminate()
        engine.join()


def send_traffic(address: str, hangs) -> list[Search]:
    own, start = threading.local(), time.monotonic()

    def search(name: str, due: float) -> Search:
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(address, timeout=30)
        body = json.dumps({"query": "shoes", "user": str(due)}).encode()
        own.connection.request("POST", f"/v1/experiments/{name}/search", body)
        reply = own.connection.getresponse()
        is_counted = not json.loads(reply.read()).get("id", "u").startswith("u")
        return Search(name, due, (time.monotonic() - start - due) * 1000, reply.status, is_counted)

    plan = sorted((n / rate, name) for name, rate in RATES.items() for n in range(ENDS * rate))
    sent = []
    with ThreadPoolExecutor(500) as pool:
        for due, name in plan:
            time.sleep(max(0, start + due - time.monotonic()))
            (hangs.set if HANGS <= due < RECOVERS else hangs.clear)()
            sent.append(pool.submit(search, name, due))
    return [each.result() for each in sent]


def measure(kind: str, control: str) -> tuple[list[object], bool]:
    hangs = multiprocessing.Event()
    with service(kind, control, hangs) as address:
        searches = send_traffic(address, hangs)

    def between(name: str, start: float, end: float) -> list[Search]:
        return [each for each in searches if each.experiment == name and start <= each.due < end]

    def typical(name: str, start: float, end: float) -> float:
        return median(each.milliseconds for each in between(name, start, end))

    def is_back(start: float) -> bool:
        return all(each.is_counted for each in between("hit", start, ENDS))

    windows = [
        (n * WINDOW, (n + 1) * WINDOW) for n in range(int(HANGS / WINDOW), int(ENDS / WINDOW))
    ]
    healthy, others = (typical(name, HEALTHY, HANGS) for name in RATES)
    slow_until = max((w[1] for w in windows if typical("hit", *w) > 2 * healthy), default=HANGS)
    others_worst = max(typical("other", *window) for window in windows)
    back = next((start for start, _ in windows if start >= RECOVERS and is_back(start)), None)
    errors = sum(each.status != 200 for each in searches)
    row = [
        *(kind, "the control" if control == "hanging" else "its rival"),
        *(f"{healthy:.1f} ms", f"{slow_until - HANGS:.1f} s"),
        sum(each.milliseconds > 250 for each in between("hit", HANGS, ENDS)),
        *(f"{others:.1f} ms", f"{others_worst:.1f} ms"),
        f"{max(each.milliseconds for each in between('other', HANGS, ENDS)):.0f} ms",
        *("never" if back is None else f"{back - RECOVERS:.1f} s", errors),
    ]
    is_met = slow_until - HANGS <= 2 and others_worst <= 2 * others
    return row, is_met and back is not None and not errors


def main() -> None:
    cases = [
        (kind, control) for kind in sys.argv[1:] or RANKERS for control in ("sound", "hanging")
    ]
    rows, met = zip(*(measure(*case) for case in cases), strict=True)
    header = ["engine", "what hangs", "healthy median", "within twice that after"]
    header += ["searches over 250 ms", "the other's healthy median", "its worst median"]
    print_table(iter([[*header, "its slowest search", "let back within", "errors"], *rows]))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
