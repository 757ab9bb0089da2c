"""What the commands that read logs share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from interleave.cli.arguments import named_texts
from interleave.cli.output import say
from interleave.tables import parse_number, to_csv


def _reading(text: str, *flags: str) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel="Reading another system's log")


def _part(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Choosing a part of the log")


def _rule(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Replacing the log's rules")


LOGS_HELP = "Files, globs or folders: JSON Lines, CSV or Parquet, perhaps gzipped."

PART = {
    "experiment": Annotated[str | None, _part("Needed if the log holds several.")],
    "run": Annotated[int | None, _part("Each restart begins a run. Without it, the latest.")],
    "since": Annotated[
        str | None, _part("Searches from this ISO date or time on; UTC unless it says.")
    ],
    "until": Annotated[str | None, _part("Searches before this ISO date or time.")],
    "segment": Annotated[str | None, _part("Searches of this segment.")],
}
READING = {
    "format": Annotated[str | None, _reading("events, flat, ubi, metarank or yandex.", "--format")],
    "columns": Annotated[
        list[str] | None, _reading("Such as user=session_id. May repeat.", "--column")
    ],
    "clicks": Annotated[
        list[str] | None, _reading("A file of clicks: search, doc, perhaps time and action.")
    ],
    "no_team": Annotated[list[str] | None, _reading("A tag that means nobody. May repeat.")],
    "team_field": Annotated[str | None, _reading("The dotted path of the team in UBI records.")],
    "dates": Annotated[
        str | None, _reading("day-first or month-first, for dates like 01/02/2027.")
    ],
}
RULES = {
    "goal": Annotated[str | None, _rule("The action that decides, or `rating`.")],
    "weigh_by": Annotated[str | None, _rule("count, or value for the goal's conversions.")],
    "alpha": Annotated[float | None, _rule("The accepted chance of a false winner.")],
    "min_effect": Annotated[float | None, _rule("A smaller difference does not matter.")],
    "voter": Annotated[str | None, _rule("user, user-day or search.")],
    "attribution_hours": Annotated[float | None, _rule("Later feedback earns nothing.")],
    "scale": Annotated[str | None, _rule("The levels of a rating, worst first, such as 0,1,2.")],
    "reward_range": Annotated[
        tuple[float, float] | None, _rule("The lowest and the highest reward.")
    ],
}
_MEMORY = Annotated[int | None, typer.Option(help="What DuckDB may hold; the rest goes to TMPDIR.")]

Command = Callable[..., None]


def reads_logs(without: Collection[str] = ()) -> Callable[[Command], Command]:
    """Gives a command the options above, in place of its `**_options`; see `keywords`."""
    shared = {**PART, **READING, **RULES, "memory_mb": _MEMORY}
    shared = {name: option for name, option in shared.items() if name not in without}

    def add_options(command: Command) -> Command:
        *own, _ = signature(command).parameters.values()
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=option)
            for name, option in shared.items()
        ]
        command.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return add_options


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
    return given | {"columns": named_texts("--column", given.get("columns"))}


def write_csv(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    path.write_bytes(to_csv(rows).encode())
    say(f"Saved {path}")
