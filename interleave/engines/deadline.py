"""Runs calls side by side, so that a search can stop waiting whatever they are stuck on.

A socket's timeout is no deadline: it covers neither a name look-up nor a reply that trickles in.
"""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import TypeVar

from interleave.engines.base import Failure

Result = TypeVar("Result")

MAX_OVERDUE = 16  # abandoned calls that one target may hold before it takes no more


class Calls:
    """The calls under way to each target. One that is stuck cannot hold up another.

    Each call has a daemon thread. An executor's threads would not do: Python waits for them
    before it exits, and after a fork the executor counts on threads that are gone.
    """

    def __init__(self) -> None:
        self._deadlines: dict[Hashable, list[float]] = {}
        self._lock = threading.Lock()

    def start(
        self, target: Hashable, deadline: float, call: Callable[[], Result]
    ) -> Future[Result]:
        """`deadline` is when the caller will stop waiting, by time.monotonic."""
        future: Future[Result] = Future()
        now = time.monotonic()
        with self._lock:
            deadlines = self._deadlines.setdefault(target, [])
            if sum(each < now for each in deadlines) >= MAX_OVERDUE:
                future.set_exception(Failure("not asked: too many earlier calls are still stuck"))
                return future
            deadlines.append(deadline)

        def leave(_: Future[Result]) -> None:
            with self._lock:
                deadlines.remove(deadline)

        future.add_done_callback(leave)
        try:
            threading.Thread(
                target=_run, args=(call, future), name="interleave-engine", daemon=True
            ).start()
        except RuntimeError:
            future.set_exception(Failure("not asked: the process cannot start another thread"))
        return future


def time_until(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())


def _run(call: Callable[[], Result], future: Future[Result]) -> None:
    try:
        future.set_result(call())
    except Exception as error:
        future.set_exception(error)
