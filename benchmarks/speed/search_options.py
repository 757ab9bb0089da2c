"""What `context`, `pinned`, a second engine and a reranker add to a search.

    python -m benchmarks search_options

One caller searches, with the store on disk. The engines and the reranker are one mock in another
process, which answers in 5 ms. Each time is the median wall-clock time of a search, and a case
takes turns with its baseline.
"""

import http.client
import json
import multiprocessing
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from benchmarks.measure import Timing
from benchmarks.speed.engines import bare_client
from interleave.experiment.opening import open_experiments
from testbed.commands import running
from testbed.engine_servers import serving

LISTS = {name: [f"{name}{n}" for n in range(12)] for name in ("a", "b")}
OPTIONS = {
    "context": ("3 values", {"context": {"city": "Oslo", "basket": ["x", "y"], "trace": 7}}),
    "pinned": ("2 pins, one of them listed", {"pinned": {0: "ad", 4: "a1"}}),
}
CONFIG = """
engines.one = { kind = "http", url = "URL/one", fields = ["title"] }
engines.two = { kind = "http", url = "URL/two", fields = ["title"] }
experiments.lists.rankers = ["a", "b"]
experiments.engines.rankers = { a.engine = "one", b.engine = "two" }
experiments.reranker.rankers = { a.engine = "one", b.rerank = { ranker = "a", url = "URL/rerank" } }
"""

_users = count()


def run_mock(urls) -> None:
    def respond(request):
        request.server.seen.clear()
        asked = json.loads(request.body)
        time.sleep(0.005)
        if "results" in asked:
            return request.reply([result["id"] for result in reversed(asked["results"])])
        ids = (f"{asked['ranker']}{n}" for n in range(asked["k"]))
        return request.reply([{"id": key, "title": f"The title of {key}"} for key in ids])

    with serving(respond) as server:
        urls.put(server.url)
        server.closing.wait()


@contextmanager
def mock() -> Iterator[str]:
    spawning = multiprocessing.get_context("spawn")
    urls = spawning.SimpleQueue()
    process = spawning.Process(target=run_mock, args=(urls,), daemon=True)
    process.start()
    try:
        yield urls.get()
    finally:
        process.terminate()
        process.join()


def in_turns(ours: Callable[[], object], theirs: Callable[[], object], times: int) -> list[float]:
    def seconds(call):
        started = time.perf_counter()
        call()
        return time.perf_counter() - started

    rounds = [(seconds(ours), seconds(theirs)) for _ in range(times)]
    return [median(side) for side in zip(*rounds, strict=True)]


def in_process(experiments, name: str, **options) -> None:
    experiment = experiments[name]
    search = experiment.search if experiment.has_engine else experiment.interleave
    if (page := search("q", user=next(_users), **options)).outcome != "counted":
        raise RuntimeError(f"a page was {page.outcome}")


def over_http(connection: http.client.HTTPConnection, name: str, **options) -> None:
    body = json.dumps({"query": "q", "user": next(_users), **options}).encode()
    call = "interleave" if "rankings" in options else "search"
    connection.request("POST", f"/v1/experiments/{name}/{call}", body)
    if (reply := json.loads(connection.getresponse().read())).get("id", "u").startswith("u"):
        raise RuntimeError(f"a page was not logged: {reply}")


def cases(interface: str, search: Callable[..., None], url: str) -> Iterator[Timing]:
    plain = partial(search, "lists", rankings=LISTS)
    for option, (size, given) in OPTIONS.items():
        ours, theirs = in_turns(partial(plain, **given), plain, 1000)
        yield Timing(f"interleave with {option}", interface, size, ours, "without", theirs)

    send = bare_client(url)

    def post(path, body):
        return json.loads(send(f"/{path}", json.dumps(body).encode(), "application/json"))

    with ThreadPoolExecutor(1) as beside:

        def fetch(path, ranker, k):
            return post(path, {"ranker": ranker, "k": k})

        def merge(a, b):
            search("lists", rankings={"a": [result["id"] for result in a], "b": b})

        def engines():
            other = beside.submit(fetch, "two", "b", 10)
            merge(fetch("one", "a", 10), [result["id"] for result in other.result()])

        def reranker():
            found = fetch("one", "a", 100)
            reranked = post("rerank", {"results": found})
            merge(found[:10], reranked[:10])

        for by_hand, size in (engines, "two engines"), (reranker, "a reranker, window 100"):
            ours, theirs = in_turns(partial(search, by_hand.__name__), by_hand, 150)
            baseline = "the same calls by hand, then interleave"
            yield Timing("search", interface, size, ours, baseline, theirs)


def timings() -> Iterator[Timing]:
    with mock() as url, tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "experiments.toml")
        config.write_text(CONFIG.replace("URL", url))
        with open_experiments(config) as experiments:
            yield from cases("library", partial(in_process, experiments), url)
        with (
            running("serve", config, stderr=subprocess.DEVNULL) as (service, _),
            closing(http.client.HTTPConnection(service.removeprefix("http://"))) as connection,
        ):
            yield from cases("HTTP", partial(over_http, connection), url)
