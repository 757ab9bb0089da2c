"""Loads a log's CSV file.

DuckDB reads it if it is regular. Its lenient mode drops characters after a stray quote, so any
other file is first written again from `tables.read_rows`, which also knows each row's line.
"""

import csv
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from interleave.errors import InputError
from interleave.offline.database import DuckDatabase, UnreadableError
from interleave.offline.readers.files import CUT_OFF, last_line, plain_copy
from interleave.offline.readers.skips import Skips
from interleave.tables import Layout, read_rows


def load_csv(
    db: DuckDatabase,
    name: str,
    file: str,
    layout: Layout,
    places: Mapping[str, int | None],
    skips: Skips,
) -> None:
    """Opens `name`: `seq` and the columns in `places`, without empty rows and repeated headers."""
    separator, header, width = layout
    cells = {key: f"nullif(trim(c{at}), '')" for key, at in places.items() if at is not None}
    columns = ", ".join(f"{cells.get(key, 'NULL::STRING')} AS {key}" for key in places)
    heading = " AND ".join(
        f"coalesce(trim(c{at}), '') = {db.text(header.cells[at])}"
        for at in places.values()
        if at is not None
    )
    select = f"""SELECT {columns} FROM {name}_cells
        WHERE coalesce({", ".join(cells.values())}) IS NOT NULL AND NOT ({heading})"""
    if header.line == 1:
        with suppress(UnreadableError):
            db.read_csv(f"{name}_cells", file, separator, width)
            db.numbered(name, select)
            return
    db.read_csv(f"{name}_cells", _regular_copy(file, layout, db.scratch, skips), ",", width)
    db.numbered(name, select)


def _regular_copy(file: str, layout: Layout, scratch: Path, skips: Skips) -> str:
    """Every row at the header's width, but for a last one that was cut off."""
    separator, header, width = layout
    path, copy = plain_copy(file, scratch, skips), scratch / f"{uuid4().hex}.csv"
    unended = last_line(path)
    text = unended.decode(errors="replace")
    if ends_in_quotes := len(list(csv.reader([text, "more"], delimiter=separator))) == 1:
        os.truncate(path, Path(path).stat().st_size - len(unended))
    with copy.open("w", encoding="utf-8", newline="") as output:
        writer = csv.writer(output)
        last: list[str] = []
        for line, cells in read_rows(path, header.cells, name=file):
            if len(cells) > width:
                raise InputError(
                    f"{file}, line {line}: {len(cells)} cells under a header of {width}; "
                    f"put quotes around a cell that holds {separator!r}"
                )
            if last:
                writer.writerow(last + [""] * (width - len(last)))
            last = cells
        has_cells = text.strip(separator + " `")  # backticks end a table from Markdown
        is_short = has_cells and max(text.count(separator) + 1, len(last)) < width
        if ends_in_quotes or is_short:
            skips.add(CUT_OFF, 1, f"{file}: {text}")
        if ends_in_quotes or not is_short:
            writer.writerow(last + [""] * (width - len(last)))
    Path(path).unlink()
    return str(copy)
