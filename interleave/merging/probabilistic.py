"""Probabilistic interleaving (Hofmann, Whiteson and de Rijke, 2011) and multileaving (2015)."""

from collections.abc import Iterable

from interleave.arrays import Row, Table
from interleave.merging.inputs import COIN_RANGE, Rankings, read_rankings, toss_coins
from interleave.merging.page import NOBODY, Outcome, Page
from interleave.merging.surplus import add_surplus, cut_even, name_teams

# Whole numbers, so that taking the top results out leaves the exact mass of the rest.
_TOP_MASS = 1 << 60


class ProbabilisticPage(Page, frozen=True, kw_only=True):
    """A result's team is the ranker that drew it, but credit goes to all who might have."""

    shares: list[list[float]]  # by position, then ranker; without the surplus

    def outcome(self, clicked: Iterable[object]) -> Outcome:
        clicks = [False] * len(self.docs)
        positions = self.positions(clicked)
        for position in positions:
            clicks[position] = True
        credit, tally = [0.0] * len(self.rankers), [0.0] * (len(positions) + 1)
        credit_shares(self.shares, range(len(credit)), clicks, len(self.shares), tally, credit)
        return Outcome.of(dict(zip(self.rankers, credit, strict=True)))


def probabilistic(rankings: Rankings, k: int = 10, seed: int | None = None) -> Page:
    """Merges two or more rankings into a page of at most `k` results.

    For each slot a random ranker draws one of its remaining results, with a chance that falls
    with the cube of its rank. Credit is exact over all the ways in which the page could have come
    about: for two rankers, each one's chance of having drawn more of the clicked results; for
    more, the number that each is expected to have drawn.

    >>> page = probabilistic({"old": ["a", "b"], "new": ["c", "d"]}, seed=0)
    >>> page.outcome(page.docs[:1]).winner == page.teams[0]
    True
    """
    names, lists, ranks, k = read_rankings(rankings, k)
    heads, ranks = cut_even(names, lists, ranks)
    docs, teams, weights = [None] * k, [NOBODY] * k, [0.0] * k
    trees = [[0] * (len(ids) + 1) for ids in heads]
    shares = [[0.0] * len(names) for _ in docs]
    order, coins = range(len(names)), toss_coins(seed, 2 * k)
    filled = draft_probabilistic(heads, ranks, order, trees, k, coins, docs, teams, weights, shares)
    short = add_surplus(names, lists, docs, filled)
    labels, weights = name_teams(names, teams, weights, len(docs))
    return ProbabilisticPage(docs, labels, weights, names, short, shares=shares[:filled])


def draft_probabilistic(
    lists: Table,
    ranks: Table,
    order: Row,
    trees: Table,
    k: int,
    coins: Row,
    docs: Row,
    teams: Row,
    weights: Row,
    shares: Table,
) -> int:
    """Fills up to `k` slots and gives their number. A slot has two coins.

    `order` holds the rankers that take part. `trees` is working space: by ranker, a row of
    64-bit integers that is longer than its list. `shares[slot][ranker]` gets the chance that the
    ranker drew the slot's result, or 0 for all once one of them has run out.
    """
    for ranker in order:
        _plant(trees[ranker], len(lists[ranker]))
    for slot in range(k):
        able = 0
        for ranker in order:
            able += trees[ranker][0] > 0
        if able == 0:
            return slot
        turn = coins[2 * slot] % able
        drawer = 0
        for drawer in order:
            turn -= trees[drawer][0] > 0
            if turn < 0:
                break
        ids = lists[drawer]
        docs[slot] = doc = ids[_draw(trees[drawer], len(ids), coins[2 * slot + 1] / COIN_RANGE)]
        fair = able == len(order)
        teams[slot] = drawer if fair else NOBODY
        weights[slot] = 1.0 if fair else 0.0
        share, total = shares[slot], 0.0
        for ranker in order:
            share[ranker] = _take(trees[ranker], len(lists[ranker]), ranks[ranker][doc])
            total += share[ranker]
        for ranker in order:
            share[ranker] = share[ranker] / total if fair else 0.0
    return k


def credit_shares(
    shares: Table, order: Row, clicks: Row, filled: int, tally: Row, credit: Row
) -> None:
    """Adds to `credit`, by ranker. `tally` is working space, longer than the clicks are many."""
    if len(order) > 2:
        for slot in range(filled):
            if clicks[slot]:
                for ranker in order:
                    credit[ranker] += shares[slot][ranker]
        return
    # tally[n] is the chance that the first ranker drew n of the clicked results so far.
    tally[0] = 1.0
    counted = 0
    for slot in range(filled):
        ours, theirs = shares[slot][order[0]], shares[slot][order[1]]
        if clicks[slot] and ours + theirs > 0:
            counted += 1
            tally[counted] = 0.0
            for drawn in range(counted, 0, -1):
                tally[drawn] = tally[drawn] * theirs + tally[drawn - 1] * ours
            tally[0] *= theirs
    for drawn in range(counted + 1):
        if 2 * drawn != counted:
            credit[order[0] if 2 * drawn > counted else order[1]] += tally[drawn]


def _mass(rank: int) -> int:
    place = int(rank) + 1  # the simulator's ranks are single bytes
    return _TOP_MASS // (place * place * place) + 1


def _plant(tree: Row, size: int) -> None:
    """A Fenwick tree of the masses of `size` ranks, with their sum at index 0."""
    tree[0] = 0
    for node in range(1, size + 1):
        tree[node] = _mass(node - 1)
        tree[0] += tree[node]
    for node in range(1, size + 1):
        parent = node + (node & -node)
        if parent <= size:
            tree[parent] += tree[node]


def _draw(tree: Row, size: int, fraction: float) -> int:
    """The rank at which the running sum of the masses passes this fraction of their total."""
    target = min(int(tree[0] * fraction), tree[0] - 1)
    rank, step = 0, 1
    while 2 * step <= size:
        step *= 2
    while step:
        if rank + step <= size and tree[rank + step] <= target:
            rank += step
            target -= tree[rank]
        step >>= 1
    return rank


def _take(tree: Row, size: int, rank: int) -> float:
    """Removes a rank, if the list has it, and gives the chance that it had of being drawn."""
    if rank >= size:
        return 0.0
    mass = _mass(rank)
    chance: float = mass / tree[0]
    tree[0] -= mass
    node = rank + 1
    while node <= size:
        tree[node] -= mass
        node += node & -node
    return chance
