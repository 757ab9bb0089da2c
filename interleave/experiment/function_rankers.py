"""Rankers that are Python functions."""

import inspect
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from interleave.engines.base import Fetched, Request
from interleave.engines.breakers import Breakers
from interleave.errors import InputError
from interleave.merging.competitive_blocks import list_depth
from interleave.merging.team_draft import top

RankerFunction = Callable[[Request], Iterable[Any]]

_log = logging.getLogger("interleave")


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
            ranker, own = request.put_to(name) if request.settings else (name, request)
            breakers.asked(name, started)
            try:
                ids = read_ids(name, self._functions[ranker](own), request.k)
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
