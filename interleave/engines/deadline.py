"""Runs calls side by side and stops waiting at a deadline, whatever they are stuck on.

A socket's timeout is no deadline: it covers neither a name look-up nor a reply that trickles in.
"""

import threading
import time
from collections.abc import Callable, Hashable
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Lane = TypeVar("Lane", bound=Hashable)
Result = TypeVar("Result")

MAX_OVERDUE = 16  # abandoned calls that one lane may hold before it takes no more


class _Worker(threading.Thread):
    """A daemon, unlike an executor's threads, so that a stuck call cannot hold up an exit."""

    def __init__(self) -> None:
        super().__init__(name="interleave-engine", daemon=True)
        self.jobs: SimpleQueue[Callable[[], Callable[[], None]]] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while True:
            deliver = self.jobs.get()()
            _idle.append(self)  # first, so that the caller's next search finds it idle
            deliver()


_idle: list[_Worker] = []


def _idle_worker() -> _Worker:
    try:
        while not (worker := _idle.pop()).is_alive():  # a fork leaves threads behind
            pass
    except IndexError:
        return _Worker()
    return worker


class Track(Generic[Lane]):
    """The calls under way in each lane. One stuck lane cannot use up another's threads."""

    def __init__(self) -> None:
        self._deadlines: dict[Lane, list[float]] = {}
        self._lock = threading.Lock()

    def enter(self, lane: Lane, deadline: float) -> bool:
        now = time.monotonic()
        with self._lock:
            deadlines = self._deadlines.setdefault(lane, [])
            if sum(each < now for each in deadlines) >= MAX_OVERDUE:
                return False
            deadlines.append(deadline)
            return True

    def leave(self, lane: Lane, deadline: float) -> None:
        with self._lock:
            self._deadlines[lane].remove(deadline)


class Race(Generic[Lane, Result]):
    """The calls of one search."""

    def __init__(self, track: Track[Lane], deadline: float) -> None:
        self._track, self._deadline = track, deadline
        self._finished: SimpleQueue[tuple[Lane, Result | Exception]] = SimpleQueue()

    def start(self, lane: Lane, call: Callable[[], Result]) -> bool:
        """False if the lane is too full of abandoned calls."""
        if not self._track.enter(lane, self._deadline):
            return False

        def job() -> Callable[[], None]:
            outcome: Result | Exception
            try:
                outcome = call()
            except Exception as error:
                outcome = error
            self._track.leave(lane, self._deadline)
            return lambda: self._finished.put((lane, outcome))

        _idle_worker().jobs.put(job)
        return True

    def next(self, until: float) -> tuple[Lane, Result | Exception] | None:
        """The next call to finish, with what it gave or raised; None if the time runs out."""
        try:
            return self._finished.get(timeout=max(0.0, until - time.monotonic()))
        except Empty:
            return None
