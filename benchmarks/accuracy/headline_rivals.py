"""The contestants of the headline benchmark. All are judged by the product's own test."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.accuracy.headline_sets import RankerSet
from interleave.arrays import Row, Table
from interleave.merging.team_draft import draft_teams
from interleave.policies.dueling import auto, auto_wide, dts
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import below
from interleave.simulation.drafts import Draft, World, draft_of, new_world
from interleave.simulation.duels import TALLYING
from interleave.simulation.judged import DISCOUNTS
from interleave.simulation.pages import observe_pairs, plays
from interleave.simulation.problem import Environment, Order, Users
from interleave.simulation.searchers import PAGE_SIZE, browse, make_searcher

Play = Callable[..., int]

ALL = 16  # rankers a page
USAGE = np.dtype([("searches", np.int64), ("calls", np.int64), ("attraction", np.float64)])


class Contestant(NamedTuple):
    name: str
    draft: Draft | None  # None for an A/B test
    width: int
    scale: float = 1.0  # of its margins: the power of two that suited it best in tuning
    by_dts: bool = False  # whether D-TS picks its pairs, and not `auto`

    def __str__(self) -> str:
        if self.draft is None:
            return self.name
        return f"{self.name}, {'all' if self.width == ALL else self.width} a page"


class Metered(NamedTuple):
    world: World
    usage: Row  # one record


def _dts_without_self(state: dts.State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    """In place of a self-duel, a rival drawn by its posterior chance of being the better."""
    first, second = dts.choose(state, votes, t, rng)
    if first == second:
        seen = 0.0
        for rival in range(votes.k):
            if rival != first:
                weight = max(state.posterior.ahead[rival][first], 1e-12)
                seen += weight
                if rng.random() * seen <= weight:
                    second = rival
    return first, second


def _draft_below_shared_top(world: World, lists: Table, lengths: Row, order: Row) -> int:
    """Team-Draft that begins where the lists first differ; what is above credits nobody."""
    top, agreed, ample = 0, True, True
    while agreed and top < PAGE_SIZE:
        doc = lists[order[0]][top]
        for ranker in order:
            agreed = agreed and top < lengths[ranker] and lists[ranker][top] == doc
        if agreed:
            world.docs[top], world.marks[doc] = doc, 1
            top += 1
    for ranker in order:
        world.cursors[ranker] = top
        ample = ample and lengths[ranker] == PAGE_SIZE
    names, cursors, marks, coins, k = (
        world.numbers,
        world.cursors,
        world.marks,
        world.coins,
        PAGE_SIZE - top,
    )
    docs, teams, weights = world.docs[top:], world.teams[top:], world.weights[top:]
    filled = top + draft_teams(
        lists, lengths, names, order, cursors, marks, ample, k, coins, docs, teams, weights
    )
    for slot in range(filled):
        marks[world.docs[slot]] = 0
    return filled


def _meter(metered: Metered, docs: Row, calls: int) -> None:
    world, usage = metered.world, metered.usage[0]
    usage["searches"] += 1
    usage["calls"] += calls
    for slot in range(min(len(docs), PAGE_SIZE)):
        if docs[slot] >= 0:
            grade = world.judged.grades[docs[slot]]
            usage["attraction"] += world.searcher.clicks[grade] * DISCOUNTS[slot]


def _split_traffic(
    metered: Metered, picks: Any, rng: Generator, observations: Row, shown: Row
) -> int:
    """An A/B round: a search for each ranker, scored by its first click's reciprocal rank."""
    world, (row, count) = metered.world, picks
    judged, answered = world.judged, False
    for place in range(count):
        ranker, query = world.rankers[row[place]], below(len(judged.lists), rng)
        docs = judged.lists[query][ranker][: judged.lengths[query][ranker]]
        answered |= browse(world.searcher, judged.grades, docs, len(docs), rng, world.clicks)
        world.credit[ranker] = 0.0
        for slot in range(len(docs)):
            if world.clicks[slot]:
                world.credit[ranker] = 1 / (slot + 1)
                break
        _meter(metered, docs, 1)
    return observe_pairs(world, row, count, answered, observations)


@cache
def _metering(draft: Draft, wide: bool) -> Play:
    play_page = plays(draft)[wide]

    def play(metered: Metered, picks: Any, rng: Generator, observations: Row, shown: Row) -> int:
        docs = metered.world.docs
        for slot in range(PAGE_SIZE):
            docs[slot] = -1
        written = play_page(metered.world, picks, rng, observations, shown)
        _meter(metered, docs, picks[1] if wide else 2)
        return written

    return play


DEFAULT = "competitive blocks"
_TEAMS = draft_of("team-draft")
_WIDTHS = (ALL, 8, 4, 2)
_DTS = dts.DTS._replace(choose=_dts_without_self)
CONTESTANTS = [
    *(Contestant(DEFAULT, draft_of("competitive-blocks"), width) for width in _WIDTHS),
    *(
        Contestant(
            "Team-Draft below the shared top", _TEAMS._replace(fill=_draft_below_shared_top), width
        )
        for width in _WIDTHS
    ),
    Contestant("Team-Draft", _TEAMS, ALL),
    Contestant("pairwise preference", draft_of("pairwise-preference"), ALL, 0.25),
    Contestant("competitive pairs", draft_of("competitive-pairs"), 2),
    Contestant("Team-Draft with D-TS", _TEAMS, 2, by_dts=True),
    Contestant("A/B test", None, ALL),
]


def environment_of(contestant: Contestant, ranker_set: RankerSet, usage: Row) -> Environment:
    """Its runs add what they use to `usage`."""
    judged, width = ranker_set.judged, min(contestant.width, ranker_set.cell.size)
    searcher = make_searcher(ranker_set.cell.user, judged.top_grade)

    def start(order: Order) -> Metered:
        return Metered(new_world(judged, searcher, contestant.scale, order), usage)

    wide = width > 2 or contestant.draft is None
    kernel = auto_wide.kernel(width) if wide else _DTS if contestant.by_dts else auto.KERNEL
    play = _metering(contestant.draft, wide) if contestant.draft else _split_traffic
    return Environment(kernel, Users(start, play, width * (width - 1) // 2), TALLYING)
