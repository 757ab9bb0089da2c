"""What pages of several settings of a ranker's knobs say about the way to move each knob.

A setting's credit is linear in what it would have shown, so the covariance of credit and place
over a page's settings estimates the slope of the users' preference along a knob.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

from msgspec import Struct

from interleave.arrays import Row, Table
from interleave.statistics.tallies import VOTE_SEARCHES, Counts

STATISTIC = "tuning"
FAILURE_CREDIT = -500  # of a setting that gave no results, in thousandths

# The columns of a ballot and of a stage's sums: a count, and then each knob's slope.
BALLOTS, SLOPES = 0, 1

_by_order = attrgetter("order")


class Trial(Struct, frozen=True, array_like=True):
    """The settings on one page, as it logs them."""

    stage: int
    places: list[list[int]]  # by setting and then by knob


class Ballot(Struct, array_like=True, gc=False):
    """What one page adds to the sums of its stage."""

    stage: int
    row: list[int]
    order: int = 0


def columns(knobs: int) -> int:
    return SLOPES + knobs


def write_ballot(places: Table, credit: Row, row: Row) -> None:
    """`credit` is each setting's on the page, in thousandths."""
    settings, total = len(credit), 0
    for points in credit:
        total += points
    row[BALLOTS] = 1
    for knob in range(len(places[0])):
        slope = 0
        for setting in range(settings):
            slope += (settings * credit[setting] - total) * places[setting][knob]
        row[SLOPES + knob] = round(slope / settings**2)


def ballot(trial: Trial, credit: Sequence[int] | None, blank: Sequence[bool] = ()) -> Ballot | None:
    """`credit` is None without feedback. `blank` says which settings failed or found nothing."""
    if any(blank):
        credit = [FAILURE_CREDIT * each for each in blank]
    if credit is None:
        return None
    row = [0] * columns(len(trial.places[0]))
    write_ballot(trial.places, credit, row)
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
        for each in vote:
            by_stage[each.stage].append(each.row)
    return {
        (STATISTIC, ranker, "", f"{stage}:{column}", ""): total
        for stage, rows in by_stage.items()
        for column, total in enumerate(map(sum, zip(*rows, strict=True)))
        if total
    }


def read_stages(counts: Counts, ranker: str, knobs: int) -> list[list[int]]:
    """The sums of each stage, up to the last that has any."""
    stages: list[list[int]] = []
    for (statistic, name, _, topic, _), total in counts.items():
        if statistic == STATISTIC and name == ranker and total:
            stage, column = map(int, topic.split(":"))
            stages += [[0] * columns(knobs) for _ in range(stage + 1 - len(stages))]
            stages[stage][column] = total
    return stages
