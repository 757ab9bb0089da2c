"""Votes that are weighed by value, and the points that the test takes them as.

Nothing caps such a vote, as that would favour the ranker with many small orders. The unit grows
instead: the largest vote counts as much as a vote by clicks can. So a lead must be several times
the largest vote, and no few orders settle a pair, however huge.
"""

from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from math import ceil

from interleave.statistics.sequential import REVISION_COST

VALUED = ":value"  # after an action, the topic of its votes by value
MILLIONTHS = 1_000_000  # values are counted in these

# Whoever is behind may only be waiting for rare, large orders. Votes of this many times its mean
# are allowed for before any has been seen.
UNSEEN = 50

# A vote is counted in its size class, a power of 4, so that its square fits an integer tally
# whatever the currency.
_CLASSES = range(40)
_BITS = 14
_STATISTICS = [
    tuple(f"{name}/{size}" for name in ("magnitude", "total", "squares", "revised"))
    for size in _CLASSES
]

_MOST = 2**62  # that a stored vote can hold

_Key = tuple[str, str, str, str, str]


def worth(value: float) -> int:
    return round(value * MILLIONTHS)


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
            amounts = digits, digits if vote > 0 else -digits, digits**2, digits**2 * (ballots - 1)
            for statistic, amount in zip(_STATISTICS[size], amounts, strict=True):
                if amount:
                    counts[statistic, *where] += amount


def value_sums(
    counts: Mapping[_Key, int], where: tuple[str, str, str, str], limit: float
) -> tuple[int, int, int, float, float, float]:
    """The fields of `Sums`, in points of which the largest vote is worth at most `limit`."""
    clicked, wins, losses = (counts.get((n, *where), 0) for n in ("clicked", "wins", "losses"))
    if not wins + losses:
        return clicked, 0, 0, 0.0, 0.0, 0.0
    total = squares = magnitude = largest = 0.0
    for size, (first, *others) in enumerate(_STATISTICS):
        if own := counts.get((first, *where), 0):
            signed, squared, revised = (counts.get((name, *where), 0) for name in others)
            unit = 4.0**size
            magnitude, total = magnitude + own * unit, total + signed * unit
            squares += (squared + REVISION_COST * revised) * unit * unit
            largest = squared / own * unit
    behind = losses if total > 0 else wins if total < 0 else max(wins, losses)
    usual = (magnitude - abs(total)) / 2 / max(behind, 1)
    point = max(largest, UNSEEN * usual) / limit
    # What the test neglects per clicked vote must shrink with the votes' points.
    clicked = ceil(clicked * min(1.0, magnitude / point / (wins + losses)))
    return clicked, wins, losses, total / point, squares / point**2, magnitude / point
