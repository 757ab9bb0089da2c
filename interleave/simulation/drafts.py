"""The merging methods' own drafts and credit, on the arrays of a simulated run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from interleave.arrays import Row, Table
from interleave.merging.balanced import balanced, credit_balanced, draft_balanced
from interleave.merging.competitive_blocks import competitive_blocks, draft_blocks, rank_values
from interleave.merging.competitive_pairs import competitive_pairs, draft_pairs
from interleave.merging.methods import ALL_METHODS, MAX_RANKERS_PER_PAGE, Merge
from interleave.merging.optimized import draft_optimized, optimized
from interleave.merging.page import NOBODY, UNIT
from interleave.merging.pairwise_preference import (
    credit_preferences,
    draft_preferences,
    pairwise_preference,
)
from interleave.merging.probabilistic import credit_shares, draft_probabilistic, probabilistic
from interleave.merging.team_draft import draft_teams, team_draft
from interleave.simulation.judged import Judged
from interleave.simulation.problem import Order
from interleave.simulation.searchers import PAGE_SIZE, Searcher

_SLOTS = PAGE_SIZE + MAX_RANKERS_PER_PAGE  # the last block may pass the end of the page


class World(NamedTuple):
    judged: Judged
    searcher: Searcher
    scale: float
    rankers: Row  # the policy's numbers for them, turned into those of `judged`
    # Working space, by slot.
    coins: Row
    docs: Row
    teams: Row
    weights: Row
    clicks: Row
    entries: Row
    shares: Table
    tally: Row
    points: Table  # and by place on the page's list of rankers, like the next two
    coverage: Table
    work: Table
    # By ranker.
    numbers: Row
    pair: Row
    order: Row
    cursors: Row
    credit: Row
    trees: Table
    values: Row  # by rank
    # By document.
    marks: Row
    pool: Row


class Draft(NamedTuple):
    """A method, compiled.

    `fill(world, lists, lengths, order)` makes a page for the rankers in `order`, and gives the
    number of slots that it filled. `credit(world, order, filled)` scores their clicks.
    """

    fill: Callable[[World, Table, Row, Row], int]
    credit: Callable[[World, Row, int], None]
    scale: float = 1.0  # from its credit to the points of the test
    coins: int = PAGE_SIZE
    covers: bool = False  # whether its own credit counts coverage


def new_world(judged: Judged, searcher: Searcher, scale: float, rankers: Order) -> World:
    k = len(judged.ranks)
    return World(
        judged,
        searcher,
        float(scale),
        rankers,
        coins=np.zeros(2 * PAGE_SIZE, np.int64),
        docs=np.zeros(_SLOTS, np.int32),
        teams=np.zeros(PAGE_SIZE, np.int64),
        weights=np.zeros(PAGE_SIZE),
        clicks=np.zeros(PAGE_SIZE, np.bool_),
        entries=np.zeros(PAGE_SIZE, np.int64),
        shares=np.zeros((PAGE_SIZE, k)),
        tally=np.zeros(PAGE_SIZE + 1),
        points=np.zeros((PAGE_SIZE, MAX_RANKERS_PER_PAGE), np.int64),
        coverage=np.zeros((PAGE_SIZE, MAX_RANKERS_PER_PAGE), np.int64),
        work=np.zeros((3, MAX_RANKERS_PER_PAGE), np.int64),
        values=np.pad(rank_values(PAGE_SIZE), (0, np.iinfo(np.int8).max)),
        numbers=np.arange(k),
        pair=np.zeros(2, np.int64),
        order=np.zeros(k, np.int64),
        cursors=np.zeros(k, np.int64),
        credit=np.zeros(k),
        trees=np.zeros((k, PAGE_SIZE + 1), np.int64),
        marks=np.zeros(len(judged.grades), np.int8),
        pool=np.zeros(k * PAGE_SIZE, np.int32),
    )


def _shortest(lengths: Row, order: Row) -> int:
    depth = PAGE_SIZE
    for ranker in order:
        depth = min(depth, lengths[ranker])
    return depth


def _draft_blocks(world: World, lists: Table, lengths: Row, order: Row) -> int:
    n, k, ranks, values = len(order), PAGE_SIZE, world.judged.ranks, world.values
    coins, marks, docs, work = world.coins, world.marks, world.docs, world.work[:, :n]
    points, coverage = world.points[:, :n], world.coverage[:, :n]
    for place in range(n):
        work[0][place] = 0
    filled = draft_blocks(
        lists, lengths, ranks, order, values, k, 0, k, coins, marks, work, docs, points, coverage
    )
    for slot in range(filled):
        marks[docs[slot]] = 0
    return min(filled, k)


def _credit_blocks(world: World, order: Row, size: int) -> None:
    for place in range(len(order)):
        total = 0
        for slot in range(size):
            total += world.points[slot][place] * world.clicks[slot]
        world.credit[order[place]] = total / UNIT


def _draft_pairs(world: World, lists: Table, lengths: Row, order: Row) -> int:
    a, b, ranks = order[0], order[1], world.judged.ranks
    ours, theirs = lists[a][: lengths[a]], lists[b][: lengths[b]]
    k, coins, docs, teams, weights = PAGE_SIZE, world.coins, world.docs, world.teams, world.weights
    return draft_pairs(ours, theirs, ranks[a], ranks[b], order, k, coins, docs, teams, weights)


def _draft_teams(world: World, lists: Table, lengths: Row, order: Row) -> int:
    coins, docs, teams, weights = world.coins, world.docs, world.teams, world.weights
    names, cursors, marks, k = world.numbers, world.cursors, world.marks, PAGE_SIZE
    ample = _shortest(lengths, order) == k
    filled = draft_teams(
        lists, lengths, names, order, cursors, marks, ample, k, coins, docs, teams, weights
    )
    for ranker in order:
        cursors[ranker] = 0
    for slot in range(filled):
        marks[docs[slot]] = 0
    return filled


def _credit_teams(world: World, order: Row, size: int) -> None:
    for slot in range(size):
        if world.clicks[slot] and world.teams[slot] != NOBODY:
            world.credit[world.teams[slot]] += world.weights[slot]


def _for_two(draft: Callable[..., int]) -> Callable[[World, Table, Row, Row], int]:
    def draft_two(world: World, lists: Table, lengths: Row, order: Row) -> int:
        a, b, ranks, depth = order[0], order[1], world.judged.ranks, _shortest(lengths, order)
        ours, theirs = lists[a][:depth], lists[b][:depth]
        coins, docs, teams, weights = world.coins, world.docs, world.teams, world.weights
        filled = draft(ours, theirs, ranks[a], ranks[b], PAGE_SIZE, coins, docs, teams, weights)
        for slot in range(filled):
            if teams[slot] != NOBODY:
                teams[slot] = order[teams[slot]]
        return filled

    return draft_two


def _credit_balanced(world: World, order: Row, size: int) -> None:
    a, b, ranks = order[0], order[1], world.judged.ranks
    ours, theirs = credit_balanced(ranks[a], ranks[b], world.docs, world.clicks, size)
    world.credit[a], world.credit[b] = ours > theirs, theirs > ours


def _draft_probabilistic(world: World, lists: Table, lengths: Row, order: Row) -> int:
    ranks, coins, shares = world.judged.ranks, world.coins, world.shares
    docs, teams, weights = world.docs, world.teams, world.weights
    heads = lists[:, : _shortest(lengths, order)]
    return draft_probabilistic(
        heads, ranks, order, world.trees, PAGE_SIZE, coins, docs, teams, weights, shares
    )


def _credit_probabilistic(world: World, order: Row, size: int) -> None:
    credit_shares(world.shares, order, world.clicks, size, world.tally, world.credit)


def _draft_preferences(world: World, lists: Table, lengths: Row, order: Row) -> int:
    docs, entries, hazards = world.docs, world.entries, world.weights
    depth = _shortest(lengths, order)
    filled = draft_preferences(
        lists[:, :depth],
        order,
        world.pool,
        world.marks,
        PAGE_SIZE,
        world.coins,
        docs,
        entries,
        hazards,
    )
    for ranker in order:
        for rank in range(depth):
            world.marks[lists[ranker][rank]] = 0
    for slot in range(filled):
        world.teams[slot] = order[0]  # any team will do: these results are no coverage
    return filled


def _credit_preferences(world: World, order: Row, size: int) -> None:
    ranks, entries, hazards = world.judged.ranks, world.entries, world.weights
    credit_preferences(ranks, order, world.docs, entries, hazards, world.clicks, size, world.credit)


_DRAFTS: dict[Merge, Draft] = {
    competitive_blocks: Draft(_draft_blocks, _credit_blocks, covers=True),
    competitive_pairs: Draft(_draft_pairs, _credit_teams),
    team_draft: Draft(_draft_teams, _credit_teams),
    balanced: Draft(_for_two(draft_balanced), _credit_balanced, coins=1),
    optimized: Draft(_for_two(draft_optimized), _credit_teams),
    probabilistic: Draft(_draft_probabilistic, _credit_probabilistic, coins=2 * PAGE_SIZE),
    # Its credit is a sum over pairs of results, and fair only while the test does not clip it.
    pairwise_preference: Draft(_draft_preferences, _credit_preferences, scale=0.05),
}


def draft_of(method: str) -> Draft:
    return _DRAFTS[ALL_METHODS[method].merge]
