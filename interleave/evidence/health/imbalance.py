"""Tests that the pages favoured neither team before anyone clicked.

Each test counts the voters whose pages leaned one way and the other. On fair pages either is as
likely, so the verdict's own bound applies to the difference.
"""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import NamedTuple

from interleave.statistics.pair import Pair, winners_bar
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import cycle_threshold, radius
from interleave.statistics.tallies import COINS, MARGIN_LIMIT, Tallies

FALSE_ALARMS = 0.003  # of each of the three tests, over all pairs, however often it is run
_PRIOR_SQUARES = 6.0  # small, because most fair pages lean neither way: an imbalance shows at once
_SUSPICIOUS = 3.0  # standard deviations
_LOPSIDED = 5  # times as many pages one way as the other


class Imbalance(NamedTuple):
    """Pages that lean to one team: beyond chance or, if not yet `proven`, suspiciously."""

    pair: Pair
    favoured: str
    wronged: str
    more: int  # the pages that lean its way
    fewer: int  # and the other way
    gap: int  # in results, from which a page counts as leaning
    proven: bool


def find_imbalances(tallies: Tallies, pairs: Sequence[Pair], topic: str) -> list[Imbalance]:
    """The imbalances in `topic`, COINS or SHOWN, the worst first."""
    # Any pair could lean either way, as in a cycle.
    bar = cycle_threshold(max(tallies.rankers_ever, 2), FALSE_ALARMS)
    imbalances = []
    for pair in pairs:
        for to_a, to_b, gap in _leanings(tallies, pair, topic):
            more, fewer = max(to_a, to_b), min(to_a, to_b)
            unlikely = more - fewer >= _SUSPICIOUS * sqrt(more + fewer)
            if more > 1 and (unlikely or (gap > 1 and more >= _LOPSIDED * fewer)):
                proven = more - fewer > radius(more + fewer, bar, _PRIOR_SQUARES)
                sides = (pair.a, pair.b) if to_a > to_b else (pair.b, pair.a)
                imbalances.append(Imbalance(pair, *sides, more, fewer, gap, proven))
    return sorted(imbalances, key=lambda each: (not each.proven, each.fewer - each.more))


def _leanings(tallies: Tallies, pair: Pair, topic: str) -> Iterator[tuple[int, int, int]]:
    """The pages that lean to a and to b, and by what gap."""
    sums = tallies.sums(pair.a, pair.b, topic)
    yield sums.wins, sums.losses, 1
    if topic != COINS:
        # The last slot of an odd page is noise, but a fair draft never leaves a gap of two.
        # Gaps are clipped to two, so what they hold beyond one each counts such pages.
        to_a = round((sums.magnitude + sums.total) / 2) - sums.wins
        to_b = round((sums.magnitude - sums.total) / 2) - sums.losses
        yield max(to_a, 0), max(to_b, 0), 2


def stake(imbalance: Imbalance) -> float:
    """The points that it may have earned. No voter weighs more here than their vote could."""
    return (imbalance.more - imbalance.fewer) * MARGIN_LIMIT


def boundary(imbalance: Imbalance, tallies: Tallies, rules: Rules) -> tuple[float, float]:
    """The favoured ranker's lead, and the lead that makes a winner."""
    votes = tallies.sums(imbalance.favoured, imbalance.wronged, rules.topic)
    return votes.total, radius(votes.squares, winners_bar(tallies, rules))
