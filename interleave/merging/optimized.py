"""Optimized interleaving (Radlinski and Craswell, 2013), with a sweep for its linear program.

The paper allows a page if each of its tops is a top of one list joined to a top of the other. A
click is worth the difference between the result's two ranks, and the chances of the pages must
make every slot worth nothing on average. Its linear program has a variable for each of up to 2^k
pages. The sweep goes slot by slot instead, and keeps all the chance on the two neighbouring tops
whose total worth lies on either side of 0: the least variance that those rules allow.
"""

from interleave.arrays import Row
from interleave.merging.inputs import COIN_RANGE, Rankings, read_rankings, toss_coins
from interleave.merging.page import NOBODY, Page
from interleave.merging.surplus import add_surplus, cut_even, name_teams


def optimized(rankings: Rankings, k: int = 10, seed: int | None = None) -> Page:
    """Merges two rankings into a page of at most `k` results.

    A click credits the ranker that puts the result higher, with the difference in rank as a share
    of the lists' length. Random clicks give both the same credit on average, but not the same
    number of wins: add up `credit`, and do not count `winner`.

    >>> optimized({"old": list("abcd"), "new": list("bcda")}, seed=0).outcome(["a"])
    Outcome(credit={'new': 0.0, 'old': 0.75}, winner='old')
    """
    names, lists, ranks, k = read_rankings(rankings, k, "optimized")
    (a, b), (rank_a, rank_b) = cut_even(names, lists, ranks)
    docs, teams, weights = [None] * k, [NOBODY] * k, [0.0] * k
    filled = draft_optimized(a, b, rank_a, rank_b, k, toss_coins(seed, k), docs, teams, weights)
    short = add_surplus(names, lists, docs, filled)
    return Page(docs, *name_teams(names, teams, weights, len(docs)), names, short)


def draft_optimized(
    a: Row,
    b: Row,
    rank_a: Row,
    rank_b: Row,
    k: int,
    coins: Row,
    docs: Row,
    teams: Row,
    weights: Row,
) -> int:
    """Fills up to `k` slots for teams 0 and 1 from lists of one length, and gives their number."""
    size = len(a)
    # A top (i, j) is a[:i] with b[:j]. The high one has one result more of a, and one less of b.
    low = high = (0, 0)
    low_chance, at_low = 1.0, True
    for slot in range(k):
        if low[0] == size and low[1] == size:
            return slot
        # Either top reaches the middle by its inward move.
        low_in, low_in_worth, middle = _move(a, b, rank_a, rank_b, low, True)
        high_in, high_in_worth, _ = _move(a, b, rank_a, rank_b, high, False)
        drift = low_chance * low_in_worth + (1 - low_chance) * high_in_worth

        # Some of one top's chance moves outward instead, to cancel the drift.
        from_low = drift > 0
        out, out_worth, outer = _move(a, b, rank_a, rank_b, low if from_low else high, not from_low)
        available = low_chance if from_low else 1 - low_chance
        relief = (low_in_worth if from_low else high_in_worth) - out_worth
        moved = min(available, drift / relief) if relief else 0.0

        if at_low == from_low and coins[slot] / COIN_RANGE * available < moved:
            docs[slot], worth, at_low = out, out_worth, from_low
        else:
            docs[slot], worth = (low_in, low_in_worth) if at_low else (high_in, high_in_worth)
            at_low = not from_low or moved == 0

        # Where no chances can balance the slot, the side that would gain has its credit scaled.
        excess = drift - moved * relief
        scale = 1.0
        if excess * worth > 1e-9:
            gain = moved * max(out_worth / worth, 0.0)
            gain += (low_chance - moved * from_low) * max(low_in_worth / worth, 0.0)
            gain += (1 - low_chance - moved * (not from_low)) * max(high_in_worth / worth, 0.0)
            scale = 1 - excess / worth / gain
        credited = worth != 0 and scale > 1e-9
        teams[slot] = (0 if worth > 0 else 1) if credited else NOBODY
        weights[slot] = abs(worth) * scale / size if credited else 0.0

        if moved == 0:
            low, high, low_chance = middle, middle, 1.0
        elif from_low:
            low, high, low_chance = outer, middle, moved
        else:
            low, high, low_chance = middle, outer, 1 - moved
    return k


def _move(
    a: Row, b: Row, rank_a: Row, rank_b: Row, top: tuple[int, int], from_a: bool
) -> tuple[object, int, tuple[int, int]]:
    """One list's next result, or else the other's; its worth to a; and the top with it added."""
    size = len(a)
    i, j = top
    if j == size or (from_a and i < size):
        doc = a[i]
        i += 1
    else:
        doc = b[j]
        j += 1
    while i < size and rank_b[a[i]] < j:
        i += 1
    while j < size and rank_a[b[j]] < i:
        j += 1
    return doc, min(rank_b[doc], size) - min(rank_a[doc], size), (i, j)
