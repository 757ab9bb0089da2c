"""Judged queries, ranked once by every ranker and packed for the compiled loop."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from interleave.errors import InputError
from interleave.simulation.letor_file import Query
from interleave.simulation.problem import Floats
from interleave.simulation.searchers import PAGE_SIZE

MAX_RANKS = 2_000_000_000  # rankers times kept documents, at a byte each

_DEEPEST = np.iinfo(np.int8).max
DISCOUNTS = 1 / np.log2(np.arange(PAGE_SIZE) + 2)


class Judged(NamedTuple):
    """Documents are numbered across all queries. Those that no page can show are left out."""

    lists: NDArray[np.int32]  # by query, ranker and rank
    lengths: NDArray[np.int64]  # by query and ranker: how much of the list is filled
    ranks: NDArray[np.int8]  # by ranker and document, from 0; PAGE_SIZE or more if not in its list
    grades: NDArray[np.int8]  # by document
    ndcg: Floats  # by ranker, at PAGE_SIZE; a query with nothing relevant scores 0
    top_grade: int


def scaled(query: Query, rng: np.random.Generator) -> Query:
    """Features from 0 to 1, and documents shuffled: a file's order often gives its grades away."""
    order = rng.permutation(len(query.grades))
    features = query.features[order]
    features -= np.fmin.reduce(features, axis=0)
    np.nan_to_num(features, copy=False)
    spread = features.max(axis=0)
    return Query(query.grades[order], features / np.where(spread > 0, spread, 1))


def gains_of(query: Query) -> tuple[Floats, float]:
    """Each document's gain, and the DCG of the best page, or 1 if nothing is relevant."""
    gains = 2.0**query.grades - 1
    best = np.sort(gains)[::-1][:PAGE_SIZE]
    return gains, float(best @ DISCOUNTS[: len(best)]) or 1.0


def rank_queries(queries: Iterable[Query], columns: NDArray[np.int64], weights: Floats) -> Judged:
    """Ranker r scores a document by `weights[r]` times those columns of its features."""
    lists, sizes, ranks, grades = [], [], [], []
    ndcg, documents, top_grade = np.zeros(len(weights)), 0, 0
    for query in queries:
        held = columns < query.features.shape[1]
        scores = weights[:, held] @ query.features[:, columns[held]].T
        # Rounding keeps equal documents tied, however the product was summed.
        orders = np.argsort(-scores.round(12), axis=1, kind="stable")
        tops = orders[:, :PAGE_SIZE]
        size = tops.shape[1]

        top_grade = max(top_grade, int(query.grades.max()))
        gains, ideal = gains_of(query)
        ndcg += gains[tops] @ DISCOUNTS[:size] / ideal

        kept = np.zeros(len(gains), np.bool_)
        kept[tops] = True
        numbers = np.zeros((len(weights), PAGE_SIZE), np.int32)
        numbers[:, :size] = (kept.cumsum() + (documents - 1))[tops]
        lists.append(numbers)
        sizes.append(size)
        ranks.append(np.minimum(orders.argsort(axis=1)[:, kept], _DEEPEST).astype(np.int8))
        grades.append(query.grades[kept].astype(np.int8))
        documents += len(grades[-1])
        if documents * len(weights) > MAX_RANKS:
            raise InputError(f"rankers times documents is over {MAX_RANKS:,}; use fewer of either")
    return Judged(
        np.stack(lists),
        np.repeat(np.array(sizes, np.int64)[:, None], len(weights), axis=1),
        np.ascontiguousarray(np.hstack(ranks)),
        np.concatenate(grades),
        ndcg / len(sizes),
        top_grade,
    )
