"""Balanced interleaving (Joachims, 2003)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from interleave.arrays import Row
from interleave.merging.inputs import ABSENT, Rankings, read_rankings, toss_coins
from interleave.merging.page import NOBODY, Outcome, Page
from interleave.merging.surplus import add_surplus, name_teams


class BalancedPage(Page, frozen=True):
    """A result's team is the ranker that puts it higher, and wins if it alone is clicked."""

    ranks: Sequence[Mapping[Any, int]] = ()
    merged: int = 0  # the results after these are surplus

    def __repr__(self) -> str:
        return f"BalancedPage(docs={self.docs}, teams={self.teams}, short={self.short})"

    def outcome(self, clicked: Iterable[object]) -> Outcome:
        docs = [self.docs[place] for place in self.positions(clicked) if place < self.merged]
        (a, b), (rank_a, rank_b), size = self.rankers, self.ranks, len(docs)
        ours, theirs = credit_balanced(rank_a, rank_b, docs, (True,) * size, size)
        return Outcome({a: ours, b: theirs}, a if ours > theirs else b if theirs > ours else None)


def balanced(rankings: Rankings, k: int = 10, seed: int | None = None) -> Page:
    """Merges two rankings into a page of at most `k` results.

    One coin says who goes first; then the page takes each ranker's first result, each one's
    second, and so on, skipping repeats. The method is biased: with `abcd` against `bcda`, a user
    who clicks at random gives the second ranker three wins in four.

    >>> balanced({"old": ["a", "b", "c"], "new": ["b", "c", "a"]}, seed=0).outcome(["c"]).winner
    'new'
    """
    names, lists, ranks, k = read_rankings(rankings, k, "balanced")
    docs, teams, weights = [None] * k, [NOBODY] * k, [0.0] * k
    coins = toss_coins(seed, 1)
    filled = draft_balanced(lists[0], lists[1], ranks[0], ranks[1], k, coins, docs, teams, weights)
    short = add_surplus(names, lists, docs, filled)
    labels, weights = name_teams(names, teams, weights, len(docs))
    return BalancedPage(docs, labels, weights, names, short, ranks=ranks, merged=filled)


def draft_balanced(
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
    """Fills up to `k` slots for teams 0 and 1, until a list ends, and gives their number."""
    first = coins[0] & 1
    if first:
        a, b, rank_a, rank_b = b, a, rank_b, rank_a
    slot = 0
    for depth in range(min(len(a), len(b))):
        rival = rank_b[a[depth]]
        if rival >= depth:
            docs[slot] = a[depth]
            teams[slot] = first if rival > depth else NOBODY
            weights[slot] = 1.0 if rival > depth else 0.0
            slot += 1
        if slot < k and rank_a[b[depth]] > depth:
            docs[slot] = b[depth]
            teams[slot] = 1 - first
            weights[slot] = 1.0
            slot += 1
        if slot == k:
            break
    return slot


def credit_balanced(
    rank_a: Row, rank_b: Row, docs: Row, clicks: Row, filled: int
) -> tuple[float, float]:
    """Each list's clicks, down to the better rank of the lowest click. A flag per slot."""
    ours = theirs = 0.0
    depth = ABSENT
    for slot in range(filled - 1, -1, -1):
        if clicks[slot]:
            doc = docs[slot]
            if depth == ABSENT:
                depth = min(rank_a[doc], rank_b[doc])
            ours += rank_a[doc] <= depth
            theirs += rank_b[doc] <= depth
    return ours, theirs
