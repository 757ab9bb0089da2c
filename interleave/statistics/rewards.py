"""Which of two rankers earns more, from pages that came from one ranker each.

Two rankers' plain means cannot be compared: a policy gives them different shares of each hour and
each segment. So a page of a, in the pair (a, b), scores 2 (reward - baseline) p_b / (p_a + p_b),
where p is a ranker's logged chance, and a page of b scores the mirror image. If the two are equal,
this has mean zero on every page, whatever the traffic and the split, and whether or not the reward
has arrived. A voter's pages add up to one vote, which goes to the usual sequential test.
"""

from math import sqrt

from interleave.statistics.rules import Rules

_SLACK = 1.1  # a late reward moves its page twice, which gives a total more chances to stray


def fraction(value: float, rules: Rules) -> float:
    """Where a reward lies within `reward_range`, from 0 to 1."""
    low, high = rules.reward_range
    return (min(max(value, low), high) - low) / (high - low)


def page_terms(surprise: float, size: float, rival_share: float) -> tuple[float, float, float]:
    """A page's margin against one rival, its spread if the two are equal, and its magnitude."""
    swing = 2 * surprise * sqrt(rival_share * (1 - rival_share))
    return 2 * surprise * rival_share, swing, 2 * size * rival_share


def fair_squares(squares: float, spread: float) -> float:
    """Until a rarely served ranker has had its due of pages, the squares seen are too few."""
    return _SLACK * max(squares, spread)
