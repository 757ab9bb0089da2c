"""A number of a ranker that may be tuned, and the places along its range."""

from functools import lru_cache
from math import floor, isfinite, log, log10
from typing import Literal

from msgspec import Struct

MAX_KNOBS = 20
PLACES = 1000  # a knob's range is cut into so many steps, even on its own scale


class Knob(Struct, frozen=True, forbid_unknown_fields=True):
    """Place 0 is `low`, and place `PLACES` is `high`.

    >>> Knob(start=1, low=0.01, high=100, scale="log").value(750)
    10.0
    """

    start: float
    low: float
    high: float
    scale: Literal["linear", "log"] = "linear"

    def __post_init__(self) -> None:
        if not (isfinite(self.high - self.low) and isfinite(self.start)):
            raise ValueError("start, low and high must be finite numbers")
        if self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")
        if not self.low <= self.start <= self.high:
            raise ValueError(f"start ({self.start:g}) must be from {self.low:g} to {self.high:g}")
        if self.scale == "log" and self.low <= 0:
            raise ValueError(f"on a log scale low must be above 0, not {self.low:g}")

    def place(self, value: float) -> float:
        if self.scale == "log":
            return PLACES * (log(value) - log(self.low)) / (log(self.high) - log(self.low))
        return PLACES * ((value - self.low) / (self.high - self.low))

    def value(self, place: float) -> float:
        """With no more digits than tell it from the next place, and never out of range."""
        if not 0 < place < PLACES:
            return float(self.low if place <= 0 else self.high)
        share = place / PLACES
        if self.scale == "log":
            exact = self.low ** (1 - share) * self.high**share
            step = exact * (log(self.high) - log(self.low)) / PLACES
        else:
            exact, step = self.low + share * (self.high - self.low), (self.high - self.low) / PLACES
        rounded = round(exact, -floor(log10(step))) if step else exact
        return float(min(self.high, max(self.low, rounded)))


@lru_cache(maxsize=256)
def values_of(knob: Knob) -> tuple[float, ...]:
    """By place."""
    return tuple(map(knob.value, range(PLACES + 1)))
