"""From the tallies to the best values so far, and to the settings for the next page."""

from collections.abc import Iterable, Mapping
from math import sqrt
from operator import getitem
from statistics import NormalDist

from msgspec import Struct

from interleave.arrays import Table
from interleave.merging.inputs import toss_coins
from interleave.policies.tuning.ascent import (
    Ascent,
    advance,
    deal,
    new_ascent,
    place_of,
    stage_after,
)
from interleave.statistics.knobs import PLACES, Knob, values_of
from interleave.statistics.slopes import (
    BALLOTS,
    EFFECT_SQUARES,
    Trial,
    patterns_for,
    read_stages,
)
from interleave.statistics.tallies import Counts

SETTINGS_PER_PAGE = 4

_EDGE = PLACES // 100  # a value this near to the end of its range is at the edge
_FALSE_FINDINGS = 0.05  # the chance that any knob that does nothing is said to matter
_LOOKS = 25  # a look after every stage errs about as often as so many independent ones


class Finding(Struct, frozen=True):
    """What the traffic so far says of one knob."""

    value: float
    importance: float  # its share, from 0 to 1, of the effect of the knobs that matter
    matters: bool  # whether it changes the clicked results more than chance can explain
    edge: str | None  # "low" or "high" if it matters and ended there
    path: list[float]  # the best values so far; from a `Tuner`, after each of its `ballots`


class Tuner:
    """A pure function of the tallies, which it does not keep. Any thread may use it.

    >>> knobs = {"title": Knob(start=2, low=0, high=10)}
    >>> tuner = Tuner(knobs, {}, "boosted")
    >>> tuner.best(), len(settings_of(knobs, tuner.propose(seed=1)))
    ({'title': 2}, 4)
    """

    def __init__(self, knobs: Mapping[str, Knob], counts: Counts, ranker: str) -> None:
        self._knobs = dict(sorted(knobs.items()))
        self._ascent = new_ascent([knob.place(knob.start) for knob in self._knobs.values()])
        self.ballots, self._path = [0], [self._ascent.best[:]]
        for sums in read_stages(counts, ranker, len(knobs)):
            advance(self._ascent, sums)
            if sums[BALLOTS]:
                self.ballots.append(self.ballots[-1] + sums[BALLOTS])
                self._path.append(self._ascent.best[:])
        self._stage = stage_after(self.ballots[-1])
        self._places = _Places(self._ascent)

    def propose(self, seed: int, settings: int = SETTINGS_PER_PAGE) -> Trial:
        """The page's merge may use the same seed: the coins here are others."""
        patterns = [0] * (len(self._knobs) + 1)
        deal(toss_coins(~seed, len(patterns)), len(patterns_for(settings)), patterns)
        by_knob = [self._places[settings, knob, patterns[knob]] for knob in range(len(self._knobs))]
        return Trial(self._stage, list(map(list, zip(*by_knob, strict=True))), patterns)

    def best(self) -> dict[str, float]:
        places = zip(self._knobs.items(), self._ascent.best, strict=True)
        return {name: _value(knob, place) for (name, knob), place in places}

    def findings(self) -> dict[str, Finding]:
        found = find(self._knobs.values(), self._ascent, self._path)
        return dict(zip(self._knobs, found, strict=True))


class _Places(dict[tuple[int, int, int], list[int]]):
    """A knob's place in each setting, worked out once: by their number, knob and pattern."""

    def __init__(self, ascent: Ascent) -> None:
        self._ascent = ascent

    def __missing__(self, key: tuple[int, int, int]) -> list[int]:
        settings, knob, pattern = key
        self[key] = [place_of(self._ascent, knob, each) for each in patterns_for(settings)[pattern]]
        return self[key]


def settings_of(knobs: Mapping[str, Knob], trial: Trial) -> list[dict[str, float]]:
    """The knobs' values in each setting of a page."""
    names = sorted(knobs)
    values = [values_of(knobs[name]) for name in names]
    return [dict(zip(names, map(getitem, values, row), strict=True)) for row in trial.places]


def find(knobs: Iterable[Knob], ascent: Ascent, path: Table) -> list[Finding]:
    """`path` holds the best places at some moments, up to the present."""
    matters, found = _mattering(ascent), []
    # A knob at an edge, or with a large effect, was tried over less of its range.
    sizes = [
        float(size / max(1, span)) * counts
        for size, span, counts in zip(ascent.sizes, ascent.spans, matters, strict=True)
    ]
    for at, knob in enumerate(knobs):
        values, place = [_value(knob, places[at]) for places in path], ascent.best[at]
        edge = "low" if place <= _EDGE else "high" if place >= PLACES - _EDGE else None
        edge = edge if matters[at] else None  # an idle knob drifts there too
        found.append(Finding(values[-1], sizes[at] / (sum(sizes) or 1), matters[at], edge, values))
    return found


def _mattering(ascent: Ascent) -> list[bool]:
    """A knob matters if it has more effect than the placebo, or users have pushed it one way."""
    knobs, quantile = len(ascent.centre), NormalDist().inv_cdf
    chance = _FALSE_FINDINGS / (2 * knobs)
    least_effect = -quantile(chance) * sqrt(ascent.totals[EFFECT_SQUARES] / knobs)
    least_push = -quantile(chance / (2 * _LOOKS))
    return [
        bool(effect > least_effect or push > least_push)
        for effect, push in zip(ascent.effects, ascent.pushes, strict=True)
    ]


def _value(knob: Knob, place: float) -> float:
    """The start stays as it was written."""
    return knob.start if place == knob.place(knob.start) else knob.value(place)
