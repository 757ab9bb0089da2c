"""Prometheus metrics, summed over the workers of one server."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from interleave.errors import UnavailableError
from interleave.experiment.experiment import Experiment
from interleave.experiment.requests import ServedPage

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_OWN = CollectorRegistry()
_REQUESTS = Counter(
    "interleave_requests", "API requests.", ["experiment", "call", "status"], registry=_OWN
)
_SECONDS = Histogram(
    "interleave_request_seconds",
    "Time to answer an API request.",
    ["experiment", "call"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5),
    registry=_OWN,
)
_PAGES = Counter(
    "interleave_pages",
    "Pages served: counted, degraded, bypassed, or unlogged while the store was down.",
    ["experiment", "outcome"],
    registry=_OWN,
)
_FAILURES = Counter(
    "interleave_ranker_failures",
    "Lists that did not come.",
    ["experiment", "ranker"],
    registry=_OWN,
)
# Looking up labels costs more than counting.
_requests, _seconds, _pages = cache(_REQUESTS.labels), cache(_SECONDS.labels), cache(_PAGES.labels)


def count_request(experiment: str, call: str, status: int, seconds: float) -> None:
    _requests(experiment, call, status).inc()
    _seconds(experiment, call).observe(seconds)


def count_page(experiment: str, page: ServedPage) -> None:
    _pages(experiment, page.outcome).inc()
    for ranker in page.failures:
        _FAILURES.labels(experiment, ranker).inc()


def render(experiments: Iterable[Experiment]) -> bytes:
    registry = CollectorRegistry()
    if FOLDER_VARIABLE in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_OWN)
    registry.register(_Verdicts(experiments))
    return generate_latest(registry)


class _Verdicts(Collector):
    """Read from the store, so every server of an experiment gives the same values."""

    def __init__(self, experiments: Iterable[Experiment]) -> None:
        self._experiments = experiments

    def collect(self) -> Iterator[Metric]:
        searches = GaugeMetricFamily(
            "interleave_searches", "Searches counted in this run.", labels=["experiment"]
        )
        verdicts = GaugeMetricFamily(
            "interleave_verdict", "1 for the present status.", labels=["experiment", "status"]
        )
        finals = GaugeMetricFamily(
            "interleave_verdict_final", "1 once it is safe to act on.", labels=["experiment"]
        )
        store_up = True
        try:
            for experiment in self._experiments:
                experiment.state(timeout=1)  # unlike a report, it will not wait on a stuck store
                report = experiment.report()
                searches.add_metric([experiment.name], report.searches)
                verdicts.add_metric([experiment.name, report.verdict.status], 1)
                finals.add_metric([experiment.name], report.verdict.final)
        except UnavailableError:
            store_up = False
        yield GaugeMetricFamily("interleave_store_up", "Whether the store answers.", store_up)
        yield from (searches, verdicts, finals)
