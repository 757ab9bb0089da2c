"""Where the lists of one request come from: an engine, functions, or the caller."""

import inspect
import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from interleave.engines.base import Fetched, Request
from interleave.engines.breakers import Breakers
from interleave.errors import InputError, unknown
from interleave.experiment.availability import CUT_OFF, Availability
from interleave.experiment.requests import SearchRequest
from interleave.merging.competitive_blocks import list_depth
from interleave.merging.team_draft import team_draft

RankerFunction = Callable[[Request], Iterable[Any]]

_log = logging.getLogger("interleave")


def top(name: str, ids: Iterable[Any], k: int) -> list[Any]:
    """The first `k` ids of one list, checked and without repeats, as any merge would take them."""
    return team_draft({name: ids, "": []}, k, 0).docs


def read_ids(name: str, ids: Any, k: int) -> list[Any]:
    """What a function returned, as a list that can be merged."""
    if type(ids) is list and set(map(type, ids)) <= {str}:
        return ids
    if inspect.iscoroutine(ids):
        ids.close()
        raise InputError("it returned a coroutine: await that, in an interleave.AsyncExperiment")
    return top(name, ids, list_depth(k))


def is_async(function: Any, test: Callable[[Any], bool] = inspect.iscoroutinefunction) -> bool:
    while isinstance(function, partial):
        function = function.func
    return test(function) or test(type(function).__call__)


class FunctionRankers:
    """Calls the rankers in turn, in the caller's thread. Each must keep its own deadline."""

    probe = None

    def __init__(self, functions: Mapping[str, Callable[[Request], Any]]) -> None:
        for name, function in functions.items():
            if not callable(function):
                raise InputError(f"rankers: {name!r} must be a function from a request to ids")
            self._admit(name, function)
        self._functions = dict(functions)
        self.breakers = Breakers()
        self.fingerprints = dict.fromkeys(functions, "")

    def sources(self) -> Mapping[str, str]:
        return {}

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        fetched, breakers = Fetched(), self.breakers
        for name in names:
            started = time.monotonic()
            breakers.asked(name, started)
            try:
                ids = read_ids(name, self._functions[name](request), request.k)
            except Exception as error:
                fetched.failures[name] = self._fail(
                    name, request, error, time.monotonic() - started
                )
            else:
                seconds = time.monotonic() - started
                breakers.answered(name, started, seconds)
                self._add(fetched, name, ids, seconds)
            finally:
                breakers.left(name, started)
        return fetched

    def _admit(self, name: str, function: object) -> None:
        if is_async(function) or is_async(function, inspect.isasyncgenfunction):
            raise InputError(f"rankers: {name!r} is async, so use interleave.AsyncExperiment")

    def _add(self, fetched: Fetched, name: str, ids: list[Any], seconds: float) -> None:
        fetched.rankings[name], fetched.milliseconds[name] = ids, round(seconds * 1000)
        fetched.total = max(fetched.total, len(ids))

    def _fail(self, name: str, request: Request, error: Exception, seconds: float) -> str:
        """Tells the log and the breaker, and gives the reason."""
        _log.error("ranker %r failed", name, exc_info=error)
        reason, searcher = f"{type(error).__name__}: {error}", request.user or request.query
        self.breakers.failed(name, searcher, reason, isinstance(error, OSError), seconds)
        return reason


class Lists:
    """The lists that one request may draw on. Each is fetched at most once."""

    def __init__(
        self, request: SearchRequest, among: Collection[str], source: Availability | None
    ) -> None:
        self.among = among
        self.depth = request.offset + request.k
        self.fetched = Fetched()
        self.suspended: Collection[str] = ()
        self._request = request
        self._source = source

    @classmethod
    def given(
        cls, request: SearchRequest, rankings: Mapping[str, Any], known: Collection[str] | None
    ) -> "Lists":
        """Without `known`, any names will do."""
        if not isinstance(rankings, Mapping) or not rankings:
            raise InputError("rankings: give at least one ranker's name with its list of ids")
        lists = cls(request, rankings.keys(), None)
        for name, ids in rankings.items():
            if known is not None and name not in known:
                raise unknown("ranker in rankings:", name, known)
            if ids is None:
                lists.fetched.failures[name] = "the caller had no list"
            else:
                deep = type(ids) is list
                lists.fetched.rankings[name] = ids if deep else top(name, ids, 10 * lists.depth)
        if not lists.fetched.rankings:
            raise InputError("rankings: every list is null, so there is nothing to show")
        return lists

    def of(self, names: Sequence[str], may_shed: bool = False) -> dict[str, list[Any]]:
        """The lists of those rankers that answered. With `may_shed` it may raise BusyError."""
        have = self.fetched
        wanted = [name for name in names if name not in have.rankings and name not in have.failures]
        if wanted and self._source:
            self._add(self._source.fetch(self._question(), wanted, may_shed))
        return {name: have.rankings[name] for name in names if name in have.rankings}

    def any_of(self, preferred: Sequence[str]) -> str | None:
        """A ranker that answers: one already in hand, or else the first that has not failed."""
        have, source = self.fetched, self._source
        names = [name for name in (*preferred, *self.among) if name in self.among]
        in_hand = next((name for name in names if name in have.rankings), None)
        if in_hand or not source:
            return in_hand
        outages = source.breakers.outages()
        names = [name for name in names if have.failures.get(name, CUT_OFF).startswith(CUT_OFF)]
        names.sort(key=self.suspended.__contains__)
        if found := self.of([name for name in names if name not in outages][:1]):
            return next(iter(found))
        for name in [name for name in names if name in outages][:1]:
            self._add(source.insist(self._question(), name))
            if name in have.rankings:
                have.failures.pop(name, None)
        return next(iter(have.rankings), None)

    def _question(self) -> Request:
        asked = self._request
        return Request(asked.query, asked.user, self.depth, asked.params, asked.sort, asked.context)

    def _add(self, more: Fetched) -> None:
        have = self.fetched
        have.rankings |= more.rankings
        have.failures |= more.failures
        have.milliseconds |= more.milliseconds
        have.fields = more.fields | have.fields if have.fields else more.fields
        have.total = max(have.total, more.total)
        have.aggregations = have.aggregations or more.aggregations
