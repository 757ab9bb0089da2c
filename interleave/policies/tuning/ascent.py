"""Gradient ascent on the users' preference, as a function of each stage's sums.

Steps are scaled by the root of all the squared slopes so far (as in AdaGrad), so they need no
step size, and the best values are a running average of the path. A knob with a large effect gets
a smaller radius and smaller steps than one with little, whatever ranges they were given.

The functions serve live traffic on lists, and the simulator compiles them. Lengths are in places.
"""

from collections.abc import Sequence
from math import log, sqrt
from typing import NamedTuple

from interleave.arrays import Row
from interleave.statistics.knobs import PLACES
from interleave.statistics.slopes import (
    ANSWERED,
    BALLOTS,
    BLANKS,
    EFFECT_SQUARES,
    SLOPE_SQUARES,
    SLOPES,
)
from interleave.statistics.tallies import UNIT

# Stages hold _FIRST_STAGE ballots each, until growing the total by _GROWTH takes more.
_FIRST_STAGE, _GROWTH = 8, 0.2

# These were fitted on other problems than those that benchmarks/accuracy/tuning.py reports.
_RADIUS = 0.63 * PLACES  # at first, for one knob. More knobs start with less and keep it for longer
_NARROWING = 5  # ballots for each knob squared, after which the radius shrinks
_STEP = 0.1 * PLACES  # for one knob; a little more for many
_EVENING = 0.4  # the power of a knob's relative effect that divides its radius and its steps
_RECENCY = 6  # in the average, the centre after n ballots weighs n to one less than this power
_OVERSHOOT = 0.5  # radii by which the centre may pass an edge, so that noise does not lift it off

_LOST = 30  # blank pages for each ballot, without feedback, that widen the search to whole ranges


class Ascent(NamedTuple):
    """Each is by knob, but for `totals`."""

    centre: Row
    radii: Row
    best: Row
    slopes: Row  # summed over the stages, like the next
    effects: Row
    pushes: Row  # the furthest that the summed slope has been from 0, in standard errors
    sizes: Row  # of the effects, with a standard error added so that none is 0
    spans: Row  # how far apart the settings were, summed over the ballots
    totals: Row  # of the columns before SLOPES


def new_ascent(starts: Sequence[float]) -> Ascent:
    ascent = Ascent._make([*([0.0] * len(starts) for _ in range(8)), [0.0] * SLOPES])
    reset(ascent, starts)
    return ascent


def reset(ascent: Ascent, starts: Row) -> None:
    for column in range(SLOPES):
        ascent.totals[column] = 0.0
    for knob in range(len(starts)):
        ascent.centre[knob] = ascent.best[knob] = starts[knob]
        ascent.slopes[knob] = ascent.effects[knob] = ascent.pushes[knob] = ascent.spans[knob] = 0.0
        ascent.radii[knob] = _radius(len(starts), 0.0)


def advance(ascent: Ascent, sums: Row) -> None:
    """Takes in the next stage."""
    centre, radii, best, slopes, effects, pushes, sizes, spans, totals = ascent
    knobs = len(centre)
    for column in range(SLOPES):
        totals[column] += sums[column]
    ballots, noise, mean = totals[BALLOTS], max(1.0, sqrt(totals[EFFECT_SQUARES] / knobs)), 0.0
    for knob in range(knobs):
        effects[knob] += sums[SLOPES + knobs + knob]
        sizes[knob] = max(0.0, effects[knob]) + noise
        mean += sizes[knob] / knobs
    error = max(1.0, sqrt(totals[SLOPE_SQUARES] / knobs))
    rate = _STEP * knobs**0.2 / error
    weight = 1 - (1 - sums[BALLOTS] / max(1.0, ballots)) ** _RECENCY
    radius = _radius(knobs, ballots)
    lost = not sums[ANSWERED] and sums[BLANKS] > _LOST * (sums[BALLOTS] + 1)
    for knob in range(knobs):
        slope, scale = sums[SLOPES + knob], (mean / sizes[knob]) ** _EVENING
        slopes[knob] += slope
        pushes[knob] = max(pushes[knob], abs(slopes[knob]) / error)
        span = place_of(ascent, knob, UNIT) - place_of(ascent, knob, -UNIT)
        spans[knob] += sums[BALLOTS] * span
        # When feedback is slow a stage grows large. Its step must not pass what it explored.
        step = max(-radii[knob], min(radii[knob], rate * scale * slope))
        overshoot = _OVERSHOOT * radius * scale
        centre[knob] = max(-overshoot, min(PLACES + overshoot, centre[knob] + step))
        best[knob] += weight * (centre[knob] - best[knob])
        radii[knob] = PLACES + overshoot if lost else radius * scale


def _radius(knobs: int, ballots: float) -> float:
    return float(_RADIUS * knobs**-0.25 * (1 + ballots / (_NARROWING * knobs**2)) ** (-1 / 3))


def stage_after(ballots: float) -> int:
    """The stage of the next page."""
    even = _FIRST_STAGE / _GROWTH
    if ballots < even:
        return int(ballots / _FIRST_STAGE)
    return int(even / _FIRST_STAGE + log(ballots / even) / log(1 + _GROWTH))


def deal(coins: Row, count: int, patterns: Row) -> None:
    """Shares `count` patterns out evenly, by lot: knobs that follow the same blur each other."""
    for knob in range(len(patterns)):
        coin = coins[knob]
        other = (coin >> 1) % (knob + 1)
        patterns[knob] = patterns[other]
        patterns[other] = 2 * knob % count + (coin & 1)


def place_of(ascent: Ascent, knob: int, offset: int) -> int:
    """Where a setting puts the knob, given its offset in the knob's pattern."""
    place: int = round(ascent.centre[knob] + ascent.radii[knob] * offset / UNIT)
    return max(0, min(PLACES, place))
