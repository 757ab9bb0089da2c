"""Team-Draft by competitive pairs, with more credit where the rankers disagree more."""

from typing import Any

from interleave.arrays import Row
from interleave.merging.inputs import RANKS, Rankings, Ranks, ranked, read_lists, toss_coins
from interleave.merging.page import Page, short_page

HORIZON = 10  # ranks below this all count as the next one


def competitive_pairs(rankings: Rankings, k: int = 10, seed: int | None = None) -> Page:
    """Merges two rankings into a page of at most `k` results.

    Each ranker offers its best result that is not yet on the page. If both offer the same one,
    it credits nobody. Otherwise the two go on the page next to each other, in an order set by a
    fair coin. Their weights are fixed before the coin falls, so random clicks favour nobody.

    >>> page = competitive_pairs({"old": ["a", "b", "c"], "new": ["a", "c", "b"]}, seed=1)
    >>> page.teams[0], page.outcome(["a", "c"]).winner
    (None, 'new')
    """
    names, (a, b), k = read_lists(rankings, k, "competitive_pairs")
    rank_a: dict[Any, int] = Ranks(zip(a, RANKS))  # noqa: B905
    rank_b: dict[Any, int] = Ranks(zip(b, RANKS))  # noqa: B905
    if len(rank_a) < len(a) or len(rank_b) < len(b):
        (a, rank_a), (b, rank_b) = ranked(a), ranked(b)
    coins = toss_coins(seed, k, True)
    docs, weights = [None] * k, [0.0] * k
    teams: list[str | None] = [None] * k
    filled = draft_pairs(a, b, rank_a, rank_b, names, k, coins, docs, teams, weights)
    if len(a) < k or len(b) < k:
        return short_page(names, (a, b), docs, teams, weights, filled)
    return Page(docs, teams, weights, names)


def draft_pairs(
    a: Row,
    b: Row,
    rank_a: Row,
    rank_b: Row,
    names: Row,
    k: int,
    coins: Row,
    docs: Row,
    teams: Row,
    weights: Row,
) -> int:
    """Fills up to `k` slots and gives their number. A slot has its own coin.

    `teams` and `weights` are written only where a click credits one of the two `names`.
    """
    size_a, size_b = len(a), len(b)
    i = j = slot = 0  # all of a[:i] and b[:j] is on the page, and nothing else
    while slot < k and i < size_a and j < size_b:
        ours = a[i]
        ours_in_b = rank_b[ours]
        if ours_in_b < j:
            i += 1
            continue
        if ours_in_b == j:
            docs[slot] = ours
            slot += 1
        else:
            theirs = b[j]
            theirs_in_a = rank_a[theirs]
            if theirs_in_a < i:
                j += 1
                continue
            # Beyond the horizon a result still counts as below the rival's own pick.
            if ours_in_b > HORIZON:
                ours_in_b = HORIZON if j < HORIZON else j + 1
            if theirs_in_a > HORIZON:
                theirs_in_a = HORIZON if i < HORIZON else i + 1
            # From 0.3, for two results that swap places, to 1.2; fitted on simulated traffic.
            weight = (ours_in_b - i + theirs_in_a - j + 4) / 20
            first = coins[slot] & 1
            if first:
                ours, theirs = theirs, ours
            docs[slot], teams[slot], weights[slot] = ours, names[first], weight
            slot += 1
            if slot < k:
                docs[slot], teams[slot], weights[slot] = theirs, names[1 - first], weight
                slot += 1
        i += 1
        j += 1
    if slot < k:
        # One list has run out. What the other has left is compared with nothing.
        rest, start, rank, placed = (a, i, rank_b, j) if i < size_a else (b, j, rank_a, i)
        for place in range(start, len(rest)):
            if slot < k and rank[rest[place]] >= placed:
                docs[slot] = rest[place]
                slot += 1
    return slot
