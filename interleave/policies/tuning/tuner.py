"""From the tallies to the best values so far, and to the settings for the next page."""

from collections.abc import Mapping
from functools import lru_cache
from math import sqrt
from random import Random

from msgspec import Struct

from interleave.statistics.knobs import PLACES, Knob
from interleave.statistics.slopes import BALLOTS, SLOPES, Trial, read_stages
from interleave.statistics.tallies import Counts

SETTINGS_PER_PAGE = 4
_RADIUS, _STEP = 150, 200


class Finding(Struct, frozen=True):
    """What the traffic so far says of one knob."""

    value: float
    importance: float  # its share, from 0 to 1, of what all the knobs do to the clicks
    matters: bool  # whether chance cannot explain that
    edge: str | None  # "low" or "high" if it ended there
    path: list[float]  # the best value after each of `Tuner.ballots`


class Tuner:
    """A pure function of the tallies, which it does not keep. Any thread may use it."""

    def __init__(self, knobs: Mapping[str, Knob], counts: Counts, ranker: str) -> None:
        self._knobs = dict(sorted(knobs.items()))
        centre = [knob.place(knob.start) for knob in self._knobs.values()]
        self.ballots = [0]
        self._path, self._moves, squares = [centre], [0.0] * len(knobs), 0.0
        stages = read_stages(counts, ranker, len(knobs))
        for row in stages:
            squares += sum(slope * slope for slope in row[SLOPES:])
            step = _STEP * sqrt(len(knobs) / (squares or 1))
            centre = [
                min(PLACES, max(0, place + step * slope))
                for place, slope in zip(centre, row[SLOPES:], strict=True)
            ]
            self._moves = [a + b for a, b in zip(self._moves, row[SLOPES:], strict=True)]
            self.ballots.append(self.ballots[-1] + row[BALLOTS])
            share = min(1, 3 * row[BALLOTS] / max(1, self.ballots[-1]))
            self._path.append(
                [a + share * (b - a) for a, b in zip(self._path[-1], centre, strict=True)]
            )
        self._centre, self._stage = centre, int(sqrt(self.ballots[-1]))

    def propose(self, seed: int, settings: int = SETTINGS_PER_PAGE) -> Trial:
        draw = Random(seed)
        places: list[list[int]] = []
        while len(places) < settings:
            offsets = [draw.gauss(0, _RADIUS) for _ in self._centre]
            for sign in (1, -1):
                pairs = zip(self._centre, offsets, strict=True)
                places.append([min(PLACES, max(0, round(a + sign * b))) for a, b in pairs])
        return Trial(self._stage, places[:settings])

    def best(self) -> dict[str, float]:
        return {name: finding.value for name, finding in self.findings().items()}

    def findings(self) -> dict[str, Finding]:
        found, total = {}, sum(move * move for move in self._moves) or 1
        for at, (name, knob) in enumerate(self._knobs.items()):
            path = [knob.start, *(knob.value(places[at]) for places in self._path[1:])]
            place, share = self._path[-1][at], self._moves[at] ** 2 / total
            edge = "low" if place < 30 else "high" if place > PLACES - 30 else None
            found[name] = Finding(path[-1], share, share * len(self._knobs) > 0.5, edge, path)
        return found


def settings_of(knobs: Mapping[str, Knob], trial: Trial) -> list[dict[str, float]]:
    """The knobs' values in each setting of a page."""
    names = sorted(knobs)
    tables = [_values(knobs[name]) for name in names]
    return [
        dict(zip(names, map(list.__getitem__, tables, row), strict=True)) for row in trial.places
    ]


@lru_cache(maxsize=1024)
def _values(knob: Knob) -> list[float]:
    return [knob.value(place) for place in range(PLACES + 1)]
