"""Reads a preference matrix from a table."""

from interleave.errors import InputError
from interleave.simulation.labelled import Labelled, read_labelled
from interleave.simulation.problem import MAX_RANKERS, Floats
from interleave.statistics.winners import check_matrix
from interleave.tables import FilePath, TableRow


def read_matrix(path: FilePath) -> tuple[tuple[str, ...], Floats]:
    """Names may stand in the first row, the first column or both; the diagonal may be blank."""
    table = read_labelled(path, MAX_RANKERS, _fits)
    names = table.names(table.header or table.labels)
    rows = _in_column_order(table) if table.header and table.labels else table.rows
    k, width = len(table.rows), len(table.columns)
    if k != width:
        raise InputError(f"{path} must be square, but it has {k} rows and {width} columns")
    numbers = [table.numbers(row, ignored=place) for place, row in enumerate(rows)]
    try:
        return names, check_matrix(numbers, names)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _fits(cells: list[float | None], rows: int) -> bool:
    return len(cells) == rows and all(cell is None or 0 <= cell <= 1 for cell in cells)


def _in_column_order(table: Labelled) -> list[TableRow]:
    """Also finds a row or a column of notes, by its name."""
    for kind, names, other, others in [
        ("column", table.header, "row", table.labels),
        ("row", table.labels, "column", table.header),
    ]:
        known = set(map(str.casefold, others))
        for name in names:
            if name.casefold() not in known:
                raise InputError(f"{table.path} has a {kind} {name[:40]!r} but no such {other}")
    exact = dict(zip(table.labels, table.rows, strict=True))
    folded = {name.casefold(): row for name, row in exact.items()}
    return [exact.get(name) or folded[name.casefold()] for name in table.header]
