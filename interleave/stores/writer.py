"""Lets waiting requests share one commit, and keeps a stuck store from holding them."""

import os
import threading
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from interleave.errors import UnavailableError
from interleave.stores.admission import Batch, Job, Look, Record
from interleave.stores.state import State
from interleave.stores.store import Store

_LARGEST_BATCH = 256
_PUBLIC_EVENTS = 640  # sent without the token, in one batch
_LEAST_WEIGHT = 20  # in events, of a request that names a search with many
_IDLE_SECONDS = 2.0

T = TypeVar("T")


class _Waiter:
    __slots__ = ("done", "job", "result")

    def __init__(self, job: Job[Any]) -> None:
        self.job = job
        self.result: Any = None
        self.done = threading.Lock()  # several times cheaper than an Event
        self.done.acquire()


class Writer:
    """One thread runs the jobs in batches. A store in memory cannot stall, so it needs none."""

    def __init__(self, store: Store, clock: Callable[[], datetime]) -> None:
        self._store = store
        self._clock = clock
        # What the latest batch saw. Requests read these without a lock: they are only swapped.
        self.state = State()
        self.position = 0
        self.time = clock()
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._changed = threading.Condition(threading.Lock())
        self._waiting: list[_Waiter] = []
        self._alive = self._busy = self._stalled = False

    def submit(self, job: Job[T], timeout: float) -> T:
        """Returns once the job's events are on disk."""
        if self._process != os.getpid():
            self._reset()  # threads do not survive a fork
        waiter = _Waiter(job)
        if self._store.in_memory:
            with self._changed:
                self._commit([waiter], isinstance(job, Look), take=False)
        else:
            self._hand_over(waiter, timeout)
        if isinstance(waiter.result, Exception):
            try:
                raise waiter.result
            finally:
                waiter.result = None  # or a cycle keeps the refused request in memory
        result: T = waiter.result
        return result

    def _hand_over(self, waiter: _Waiter, timeout: float) -> None:
        with self._changed:
            if self._stalled and self._busy:
                raise UnavailableError("the store is not answering")
            self._waiting.append(waiter)
            if not self._alive:
                threading.Thread(target=self._drain, name="interleave-writer", daemon=True).start()
                self._alive = True
            elif not self._busy:
                self._changed.notify()
        if not waiter.done.acquire(timeout=timeout):
            with self._changed:
                self._stalled = True
                if waiter in self._waiting:
                    self._waiting.remove(waiter)
            raise UnavailableError(f"the store did not answer within {timeout:g} s")

    def _drain(self) -> None:
        while (only_looks := self._await_jobs()) is not None:
            waiters: list[_Waiter] = []
            self._attempt(waiters, only_looks, take=True)
            self._busy = False
            for waiter in waiters:
                waiter.done.release()

    def _await_jobs(self) -> bool | None:
        """Whether they only read. None ends the thread, so that none is left behind."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, _IDLE_SECONDS)
            self._alive = self._busy = bool(self._waiting)
            return all(type(each.job) is Look for each in self._waiting) if self._alive else None

    def _attempt(self, waiters: list[_Waiter], only_looks: bool, take: bool) -> None:
        try:
            self._commit(waiters, only_looks, take)
            self._stalled = False
        except Exception as error:
            if take and not waiters:
                waiters += self._take(only_looks)
            if len(waiters) > 1 and not isinstance(error, UnavailableError):
                for waiter in waiters:  # one bad job must not sink the rest
                    self._attempt([waiter], only_looks, take=False)
                return
            for waiter in waiters:
                waiter.result = error

    def _commit(self, waiters: list[_Waiter], only_looks: bool, take: bool) -> None:
        store = self._store
        with store.reading() if only_looks else store.appending() as repository:
            if take:  # only now, so that a job whose caller gave up meanwhile is never logged
                waiters += self._take(only_looks)
            jobs = [waiter.job for waiter in waiters]
            now = self._clock()
            batch = Batch(repository, store.experiment, now, jobs)
            for waiter in waiters:
                waiter.result = batch.run(waiter.job)
            batch.save()
        self.state, self.position, self.time = batch.state, batch.position, now

    def _take(self, only_looks: bool) -> list[_Waiter]:
        with self._changed:
            taken: list[_Waiter] = []
            left: list[_Waiter] = []
            room = _PUBLIC_EVENTS
            for waiter in self._waiting:
                job = waiter.job
                fits = len(taken) < _LARGEST_BATCH and (type(job) is Look or not only_looks)
                if fits and type(job) is Record and not job.trusted:
                    # Searches go past what strangers send, however much of it there is.
                    fits, room = room > 0, room - max(len(job.events), _LEAST_WEIGHT)
                (taken if fits else left).append(waiter)
            self._waiting[:] = left
            return taken
