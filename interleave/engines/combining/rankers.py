"""Rankers of several engines, and rerankers on top of them, asked as one."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from interleave.engines.base import Failure, Fetched, Rankers, Request, milliseconds_since
from interleave.engines.breakers import Breakers
from interleave.engines.combining.rerank import Reranker
from interleave.engines.deadline import Calls, Replies
from interleave.engines.fields import CommonFields
from interleave.errors import InputError

T = TypeVar("T")


class CombinedRankers:
    """Each of `parts` holds some rankers of one engine; the first has the control, and its facets.

    A search asks each part once, as deep as the widest window on it, and all parts at once.
    """

    def __init__(
        self,
        parts: Sequence[Rankers],
        rerankers: Mapping[str, Reranker],
        fingerprints: Mapping[str, str],
    ) -> None:
        self.breakers = Breakers()
        self.fingerprints = fingerprints
        self._parts, self._rerankers = parts, rerankers
        self._part_of = {name: part for part in parts for name in part.fingerprints}
        for part in parts:
            part.breakers = self.breakers
        self._calls = Calls()
        self._common = CommonFields()

    def sources(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for sources in self._together([part.sources for part in self._parts]):
            found.update(sources)
        roots = {name: self._chain(name)[-1] for name in self.fingerprints}
        return {name: found[root] for name, root in roots.items() if root in found}

    def probe(self, request: Request, name: str) -> None:
        if name in self._rerankers:
            self._calls.start(name, math.inf, partial(self.fetch, request, [name]), SimpleQueue())
        elif probe := self._part_of[name].probe:
            probe(request, name)

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        needed: dict[Rankers, list[str]] = {self._parts[0]: []}
        for name in names:
            chain = self._chain(request.ranker_of(name))
            needed.setdefault(self._part_of[chain[-1]], []).extend([name, *chain[1:]])
        answers = self._together([partial(self._fetch, request, *each) for each in needed.items()])
        fetched = Fetched(aggregations=answers[0].aggregations)
        fields: dict[int, dict[str, Any]] = {}
        for part, answer in zip(needed, answers, strict=True):
            for name in names:
                if name in answer.failures:
                    fetched.failures[name] = answer.failures[name]
                elif name in answer.rankings:
                    ids = fetched.rankings[name] = answer.rankings[name][: request.k]
                    own = fields.setdefault(self._parts.index(part), {})
                    own.update((key, answer.fields.get(key, {})) for key in ids)
                    if name in answer.milliseconds:
                        fetched.milliseconds[name] = answer.milliseconds[name]
            fetched.total = max(fetched.total, answer.total)
        fetched.fields = self._blind_fields(fields)
        return fetched

    def _chain(self, name: str) -> list[str]:
        """The ranker, the one that it reranks, and so on down to one on an engine."""
        reranker = self._rerankers.get(name)
        return [name, *self._chain(reranker.base)] if reranker else [name]

    def _fetch(self, request: Request, part: Rankers, needed: list[str]) -> Fetched:
        rerankers = {
            name: each for name in needed if (each := self._rerankers.get(request.ranker_of(name)))
        }
        names = [name for name in dict.fromkeys(needed) if name not in rerankers]
        windows = [] if request.sort else [each.window for each in rerankers.values()]
        depth = max([request.k, *windows])
        try:
            fetched = part.fetch(replace(request, k=depth), names)
        except InputError as error:
            if part is self._parts[0]:
                raise
            # What the control's engine accepts is a fair search.
            fetched = Fetched(failures=dict.fromkeys(names, str(error)))
        bases = {each.base for each in rerankers.values()}
        for name in set(names) - bases if depth > request.k else ():
            fetched.milliseconds.pop(name, None)  # another's window must not get it suspended
        self._rerank_all(request, fetched, rerankers, names)
        return fetched

    def _rerank_all(
        self, request: Request, fetched: Fetched, rerankers: dict[str, Reranker], bases: list[str]
    ) -> None:
        def rerank(name: str) -> None:
            self._rerank(request, fetched, name)
            self._rerank_all(request, fetched, rerankers, [name])

        self._together([partial(rerank, n) for n, each in rerankers.items() if each.base in bases])

    def _rerank(self, request: Request, fetched: Fetched, name: str) -> None:
        ranker, request = request.put_to(name)
        reranker, breakers, started = self._rerankers[ranker], self.breakers, time.monotonic()
        base = reranker.base
        breakers.asked(name, started)
        try:
            if base in fetched.failures:
                reason = f"{base!r}, which it reranks, failed: {fetched.failures[base]}"
                raise Failure(reason, is_outage=base in breakers.outages())
            ids = fetched.rankings[base]
            if len(ids) > 1 and not request.sort:
                ids = reranker.reorder(request, ids, fetched.fields)
                breakers.answered(name, started, time.monotonic() - started)
        except Failure as failure:
            fetched.failures[name] = str(failure)
            breakers.failed(name, request.user or request.query, str(failure), failure.is_outage)
        else:
            fetched.rankings[name] = ids
            fetched.milliseconds[name] = fetched.milliseconds.get(base, 0) + milliseconds_since(
                started
            )
        finally:
            breakers.left(name, started)

    def _together(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Runs the first in this thread and the rest beside it. Each keeps its own deadline."""
        replies: Replies = SimpleQueue()
        for place, call in enumerate(calls[1:], 1):
            self._calls.start(place, math.inf, call, replies)
        results = [call() for call in calls[:1]]
        outcomes = dict(replies.get() for _ in calls[1:])
        for place, call in enumerate(calls[1:], 1):
            outcome = outcomes[place]
            if isinstance(outcome, Failure):  # it got no thread
                outcome = call()
            if isinstance(outcome, BaseException):
                raise outcome
            results.append(outcome)
        return results

    def _blind_fields(self, parts: dict[int, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """A field must also be of one type: a title in a list would give Solr away."""
        if len(parts) < 2:
            return next(iter(parts.values()), {})
        typed = {
            place: {key: _by_type(fields) for key, fields in results.items()}
            for place, results in parts.items()
        }
        merged: dict[str, Any] = {}
        for place in sorted(typed, reverse=True):
            merged |= typed[place]
        return {
            key: {name: value for (name, _), value in fields.items()}
            for key, fields in self._common.keep(merged, typed).items()
        }


def _by_type(fields: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    return {
        (name, "int" if type(value) is float else type(value).__name__): value
        for name, value in fields.items()
    }
