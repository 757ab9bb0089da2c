"""Reads CSV as people save it: any usual separator, empty rows, a title above the table."""

import csv
import gzip
import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from os import PathLike, fspath
from typing import Any, NamedTuple, TextIO

from interleave.errors import InputError

FilePath = str | PathLike[str]

# What databases, data frames and spreadsheets write for no number, in lower case.
NO_NUMBER = frozenset(("null", "(null)", "\\n", "none", "nan", "na", "n/a", "#n/a", "<na>", "-"))

_SEPARATORS = "\t;,|"  # a draw goes to the earliest, because a comma may be a decimal mark
_SAMPLE_LINES = 200
_CODE_FENCE = ["```"]  # it ends a table that was pasted from Markdown
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?%?", re.IGNORECASE)


class TableRow(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]  # trimmed; the empty ones at the end are left out


class Layout(NamedTuple):
    separator: str
    first: TableRow  # the table's first row, which is its header if it has one
    width: int  # of the first row, with its empty cells


@contextmanager
def open_text(path: FilePath, name: str | None = None) -> Iterator[TextIO]:
    """A UTF-8 file, perhaps gzipped. Whatever makes it unreadable becomes an InputError."""
    opener = gzip.open if fspath(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f"{name or path} is not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError, csv.Error, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def find_layout(path: FilePath, columns: Collection[str] = ()) -> Layout:
    """Looks at the top of the file. `columns` are names that its header may hold."""
    with open_text(path) as file:
        lines = list(islice(file, _SAMPLE_LINES))
        samples = {mark: list(_rows(lines, mark)) for mark in _SEPARATORS}
    separator = max(samples, key=lambda mark: _usual_width(samples[mark])[1])
    rows = [row for row in samples[separator] if any(row.cells)]
    if not rows:
        raise InputError(f"{path} is empty")
    wanted = set(map(column_key, columns))
    first = max(rows, key=lambda row: len(wanted.intersection(map(column_key, row.cells))))
    if wanted.isdisjoint(map(column_key, first.cells)):
        width = _usual_width([_trimmed(row) for row in rows])[0]
        first = next((row for row in rows if not _is_title(row, width)), first)
    return Layout(separator, _trimmed(first), len(first.cells))


def read_rows(
    path: FilePath, columns: Collection[str] = (), name: str | None = None
) -> Iterator[TableRow]:
    """The table's rows, its header first if it has one, without title rows and empty rows.

    Messages call the file `name`, if `path` is only a copy of it.
    """
    layout = find_layout(path, columns)
    taken: list[str] = []  # the lines of the row being read

    def taking(lines: Iterable[str]) -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text

    with open_text(path, name) as file:
        line = 1
        try:
            # An empty line is added, so that a quote left open on the last line takes one in.
            for row in _rows(taking(chain(file, ["\n"])), layout.separator):
                if len(taken) > 1:  # a stray quote takes in the next rows, and then ends badly
                    next(_reader(taken, layout.separator, strict=True))
                if line >= layout.first.line and any(row.cells) and row.cells != _CODE_FENCE:
                    yield _trimmed(row)
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            cause = (
                "a quote opens and is not closed at its cell's end; "
                "put quotes around the cell, and double those within it"
            )
            raise InputError(
                f"{name or path}, line {line}: {cause if len(taken) > 1 else error}"
            ) from None


def column_key(name: str) -> str:
    """What remains of a column's name when letter case, spaces and hyphens do not count."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def parse_number(cell: str) -> float | None:
    """A finite number, with a decimal point or comma, or a percentage; otherwise None.

    A comma is always a decimal mark, so this is not for counts, which may be written 1,234.
    """
    text = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace(" %", "%")
    if not _NUMBER.fullmatch(text):
        return None
    value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    return value if math.isfinite(value) else None


def means_total(cell: str) -> bool:
    """Whether it is the label of a spreadsheet's row of sums."""
    return bool(_TOTAL.fullmatch(cell))


def to_csv(rows: Sequence[Mapping[str, object]], header: Iterable[str] = ()) -> str:
    """A table that a spreadsheet can open safely. Without rows, `header` names its columns."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0] if rows else header)
    writer.writerows(map(spreadsheet_safe, row.values()) for row in rows)
    return text.getvalue()


def spreadsheet_safe(cell: object) -> object:
    """A cell for CSV output: text that a spreadsheet would run as a formula gets an apostrophe."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(lines: Iterable[str], separator: str) -> Iterator[TableRow]:
    reader = _reader(lines, separator)
    line = 1
    for cells in reader:
        yield TableRow(line, [cell.strip() for cell in cells])
        line = reader.line_num + 1


def _trimmed(row: TableRow) -> TableRow:
    end = len(row.cells)
    while not row.cells[end - 1]:
        end -= 1
    return TableRow(row.line, row.cells[:end])


def _usual_width(rows: list[TableRow]) -> tuple[int, int]:
    """The commonest number of cells above one, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _is_title(row: TableRow, width: int) -> bool:
    """A caption, or a label with its value, above a wider table. A number is always data."""
    filled = [cell for cell in row.cells if cell]
    narrow = len(filled) == 1 < width or len(filled) == 2 < width - 1
    return narrow and all(parse_number(cell) is None for cell in filled)
