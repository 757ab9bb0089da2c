"""Simulated searches: the merging methods' own drafts, shown to a searcher and scored."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.merging.balanced import balanced, credit_balanced, draft_balanced
from interleave.merging.competitive_pairs import competitive_pairs, draft_pairs
from interleave.merging.inputs import COIN_RANGE
from interleave.merging.methods import ALL_METHODS, Merge
from interleave.merging.optimized import draft_optimized, optimized
from interleave.merging.page import NOBODY
from interleave.merging.pairwise_preference import (
    credit_preferences,
    draft_preferences,
    pairwise_preference,
)
from interleave.merging.probabilistic import credit_shares, draft_probabilistic, probabilistic
from interleave.merging.team_draft import draft_teams, team_draft
from interleave.policies.kernel import below
from interleave.simulation.judged import Judged
from interleave.simulation.problem import Order
from interleave.simulation.searchers import PAGE_SIZE, Searcher, browse
from interleave.statistics.tallies import MARGIN_LIMIT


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
    # By ranker.
    numbers: Row
    pair: Row
    order: Row
    cursors: Row
    credit: Row
    trees: Table
    # By document.
    marks: Row
    pool: Row


class Draft(NamedTuple):
    """A method, compiled: `fill(world, lists, order, size)` makes a page; `credit` scores it."""

    fill: Callable[[World, Table, Row, int], None]
    credit: Callable[[World, Row, int], None]
    scale: float = 1.0  # from its credit to the points of the test
    coins: int = PAGE_SIZE


def new_world(judged: Judged, searcher: Searcher, scale: float, rankers: Order) -> World:
    k = len(judged.ranks)
    return World(
        judged,
        searcher,
        float(scale),
        rankers,
        coins=np.zeros(2 * PAGE_SIZE, np.int64),
        docs=np.zeros(PAGE_SIZE, np.int32),
        teams=np.zeros(PAGE_SIZE, np.int64),
        weights=np.zeros(PAGE_SIZE),
        clicks=np.zeros(PAGE_SIZE, np.bool_),
        entries=np.zeros(PAGE_SIZE, np.int64),
        shares=np.zeros((PAGE_SIZE, k)),
        tally=np.zeros(PAGE_SIZE + 1),
        numbers=np.arange(k),
        pair=np.zeros(2, np.int64),
        order=np.zeros(k, np.int64),
        cursors=np.zeros(k, np.int64),
        credit=np.zeros(k),
        trees=np.zeros((k, PAGE_SIZE + 1), np.int64),
        marks=np.zeros(len(judged.grades), np.int8),
        pool=np.zeros(k * PAGE_SIZE, np.int32),
    )


@cache
def plays(draft: Draft) -> tuple[Callable[..., int], Callable[..., int]]:
    """`Users.play` for a policy that picks pairs, and for one that picks (row, count)."""
    fill, credit, coins = draft.fill, draft.credit, draft.coins

    def play_many(world: World, picks: Any, rng: Generator, observations: Row, shown: Row) -> int:
        row, count = picks
        order = world.order[:count]
        for place in range(count):
            shown[row[place]] += 2 / count
            order[place] = world.rankers[row[place]]
            world.credit[order[place]] = 0.0
        if count < 2:
            return 0
        judged = world.judged
        query = below(len(judged.sizes), rng)
        size = judged.sizes[query]
        for coin in range(coins):
            world.coins[coin] = int(rng.random() * COIN_RANGE)
        fill(world, judged.lists[query][:, :size], order, size)
        clicked = browse(world.searcher, judged.grades, world.docs, size, rng, world.clicks)
        if clicked:
            credit(world, order, size)
        return observe_pairs(world, row, count, clicked, observations)

    def play_pair(world: World, picks: Any, rng: Generator, observations: Row, shown: Row) -> int:
        world.pair[0], world.pair[1] = picks
        return play_many(
            world, (world.pair, 1 if picks[0] == picks[1] else 2), rng, observations, shown
        )

    return play_pair, play_many


def observe_pairs(world: World, row: Row, count: int, clicked: bool, observations: Row) -> int:
    """Writes an observation for each pair among the first `count` of `row`, from `world.credit`."""
    written = 0
    for first in range(count):
        for second in range(first):
            a, b = row[first], row[second]
            margin = world.credit[world.rankers[a]] - world.credit[world.rankers[b]]
            observation = observations[written]
            observation["a"], observation["b"], observation["clicked"] = a, b, clicked
            observation["margin"] = max(-MARGIN_LIMIT, min(MARGIN_LIMIT, margin * world.scale))
            written += 1
    return written


def _draft_pairs(world: World, lists: Table, order: Row, size: int) -> None:
    a, b, ranks = order[0], order[1], world.judged.ranks
    coins, docs, teams, weights = world.coins, world.docs, world.teams, world.weights
    for slot in range(size):
        teams[slot] = NOBODY
    draft_pairs(lists[a], lists[b], ranks[a], ranks[b], order, size, coins, docs, teams, weights)


def _draft_teams(world: World, lists: Table, order: Row, size: int) -> None:
    coins, docs, teams, weights = world.coins, world.docs, world.teams, world.weights
    names, cursors, marks = world.numbers, world.cursors, world.marks
    draft_teams(lists, names, order, cursors, marks, True, size, coins, docs, teams, weights)
    for ranker in order:
        cursors[ranker] = 0
    for slot in range(size):
        marks[docs[slot]] = 0


def _credit_teams(world: World, order: Row, size: int) -> None:
    for slot in range(size):
        if world.clicks[slot] and world.teams[slot] != NOBODY:
            world.credit[world.teams[slot]] += world.weights[slot]


def _for_two(draft: Callable[..., int]) -> Callable[[World, Table, Row, int], None]:
    def draft_two(world: World, lists: Table, order: Row, size: int) -> None:
        a, b, ranks = order[0], order[1], world.judged.ranks
        docs, teams, weights = world.docs, world.teams, world.weights
        draft(lists[a], lists[b], ranks[a], ranks[b], size, world.coins, docs, teams, weights)
        for slot in range(size):
            if teams[slot] != NOBODY:
                teams[slot] = order[teams[slot]]

    return draft_two


def _credit_balanced(world: World, order: Row, size: int) -> None:
    a, b, ranks = order[0], order[1], world.judged.ranks
    ours, theirs = credit_balanced(ranks[a], ranks[b], world.docs, world.clicks, size)
    world.credit[a], world.credit[b] = ours > theirs, theirs > ours


def _draft_probabilistic(world: World, lists: Table, order: Row, size: int) -> None:
    ranks, coins, shares = world.judged.ranks, world.coins, world.shares
    docs, teams, weights = world.docs, world.teams, world.weights
    draft_probabilistic(lists, ranks, order, world.trees, size, coins, docs, teams, weights, shares)


def _credit_probabilistic(world: World, order: Row, size: int) -> None:
    credit_shares(world.shares, order, world.clicks, size, world.tally, world.credit)


def _draft_preferences(world: World, lists: Table, order: Row, size: int) -> None:
    docs, entries, hazards = world.docs, world.entries, world.weights
    draft_preferences(
        lists, order, world.pool, world.marks, size, world.coins, docs, entries, hazards
    )
    for ranker in order:
        for rank in range(size):
            world.marks[lists[ranker][rank]] = 0


def _credit_preferences(world: World, order: Row, size: int) -> None:
    ranks, entries, hazards = world.judged.ranks, world.entries, world.weights
    credit_preferences(ranks, order, world.docs, entries, hazards, world.clicks, size, world.credit)


_DRAFTS: dict[Merge, Draft] = {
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
