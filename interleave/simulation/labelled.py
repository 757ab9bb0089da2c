"""Reads a table of numbers with a row for each ranker, as people and research code save one.

Rankers may be named in the first column, and columns in the first row. Names may be numbers too,
so each kind of table says what a row of its numbers looks like.
"""

from collections.abc import Callable
from itertools import islice
from math import isclose
from typing import NamedTuple

from interleave.errors import InputError
from interleave.tables import FilePath, TableRow, column_key, means_total, parse_number, read_rows

_CORNERS = {"ranker", "rankers", "name", "id", "arm", "model", "system"}

Fits = Callable[[list[float | None], int], bool]
"""Whether these cells could be all the numbers of a row, in a table of so many rows."""


class Labelled(NamedTuple):
    path: FilePath
    header: list[str]  # without its corner; empty if there is none
    labels: list[str]  # the first column; empty if that holds numbers
    rows: list[TableRow]  # without their labels
    columns: list[int]  # where in the file each column of numbers stands, from 1

    def numbers(self, row: TableRow, ignored: int = -1) -> list[float]:
        """The row's numbers, with 0 at the place `ignored`, whatever stands there."""
        numbers = []
        for place, (column, cell) in enumerate(zip(self.columns, row.cells, strict=True)):
            number = 0.0 if place == ignored else parse_number(cell)
            if number is None:
                problem = f"is {cell[:40]!r}, not a number" if cell else "is empty"
                raise InputError(f"{self.path}, line {row.line}: column {column} {problem}")
            numbers.append(number)
        return numbers

    def names(self, given: list[str]) -> tuple[str, ...]:
        """The given names of the rankers, or else their numbers."""
        if len(set(given)) < len(given):
            raise InputError(f"{self.path} names two rankers {max(given, key=given.count)!r}")
        return tuple(given or map(str, range(len(self.rows))))


def read_labelled(path: FilePath, most_rows: int, fits: Fits) -> Labelled:
    rows = list(islice(read_rows(path), most_rows + 3))
    if all(len(row.cells) == 1 for row in rows):  # research code separates with spaces
        rows = [TableRow(row.line, row.cells[0].split()) for row in rows]
    used = sorted({place for row in rows for place, cell in enumerate(row.cells) if cell})
    rows = [
        TableRow(line, [(cells[at : at + 1] or [""])[0] for at in used]) for line, cells in rows
    ]
    header = rows.pop(0).cells if rows and _is_header(rows, fits) else []
    if _ends_in_totals(rows) and rows[-1].cells[0] not in header:
        rows.pop()
    if len(rows) < 2:
        raise InputError(f"{path} needs a row for each of at least two rankers")
    if len(rows) > most_rows:
        raise InputError(f"{path} has more than {most_rows:,} rankers")
    named = _has_labels(header, rows, fits)
    if named and header and header[0] and not header[-1]:  # as R writes it, with no corner
        header = ["", *header[:-1]]
    return Labelled(
        path,
        header[named:],
        [row.cells[0] for row in rows if named],
        [TableRow(row.line, row.cells[named:]) for row in rows],
        [place + 1 for place in used[named:]],
    )


def _is_header(rows: list[TableRow], fits: Fits) -> bool:
    """Words, the names of the rows below, or whole numbers that number the columns."""
    corner, *heads = cells = rows[0].cells
    firsts = [row.cells[0] for row in rows[1:]]
    numbers = _parsed(cells)
    if all(number is None for number in numbers[1:] or numbers):
        return True
    if len(firsts) > 1 and heads == firsts and len(set(heads)) == len(heads):
        return True
    whole = [number for number in numbers if number is not None]
    if not all(number.is_integer() for number in whole):
        return False
    counting = any(whole == list(range(first, first + len(whole))) for first in (0, 1))
    if column_key(corner) in _CORNERS or (counting and len(whole) > 2 and len(rows) > 2):
        return True
    labelled = corner and numbers[0] is None and fits(numbers[1:], len(rows))
    if labelled or fits(numbers, len(rows)) or len(set(whole)) < len(whole):
        return False
    in_order = whole in (sorted(whole), sorted(whole, reverse=True)) and None not in numbers[1:]
    return in_order or not corner or sorted(heads) == sorted(firsts)


def _has_labels(header: list[str], rows: list[TableRow], fits: Fits) -> bool:
    firsts = [row.cells[0] for row in rows]
    if header and (not header[0] or column_key(header[0]) in _CORNERS):
        return True
    if all(cell and parse_number(cell) is None for cell in firsts):
        return True
    whole = all(number is None or number.is_integer() for number in _parsed(firsts))
    if not (whole or set(firsts) <= set(header)):
        return False
    table = [_parsed(row.cells) for row in rows]
    return all(fits(row[1:], len(rows)) for row in table) and not all(
        fits(row, len(rows)) for row in table
    )


def _ends_in_totals(rows: list[TableRow]) -> bool:
    """A ranker may be called "sum" too, so such a row must also add up."""
    name = rows[-1].cells[0].casefold() if len(rows) > 2 else ""
    if name != "sum":
        return means_total(name)
    *above, totals = ([number or 0.0 for number in _parsed(row.cells[1:])] for row in rows)
    return all(
        isclose(sum(column), total, abs_tol=0.011)
        for total, *column in zip(totals, *above, strict=True)
    )


def _parsed(cells: list[str]) -> list[float | None]:
    return list(map(parse_number, cells))
