"""The form of a policy that both serves live traffic and compiles for the simulator.

`learn` and `choose` are plain functions over indexable sequences: lists when live, arrays when
compiled. They allocate nothing, index tables as `table[i][j]`, and take all chance from `rng`.
"""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, NamedTuple

from numpy.random import Generator

from interleave.arrays import Row
from interleave.errors import InputError, unknown
from interleave.statistics.rules import Rules


class Parameter(NamedTuple):
    default: float
    low: float
    high: float = inf
    open_low: bool = False  # whether that bound itself is refused
    open_high: bool = False

    def check(self, name: str, value: object) -> float:
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"{name} must be a number, not {value!r:.100}")
        on_edge = (self.open_low and value == self.low) or (self.open_high and value == self.high)
        if on_edge or not self.low <= value <= min(self.high, 1e308):
            bounds = f"{'above' if self.open_low else 'from'} {self.low:g}"
            if self.high < inf:
                word = " and below" if self.open_high else ", up to" if self.open_low else " to"
                bounds += f"{word} {self.high:g}"
            raise InputError(f"{name} must be {bounds}, not {value!r:.100}")
        return float(value)


def resolve(parameters: Mapping[str, Parameter], given: Mapping[str, float]) -> dict[str, float]:
    """Every parameter's value: the user's, once checked, or its default."""
    for name in given:
        if not parameters:
            raise InputError(f"this policy takes no parameters, but got {name!r}")
        if name not in parameters:
            raise unknown("policy parameter", name, parameters)
    return {
        name: each.check(f"policy parameter {name}", given.get(name, each.default))
        for name, each in parameters.items()
    }


class Kernel(NamedTuple):
    """A policy over rankers 0 to k - 1.

    `start(k, rules, **parameters)` is never compiled. It gives the working state for empty
    tallies: a named tuple of numbers and numpy arrays.

    `learn(state, tallies, a, b)` is told that the tallies of a and b changed, by any amount and
    in either direction.

    `choose(state, tallies, t, rng)` gives the picks for search number t, counted from 1.

    `propensity(state, tallies, t, picks)` is never compiled. Called right after `choose`, it gives
    the probability that those rankers, in any order, were picked, or None if it cannot say.
    """

    start: Callable[..., Any]
    learn: Callable[[Any, Any, int, int], None]
    choose: Callable[[Any, Any, int, Generator], Any]
    propensity: Callable[[Any, Any, int, Any], float | None] | None = None
    parameters: Mapping[str, Parameter] = {}

    def begin(self, k: int, rules: Rules, given: Mapping[str, float]) -> Any:
        """The state at the start, after checking the user's parameters."""
        return self.start(k, rules, **resolve(self.parameters, given))


def learn_nothing(state: Any, tallies: Any, a: int, b: int) -> None:
    """The `learn` of a policy that keeps no summary of the tallies."""


def certain(state: Any, tallies: Any, t: int, picks: Any) -> float:
    """The `propensity` of a policy whose picks follow from its state."""
    return 1.0


def below(count: int, rng: Generator) -> int:
    """A uniform draw from 0 to count - 1."""
    return int(rng.random() * count) if count > 1 else 0


def pick(chances: Row, fraction: float) -> int:
    """The index that a uniform draw from [0, 1) falls on."""
    index = 0
    for chance in chances:
        fraction -= chance
        if fraction < 0:
            return index
        index += 1
    return index - 1
