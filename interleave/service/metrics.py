"""Prometheus metrics. A request only adds to numbers in memory; the main process sums them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from interleave.errors import UnavailableError
from interleave.experiment.experiment import Experiment
from interleave.experiment.requests import ServedPage
from interleave.service.polled import Polled

# By a metric's name and its labels' values; for a histogram, then a bucket's index or _SUM.
Counts = dict[tuple[Any, ...], float]

_TIMEOUT = 3.0
_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, float("inf"))
_SUM = -1
_COUNTERS = {
    "requests": ("API requests.", "call", "status"),
    "pages": ("Pages served: counted, degraded, bypassed, or unlogged.", "outcome"),
    "ranker_failures": ("Lists that did not come.", "ranker"),
}
_HISTOGRAMS = {
    "request_seconds": ("Time to answer an API request.", "call"),
    "ranker_seconds": ("Time that a ranker took to give its list.", "ranker"),
}

# Python does not switch threads within `+=` on such a dict, so it needs no lock.
_counts: Counts = defaultdict(float)


def count_request(experiment: str, call: str, status: int, seconds: float) -> None:
    _counts["requests", experiment, call, status] += 1
    _observe("request_seconds", experiment, call, seconds)


def count_page(experiment: str, page: ServedPage) -> None:
    _counts["pages", experiment, page.outcome] += 1
    for ranker in page.failures:
        _counts["ranker_failures", experiment, ranker] += 1
    for ranker, milliseconds in page.milliseconds.items():
        _observe("ranker_seconds", experiment, ranker, milliseconds / 1000)


def count_bypass(experiment: str) -> None:
    """For a request that went to the engine as it was."""
    _counts["pages", experiment, "bypassed"] += 1


def _observe(name: str, experiment: str, label: str, seconds: float) -> None:
    _counts[name, experiment, label, bisect_left(_BOUNDS, seconds)] += 1
    _counts[name, experiment, label, _SUM] += seconds


def own_counts(timeout: float = 0) -> Counts:
    return _counts.copy()


_all_counts: Callable[[float], Counts] = own_counts


def sum_with(all_counts: Callable[[float], Counts]) -> None:
    """Gives the function that sums over all workers, within a timeout."""
    global _all_counts
    _all_counts = all_counts


class Metrics(Collector):
    def __init__(self, experiments: Collection[Experiment], store_is_up: Callable[[], bool]):
        self._store_is_up = store_is_up
        self._verdicts = Polled[list[Metric]](lambda: _read_verdicts(experiments), [], _TIMEOUT)

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        try:
            counts = _all_counts(_TIMEOUT)
        except (TimeoutError, UnavailableError):
            counts = {}  # one worker's own would look like a reset
        yield from _counters(counts)
        yield from _histograms(counts)
        is_up = self._store_is_up()
        yield GaugeMetricFamily("interleave_store_up", "Whether the store takes writes.", is_up)
        yield from self._verdicts.get()


def _counters(counts: Counts) -> Iterator[Metric]:
    for name, (meaning, *labels) in _COUNTERS.items():
        family = CounterMetricFamily(f"interleave_{name}", meaning, labels=["experiment", *labels])
        for key in sorted(key for key in counts if key[0] == name):
            family.add_metric(list(map(str, key[1:])), counts[key])
        yield family


def _histograms(counts: Counts) -> Iterator[Metric]:
    for name, (meaning, label) in _HISTOGRAMS.items():
        family = HistogramMetricFamily(f"interleave_{name}", meaning, labels=["experiment", label])
        for key in sorted(key for key in counts if (key[0], key[-1]) == (name, _SUM)):
            sizes = (counts.get((*key[:-1], bucket), 0) for bucket in range(len(_BOUNDS)))
            buckets = zip(map(floatToGoString, _BOUNDS), accumulate(sizes), strict=True)
            family.add_metric(key[1:-1], list(buckets), counts[key])
        yield family


def _read_verdicts(experiments: Collection[Experiment]) -> list[Metric]:
    """From the store, so every server of an experiment gives the same values."""
    searches = GaugeMetricFamily(
        "interleave_searches", "Searches counted in this run.", labels=["experiment"]
    )
    verdicts = GaugeMetricFamily(
        "interleave_verdict", "1 for the present status.", labels=["experiment", "status"]
    )
    finals = GaugeMetricFamily(
        "interleave_verdict_final", "1 once it is safe to act on.", labels=["experiment"]
    )
    suspended = GaugeMetricFamily(
        "interleave_ranker_suspended", "1 past a guardrail.", labels=["experiment", "ranker"]
    )
    try:
        for experiment in experiments:
            report = experiment.report()
            searches.add_metric([experiment.name], report.searches)
            verdicts.add_metric([experiment.name, report.verdict.status], 1)
            finals.add_metric([experiment.name], report.verdict.final)
            for ranker in report.rankers:
                suspended.add_metric([experiment.name, ranker.name], ranker.suspended)
    except UnavailableError:
        return []
    return [searches, verdicts, finals, suspended]
