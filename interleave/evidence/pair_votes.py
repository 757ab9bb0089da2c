"""One vote per voter, pair and goal, from the margins of their first searches with feedback.

Figures on the pairs of some rankers are lists, in the order of `itertools.combinations`. So a page
of many rankers costs little more than a page of two.
"""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import combinations, zip_longest
from operator import add, attrgetter, mul
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from interleave.statistics.tallies import COINS, MARGIN_LIMIT, SHOWN, UNIT, VOTE_SEARCHES, Counts
from interleave.statistics.values import VALUED, add_value_votes

LIMIT = round(MARGIN_LIMIT * UNIT)

Names = tuple[str, ...]  # sorted
Pairs = tuple[tuple[str, str], ...]

_by_order = attrgetter("order")
_is_positive = (0).__lt__


class Margins(Struct, array_like=True, omit_defaults=True, gc=False):
    """What one search says of each pair, for one goal."""

    points: list[int]
    without_coverage: list[int] | None = None  # if that is any different
    order: int = 0


class PairBallot(Struct, gc=False):
    rankers: Names
    segment: str
    goal: str  # the one that decides
    coins: list[int]  # either may be empty, for all 0
    shown: list[int]
    margins: dict[tuple[Names, str], Margins]  # by the rankers that they are about, and goal


class Meeting(Struct, array_like=True, omit_defaults=True, gc=False):
    """A voter's searches on pages of the same rankers."""

    rankers: Names
    searches: int = 0
    order: int = 2**62
    segment: str = ""
    coins: list[int] = []  # of the first page
    shown: list[int] = []  # its gaps of one result
    answered: int = 0  # the searches with feedback for the deciding goal
    earliest: dict[str, list[Margins]] = {}  # by goal
    lopsided: list[int] = []  # how many more pages had a gap of two for one side than the other


class _Shared(NamedTuple):
    """Pairs that occur in just the same meetings, and where in each of those they stand."""

    pairs: Pairs
    places: tuple[tuple[int, tuple[int, ...] | None], ...]  # None for all of its pairs


def clip_all(margins: list[int]) -> list[int]:
    if min(margins) >= -LIMIT and max(margins) <= LIMIT:
        return margins
    return [max(-LIMIT, min(LIMIT, margin)) for margin in margins]


def cast(vote: list[Meeting], order: int, ballot: PairBallot, earlier: PairBallot | None) -> None:
    meeting = _meeting(vote, ballot.rankers)
    meeting.searches += earlier is None
    if order <= meeting.order:
        meeting.order, meeting.segment = order, ballot.segment
        meeting.coins, meeting.shown = ballot.coins, [gap % 2 * gap for gap in ballot.shown]
    for counted, sign in ((ballot, 1), (earlier, -1)):
        if counted and (2 in counted.shown or -2 in counted.shown):
            meeting.lopsided = _plus(
                meeting.lopsided, [sign * int(gap / 2) for gap in counted.shown]
            )
    for (rankers, goal), margins in ballot.margins.items():
        meeting = _meeting(vote, rankers)
        kept = meeting.earliest.setdefault(goal, [])
        placed = Margins(margins.points, margins.without_coverage, order)
        if earlier and (rankers, goal) in earlier.margins:
            kept[:] = [placed if each.order == order else each for each in kept]
        else:
            meeting.answered += goal == ballot.goal
            insort(kept, placed, key=_by_order)
            del kept[VOTE_SEARCHES:]


def count_votes(votes: Sequence[list[Meeting]]) -> Counts:
    """A vote belongs to the segment of its first search."""
    voters: dict[tuple[Pairs, str, int, int], list[Meeting]] = defaultdict(list)
    cast: dict[tuple[Pairs, str, str, int], list[Margins]] = defaultdict(list)
    for vote in votes:
        for pairs, met in _by_pairs(vote):
            voters[pairs, met.segment, met.searches, met.answered].append(met)
            for goal, earliest in met.earliest.items():
                cast[pairs, goal, met.segment, len(earliest)].append(_summed(earliest, goal))
    counts: Counts = Counter()
    for (pairs, segment, searches, answered), meetings in voters.items():
        add_voters(counts, pairs, segment, searches, answered, len(meetings))
        coins = [met.coins for met in meetings if met.coins]
        shown = [_leaning(met) for met in meetings if met.shown or met.lopsided]
        for topic, rows in ((COINS, coins), (SHOWN, shown)):
            for pair, leanings in zip(pairs, zip(*rows, strict=True), strict=bool(rows)):
                add_leanings(counts, pair, topic, leanings)
    for (pairs, goal, segment, ballots), sums in cast.items():
        columns = zip(*[each.points for each in sums], strict=True)
        count = add_value_votes if goal.endswith(VALUED) else add_votes
        for pair, column in zip(pairs, columns, strict=True):
            count(counts, pair, goal, segment, column, ballots)
        for each in sums:
            for pair, points, plain in zip(
                pairs, each.points, each.without_coverage or (), strict=False
            ):
                add_coverage(counts, pair, goal, segment, points - plain)
    return counts


def add_voters(
    counts: Counts, pairs: Pairs, segment: str, searches: int, answered: int, voters: int
) -> None:
    """Voters who each made so many searches, `answered` of them with feedback for the goal."""
    spent = searches * (answered - VOTE_SEARCHES) // answered if answered > VOTE_SEARCHES else 0
    for a, b in pairs:
        counts["voters", a, b, "", ""] += voters
        counts["crowding", a, b, "", ""] += voters * searches * searches
        if segment:
            counts["voters", a, b, "", segment] += voters
        if spent:
            counts["spent", a, b, "", ""] += voters * spent


def add_leanings(
    counts: Counts, pair: tuple[str, str], topic: str, leanings: Sequence[int], times: int = 1
) -> None:
    """How each voter's pages leaned: COINS for who came first, SHOWN for who had more room."""
    if decisive := [UNIT * leaning for leaning in leanings if leaning]:
        add_votes(counts, pair, topic, "", decisive, times=times)


def add_votes(
    counts: Counts,
    pair: tuple[str, str],
    goal: str,
    segment: str,
    votes: Sequence[int],
    ballots: int = 1,
    times: int = 1,
) -> None:
    """Votes of so many ballots each. `counts` must give 0 for a key that it lacks."""
    a, b = pair
    wins, squares = sum(map(_is_positive, votes)), sum(map(mul, votes, votes))
    for statistic, amount in (
        ("clicked", len(votes)),
        ("wins", wins),
        ("losses", len(votes) - wins - votes.count(0)),
        ("total", sum(votes)),
        ("squares", squares),
        ("magnitude", sum(map(abs, votes))),
        ("revised", squares * (ballots - 1)),
    ):
        if amount:
            counts[statistic, a, b, goal, ""] += amount * times
            if segment:
                counts[statistic, a, b, goal, segment] += amount * times


def add_coverage(
    counts: Counts, pair: tuple[str, str], goal: str, segment: str, points: int
) -> None:
    """What coverage added to some votes."""
    for part in {"", segment}:
        counts["coverage", *pair, goal, part] += points


def _meeting(vote: list[Meeting], rankers: Names) -> Meeting:
    for meeting in vote:
        if meeting.rankers == rankers:
            return meeting
    vote.append(Meeting(rankers))
    return vote[-1]


def _plus(sums: list[int], more: list[int]) -> list[int]:
    return list(map(add, sums, more)) if sums and more else sums or more


def _leaning(meeting: Meeting) -> list[int]:
    """However many of a voter's pages were lopsided, they count as one."""
    both = zip_longest(meeting.lopsided, meeting.shown, fillvalue=0)
    return [2 if pages > 0 else -2 if pages else first for pages, first in both]


def _summed(earliest: list[Margins], goal: str) -> Margins:
    if len(earliest) == 1:
        return earliest[0]
    if goal.endswith(VALUED):
        return Margins(list(map(sum, zip(*[each.points for each in earliest], strict=True))))
    points = _total(each.points for each in earliest)
    if all(each.without_coverage is None for each in earliest):
        return Margins(points)
    return Margins(points, _total(each.without_coverage or each.points for each in earliest))


def _total(rows: Iterable[list[int]]) -> list[int]:
    return clip_all(list(map(sum, zip(*rows, strict=True))))


def _by_pairs(vote: list[Meeting]) -> Iterable[tuple[Pairs, Meeting]]:
    """The voter's meetings, regrouped so that each pair is in just one."""
    for pairs, places in _shared(tuple([meeting.rankers for meeting in vote])):
        (only, columns), *others = places
        if columns is None and not others:
            yield pairs, vote[only]
        else:
            yield pairs, _merged([_narrowed(vote[at], columns) for at, columns in places])


@lru_cache(maxsize=4096)
def _shared(groups: tuple[Names, ...]) -> list[_Shared]:
    found: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    for at, rankers in enumerate(groups):
        for column, pair in enumerate(combinations(rankers, 2)):
            found[pair][at] = column
    alike: dict[tuple[int, ...], list[tuple[str, str]]] = defaultdict(list)
    for pair, columns in sorted(found.items()):
        alike[tuple(columns)].append(pair)

    def columns_in(at: int, pairs: list[tuple[str, str]]) -> tuple[int, ...] | None:
        is_whole = 2 * len(pairs) == len(groups[at]) * (len(groups[at]) - 1)
        return None if is_whole else tuple(found[pair][at] for pair in pairs)

    return [
        _Shared(tuple(pairs), tuple((at, columns_in(at, pairs)) for at in meetings))
        for meetings, pairs in alike.items()
    ]


def _narrowed(meeting: Meeting, columns: tuple[int, ...] | None) -> Meeting:
    if columns is None:
        return meeting

    def pick(row: list[int] | None) -> list[int]:
        return [row[column] for column in columns] if row else []

    earliest = {
        goal: [Margins(pick(m.points), pick(m.without_coverage) or None, m.order) for m in kept]
        for goal, kept in meeting.earliest.items()
    }
    return replace(
        meeting,
        coins=pick(meeting.coins),
        shown=pick(meeting.shown),
        lopsided=pick(meeting.lopsided),
        earliest=earliest,
    )


def _merged(meetings: list[Meeting]) -> Meeting:
    earliest: dict[str, list[Margins]] = defaultdict(list)
    for meeting in meetings:
        for goal, kept in meeting.earliest.items():
            earliest[goal] = sorted(earliest[goal] + kept, key=_by_order)[:VOTE_SEARCHES]
    return replace(
        min(meetings, key=_by_order),
        searches=sum(meeting.searches for meeting in meetings),
        answered=sum(meeting.answered for meeting in meetings),
        earliest=earliest,
        lopsided=reduce(_plus, (meeting.lopsided for meeting in meetings)),
    )
