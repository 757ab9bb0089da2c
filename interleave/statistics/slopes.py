"""What pages of several settings of a ranker's knobs say about each knob.

On a page every knob follows a pattern of offsets over the settings, dealt to it by lot. A setting's
credit is linear in what it would have shown, so the covariance of credit and pattern estimates the
slope of the users' preference along that knob. One more pattern goes to a placebo, a knob that
does nothing. A knob's effect is how much larger its slopes are than the placebo's, either way.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from math import cos, pi, sin
from operator import attrgetter

from msgspec import Struct

from interleave.arrays import Row, Table
from interleave.statistics.tallies import MARGIN_LIMIT, UNIT, VOTE_SEARCHES, Counts

STATISTIC = "tuning"
BLANK_CREDIT = -UNIT // 2  # of a setting that failed or found nothing
LIMIT = round(MARGIN_LIMIT * UNIT / 2)  # of a voter's slope along a knob, which is half a margin

# The columns of a ballot, and of a stage's sums. BALLOTS counts the pages that tell settings apart:
# ANSWERED of them by feedback, and the rest by some that were blank. On BLANKS all of them were.
# The squares are summed over the knobs. Each knob's slope follows, and then each one's effect.
BALLOTS, ANSWERED, BLANKS, SLOPE_SQUARES, EFFECT_SQUARES, SLOPES = range(6)

_by_order = attrgetter("order")


class Trial(Struct, frozen=True, array_like=True):
    """The settings on one page, as it logs them."""

    stage: int
    places: list[list[int]]  # by setting and then by knob, in the order of their names
    patterns: list[int]  # the number of each knob's, and then of the placebo's


class Ballot(Struct, array_like=True, gc=False):
    """What one page adds to the sums of its stage."""

    stage: int
    row: list[int]
    order: int = 0


def columns(knobs: int) -> int:
    return SLOPES + 2 * knobs


@cache
def patterns_for(settings: int) -> tuple[tuple[int, ...], ...]:
    """Offsets by setting, in thousandths of a radius. Each pattern is followed by its negative.

    They are the rows of the Hartley matrix, which are orthogonal and add up to zero. Two settings
    have only one such row, so a shorter copy of it is what tells a knob from the placebo.

    >>> patterns_for(4)[::2]
    ((1000, 1000, -1000, -1000), (1000, -1000, 1000, -1000), (1000, -1000, -1000, 1000))
    """
    angles = [[2 * pi * k * i / settings for i in range(settings)] for k in range(1, settings)]
    rows = [[round(UNIT * (cos(angle) + sin(angle))) for angle in row] for row in angles]
    if settings == 2:
        rows.append([offset // 2 for offset in rows[0]])
    return tuple(tuple(sign * offset for offset in row) for row in rows for sign in (1, -1))


def add_ballot(offsets: Table, patterns: Row, credit: Row, work: Row, row: Row) -> None:
    """`offsets` are `patterns_for` the settings, and `work` has room for a number for each."""
    settings, knobs = len(credit), len(patterns) - 1
    for pattern in range(0, min(len(offsets), 2 * len(patterns)), 2):
        total = 0
        for setting in range(settings):
            total += offsets[pattern][setting] * (credit[setting] - credit[0])
        slope = max(-LIMIT, min(LIMIT, round(total / (settings * UNIT))))
        work[pattern], work[pattern + 1] = slope, -slope
    placebo, slope_squares, effect_squares = abs(work[patterns[knobs]]), 0, 0
    for knob in range(knobs):
        slope = work[patterns[knob]]
        effect = abs(slope) - placebo
        row[SLOPES + knob] += slope
        row[SLOPES + knobs + knob] += effect
        slope_squares += slope * slope
        effect_squares += effect * effect
    row[BALLOTS] += 1
    row[ANSWERED] += 1
    row[SLOPE_SQUARES] += slope_squares
    row[EFFECT_SQUARES] += effect_squares


def ballot(trial: Trial, credit: Sequence[int] | None, blank: Sequence[bool] = ()) -> Ballot | None:
    """What a page says, from each setting's credit in thousandths; that is None without feedback.

    `blank` tells which settings failed or found nothing. They lose, whatever was clicked.
    """
    if any(blank):
        credit = [BLANK_CREDIT * each for each in blank]
    if credit is None:
        return None
    row, offsets = [0] * columns(len(trial.patterns) - 1), patterns_for(len(credit))
    if blank and all(blank):
        row[BLANKS] = 1
    else:
        add_ballot(offsets, trial.patterns, credit, [0] * len(offsets), row)
        row[ANSWERED] -= any(blank)
    return Ballot(trial.stage, row)


def cast(vote: list[Ballot], order: int, ballot: Ballot, earlier: Ballot | None) -> None:
    """Keeps the ballots of a voter's first searches, in whatever order they come."""
    placed = Ballot(ballot.stage, ballot.row, order)
    if earlier is not None:
        vote[:] = [placed if each.order == order else each for each in vote]
    else:
        insort(vote, placed, key=_by_order)
        del vote[VOTE_SEARCHES:]


def count_votes(votes: Iterable[list[Ballot]], ranker: str) -> Counts:
    """What the votes add to the tallies of the tuned ranker."""
    by_stage = defaultdict(list)
    for vote in votes:
        for each in _limited(vote) if len(vote) > 1 else vote:
            by_stage[each.stage].append(each.row)
    return {
        (STATISTIC, ranker, "", f"{stage}:{column}", ""): total
        for stage, rows in by_stage.items()
        for column, total in enumerate(map(sum, zip(*rows, strict=True)))
        if total
    }


def _limited(vote: list[Ballot]) -> list[Ballot]:
    """Scales a voter's ballots down until together they push no knob further than one could."""
    sums = list(map(sum, zip(*[each.row[SLOPES:] for each in vote], strict=True)))
    if (largest := max(map(abs, sums))) <= LIMIT:
        return vote
    share = LIMIT / largest
    scales = [1, 1, 1, share**2, share**2, *[share] * len(sums)]
    return [
        Ballot(each.stage, [int(a * b) for a, b in zip(each.row, scales, strict=True)])
        for each in vote
    ]


def read_stages(counts: Counts, ranker: str, knobs: int) -> list[list[int]]:
    """The sums of the stages that have any, in order."""
    stages: dict[int, list[int]] = defaultdict(lambda: [0] * columns(knobs))
    for (statistic, name, _, topic, _), total in counts.items():
        if statistic == STATISTIC and name == ranker and total:
            stage, column = _position(topic)
            stages[stage][column] = total
    return [stages[stage] for stage in sorted(stages)]


@cache
def _position(topic: str) -> tuple[int, int]:
    stage, column = topic.split(":")
    return int(stage), int(column)
