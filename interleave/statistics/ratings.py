"""The test on two rankers whose pages are rated. Only the order of the levels counts.

Every rating of one ranker duels every rating of the other: the Mann-Whitney statistic, with
Brunner and Munzel's variance, put in the terms of `statistics.sequential`. Ratings come weighted
so that both sides of a pair stand for the same times and users, however the traffic was split;
`evidence.ratings` says how.
"""

from interleave.arrays import Row

EVEN_WEIGHT = 0.5  # of a rating made while both rankers had the same chance


def duel_all(
    ours: Row, theirs: Row, our_pulls: Row, their_pulls: Row
) -> tuple[float, float, float]:
    """How many duels two rows of weights are worth, and the shares of them won and lost.

    The pulls get, per level, what a rating of weight 1 on that side adds to the total margin.
    """
    our_weight = their_weight = 0.0
    for level in range(len(ours)):
        our_weight += ours[level]
        their_weight += theirs[level]
    if our_weight <= 0 or their_weight <= 0:
        return 0.0, 0.0, 0.0
    above = below = our_lower = their_lower = 0.0
    for level in range(len(ours)):
        our_share, their_share = ours[level] / our_weight, theirs[level] / their_weight
        above += our_share * their_lower
        below += their_share * our_lower
        our_pulls[level] = 2 * their_lower + their_share - 1
        their_pulls[level] = 1 - 2 * our_lower - our_share
        our_lower += our_share
        their_lower += their_share
    duels = 2 * our_weight * their_weight / (our_weight + their_weight) / EVEN_WEIGHT
    # Each side has seen the whole mean margin, but may claim only half of it.
    half = (above - below) / 2
    for level in range(len(ours)):
        our_pulls[level] = (our_pulls[level] - half) * duels / our_weight
        their_pulls[level] = (their_pulls[level] - half) * duels / their_weight
    return duels, above, below


def as_sums(
    duels: float,
    above: float,
    below: float,
    our_pulls: Row,
    their_pulls: Row,
    our_squares: Row,
    their_squares: Row,
) -> tuple[float, float, float]:
    """The total, squares and magnitude of `duel_all`'s result, given the squared weights."""
    squares = 0.0
    if duels:
        for level in range(len(our_pulls)):
            squares += our_squares[level] * our_pulls[level] * our_pulls[level]
            squares += their_squares[level] * their_pulls[level] * their_pulls[level]
    return duels * (above - below), squares, duels * (above + below)
