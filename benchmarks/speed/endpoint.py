"""The CPU of a 24-hit page with highlights through the engine-compatible endpoint.

    python -m benchmarks.speed.endpoint

It needs the servers of `.ci/servers`, with their variables in the environment. The time is all of
the worker's, with its HTTP, its engine calls, its flushed log and the fold, for one caller alone
and for many, in an experiment that has had 10,000 searches. The baseline is the same server as a
bare relay, which passes the request on and the reply back through the same HTTP client.
"""

import json
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from benchmarks.measure import Timing, print_timings
from benchmarks.speed.engines import bare_client, metered_app
from benchmarks.speed.serving import served
from interleave.experiment.opening import open_experiments
from testbed import products

HITS = 24
EARLIER_SEARCHES = 10_000
CALLERS = 16
ENDPOINT, RELAY = "/v1/experiments/x/engine", "/relay"
QUERIES = [" ".join(words) for words in product(products.STYLES, products.KINDS)]
PATCHES = {
    "opensearch": 'query.function_score = { query = "{{original}}", field_value_factor.field = "sales" }',  # noqa: E501
    "solr": 'boost = "sales"',
}

Call = tuple[str, bytes, str]  # a handler, a body and its type


def opensearch_call(text: str, **more: Any) -> Call:
    words = {"multi_match": {"query": text, "fields": ["name^2", "description"]}}
    body = {
        "query": {"bool": {"must": words, "filter": {"term": {"in_stock": True}}}},
        "aggs": {"brands": {"terms": {"field": "brand"}}},
        "highlight": {"fields": {"name": {}, "description": {}}},
        "size": HITS,
    }
    return "_search", json.dumps(body | more).encode(), "application/json"


def solr_call(text: str) -> Call:
    params = {"q": text, "defType": "edismax", "qf": "name^2 description", "fq": "in_stock:true"}
    params |= {"facet": "on", "facet.field": "brand", "hl": "on", "hl.fl": "name,description"}
    return (
        "select",
        urlencode(params | {"rows": HITS}).encode(),
        "application/x-www-form-urlencoded",
    )


@contextmanager
def app_with_relay(config: Path, url: str) -> Iterator[Any]:
    post = bare_client(url)
    with metered_app(config) as app:

        def route(environ: dict[str, Any], start: Callable[..., object]) -> Any:
            if not environ["PATH_INFO"].startswith(RELAY):
                return app(environ, start)
            body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
            reply = post(environ["PATH_INFO"].removeprefix(RELAY), body, environ["CONTENT_TYPE"])
            start("200 OK", [("Content-Type", "application/json")])
            return [reply]

        yield route


def age(config: Path) -> None:
    """The log is folded after every 1% of its searches, so a new experiment's far more often."""
    with open_experiments(config) as experiments, ThreadPoolExecutor(32) as threads:
        search = partial(experiments["x"].interleave, "earlier", {"a": ["x", "y"], "b": ["y", "x"]})
        list(threads.map(search, (f"earlier {n}" for n in range(EARLIER_SEARCHES))))


def measure(
    kind: str, url: str, index: str, cases: dict[str, Callable[[str], Call]], rounds: int = 5
) -> Iterator[Timing]:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "experiments.toml")
        config.write_text(
            f'[engines.e]\nkind = "{kind}"\nurl = "{url}"\nindex = "{index}"\ntimeout_ms = 60000\n'
            '[experiments.x]\nengine = "e"\n'
            f"rankers.a.patch = {{}}\nrankers.b.patch.{PATCHES[kind]}\n"
        )
        age(config)
        opener, users = partial(app_with_relay, config, url), count()
        with (
            served(opener, workers=1) as (service, _),
            urllib3.PoolManager(maxsize=CALLERS) as site,
            ThreadPoolExecutor(CALLERS) as threads,
        ):

            def ask(base: str, call: Call) -> int:
                handler, body, media_type = call
                headers = {"content-type": media_type, "x-interleave-user": str(next(users))}
                address = f"{service}{base}/{index}/{handler}"
                reply = site.request("POST", address, body=body, headers=headers).data
                if base == ENDPOINT and b'"interleave":{"id":"u' in reply[-80:]:
                    raise RuntimeError("a page was not logged")
                if (b'"interleave"' in reply[-80:]) != (base == ENDPOINT) or b"em>" not in reply:
                    raise RuntimeError("a page was not merged, or has no highlights")
                return len(reply)

            def turn(base: str, call: Callable[[str], Call], each: Any) -> tuple[float, int]:
                before = site.request("GET", f"{service}/cpu").json()["seconds"]
                sizes = list(each(partial(ask, base), map(call, QUERIES * 3)))
                after = site.request("GET", f"{service}/cpu").json()["seconds"]
                return (after - before) / len(sizes), round(statistics.mean(sizes) / 1000)

            callers = {"one caller": map, f"{CALLERS} callers": threads.map}
            for (name, call), (who, each) in product(cases.items(), callers.items()):
                turns = [
                    (turn(ENDPOINT, call, each), turn(RELAY, call, each)) for _ in range(1 + rounds)
                ][1:]
                ours, bare = (statistics.median(pair[side][0] for pair in turns) for side in (0, 1))
                added = f"adds {(ours - bare) * 1000:.2f} ms of CPU"
                size = f"{name}, {turns[0][0][1]} kB, {who}; {added}"
                yield Timing(f"the endpoint on {kind}", "HTTP", size, ours, "a bare relay", bare)


def timings() -> Iterator[Timing]:
    if url := os.environ.get("INTERLEAVE_TEST_OPENSEARCH"):
        specs = {f"spec{n}": f"a line of the data sheet, number {n}" for n in range(115)}
        documents = {key: each | {"sheet": specs} for key, each in products.products().items()}
        usual = partial(opensearch_call, _source={"excludes": ["sheet"]})
        groups = {"field": "model", "inner_hits": {"name": "variants", "_source": ["colour"]}}
        cases = {
            "a first page": usual,
            "ten times the reply": opensearch_call,
            "a second page": partial(usual, **{"from": HITS}),
            "with inner hits": partial(usual, collapse=groups),
        }
        with products.in_opensearch(url, documents) as index:
            yield from measure("opensearch", url, index, cases)
    if url := os.environ.get("INTERLEAVE_TEST_SOLR"):
        with products.in_solr(url) as index:
            yield from measure("solr", url, index, {"a first page": solr_call})


if __name__ == "__main__":
    print_timings(timings())
