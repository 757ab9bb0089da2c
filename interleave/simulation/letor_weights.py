"""Reads linear rankers from CSV: a row of feature weights for each."""

import re

import numpy as np

from interleave.errors import InputError
from interleave.simulation.labelled import read_labelled
from interleave.simulation.letor_file import MAX_FEATURES
from interleave.simulation.problem import MAX_RANKERS, Floats
from interleave.tables import FilePath

_NUMBERED = re.compile(r"(?:f|feat|feature|w|weight)?[\s_]*(\d{1,9})", re.IGNORECASE)


def read_weights(path: FilePath) -> tuple[tuple[str, ...], Floats]:
    """Names may stand in the first column, and a header above, which may number the features."""
    table = read_labelled(path, MAX_RANKERS, lambda cells, rows: None not in cells)
    names, values = table.names(table.labels), list(map(table.numbers, table.rows))
    columns = _columns(path, table.header, len(table.columns))
    weights = np.zeros((len(names), max(columns, default=0) + 1))
    weights[:, columns] = values
    return names, weights


def _columns(path: FilePath, header: list[str], width: int) -> list[int]:
    matches = [_NUMBERED.fullmatch(cell) for cell in header]
    numbers = [int(match[1]) for match in matches if match]
    if len(numbers) != width or numbers == list(range(width)):
        return list(range(width))
    if len(set(numbers)) < width or not 1 <= min(numbers) <= max(numbers) <= MAX_FEATURES:
        raise InputError(f"{path}: the header must number each feature once, from 1")
    return [number - 1 for number in numbers]
