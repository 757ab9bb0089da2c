"""What it takes to run a kernel live: lists for its arrays, and a generator for each seed."""

from itertools import chain, count
from typing import Any

import numpy as np

_STREAM = 0x5851F42D4C957F2D14057B7EF767814F  # PCG's default increment
_SPREAD = 0x9E3779B97F4A7C15F39CC0605CEDC835  # carries a small seed into all 128 bits of state


def as_lists(state: Any) -> Any:
    """A named tuple with lists for its arrays, which Python indexes three times faster."""
    if hasattr(state, "_make"):
        return state._make(map(as_lists, state))
    return state.tolist() if isinstance(state, np.ndarray) else state


class Reseeder:
    """One generator, wound to each new seed: building another would take ten times longer."""

    def __init__(self) -> None:
        self._bits = np.random.PCG64(0)
        self._rng = np.random.Generator(self._bits)
        self._state: Any = self._bits.state
        self._position = self._state["state"]
        self._position["inc"] = _STREAM

    def seeded(self, seed: int) -> np.random.Generator:
        self._position["state"] = seed * _SPREAD % (1 << 128)
        self._bits.state = self._state
        return self._rng


class BulkDraws:
    """Stands in for a generator, whose uniform draws are several times quicker in bulk."""

    def __init__(self, rng: np.random.Generator, size: int) -> None:
        batches = (rng.random(size).tolist() for _ in count())
        self.random, self.beta = chain.from_iterable(batches).__next__, rng.beta
