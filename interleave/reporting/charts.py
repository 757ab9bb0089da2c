"""The charts of the dashboard, of saved reports and of simulations."""

import io
import threading
import warnings
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from interleave.errors import InputError
from interleave.reporting.terminal import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("svg", "png", "pdf")
_LONGEST_LABEL = 28
_LETTERS_PER_INCH = 9

# Seven colours that colour-blind readers tell apart, and dashes for those who see none.
_COLOURS = ("#2456c9", "#c2500a", "#0b7f62", "#a3428f", "#5c6675", "#2a9fd6", "#b58900")
_DASHES = ("-", "--", "-.", ":")
_STYLE: Any = {
    "axes.edgecolor": "#c5cad3",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": "#4d5768",
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10.5,
    "grid.color": "#e6e9ee",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "interleave",
    "text.color": "#1b2230",
    "text.parse_math": False,  # a ranker may be called "$5 or $10"
    "text.usetex": False,
    "xtick.color": "#4d5768",
    "ytick.color": "#4d5768",
    "ytick.major.size": 0,
}
_DRAWING = threading.Lock()  # matplotlib's settings are global


class Line(NamedTuple):
    """A labelled series. With `low` and `high`, the band between them is shaded."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None


def chart_format(path: Path) -> str:
    """The format that a file's name asks for."""
    suffix = path.suffix.lower().lstrip(".")
    if suffix not in FORMATS:
        raise InputError(f"cannot draw {path.name}: end its name in .{', .'.join(FORMATS)}")
    return suffix


def line_chart(
    lines: Sequence[Line],
    *,
    x_label: str,
    y_label: str = "",
    log_x: bool = False,
    shares: bool = False,
    level: float | None = None,
    size: tuple[float, float] = (7.5, 4.5),
    file_format: str = "svg",
) -> bytes:
    """Draws the lines, with a legend below them.

    `shares` fixes the y axis at 0 to 100%, `level` rules a line across, and `size` is in inches.
    """
    # Imported here: it takes longer than the whole of a dashboard's page.
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    with _DRAWING, rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser brings its own fonts
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
        if log_x:
            axes.set_xscale("log")
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
        if shares:
            axes.set_ylim(-0.01, 1.01)
            axes.set_yticks([0, 0.25, 0.5, 0.75, 1])
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if level is not None:
            axes.axhline(level, color="#1b2230", linewidth=0.9)
        handles = _plot(axes, lines)
        labels = [_shorten(line.label) for line in lines]
        fits_twice = 2 * max(map(len, labels), default=0) <= _LETTERS_PER_INCH * size[0]
        legend = figure.legend(
            handles, ["-"] * len(lines), loc="outside lower center", ncols=1 + fits_twice
        )
        for text, label in zip(legend.texts, labels, strict=True):
            text.set_text(label)  # set late, as a legend hides "_name"
        picture = io.BytesIO()
        undated = {"Date": None} if file_format == "svg" else None
        figure.savefig(picture, format=file_format, dpi=150, metadata=undated)
    return picture.getvalue()


def _plot(axes: "Axes", lines: Sequence[Line]) -> list[Any]:
    axes.margins(x=0.01)
    handles = []
    for line, colour, dash in zip(lines, cycle(_COLOURS), cycle(_DASHES)):
        marker = "o" if len(line.x) == 1 else ""
        handles += axes.plot(line.x, line.y, color=colour, linestyle=dash, marker=marker, lw=2)
        if line.low is not None and line.high is not None:
            axes.fill_between(line.x, line.low, line.high, color=colour, alpha=0.15, linewidth=0)
    return handles


def _shorten(label: str) -> str:
    """Cuts out the middle, as long names often differ only at their ends."""
    label, half = printable(label), _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[: half - 1]}…{label[-half:]}"
