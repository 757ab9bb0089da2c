"""Keeps probes and scrapes from piling up on a store that is stuck."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Polled(Generic[T]):
    """A value that is read from the store by one thread at a time, however many ask for it."""

    def __init__(self, read: Callable[[], T], stuck: T, timeout: float, reuse: float = 0) -> None:
        """`stuck` stands in for a read that outlasts `timeout`. A value serves for `reuse` s."""
        self._read = read
        self._stuck = self._value = stuck
        self._timeout = timeout
        self._reuse = reuse
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._began = 0.0
        self._has_read = False

    def get(self) -> T:
        """Only the caller who starts a read waits for it, once there is an earlier value."""
        with self._lock:
            now, thread = time.monotonic(), self._thread
            if thread is None or (not thread.is_alive() and now >= self._began + self._reuse):
                self._thread = thread = threading.Thread(target=self._refresh, daemon=True)
                self._began = now
                thread.start()
            elif self._has_read and now < self._began + self._timeout:
                return self._value
        thread.join(max(0, self._began + self._timeout - now))
        return self._stuck if thread.is_alive() else self._value

    def _refresh(self) -> None:
        value = self._stuck
        try:
            value = self._read()
        finally:
            self._value, self._has_read = value, True
