"""Arithmetic on rows of shares by level, lowest first. The policies' tallies are such rows.

`counts[ranker][level]` is the number of counted ratings, as a float.
"""

from numpy.random import Generator

from interleave.arrays import Row, Table


def lead(ours: Row, theirs: Row) -> float:
    """P(our rating is higher) - P(theirs is). Rows that are not yet shares keep its sign."""
    margin = our_lower = their_lower = 0.0
    for level in range(len(ours)):
        margin += ours[level] * their_lower - theirs[level] * our_lower
        our_lower += ours[level]
        their_lower += theirs[level]
    return margin


def draw_shares(counts: Table, shares: Table, rng: Generator) -> None:
    """Draws each ranker's distribution from its posterior, Dirichlet(1 + counts)."""
    for ranker in range(len(counts)):
        row, drawn = counts[ranker], shares[ranker]
        total = 0.0
        for level in range(len(row)):
            drawn[level] = mass = rng.standard_gamma(row[level] + 1)
            total += mass
        for level in range(len(row)):
            drawn[level] /= total


def pool(shares: Table, pooled: Row) -> None:
    """Adds up the rankers' rows. A Borda score is 1/2 + lead(row, pooled) / (2 (K - 1))."""
    for level in range(len(pooled)):
        pooled[level] = 0.0
    for ranker in range(len(shares)):
        row = shares[ranker]
        for level in range(len(pooled)):
            pooled[level] += row[level]
