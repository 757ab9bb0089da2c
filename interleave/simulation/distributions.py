"""Reads each ranker's distribution of ratings: a row of probabilities, lowest level first."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from interleave.errors import InputError
from interleave.simulation.labelled import read_labelled
from interleave.simulation.problem import Floats
from interleave.tables import FilePath, parse_number

MAX_RATED_RANKERS = 200  # every pair has a table by level
MAX_LEVELS = 101


def read_distributions(ratings: Any) -> tuple[tuple[str, ...], Floats]:
    """The names, and rows that add up to exactly 1."""
    if isinstance(ratings, str | PathLike):
        names, rows = _read_file(ratings)
        try:
            return _checked(names, rows)
        except InputError as error:
            raise InputError(f"{ratings}: {error}") from None
    if isinstance(ratings, Mapping):
        return _checked(list(ratings), list(ratings.values()))
    return _checked(list(ratings.index) if hasattr(ratings, "columns") else [], ratings)


def _checked(labels: list[Any], rows: Any) -> tuple[tuple[str, ...], Floats]:
    problem = "ratings must be a row of level probabilities for each ranker, all of one length"
    try:
        shares = np.array(rows, np.float64)
    except (TypeError, ValueError, OverflowError):
        raise InputError(problem) from None
    if shares.ndim != 2:
        raise InputError(problem)
    k, levels = shares.shape
    if not 2 <= k <= MAX_RATED_RANKERS:
        raise InputError(f"ratings need rows for 2 to {MAX_RATED_RANKERS} rankers")
    if not 2 <= levels <= MAX_LEVELS:
        raise InputError(f"a scale has 2 to {MAX_LEVELS} levels, not {levels}")
    names = tuple(map(str, labels or range(k)))
    for name, row in zip(names, shares, strict=True):
        if names.count(name) > 1:
            raise InputError(f"two rankers are named {name!r}")
        if not (row >= 0).all():
            raise InputError(f"ranker {name!r} has a probability of {row.min():g}")
        if not _adds_up(row.tolist()):
            raise InputError(f"the probabilities of ranker {name!r} add up to {row.sum():g}, not 1")
    return names, shares / shares.sum(axis=1, keepdims=True)


def _adds_up(row: list[Any]) -> bool:
    """But for rounding each to two decimals."""
    return None not in row and abs(sum(row) - 1) <= min(0.00501 * len(row), 0.05)


def _read_file(path: FilePath) -> tuple[list[str], Floats]:
    """Levels may be named in the first row, and rankers in the first column."""
    table = read_labelled(path, MAX_RATED_RANKERS, lambda cells, rows: _adds_up(cells))
    shares = np.array(list(map(table.numbers, table.rows)))
    levels: list[Any] = list(map(parse_number, table.header))
    if levels and None not in levels:  # such as 5, 4, 3, 2, 1
        shares = shares[:, np.argsort(levels, kind="stable")]
    return table.labels, shares
