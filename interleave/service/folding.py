"""Folds the logs in the service's main process, so that workers spend their time on requests."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial

from interleave.errors import UnavailableError
from interleave.stores.follower import Follower
from interleave.stores.state import read_state
from interleave.stores.store import Store

_PAUSE = 0.2  # seconds


@contextmanager
def folding(location: str, experiments: Iterable[str]) -> Iterator[None]:
    stop = threading.Event()
    stores = [Store(location, name) for name in experiments]
    threads = [
        threading.Thread(None, _follow, "interleave-fold", (store, stop), daemon=True)
        for store in stores
        if not store.in_memory
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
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
            except UnavailableError as error:
                logging.getLogger("interleave").debug("the fold will try again: %s", error)
            took = time.thread_time() - began
