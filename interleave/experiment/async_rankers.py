"""Ranker functions that run side by side, on the loop of whoever searches."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from interleave.engines.base import Failure, Fetched, Request
from interleave.engines.breakers import Breakers
from interleave.engines.deadline import Calls
from interleave.errors import InputError
from interleave.experiment.callers import Caller, in_callers_task
from interleave.experiment.function_rankers import FunctionRankers, is_async, read_ids

AsyncRankerFunction = Callable[[Request], Awaitable[Iterable[Any]] | Iterable[Any]]

_Task = asyncio.Task[tuple[list[Any], float]]  # the ids, and the seconds that they took
_HASTY = 0.1  # seconds; a search given up sooner, as for the next keystroke, blames no ranker


class AsyncRankers(FunctionRankers):
    """An `async def` ranker gets a task, and a plain one a thread. All have `seconds` to answer."""

    def __init__(self, functions: Mapping[str, AsyncRankerFunction], seconds: float) -> None:
        self._on_loop: set[str] = set()
        super().__init__(functions)
        # A busy loop delays every call at once, which is no sign that a ranker hangs.
        self.breakers = Breakers(least_stuck=seconds / 2, is_awaited=True)
        self._seconds = seconds
        self._threads = Calls()
        self._tasks: set[_Task] = set()  # a loop keeps only weak references

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        return in_callers_task(partial(self._gather, request, names))

    def _admit(self, name: str, function: object) -> None:
        if is_async(function, inspect.isasyncgenfunction):
            raise InputError(f"rankers: {name!r} must return its ids as a list, not yield them")
        if is_async(function):
            self._on_loop.add(name)

    async def _gather(self, request: Request, names: Sequence[str]) -> Fetched:
        fetched, started = Fetched(), time.monotonic()
        tasks = {name: self._start(name, request, started) for name in names}
        try:
            await asyncio.wait(tasks.values(), timeout=self._seconds)
        except asyncio.CancelledError:
            self._blame_stragglers(request, tasks, time.monotonic() - started)
            raise
        finally:
            late = [name for name, task in tasks.items() if task.cancel()]
            for name in names:
                self.breakers.left(name, started)
        for name, task in tasks.items():
            if name in late or task.cancelled():
                reason = f"no answer within {self._seconds * 1000:.0f} ms"
                reason = fetched.failures[name] = reason if name in late else "it was cancelled"
                self._note_stall(name, request, reason, time.monotonic() - started)
            elif isinstance(error := task.exception(), Failure):
                fetched.failures[name] = str(error)
            else:
                self._add(fetched, name, *task.result())
        return fetched

    def _start(self, name: str, request: Request, started: float) -> _Task:
        self.breakers.asked(name, started)
        task = asyncio.create_task(self._ask(name, request, started), name=f"ranker {name}")
        self._tasks.add(task)
        task.add_done_callback(self._release)
        return task

    def _release(self, task: _Task) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # or asyncio would log it again, if the search has gone

    async def _ask(self, name: str, request: Request, started: float) -> tuple[list[Any], float]:
        """Tells the breaker at once, without waiting for the rivals."""
        began = time.monotonic()
        try:
            ids = read_ids(name, await self._call(name, request), request.k)
        except Exception as error:
            raise Failure(self._fail(name, request, error, time.monotonic() - began)) from None
        seconds = time.monotonic() - began
        if seconds <= self._seconds:  # a ranker may hold off being cancelled
            self.breakers.answered(name, started, seconds)
        return ids, seconds

    async def _call(self, name: str, request: Request) -> Any:
        ranker, request = request.put_to(name)
        function = self._functions[ranker]
        if ranker in self._on_loop:
            return await function(request)

        def call() -> Any:
            ids = function(request)  # a lambda may return a coroutine, and a generator may block
            return ids if inspect.isawaitable(ids) else read_ids(name, ids, request.k)

        ids = await Caller().run(call, self._threads, name, time.monotonic() + self._seconds)
        return await ids if inspect.isawaitable(ids) else ids

    def _blame_stragglers(self, request: Request, tasks: dict[str, _Task], waited: float) -> None:
        """Callers who give up before our deadline would otherwise hide a hang from the breaker."""
        if waited > _HASTY and any(task.done() for task in tasks.values()):
            for name, task in tasks.items():
                if not task.done() and waited > self.breakers.patience(name):
                    self._note_stall(name, request, "searchers give up waiting for it", waited)

    def _note_stall(self, name: str, request: Request, reason: str, seconds: float) -> None:
        self.breakers.failed(name, request.user or request.query, reason, True, seconds, hangs=True)
