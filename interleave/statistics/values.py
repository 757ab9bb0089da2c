"""Votes that are weighed by value, and the points that the test takes them as.

Capping the votes would favour the ranker with many small orders. So their unit grows instead, until
no vote is worth more points than one by clicks can be. A lead must then be several times the
largest vote, and no few orders settle a pair, however huge.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple

from interleave.statistics.sequential import REVISION_COST

VALUED = ":value"  # after an action, the topic of its votes by value
MILLIONTHS = 1_000_000  # values are counted in these

# Whoever is behind may only be waiting for rare, large orders. So the unit allows for votes of so
# many times its largest and its mean or, while it has hardly any, the leader's median.
_BEYOND_LARGEST, BEYOND_MEAN, _BEYOND_LEADER = 3, 75, 25

# A win is final once the loser has had the buyers to show an order that 1 in 250 of them place,
# or once it is so far behind that unseen orders would have to make two thirds of its value.
BUYERS_NEEDED, _SAFE_SHARE = 750, 0.75

_MOST = 2**62  # that a stored vote can hold

# A vote is counted by its sign and its size, a power of 4, so that its square fits an integer
# tally whatever the currency.
_BITS = 14
_STATISTICS = {
    sign: [(f"magnitude{sign}{n}", f"squares{sign}{n}", f"revised{sign}{n}") for n in range(40)]
    for sign in "+-"
}

_Key = tuple[str, str, str, str, str]
_Where = tuple[str, str, str, str]  # a key without its statistic


class _Alike(NamedTuple):
    """The votes of one sign and size."""

    magnitude: float
    squares: float
    usual: float  # their mean, with each weighed by itself

    def shrunk_to(self, most: float) -> "_Alike":
        share = min(1.0, most / self.usual)
        return _Alike(self.magnitude * share, self.squares * share**2, self.usual * share)


def worth(value: float) -> int:
    return round(value * MILLIONTHS)


def is_too_early(losers_buyers: int, winners_share: float) -> bool:
    """Whether a few large orders that the loser has yet to get could still undo a win."""
    return losers_buyers < BUYERS_NEEDED and winners_share < _SAFE_SHARE


def value_margin(orders: Iterable[tuple[int, float]], unit: int) -> int:
    """What a search says of a pair, from the margin of each order's result and its value."""
    total = sum(margin * worth(value) for margin, value in orders)
    return min(abs(total) // unit, _MOST) * (1 if total > 0 else -1)


def add_value_votes(
    counts: MutableMapping[_Key, int],
    pair: tuple[str, str],
    topic: str,
    segment: str,
    votes: Sequence[int],
    ballots: int,
) -> None:
    """Votes of so many ballots each. `counts` must give 0 for a key that it lacks."""
    for part in {"", segment}:
        where = *pair, topic, part
        counts["clicked", *where] += len(votes)
        for vote in filter(None, votes):
            counts["wins" if vote > 0 else "losses", *where] += 1
            size = vote.bit_length() // 2
            digits = abs(vote) << _BITS >> 2 * size
            magnitude, squares, revised = _STATISTICS["+" if vote > 0 else "-"][size]
            counts[magnitude, *where] += digits
            counts[squares, *where] += digits**2
            if ballots > 1:
                counts[revised, *where] += digits**2 * (ballots - 1)


def value_sums(
    counts: Mapping[_Key, int], where: _Where, limit: float, shrinks_lead: bool = False
) -> tuple[int, int, int, float, float, float]:
    """The fields of `Sums`, in points of which the largest vote is worth at most about `limit`.

    With `shrinks_lead`, the leader's votes count no more than the unit allows for. That can
    only understate its lead, so it may prove one that the leader's own huge orders would blur.
    """
    clicked, wins, losses = (counts.get((n, *where), 0) for n in ("clicked", "wins", "losses"))
    if not wins + losses:
        return clicked, 0, 0, 0.0, 0.0, 0.0
    ahead, behind = (_by_size(counts, where, sign) for sign in "+-")
    sign = 1 if _magnitude(ahead) >= _magnitude(behind) else -1
    if sign < 0:
        ahead, behind = behind, ahead
    trailing = losses if sign > 0 else wins
    largest = _BEYOND_LEADER * _median(ahead) / (1 + trailing)
    if behind:
        mean = _magnitude(behind) / trailing
        largest = max(largest, _BEYOND_LARGEST * behind[-1].usual, BEYOND_MEAN * mean)
    if shrinks_lead:
        ahead = [each.shrunk_to(largest) for each in ahead]
    point = max(largest, ahead[-1].usual) / limit
    total = sign * (_magnitude(ahead) - _magnitude(behind)) / point
    squares = sum(each.squares for each in ahead + behind) / point**2
    magnitude = _magnitude(ahead + behind) / point
    # What the test neglects per clicked vote must shrink with the votes' points.
    clicked = ceil(clicked * min(1.0, magnitude / (wins + losses)))
    return clicked, wins, losses, total, squares, magnitude


def _by_size(counts: Mapping[_Key, int], where: _Where, sign: str) -> list[_Alike]:
    """The smallest first."""
    found = []
    for size, (first, *others) in enumerate(_STATISTICS[sign]):
        if magnitude := counts.get((first, *where), 0):
            squares, revised = (counts.get((name, *where), 0) for name in others)
            unit = 4.0**size
            given = (squares + REVISION_COST * revised) * unit**2
            found.append(_Alike(magnitude * unit, given, squares / magnitude * unit))
    return found


def _magnitude(votes: Iterable[_Alike]) -> float:
    return sum(each.magnitude for each in votes)


def _median(votes: Sequence[_Alike]) -> float:
    """Within a factor of about two."""
    counted = list(accumulate(each.magnitude / each.usual for each in votes))
    return votes[bisect_left(counted, counted[-1] / 2)].usual
