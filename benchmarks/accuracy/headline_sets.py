"""The ranker sets of the headline benchmark, and the rule that keeps or drops each."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from math import inf, prod, sqrt
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.simulation.compiler import compiled
from interleave.simulation.duels import DUEL
from interleave.simulation.judged import Judged, rank_queries, scaled
from interleave.simulation.letor_file import Query, read_queries
from interleave.simulation.pages import World, draft_of, new_world, plays
from interleave.simulation.problem import Floats
from interleave.simulation.searchers import PAGE_SIZE, make_searcher

DATASETS = {"MQ2008": "mq2008/S*.txt", "MSLR": "mslr_5k/msn1*.txt"}
FAMILIES = ("far", "mid", "near")
USERS = ("navigational", "informational", "position-based")
SIZES = (2, 4, 8, 16)

PENALTY = 100.0  # of the ridge fit; a lower one spreads the mid and near rankers further apart
LEAD = 0.004  # of the best ranker over the second, in nDCG@10
AFFORDABLE = 200_000  # searches, for someone who knows which pairs to duel
_EVIDENCE = 12.0  # squared standard errors at which a pair is typically settled
_PROBE_LIMIT = 500_000
_MERGES = ("competitive-pairs", "team-draft")


class Cell(NamedTuple):
    dataset: str
    family: str
    size: int
    user: str


class RankerSet(NamedTuple):
    cell: Cell
    play_seed: int
    judged: Judged
    dropped: str  # why, or "" for a set that is kept


def draw_sets(
    folder: Path, cell: Cell, parity: int, penalty: float = PENALTY
) -> Iterator[RankerSet]:
    """Sets without end, from the even seeds (tuning) or the odd ones (reporting)."""
    queries, fit = _dataset(folder, cell.dataset, penalty)
    place = [list(DATASETS).index(cell.dataset), FAMILIES.index(cell.family), cell.size]
    for seed in count(parity, 2):
        rng = np.random.default_rng([seed, *place, USERS.index(cell.user)])
        weights = _weights(cell, fit, rng)
        judged = rank_queries(queries, np.arange(len(fit)), weights)
        yield RankerSet(
            cell, int(rng.integers(2**32)), judged, _reason_to_drop(judged, cell.user, rng)
        )


@cache
def _dataset(folder: Path, name: str, penalty: float) -> tuple[list[Query], Floats]:
    """The queries that fill a page, and the unit-length ridge fit to their grades."""
    paths = sorted(folder.glob(DATASETS[name]))
    if not paths:
        raise SystemExit(f"needs {folder / DATASETS[name]}")
    rng = np.random.default_rng(0)
    queries = [scaled(query, rng) for path in paths for query in read_queries(path)]
    queries = [query for query in queries if len(query.grades) >= PAGE_SIZE]
    features = np.vstack([query.features for query in queries])
    grades = np.concatenate([query.grades for query in queries])
    features -= features.mean(axis=0)
    ridge = penalty * np.eye(features.shape[1])
    fit = np.linalg.solve(features.T @ features + ridge, features.T @ grades)
    return queries, fit / np.linalg.norm(fit)


def _weights(cell: Cell, fit: Floats, rng: Generator) -> Floats:
    if cell.family == "far":
        return np.eye(len(fit))[rng.choice(len(fit), cell.size, replace=False)]
    noise = rng.normal(size=(cell.size, len(fit)))
    noise /= np.linalg.norm(noise, axis=1, keepdims=True)
    if cell.family == "mid":
        return fit + noise
    base = fit + noise[0]
    return np.vstack([base, base + 0.3 * noise[1:]])


def _reason_to_drop(judged: Judged, user: str, rng: Generator) -> str:
    best, *rivals = np.argsort(-judged.ndcg)
    if judged.ndcg[best] - judged.ndcg[rivals[0]] < LEAD:
        return "no clear best"
    world = new_world(
        judged, make_searcher(user, judged.top_grade), 1.0, np.arange(len(rivals) + 1)
    )
    scratch = np.zeros(1, DUEL), np.zeros(len(rivals) + 1)
    costs = {}  # of the merges that agree with nDCG on the best ranker
    for method in _MERGES:
        probe = _compiled_probe(method, world, rng, *scratch)
        cost = 0.0
        for rival in rivals:
            strength = probe(world, rng, *scratch, best, rival)
            if strength < 0:
                break
            cost += _EVIDENCE / strength**2 if strength else inf
        else:
            costs[method] = cost
    if len(costs) < len(_MERGES):
        return f"only {next(iter(costs))} agrees with nDCG" if costs else "neither merge agrees"
    return "too costly" if sqrt(prod(costs.values())) > AFFORDABLE else ""


_probes: dict[str, Callable[..., float]] = {}


def _compiled_probe(method: str, *example: object) -> Callable[..., float]:
    play = plays(draft_of(method))[0]

    def probe(world: World, rng: Generator, observations: Any, shown: Any, a: int, b: int) -> float:
        """The mean margin of a over b, in standard deviations of one search."""
        total, squares, searches = 0.0, 1.0, 0
        while searches < _PROBE_LIMIT and total * total < 25 * (squares + 10):
            play(world, (b, a), rng, observations, shown)
            total += observations[0]["margin"]
            squares += observations[0]["margin"] ** 2
            searches += 1
        return total / sqrt(squares * searches)

    if method not in _probes:
        _probes[method] = compiled(probe, *example, 0, 1)
    return _probes[method]
