"""Folds the logs in the service's main process, so that workers spend their time on requests."""

import logging
import threading
import time
from collections.abc import Collection
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

from interleave.errors import UnavailableError
from interleave.statistics.calendar import microseconds
from interleave.stores.follower import Follower
from interleave.stores.state import read_state
from interleave.stores.store import Store

_PAUSE = 0.2  # seconds


class Folding:
    """A thread for each experiment."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._threads: dict[str, tuple[threading.Thread, threading.Event]] = {}

    def follow(self, experiments: Collection[str]) -> None:
        """Folds these from now on, and no others."""
        for name in self._threads.keys() - set(experiments):
            self._threads.pop(name)[1].set()
        for name in set(experiments) - self._threads.keys():
            store, stop = Store(self._location, name), threading.Event()
            if not store.in_memory:
                thread = threading.Thread(None, _follow, "interleave-fold", (store, stop))
                thread.daemon = True
                thread.start()
                self._threads[name] = thread, stop

    def close(self) -> None:
        threads = [thread for thread, _ in self._threads.values()]
        self.follow(())
        for thread in threads:
            thread.join(1)


def _follow(store: Store, stop: threading.Event) -> None:
    follower = Follower(store, partial(datetime.now, UTC), lambda _: None, in_step=False)
    took = 0.0
    with closing(store):
        # Very large tallies are slow to save, however few the events.
        while not stop.wait(min(max(_PAUSE, took), 5)):
            began = time.thread_time()
            try:
                with store.reading() as repository:
                    setup = read_state(repository.head().state).setup
                if setup:
                    follower.catch_up(setup)
                    follower.trim(setup, microseconds(datetime.now(UTC)))
            except UnavailableError as error:
                logging.getLogger("interleave").debug("the fold will try again: %s", error)
            took = time.thread_time() - began
