"""The options that every simulation takes: how much to play, and who hears of its progress."""

import secrets
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from interleave.errors import InputError

MAX_STEPS = 10**12
MAX_RUNS = 100_000
MAX_WORKERS = 1024
MAX_WAITING = 10**7  # observations on their way, at about 32 bytes each

Progress = Callable[[float], None]


def read_effort(steps: Any, runs: Any, seed: Any, workers: Any) -> tuple[int, int, int, int]:
    """The same, checked: with a seed drawn if there is none, and the workers as joblib's jobs."""
    steps, runs = whole("steps", steps, 1, MAX_STEPS), whole("runs", runs, 1, MAX_RUNS)
    seed = secrets.randbelow(10**6) if seed is None else whole("seed", seed, 0, 2**64 - 1)
    jobs = -1 if workers is None else whole("workers", workers, 1, MAX_WORKERS)
    return steps, runs, seed, jobs


class Meter:
    """Adds up the workers' steps, and stops them once nobody waits for their results."""

    def __init__(self, progress: Progress | None = None, total: int = 1) -> None:
        self._progress, self._total, self._done = progress, total, 0
        self._lock = threading.Lock()
        self._closed = False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Meter, ()  # a copy in another process can tell nobody

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True

    def advance(self, steps: int) -> None:
        if self._closed:
            raise InterruptedError
        if self._progress:
            with self._lock:
                self._done += steps
                self._progress(self._done / self._total)


def whole(name: str, value: Any, low: int, high: int) -> int:
    value = plain(value)
    if not (isinstance(value, int | float) and low <= value <= high and value == int(value)):
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
