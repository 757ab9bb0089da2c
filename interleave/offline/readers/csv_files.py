"""Loads a log's CSV files with DuckDB's reader, and accounts for the rows that it had to bend."""

import csv
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from interleave.errors import InputError
from interleave.offline.database import DuckDatabase
from interleave.offline.readers.files import CUT_OFF, last_line
from interleave.offline.readers.skips import Skips
from interleave.tables import Layout, open_text, read_rows

_SPARE_COLUMNS = 8  # they catch the cells of a row that is too wide, which the reader would drop
_SHORT, _HOLDS_A_ROW, _WIDE = 1, 2, 3


class CsvFile(NamedTuple):
    name: str  # as it was given
    path: str  # of the file itself, or of its unpacked copy
    layout: Layout
    places: Mapping[str, int | None]  # where each wanted column stands, if the file has it


def load_csv(
    db: DuckDatabase, name: str, files: Sequence[CsvFile], skips: Skips, parallel: bool
) -> None:
    """Opens `name`: the wanted columns as text, and `seq`.

    It leaves out empty rows, repeats of the header and a last line that was cut off.
    """
    read = f"{name}_read"
    selects = []
    for number, file in enumerate(files):
        separator, header, width = file.layout
        part = f"{name}_{number}"
        db.read_csv(part, file.path, separator, width + _SPARE_COLUMNS, header.line, parallel)
        selects.append(_select(db, part, number, file))
    db.numbered(read, " UNION ALL ".join(selects))
    cut_off = []
    for number, last, last_short, worst in db.rows(
        f"""SELECT file, max(seq), max(seq) FILTER (fault = {_SHORT}), max(fault)
        FROM {read} GROUP BY file ORDER BY file"""
    ):
        file = files[number]
        if worst in (_HOLDS_A_ROW, _WIDE):
            _refuse_open_quotes(file)
        if worst == _WIDE:
            raise _too_wide(file)
        if last == last_short and (line := _cut_line(file)):
            skips.add(CUT_OFF, 1, f"{file.name}: {line}")
            cut_off.append(last)
    whole = f"NOT {db.among('seq', cut_off)}"
    db.view(name, f"SELECT * EXCLUDE (file, fault) FROM {read} WHERE {whole}")


def _cut_line(file: CsvFile) -> str:
    """What follows the last line break, if that is only a part of a row."""
    separator, _, width = file.layout
    line = last_line(file.path).decode(errors="replace")
    return line if line.strip(separator + " ") and line.count(separator) < width - 1 else ""


def _select(db: DuckDatabase, relation: str, number: int, file: CsvFile) -> str:
    separator, header, width = file.layout
    present = {column: place for column, place in file.places.items() if place is not None}
    cells = {column: f"nullif(trim(c{place}), '')" for column, place in present.items()}
    columns = ", ".join(f"{cells.get(name, 'NULL::STRING')} AS {name}" for name in file.places)
    heading = " AND ".join(
        f"coalesce(trim(c{place}), '') = {db.text(header.cells[place])}"
        for place in present.values()
    )
    spare = ", ".join(f"c{width + place}" for place in range(_SPARE_COLUMNS))
    holds_a_row = " OR ".join(
        f"(contains(c{place}, e'\\n') AND len(split(c{place}, {db.text(separator)})) >= {width})"
        for place in range(width)
    )
    return f"""SELECT {columns}, {number} AS file, CASE
        WHEN c{width} IS NOT NULL AND trim(concat({spare})) > '' THEN {_WIDE}
        WHEN {holds_a_row} THEN {_HOLDS_A_ROW}
        WHEN c{width - 1} IS NULL THEN {_SHORT} END::TINYINT AS fault
        FROM {relation}
        WHERE coalesce({", ".join(cells.values())}) IS NOT NULL AND NOT ({heading})"""


def _refuse_open_quotes(file: CsvFile) -> None:
    """A stray quote takes the next rows into its cell. Unlike a long text, it ends badly."""
    with open_text(file.path) as text:
        rows = csv.reader(text, delimiter=file.layout.separator, skipinitialspace=True, strict=True)
        line = 1
        try:
            for _ in rows:
                line = rows.line_num + 1
        except csv.Error:
            raise InputError(
                f"{file.name}, line {line}: a quote opens and is not closed at its cell's end; "
                "put quotes around the cell, and double those within it"
            ) from None


def _too_wide(file: CsvFile) -> InputError:
    """DuckDB does not tell a row's line, so this looks for it."""
    separator, header, width = file.layout
    wide = next((row for row in read_rows(file.path, header.cells) if len(row.cells) > width), None)
    found = f", line {wide.line}: {len(wide.cells)} cells" if wide else ": a row has more cells"
    return InputError(
        f"{file.name}{found} under a header of {width}; "
        f"put quotes around a cell that holds {separator!r}"
    )
