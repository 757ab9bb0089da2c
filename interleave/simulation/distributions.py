"""Reads each ranker's distribution of ratings: a row of probabilities, lowest level first."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from interleave.errors import InputError
from interleave.simulation.labelled import read_labelled
from interleave.simulation.problem import Floats
from interleave.tables import parse_number

MAX_RATED_RANKERS = 200  # every pair has a table by level
MAX_LEVELS = 101

# As in "5", "5 stars", "-1" or "level-1", whose hyphen is no sign.
_LEVEL = re.compile(r"(?:(?<!\w)[-\N{MINUS SIGN}])?\d*[.,]?\d+")


def read_distributions(ratings: Any) -> tuple[tuple[str, ...], Floats]:
    """The names, and rows that add up to exactly 1. A table may name its levels and its rankers."""
    if isinstance(ratings, str | PathLike):
        table = read_labelled(ratings, MAX_RATED_RANKERS, lambda cells, rows: _adds_up(cells))
        rows = list(map(table.numbers, table.rows))
        try:
            return _checked(table.labels, rows, table.header)
        except InputError as error:
            raise InputError(f"{ratings}: {error}") from None
    if isinstance(ratings, Mapping):
        return _checked(list(ratings), list(ratings.values()))
    if hasattr(ratings, "columns"):
        return _checked(list(ratings.index), ratings, list(map(str, ratings.columns)))
    return _checked([], ratings)


def _checked(
    labels: list[Any], rows: Any, header: Sequence[str] = ()
) -> tuple[tuple[str, ...], Floats]:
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
    shares = np.ascontiguousarray(shares[:, _lowest_first(header)]) if header else shares
    return names, shares / shares.sum(axis=1, keepdims=True)


def _adds_up(row: list[Any]) -> bool:
    """But for rounding each to two decimals."""
    return None not in row and abs(sum(row) - 1) <= min(0.00501 * len(row), 0.05)


def _lowest_first(header: Sequence[str]) -> list[int]:
    """The columns, by their levels where each name holds one number, and otherwise as they are."""
    found = list(map(_LEVEL.findall, header))
    if any(len(numbers) != 1 for numbers in found):
        return list(range(len(header)))
    return sorted(range(len(header)), key=lambda column: parse_number(found[column][0]) or 0)
