"""The problems of the tuning benchmark: some features of a LETOR set, and a knob for each."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.headline_sets import DATASETS, SIZES, USERS
from benchmarks.measure import SHARED_DATA
from interleave.simulation.judged import scaled
from interleave.simulation.letor_file import read_queries
from interleave.simulation.problem import Floats
from interleave.simulation.weighted import Pool, ndcgs, new_workspace, pool_of
from interleave.statistics.knobs import PLACES, Knob

RANGES = ("boosts", "signed", "log", "uneven")
LEAST_GAIN = 0.01  # of nDCG, that the judgements must show a problem to hold

_GRID = np.linspace(0, PLACES, 11).astype(int)


class Cell(NamedTuple):
    dataset: str
    size: int
    user: str


class Problem(NamedTuple):
    cell: Cell
    ranges: str
    seed: int  # of its searches
    pool: Pool
    knobs: list[Knob]
    start: float  # its nDCG
    fitted: float  # the best nDCG that coordinate ascent on the judgements finds


CELLS = [Cell(*each) for each in product(DATASETS, SIZES, USERS)]


@cache
def _whole_pool(dataset: str) -> Pool:
    rng = np.random.default_rng(0)
    paths = sorted((SHARED_DATA / "letor").glob(DATASETS[dataset]))
    queries = [scaled(query, rng) for path in paths for query in read_queries(path)]
    return pool_of(queries, np.arange(queries[0].features.shape[1]))


def draw_problem(cell: Cell, ranges: str, seed: int) -> Problem:
    """The first draw that has something to gain. No clicks have a say in that."""
    whole = _whole_pool(cell.dataset)
    rng = np.random.default_rng([seed, CELLS.index(cell), RANGES.index(ranges)])
    while True:
        columns = rng.choice(np.flatnonzero(whole.features.any(axis=1)), cell.size, replace=False)
        pool = whole._replace(features=whole.features[columns])
        knobs = [_draw_knob(ranges, rng) for _ in columns]
        start, fitted = _fit(pool, knobs)
        if fitted - start >= LEAST_GAIN:
            return Problem(cell, ranges, int(rng.integers(2**32)), pool, knobs, start, fitted)


def _draw_knob(ranges: str, rng: np.random.Generator) -> Knob:
    if ranges == "boosts":
        return Knob(float(rng.integers(1, 4)), 0, 10)
    if ranges == "signed":
        return Knob(round(rng.uniform(-0.5, 0.5), 2), -1, 1)
    if ranges == "uneven":
        return Knob(1, 0, float(rng.choice([2, 5, 20, 50])))
    return Knob(1, 0.1, 10, "log")


def _fit(pool: Pool, knobs: list[Knob]) -> tuple[float, float]:
    space = new_workspace(pool, "perfect", 1)
    weights = np.array([float(knob.start) for knob in knobs])
    best = start = float(ndcgs(space, weights[None])[0])
    while True:
        before = best
        for at, knob in enumerate(knobs):
            rows: Floats = np.tile(weights, (len(_GRID), 1))
            rows[:, at] = [knob.value(place) for place in _GRID.tolist()]
            found = ndcgs(space, rows)
            if found.max() > best:
                best, weights = float(found.max()), rows[found.argmax()]
        if best - before < 1e-4:
            return start, best
