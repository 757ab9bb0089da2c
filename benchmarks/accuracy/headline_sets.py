"""The ranker sets of the headline benchmark, and the truth about each."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import compress, count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.simulation.judged import DISCOUNTS, Judged, scaled
from interleave.simulation.letor_file import read_queries
from interleave.simulation.problem import Floats
from interleave.simulation.searchers import PAGE_SIZE, Searcher, make_searcher

DATASETS = {"MQ2008": "mq2008/S*.txt", "MSLR": "mslr_5k/msn1*.txt"}
USERS = ("navigational", "informational", "position-based")
SIZES = (2, 4, 8, 16)

LEAD = 0.003  # of the best ranker over every other, relative, on both A/B measures

_FEWEST_DOCUMENTS = 15
_PATIENCE = 10  # draws for each ranker of a set, before the next seed is tried
_PENALTY = 100.0  # of the ridge fit
_ABSENT = np.iinfo(np.int8).max


class Cell(NamedTuple):
    dataset: str
    family: str
    size: int
    user: str


class RankerSet(NamedTuple):
    cell: Cell
    play_seed: int
    judged: Judged
    attraction: Floats  # by ranker: the discounted attraction of its mean page


class Ranker(NamedTuple):
    order: Any  # by query: its documents, best first
    lengths: Any
    measures: Floats


class Corpus(NamedTuple):
    """Arrays by query and document, padded to the longest query."""

    features: Floats
    grades: Any
    padding: Floats  # 0 for a document, and minus infinity for none
    fit: Floats  # the ridge fit to the grades, of unit length

    def score(self, weights: Floats) -> Floats:
        # Rounding keeps equal documents tied, however the product was summed.
        return np.tensordot(self.features, weights, 1).round(12) + self.padding

    def noise(self, rng: Generator) -> Floats:
        direction = rng.normal(size=len(self.fit))
        return direction / np.linalg.norm(direction)


def _order(scores: Floats) -> Any:
    return np.argsort(-scores, axis=1, kind="stable")


def _ranks(scores: Floats) -> Any:
    return _order(scores).argsort(axis=1)


def _moved(base: Any, docs: Any, rank: float) -> Floats:
    """Scores that keep the ranks in `base`, but put one document of each query above `rank`."""
    scores = -base.astype(float)
    scores[np.arange(len(docs)), docs] = 0.5 - rank
    return scores


def _insert(base: Any, other: Floats, rng: Generator) -> Floats:
    newcomers = np.where(base >= PAGE_SIZE, other, -np.inf).argmax(axis=1)
    return _moved(base, newcomers, rng.integers(4))


def _promote(base: Any, other: Floats, rng: Generator) -> Floats:
    rank = rng.integers(4)
    return _moved(base, np.where(base > rank, other, -np.inf).argmax(axis=1), rank)


def _drop(base: Any, other: Floats, rng: Generator) -> Floats:
    return _moved(base, np.where(base < 4, other, np.inf).argmin(axis=1), np.inf)


def _blend(base: Any, other: Floats, rng: Generator) -> Floats:
    return 1 / (61 + base) + 1 / (61 + _ranks(other))


# Each of these changes a base ranker with the help of a second one, which is usually the better.
_CHANGES: dict[str, Callable[[Any, Floats, Generator], Floats]] = {
    "insert": _insert,
    "promote": _promote,
    "drop": _drop,
    "blend": _blend,
    "short": _blend,  # and its lists are then cut
}
FAMILIES = ("far", "mid", "near", *_CHANGES)


def draw_sets(folder: Path, cell: Cell, parity: int) -> Iterator[RankerSet]:
    """Sets without end, from the even seeds (tuning) or the odd ones (reporting).

    A ranker that an A/B test could not tell from the best is drawn again. No merge has a say.
    """
    corpus = _corpus(folder, cell.dataset)
    place = [list(DATASETS).index(cell.dataset), FAMILIES.index(cell.family), cell.size]
    for seed in count(parity, 2):
        rng = np.random.default_rng([seed, *place, USERS.index(cell.user)])
        kept: list[Ranker] = []
        for ranker in islice(_rankers(corpus, cell, rng), _PATIENCE * cell.size):
            leads = _leads([*kept, ranker])
            if leads[0] >= LEAD:  # the first stays, since most families are changes to it
                kept = list(compress([*kept, ranker], leads >= LEAD))
            if len(kept) == cell.size:
                attraction = np.array([each.measures[1] for each in kept])
                play_seed = int(rng.integers(2**32))
                yield RankerSet(cell, play_seed, _pack(corpus, kept), attraction)
                break


def _leads(rankers: list[Ranker]) -> Floats:
    """The best ranker's relative lead over each, on the measure where it is smaller."""
    measures = np.array([ranker.measures for ranker in rankers])
    best = measures[:, 1].argmax()
    leads: Floats = (measures[best] / measures).min(axis=1) - 1
    leads[best] = np.inf
    return leads


def ab_measures(grades: Any, lengths: Any, searcher: Searcher) -> Floats:
    """What an endless A/B test would find for a page of each query, worked out exactly.

    They are the reciprocal rank of the first click, and the discounted attraction of the page.
    """
    attraction = searcher.clicks[grades] * (np.arange(PAGE_SIZE) < lengths[:, None])
    first = -np.diff(np.cumprod(1 - attraction * searcher.looks, axis=1), prepend=1)
    return np.mean([first @ (1 / np.arange(1, PAGE_SIZE + 1)), attraction @ DISCOUNTS], axis=1)


@cache
def _corpus(folder: Path, name: str) -> Corpus:
    paths = sorted(folder.glob(DATASETS[name]))
    if not paths:
        raise SystemExit(f"needs {folder / DATASETS[name]}")
    rng = np.random.default_rng(0)
    queries = [scaled(query, rng) for path in paths for query in read_queries(path)]
    queries = [query for query in queries if len(query.grades) >= _FEWEST_DOCUMENTS]
    sizes = np.array([len(query.grades) for query in queries])
    held = np.arange(sizes.max()) < sizes[:, None]
    rows = np.vstack([query.features for query in queries])
    features, grades = np.zeros((*held.shape, rows.shape[1])), np.zeros(held.shape, np.int8)
    features[held], grades[held] = rows, np.concatenate([query.grades for query in queries])
    rows = rows - rows.mean(axis=0)
    fit = np.linalg.solve(rows.T @ rows + _PENALTY * np.eye(rows.shape[1]), rows.T @ grades[held])
    return Corpus(features, grades, np.where(held, 0, -np.inf), fit / np.linalg.norm(fit))


def _rankers(corpus: Corpus, cell: Cell, rng: Generator) -> Iterator[Ranker]:
    searcher, queries = make_searcher(cell.user, corpus.grades.max()), len(corpus.grades)
    for number, scores in enumerate(_scores(corpus, cell.family, rng)):
        order, lengths = _order(scores), np.full(queries, PAGE_SIZE)
        if cell.family == "short" and number:  # on up to 15% of queries it finds 0 to 9 results
            is_cut = rng.random(queries) < rng.uniform(0, 0.15)
            lengths[is_cut] = rng.integers(PAGE_SIZE, size=is_cut.sum())
        grades = np.take_along_axis(corpus.grades, order[:, :PAGE_SIZE], axis=1)
        yield Ranker(order, lengths, ab_measures(grades, lengths, searcher))


def _scores(corpus: Corpus, family: str, rng: Generator) -> Iterator[Floats]:
    fit = corpus.fit
    if family == "far":
        yield from map(corpus.score, rng.permutation(np.eye(len(fit))))
        return
    base = fit + corpus.noise(rng)
    yield (first := corpus.score(base))
    ranks = _ranks(first)
    while True:
        if family == "mid":
            yield corpus.score(fit + corpus.noise(rng))
        elif family == "near":
            yield corpus.score(base + 0.3 * corpus.noise(rng))
        else:
            second = corpus.score(fit + 0.5 * corpus.noise(rng))
            yield _CHANGES[family](ranks, second, rng) + corpus.padding


def _pack(corpus: Corpus, rankers: list[Ranker]) -> Judged:
    queries, width = corpus.grades.shape
    orders = np.stack([ranker.order for ranker in rankers], axis=1)
    lengths = np.stack([ranker.lengths for ranker in rankers], axis=1)
    ranks = np.minimum(orders.argsort(axis=2), _ABSENT)
    ranks[(ranks >= lengths[..., None]) & (lengths[..., None] < PAGE_SIZE)] = _ABSENT
    return Judged(
        (orders[..., :PAGE_SIZE] + width * np.arange(queries)[:, None, None]).astype(np.int32),
        lengths,
        np.ascontiguousarray(ranks.swapaxes(0, 1).reshape(len(rankers), -1), np.int8),
        corpus.grades.ravel(),
        np.zeros(len(rankers)),  # nDCG has no part in this benchmark
        int(corpus.grades.max()),
    )
