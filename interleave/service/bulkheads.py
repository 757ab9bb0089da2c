"""Gives each kind of work a share of a worker's threads, so that searches always find one."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from werkzeug.exceptions import ServiceUnavailable

T = TypeVar("T")


class Bulkhead:
    """`with bulkhead:` takes one of its places, or raises a 503 at once."""

    def __init__(self, work: str, size: int, timeout: float | None = None) -> None:
        """Without a `timeout`, the work must bound its own waits."""
        self.size = size
        self._work = work
        self._timeout = timeout
        self._places = [None] * size  # a list needs no lock
        self._threads = ThreadPoolExecutor(size, "interleave-bulkhead")

    def __enter__(self) -> None:
        try:
            self._places.pop()
        except IndexError:
            message = f"too many {self._work} at once; try again"
            raise ServiceUnavailable(message, retry_after=1) from None

    def __exit__(self, *_: object) -> None:
        self._places.append(None)

    def run(self, work: Callable[[], T]) -> T:
        """Work that outlasts the timeout gets a 503, and keeps its place until it ends."""
        if self._timeout is None:
            with self:
                return work()

        def work_and_leave() -> T:
            try:
                return work()
            finally:
                self.__exit__()

        self.__enter__()
        future = self._threads.submit(copy_context().run, work_and_leave)
        if wait([future], self._timeout).not_done:
            message = f"not done within {self._timeout:g} s; try again"
            raise ServiceUnavailable(message, retry_after=1)
        return future.result()

    def stream(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Keeps a place until the client has read all, or has left.

        The first chunk is read now, while a failing store can still set the status.
        """

        def streaming(rest: Iterator[bytes]) -> Iterator[bytes]:
            with self:
                first = READING.run(lambda: next(rest, b""))
                yield b""
                yield first
                yield from rest

        started = streaming(iter(chunks))
        next(started)
        return started


FEEDBACK = Bulkhead("events", 128)
STRANGERS = Bulkhead("events without the token", 128)
READING = Bulkhead("reports and pages", 16, timeout=20)
STEERING = Bulkhead("controls", 16, timeout=10)
SESSIONS = Bulkhead("checks of a session", 16, timeout=5)
MAINTENANCE = Bulkhead("removals of users", 2, timeout=60)
DOWNLOADS = Bulkhead("downloads", 4)
SLOW_UPLOADS = Bulkhead("slow uploads", 16)
DIRECT_READS = 64  # bodies that are read without a timeout
# The pipeline sheds to the control long before this; it is for when the control is slow too.
ENGINE_SEARCHES = 256  # per experiment

_ALL = FEEDBACK, STRANGERS, READING, STEERING, SESSIONS, MAINTENANCE, DOWNLOADS, SLOW_UPLOADS
_WITHOUT_ENGINE = 64  # for /select and /interleave, which wait only for the store, and briefly
_FEW_EVENTS = 20
_EVENTS_PER_SECOND = 2000  # in strangers' larger batches
_SPARE_ENGINES = 1  # for an experiment that a reload adds


def for_engine() -> Bulkhead:
    """Each experiment has its own, so that one slow engine holds up no other."""
    return Bulkhead("searches on this experiment", ENGINE_SEARCHES)


def threads_for(engines: int) -> int:
    """The most that a worker may need. Each starts only when all the others are busy."""
    others = DIRECT_READS + sum(each.size for each in _ALL)
    return others + _WITHOUT_ENGINE + ENGINE_SEARCHES * (engines + _SPARE_ENGINES)


class Pace:
    """Takes strangers' batches in turn, so that they neither swell a worker nor outrun the fold.

    A browser sends a few events at a time, and never waits here.
    """

    def __init__(self) -> None:
        self._waiting = Bulkhead("batches of events without the token", 8)
        self._turn = threading.Lock()
        self._due = 0.0

    def run(self, sent: int, record: Callable[[], int]) -> int:
        """`record` gives how many events it accepted, and the next batch waits for those."""
        if sent <= _FEW_EVENTS:
            return record()
        with self._waiting, self._turn:
            time.sleep(max(0, self._due - time.monotonic()))
            accepted = record()
            self._due = time.monotonic() + accepted / _EVENTS_PER_SECOND
            return accepted
