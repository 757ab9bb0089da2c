"""Tries an experiment's rankers before any searcher meets them."""

import time
from collections.abc import Callable, Sequence
from itertools import combinations
from statistics import fmean, median

from msgspec import Struct

from interleave.engines.base import Fetched

Fetch = Callable[[str, list[str]], Fetched]  # (query, rankers)
_Lists = dict[str, list[str]]  # one ranker's ids, for each query that it answered

_GIVE_UP_AFTER = 3  # failures, with no answer yet
_BARELY_DIFFER = 0.9


class RankerTrial(Struct):
    name: str
    answered: int
    failed: int
    empty: int
    median_ms: float | None
    error: str | None


class PairTrial(Struct):
    """Shares of the queries for which either ranker found something."""

    a: str
    b: str
    queries: int
    identical: float
    same_first: float
    overlap: float  # of the longer list, the mean share that the other holds too


class Refinement(Struct):
    name: str  # page 2, sort or filter
    tried: str | None  # None if nothing was found to try it with
    failures: dict[str, str]  # per ranker


class Trial(Struct):
    rankers: list[RankerTrial]
    pairs: list[PairTrial]
    warnings: list[str]
    refinements: list[Refinement] = []

    @property
    def ok(self) -> bool:
        broken = any(each.failures for each in self.refinements)
        return not (broken or any(ranker.failed for ranker in self.rankers))


def try_rankers(
    fetch: Fetch, names: Sequence[str], queries: Sequence[str]
) -> tuple[Trial, dict[str, list[str]]]:
    """Also gives the queries that each ranker answered, first those with the longest lists."""
    trial, lists = Trial([], [], []), {}
    for name in names:
        result, lists[name] = _try_ranker(fetch, name, queries)
        trial.rankers.append(result)
        if result.answered and result.empty == result.answered:
            trial.warnings.append(f"{name} found nothing for any query: check its field names")
        elif result.answered > 2 and len(set(map(tuple, lists[name].values()))) == 1:
            trial.warnings.append(f"{name} gives one list for every query: is {{{{query}}}} in it?")
    for a, b in combinations(names, 2):
        if pair := _compare(a, b, lists[a], lists[b]):
            trial.pairs.append(pair)
            if pair.identical >= _BARELY_DIFFER:
                trial.warnings.append(
                    f"{a} and {b} give the same list for {pair.identical:.0%} of these queries: "
                    "such searches are ties, so a verdict will be slow"
                )
    return trial, {name: _longest_first(lists[name]) for name in names}


def _longest_first(lists: _Lists) -> list[str]:
    return sorted(lists, key=lambda query: -len(lists[query]))


def _try_ranker(fetch: Fetch, name: str, queries: Sequence[str]) -> tuple[RankerTrial, _Lists]:
    fetch(queries[0], [name])  # the first search also pays for a connection and cold caches
    lists: _Lists = {}
    times, errors = [], []
    for query in queries:
        start = time.perf_counter()
        fetched = fetch(query, [name])
        if name in fetched.failures:
            errors.append(fetched.failures[name])
            if len(errors) == _GIVE_UP_AFTER and not lists:
                break
        else:
            times.append((time.perf_counter() - start) * 1000)
            lists[query] = fetched.rankings[name]
    empty = sum(not ids for ids in lists.values())
    typical = round(median(times), 2) if times else None
    return RankerTrial(
        name, len(lists), len(errors), empty, typical, next(iter(errors), None)
    ), lists


def _compare(a: str, b: str, lists_a: _Lists, lists_b: _Lists) -> PairTrial | None:
    both = [(ids, lists_b[query]) for query, ids in lists_a.items() if query in lists_b]
    both = [(x, y) for x, y in both if x or y]
    if not both:
        return None
    return PairTrial(
        a,
        b,
        len(both),
        identical=fmean(x == y for x, y in both),
        same_first=fmean(x[:1] == y[:1] for x, y in both),
        overlap=fmean(len(set(x) & set(y)) / max(len(x), len(y)) for x, y in both),
    )
