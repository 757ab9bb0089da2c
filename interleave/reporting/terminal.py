"""Tables and users' text, made fit for a terminal."""

import io
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

Cell = str | int

_NEVER_WRAP = 100_000


def printable(text: str) -> str:
    """Searchers' text must not reach a terminal as escape codes."""
    return "".join(character if character.isprintable() else " " for character in text)


def text_table(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], left: int = 1, longest: int | None = None
) -> list[str]:
    """The lines of a table, or none without rows. Cells are cut to `longest` characters.

    The first `left` columns hold names; the rest align to the right.
    """
    cells = [[_cell(value, longest) for value in row] for row in (header, *rows)]
    if len(cells) == 1:
        return []
    # Each column is one cell of many lines, because rich takes its time over every cell.
    table, columns = Table.grid(padding=(0, 2)), []
    for place, (title, *values) in enumerate(zip(*cells, strict=True)):
        width = max(map(cell_len, (title, *values)))
        table.add_column(justify="right" if place >= left else "left", width=width, no_wrap=True)
        columns.append(Text("\n".join((title, "-" * width, *values))))  # Text is never markup
    table.add_row(*columns)
    console = Console(file=io.StringIO(), width=_NEVER_WRAP)
    lines = console.render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def _cell(value: Cell, longest: int | None) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return printable(f"{value[: longest - 3]}..." if longest and len(value) > longest else value)
