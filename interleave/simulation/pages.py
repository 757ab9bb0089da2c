"""Simulated searches: a page is drafted, shown to a searcher and scored."""

from collections.abc import Callable
from functools import cache
from typing import Any

from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.merging.inputs import COIN_RANGE
from interleave.merging.page import NOBODY
from interleave.policies.kernel import below
from interleave.simulation.drafts import Draft, World
from interleave.simulation.searchers import PAGE_SIZE, browse
from interleave.statistics.tallies import MARGIN_LIMIT


@cache
def plays(draft: Draft) -> tuple[Callable[..., int], Callable[..., int]]:
    """`Users.play` for a policy that picks pairs, and for one that picks (row, count)."""
    fill, credit, _, coins, covers = draft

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
        query = below(len(judged.lists), rng)
        lists, lengths = judged.lists[query], judged.lengths[query]
        for coin in range(coins):
            world.coins[coin] = int(rng.random() * COIN_RANGE)
        for slot in range(PAGE_SIZE):
            world.teams[slot] = NOBODY
        merged = fill(world, lists, lengths, order)
        size = _add_surplus(world, lists, lengths, order, merged) if merged < PAGE_SIZE else merged
        clicked = browse(world.searcher, judged.grades, world.docs, size, rng, world.clicks)
        if clicked:
            credit(world, order, merged)
        written = observe_pairs(world, row, count, clicked, observations)
        for observation in observations[:written]:
            a, b = world.rankers[observation["a"]], world.rankers[observation["b"]]
            margin = observation["margin"]
            if clicked and not covers and lengths[a] != lengths[b]:
                margin += _coverage(world, lengths, a, b, size)
            observation["margin"] = max(-MARGIN_LIMIT, min(MARGIN_LIMIT, margin))
        return written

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
            observation["margin"] = margin * world.scale
            written += 1
    return written


def _coverage(world: World, lengths: Row, a: int, b: int, size: int) -> float:
    """The margin of a from results that only the longer list had left to fill the page with."""
    short, long = (a, b) if lengths[a] < lengths[b] else (b, a)
    ranks, shown, clicks = world.judged.ranks, 0, 0.0
    for slot in range(size):
        doc = world.docs[slot]
        if ranks[short][doc] < lengths[short]:
            shown += 1
        elif world.teams[slot] == NOBODY and ranks[long][doc] < lengths[long]:
            clicks += world.clicks[slot]
    if shown < lengths[short]:
        return 0.0
    return clicks if long == a else -clicks


def _add_surplus(world: World, lists: Table, lengths: Row, order: Row, filled: int) -> int:
    """Fills the page with what the lists have left, by rank, and gives its size."""
    for rank in range(PAGE_SIZE):
        for ranker in order:
            if rank < lengths[ranker] and filled < PAGE_SIZE:
                doc, slot = lists[ranker][rank], 0
                while slot < filled and world.docs[slot] != doc:
                    slot += 1
                world.docs[slot] = doc
                filled = max(filled, slot + 1)
    return filled
