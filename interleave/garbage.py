"""Spares the garbage collector's passes over objects that hold few cycles."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_seldom() -> None:
    """Only for our own processes, the commands and the workers. A collection stalls all threads."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # spares the last collection, as the process ends


@contextmanager
def without_collections() -> Iterator[None]:
    """For building one large thing, which the collector would walk again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
