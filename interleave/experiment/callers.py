"""Lets a coroutine await blocking code, and that code await on the coroutine's behalf.

Each call has a thread to itself, so that none queues behind another that waits for a ranker.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from interleave.engines.base import Failure
from interleave.engines.deadline import Calls, Reply
from interleave.errors import UnavailableError

T = TypeVar("T")

_threads = Calls()
_caller: ContextVar["Caller"] = ContextVar("caller")


class _Errand(NamedTuple):
    begin: Callable[[], Awaitable[Any]]


class Caller:
    """The task that awaits one blocking call."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._inbox: asyncio.Queue[Any] = asyncio.Queue()
        self._outbox: SimpleQueue[Any] = SimpleQueue()

    async def run(
        self,
        call: Callable[[], T],
        threads: Calls = _threads,
        target: Hashable = None,
        deadline: float = math.inf,
    ) -> T:
        """If this is cancelled, `call` runs on until it ends or uses `in_callers_task`."""
        context = copy_context()
        context.run(_caller.set, self)
        threads.start(target, deadline, partial(context.run, call), self)
        try:
            while isinstance(outcome := await self._inbox.get(), _Errand):
                self._outbox.put(await outcome.begin())
        finally:
            self._outbox.put(_GoneError())
        if isinstance(outcome, Failure):  # it got no thread
            raise UnavailableError(str(outcome))
        if isinstance(outcome, BaseException):
            raise outcome
        result: T = outcome
        return result

    def put(self, reply: Reply) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, reply[1])

    def wait_for(self, begin: Callable[[], Awaitable[T]]) -> T:
        self.put((None, _Errand(begin)))
        if isinstance(outcome := self._outbox.get(), _GoneError):
            self._outbox.put(outcome)  # it stays gone
            raise _GoneError
        result: T = outcome
        return result


class _GoneError(Exception):
    """The caller waits no longer."""


def in_callers_task(begin: Callable[[], Awaitable[T]]) -> T:
    """From within `Caller.run`'s thread: blocks while the caller awaits `begin()`."""
    return _caller.get().wait_for(begin)
