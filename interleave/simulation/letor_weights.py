"""Reads linear rankers: a row of feature weights for each."""

import re
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from interleave.errors import InputError
from interleave.simulation.labelled import read_labelled
from interleave.simulation.letor_file import MAX_FEATURES
from interleave.simulation.problem import MAX_RANKERS, Floats

_NUMBERED = re.compile(r"(?:f|feat|feature|w|weight)?[\s_]*(\d{1,9})", re.IGNORECASE)


def read_weights(weights: Any) -> tuple[tuple[str, ...], Floats]:
    """From a CSV file, a data frame or rows. A table's header may number the features."""
    if isinstance(weights, str | PathLike):
        table = read_labelled(weights, MAX_RANKERS, lambda cells, rows: None not in cells)
        values = np.array(list(map(table.numbers, table.rows)))
        return table.names(table.labels), _by_feature(str(weights), table.header, values)
    try:
        values = np.array(weights, np.float64)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.ndim != 2 or not np.isfinite(values).all():
        raise InputError("weights must be rows of finite numbers, all of one length")
    names, header = getattr(weights, "axes", (range(len(values)), ()))
    return tuple(map(str, names)), _by_feature("weights", list(map(str, header)), values)


def _by_feature(source: str, header: Sequence[str], values: Floats) -> Floats:
    """The same weights, with feature 1 in the first column."""
    matches = map(_NUMBERED.fullmatch, header)
    numbers = {column: int(match[1]) for column, match in enumerate(matches) if match}
    first = 0 if numbers.get(0) == 0 else 1  # pandas numbers columns from 0
    in_order = all(number == first + column for column, number in numbers.items())
    if in_order or len(numbers) == 1 < len(header):  # one alone, such as f1, is a name
        return values
    for column, name in enumerate(header):
        if column not in numbers:
            raise InputError(f"{source}: the header numbers other features, but not {name[:40]!r}")
    features = np.array(list(numbers.values()))
    if (
        len(set(features)) < len(header)
        or not 1 <= features.min() <= features.max() <= MAX_FEATURES
    ):
        raise InputError(f"{source}: the header must number each feature once, from 1")
    weights = np.zeros((len(values), features.max()))
    weights[:, features - 1] = values
    return weights
