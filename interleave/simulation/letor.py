"""Searches on judged queries, with rankers made from their features."""

from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from interleave.errors import InputError, unknown
from interleave.merging.methods import ALL_METHODS, DEFAULT_METHOD, page_width
from interleave.simulation.drafts import draft_of, new_world
from interleave.simulation.duels import duel_environments
from interleave.simulation.judged import Judged, rank_queries, scaled
from interleave.simulation.letor_file import MAX_FEATURES, Query, read_queries
from interleave.simulation.letor_weights import read_weights
from interleave.simulation.pages import plays
from interleave.simulation.problem import MAX_RANKERS, Floats, Order, Problem, Users
from interleave.simulation.regret import preference_regrets
from interleave.simulation.searchers import make_searcher
from interleave.statistics.rules import Rules

_LISTED = 8  # rankers whose nDCG is spelled out


class _Linear(NamedTuple):
    names: tuple[str, ...]
    columns: Order
    weights: Floats  # a row per ranker, for those columns


def letor_problem(
    letor: Any,
    *,
    features: Any,
    weights: Any,
    click_model: str | None,
    method: str | None,
    rankers_per_page: int | None,
    rules: Rules,
) -> Problem:
    """Each of `features` ranks alone; `weights` is a CSV file or rows, one per linear ranker."""
    if (features is None) == (weights is None):
        raise InputError("LETOR files need rankers: give either features or weights")
    paths, click_model = letor_paths(letor), read_click_model(click_model)
    method = _spelled(method, DEFAULT_METHOD)
    if method not in ALL_METHODS:
        raise unknown("method", method, ALL_METHODS)
    rankers = _by_weights(weights) if features is None else _by_features(features)
    if not 2 <= len(rankers.names) <= MAX_RANKERS:
        raise InputError(
            f"a simulation takes 2 to {MAX_RANKERS:,} rankers, not {len(rankers.names)}"
        )
    width = page_width(method, len(rankers.names), rankers_per_page)
    used = rankers.columns[rankers.weights.any(axis=0)].max(initial=-1) + 1
    judged = rank_queries(scaled_queries(paths, used), rankers.columns, rankers.weights)
    return judged_problem(rankers.names, judged, click_model, method, width, rules)


def judged_problem(
    names: tuple[str, ...], judged: Judged, click_model: str, method: str, width: int, rules: Rules
) -> Problem:
    draft, k = draft_of(method), len(names)
    searcher = make_searcher(click_model, judged.top_grade)
    start = partial(new_world, judged, searcher, draft.scale)
    play_pair, play_many = plays(draft)
    wide_users = Users(start, play_many, width * (width - 1) // 2)
    environments = duel_environments(Users(start, play_pair), wide_users, width)

    quality = judged.ndcg
    best = np.argsort(-quality, kind="stable")[:_LISTED]
    listed = ", ".join(f"{names[ranker]}: {quality[ranker]:.3f}" for ranker in best)
    remark = f"{len(judged.lists):,} queries. The better ranker is the one with the higher nDCG@10"
    remark += f" ({listed}{', ...' if k > _LISTED else ''})."
    if click_model == "random":
        quality = np.zeros(k)
        remark = "Random users prefer no ranker, so any winner is wrong."
    preference = 0.5 + (quality[:, None] - quality) / 2
    regrets, _ = preference_regrets(preference)
    return Problem(names, rules, environments, preference, regrets, (remark,))


def letor_paths(letor: Any) -> list[Path]:
    paths = [letor] if isinstance(letor, str | PathLike) else letor
    if not paths:
        raise InputError("give at least one LETOR file")
    return list(map(Path, paths))


def read_click_model(click_model: str | None) -> str:
    name = _spelled(click_model, "navigational")
    make_searcher(name, 0)  # refuses a wrong name before a long read
    return name


def _spelled(name: str | None, default: str) -> str:
    return default if name is None else str(name).strip().lower().replace("_", "-")


def feature_columns(features: Any, option: str = "features") -> Order:
    numbers = list(features) if np.iterable(features) and not isinstance(features, str) else [None]
    if not all(isinstance(each, Integral) and 1 <= int(each) <= MAX_FEATURES for each in numbers):
        raise InputError(f"{option} must be a list of whole numbers from 1, not {features!r:.80}")
    return np.array(numbers, np.int64) - 1


def _by_features(features: Any) -> _Linear:
    columns = feature_columns(features)
    numbers = (columns + 1).tolist()
    # A feature that is given twice makes two equal rankers, which is a useful check.
    names = []
    for place, number in enumerate(numbers[: MAX_RANKERS + 1]):
        repeat = numbers[:place].count(number)
        names.append(f"{number} ({repeat + 1})" if repeat else str(number))
    return _Linear(tuple(names), columns, np.eye(len(names)))


def _by_weights(weights: Any) -> _Linear:
    names, table = read_weights(weights)
    largest = np.abs(table).max(axis=1, keepdims=True, initial=0)
    return _Linear(names, np.arange(table.shape[1]), table / np.where(largest > 0, largest, 1))


def scaled_queries(paths: Sequence[Path], used: int) -> Iterator[Query]:
    """`used` is the highest number of a feature that counts."""
    rng = np.random.default_rng(0)  # ties fall the same way for every ranker and in every run
    width = 0
    for path in paths:
        for query in read_queries(path):
            width = max(width, query.features.shape[1])
            yield scaled(query, rng)
    if used > width:
        raise InputError(f"a ranker uses feature {used}, but the last in the files is {width}")
