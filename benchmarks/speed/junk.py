"""Real searches beside the worst junk that the documented proxy lets one stranger send.

    python -m benchmarks.speed.junk [SECONDS_PER_KIND [ROUNDS]]

Needs Linux, with nginx and openssl on PATH. Exits with 1 if a real search or click was not logged.
"""

import json
import re
import secrets
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle
from pathlib import Path

import urllib3

from benchmarks.measure import print_table
from benchmarks.speed.serving import write_config
from interleave.experiment.requests import MAX_BATCH
from interleave.service.bodies import MAX_STRANGERS_BODY
from testbed.commands import bearer, running, workers_of
from testbed.proxy import documented_config, documented_proxy

SEARCHES_PER_SECOND = 200
JUNK_PER_SECOND = int(re.findall(r"rate=(\d+)r/s", documented_config())[0])
PATH = "/v1/experiments/home"
LISTS = {name: [f"{name}-{rank}" for rank in range(10)] for name in ("bm25", "ltr")}


def click(search: str, doc: str, **more: str) -> dict:
    return {"type": "click", "search": search, "doc": doc, **more}


def fullest(events: Iterable[dict]) -> bytes:
    """As many as one request may hold."""
    parts, size = [], 1
    for event in events:
        part = json.dumps(event, separators=(",", ":")).encode()
        if (size := size + len(part) + 1) > MAX_STRANGERS_BODY or len(parts) == MAX_BATCH:
            break
        parts.append(part)
    return b"[" + b",".join(parts) + b"]"


class Site:
    def __init__(self, url: str) -> None:
        self._url = url + PATH
        self._pool = urllib3.PoolManager(maxsize=64, retries=False, timeout=30)

    def search(self) -> dict:
        body = {"query": "q", "user": secrets.token_hex(8), "rankings": LISTS}
        return self._pool.request("POST", f"{self._url}/interleave", json=body).json()

    def visit(self) -> tuple[float, bool]:
        """The search's seconds, and whether its click was kept. Browsers have no token."""
        began = time.perf_counter()
        page = self.search()
        took = time.perf_counter() - began
        event = click(page["id"], page["docs"][0])
        reply = self._pool.request("POST", f"{self._url}/events", json=event)
        return took, reply.json() == {"accepted": 1}


def kinds_of_junk(site: Site, requests: int) -> dict[str, Callable[[], bytes] | None]:
    """A stranger gets real ids by searching the site, which the proxy does not limit."""
    word, used = secrets.token_hex, []
    # So many that no request is refused for naming searches that already have many events.
    with ThreadPoolExecutor(16) as pool:
        own = list(pool.map(lambda _: site.search(), range(requests * 140)))
    in_turn = cycle(own)

    def use_up_a_search() -> bytes:
        page = site.search()
        used.append(page["id"])
        actions = "click", "add_to_cart", "purchase", "other"
        strays = [click(page["id"], word(1024)) for _ in range(10)]
        clicks = [click(page["id"], doc, action=each) for doc in page["docs"] for each in actions]
        shown = (
            {"type": "shown", "search": page["id"], "docs": page["docs"][n % 10 : n // 10 % 10]}
            for n in range(100)
        )
        return fullest([*strays, *clicks, *shown])

    return {
        "none": None,
        "invented ids": lambda: fullest(click(word(8), "d") for _ in count()),
        "long ids and results": lambda: fullest(click(word(128), word(1024)) for _ in count()),
        "all that one search takes": use_up_a_search,
        "naming those searches": lambda: fullest(click(each, "d") for each in used),
        "new actions on saved-up searches": lambda: fullest(
            click(page["id"], secrets.choice(page["docs"]), action=f"x{word(3)}")
            for page in in_turn
        ),
        "longest `shown`": lambda: fullest(
            {"type": "shown", "search": page["id"], "docs": list(range(1000))} for page in own
        ),
        "nested JSON": lambda: b"[" * MAX_STRANGERS_BODY,
    }


def at_rate(work: Callable[[], object], per_second: int, seconds: float) -> list:
    """Starts each on time, however slow the earlier ones are."""
    began, futures = time.monotonic(), []
    with ThreadPoolExecutor(64) as pool:
        for number in range(int(per_second * seconds)):
            time.sleep(max(0, began + number / per_second - time.monotonic()))
            futures.append(pool.submit(work))
    return [future.result() for future in futures]


def megabytes(process: int) -> int:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0]) >> 10


def rows(folder: Path, seconds: float, rounds: int, losses: list[int]) -> Iterator[list[object]]:
    config = write_config(folder, "junk.db", "home")
    with running("serve", config) as (url, server), documented_proxy(url, folder) as (proxy, ca):
        site, [worker] = Site(url), workers_of(server)
        stranger = urllib3.PoolManager(maxsize=64, ca_certs=str(ca), retries=False, timeout=30)

        def unlogged() -> float:
            text = urllib3.request("GET", f"{url}/metrics", headers=bearer(config)).data.decode()
            return sum(map(float, re.findall(r'outcome="unlogged"} (\S+)', text)))

        def flood(junk: Callable[[], bytes] | None) -> list[int]:
            def send() -> int:
                return stranger.request("POST", f"{proxy}{PATH}/events", body=junk()).status

            return at_rate(send, JUNK_PER_SECOND, seconds) if junk else []

        yield ["junk", "its replies", "searches", "unlogged", "clicks lost", "median", "slowest",
               "worker", "main process", "store"]  # fmt: skip
        for _ in range(rounds):
            for name, junk in kinds_of_junk(site, int(seconds * JUNK_PER_SECOND)).items():
                before = unlogged()
                with ThreadPoolExecutor(1) as pool:
                    statuses = pool.submit(flood, junk)
                    visits = at_rate(site.visit, SEARCHES_PER_SECOND, seconds)
                times, kept = zip(*visits, strict=True)
                losses += (lost := [int(unlogged() - before), kept.count(False)])
                replies = sorted(Counter(statuses.result()).items())
                yield [
                    name,
                    ", ".join(f"{status}: {many}" for status, many in replies),
                    len(visits),
                    *lost,
                    f"{statistics.median(times) * 1000:.1f} ms",
                    f"{max(times) * 1000:.0f} ms",
                    f"{megabytes(worker)} MB",
                    f"{megabytes(server.pid)} MB",
                    f"{(folder / 'junk.db').stat().st_size >> 20} MB",
                ]


def main() -> None:
    seconds = float(sys.argv[1]) if sys.argv[1:] else 5
    rounds = int(sys.argv[2]) if sys.argv[2:] else 3  # later ones show whether memory still grows
    losses: list[int] = []
    with tempfile.TemporaryDirectory() as folder:
        print_table(rows(Path(folder), seconds, rounds, losses))
    sys.exit(any(losses))


if __name__ == "__main__":
    main()
