"""What the commands that read logs share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from interleave.cli.output import say
from interleave.errors import InputError
from interleave.tables import parse_number, to_csv


def _reading(text: str, *flags: str) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Reading another system's log")


def _part(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Choosing a part of the log")


def rule(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Replacing the log's rules")


LOGS_HELP = "Files, globs or folders: JSON Lines, CSV or Parquet, perhaps gzipped."

Format = Annotated[
    str | None, _reading("events, flat, ubi or yandex, if its top misleads.", "--format")
]
Columns = Annotated[list[str] | None, _reading("Such as user=session_id. May repeat.", "--column")]
Clicks = Annotated[
    list[str] | None, _reading("A file of clicks: search, doc, perhaps time and action.")
]
NoTeam = Annotated[str | None, _reading("The tag that means nobody.")]
TeamField = Annotated[str | None, _reading("The dotted path of the team in UBI records.")]
Dates = Annotated[str | None, _reading("day-first or month-first, for dates like 01/02/2027.")]

Experiment = Annotated[str | None, _part("Needed if the log holds several.")]
Run = Annotated[int | None, _part("Each restart begins a run. Without it, the latest.")]
Since = Annotated[str | None, _part("Searches from this ISO date or time on; UTC unless it says.")]
Until = Annotated[str | None, _part("Searches before this ISO date or time.")]
Segment = Annotated[str | None, _part("Searches of this segment.")]

Goal = Annotated[str | None, rule("The action that decides, or `rating`.")]
Alpha = Annotated[float | None, rule("The accepted chance of a false winner.")]
MinEffect = Annotated[float | None, rule("A smaller difference does not matter.")]
Voter = Annotated[str | None, rule("user or user-day.")]
AttributionHours = Annotated[float | None, rule("Later feedback earns nothing.")]
Scale = Annotated[str | None, rule("The levels of a rating, worst first, such as 0,1,2.")]
RewardRange = Annotated[tuple[float, float] | None, rule("The lowest and the highest reward.")]

MemoryMb = Annotated[
    int | None, typer.Option(help="What DuckDB may hold; the rest goes to TMPDIR.")
]


def pairs_of(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    for each in given or ():
        if not all(each.partition("=")):
            raise InputError(f"{flag} takes NAME=VALUE, not {each!r}")
    return dict(each.split("=", 1) for each in given or ())


def keywords(context: typer.Context, *own: str) -> dict[str, Any]:
    """The flags that were given, for the function of the same name, but for the command's `own`."""
    given = {
        name: value
        for name, value in context.params.items()
        if value not in (None, (), []) and name not in ("as_json", "csv", *own)
    }
    if "scale" in given:
        levels = [(text.strip(), parse_number(text.strip())) for text in given["scale"].split(",")]
        given["scale"] = [text if n is None else int(n) if n % 1 == 0 else n for text, n in levels]
    return given | {"columns": pairs_of("--column", given.get("columns"))}


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    path.write_bytes(to_csv(rows))
    say(f"Saved {path}")
