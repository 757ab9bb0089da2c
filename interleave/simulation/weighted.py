"""Judged queries that are ranked afresh for each page, by a weighted sum of their features."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from interleave.arrays import Row, Table
from interleave.merging.inputs import COIN_RANGE
from interleave.policies.kernel import below
from interleave.simulation.compiler import compiled
from interleave.simulation.drafts import World, new_world
from interleave.simulation.judged import DISCOUNTS, Judged, gains_of
from interleave.simulation.letor_file import Query
from interleave.simulation.problem import Floats, Order
from interleave.simulation.searchers import PAGE_SIZE, make_searcher
from interleave.statistics.knobs import Knob, values_of


class Pool(NamedTuple):
    """Documents are numbered across all queries."""

    features: Floats  # by feature and document
    grades: NDArray[np.int8]
    gains: Floats  # by document, as a share of its query's ideal DCG
    starts: Order  # the first document of each query, and then their number


class Workspace(NamedTuple):
    """Where one run ranks. Its world holds a single query: the one being searched."""

    pool: Pool
    world: World
    weights: Floats  # by ranker and feature
    scores: Floats  # by document of the query


def pool_of(queries: Iterable[Query], columns: Order) -> Pool:
    features, grades, gains = [], [], []
    for query in queries:
        missing = max(0, columns.max() + 1 - query.features.shape[1])
        features.append(np.pad(query.features, ((0, 0), (0, missing)))[:, columns])
        grades.append(query.grades.astype(np.int8))
        own, ideal = gains_of(query)
        gains.append(own / ideal)
    starts = np.cumsum([0, *map(len, grades)])
    by_feature = np.ascontiguousarray(np.vstack(features).T)
    return Pool(by_feature, np.concatenate(grades), np.concatenate(gains), starts)


def new_workspace(pool: Pool, click_model: str, rankers: int) -> Workspace:
    top_grade = int(pool.grades.max())
    judged = Judged(
        lists=np.zeros((1, rankers, PAGE_SIZE), np.int32),
        lengths=np.zeros((1, rankers), np.int64),
        ranks=np.full((rankers, len(pool.grades)), PAGE_SIZE, np.int8),
        grades=pool.grades,
        ndcg=np.zeros(rankers),
        top_grade=top_grade,
    )
    world = new_world(judged, make_searcher(click_model, top_grade), 1.0, np.arange(rankers))
    weights = np.zeros((rankers, len(pool.features)))
    return Workspace(pool, world, weights, np.zeros(np.diff(pool.starts).max()))


def value_table(knobs: Iterable[Knob]) -> Floats:
    """By knob and place."""
    return np.array([values_of(knob) for knob in knobs])


def search(space: Workspace, rng: Generator) -> int:
    """Draws a query and a page's coins. Writes each ranker's list, and gives their length."""
    world, query, size = space.world, below(len(space.pool.starts) - 1, rng), 0
    for coin in range(PAGE_SIZE):
        world.coins[coin] = int(rng.random() * COIN_RANGE)
    for ranker in world.rankers:
        top, ranks = world.judged.lists[0][ranker], world.judged.ranks[ranker]
        for doc in top:
            ranks[doc] = PAGE_SIZE
        size = _rank(space.pool, query, space.weights[ranker], space.scores, top)
        world.judged.lengths[0][ranker] = size
        for rank in range(size):
            ranks[top[rank]] = rank
    return size


def ndcgs(space: Workspace, weights: Floats) -> Floats:
    """The mean nDCG of each row of weights. A query with nothing relevant scores 0."""
    arguments = space.pool, weights, space.scores, np.zeros(PAGE_SIZE, np.int32)
    totals = np.zeros(len(weights))
    compiled(_add_ndcgs, *arguments, totals)(*arguments, totals)
    return totals / (len(space.pool.starts) - 1)


def _add_ndcgs(pool: Pool, weights: Table, scores: Row, top: Row, totals: Row) -> None:
    for query in range(len(pool.starts) - 1):
        for row in range(len(weights)):
            for rank in range(_rank(pool, query, weights[row], scores, top)):
                totals[row] += pool.gains[top[rank]] * DISCOUNTS[rank]


def _rank(pool: Pool, query: int, weights: Row, scores: Row, top: Row) -> int:
    """Writes the query's best documents into `top`, the earlier first among equals."""
    first, end = pool.starts[query], pool.starts[query + 1]
    for doc in range(end - first):
        scores[doc] = 0.0
    for feature in range(len(weights)):
        weight, values = weights[feature], pool.features[feature][first:end]
        for doc in range(len(values)):
            scores[doc] += weight * values[doc]
    # The scores of the best so far take the place of those that have been read.
    for doc in range(end - first):
        score, rank = scores[doc], min(doc, PAGE_SIZE)
        while rank and scores[rank - 1] < score:
            if rank < PAGE_SIZE:
                scores[rank], top[rank] = scores[rank - 1], top[rank - 1]
            rank -= 1
        if rank < PAGE_SIZE:
            scores[rank], top[rank] = score, first + doc
    return int(min(end - first, PAGE_SIZE))
