"""The arguments that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from interleave.errors import InputError
from interleave.tables import parse_number

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The experiments.toml file.")]
ExperimentName = Annotated[str, typer.Argument(metavar="NAME", help="The experiment's name.")]


def named_texts(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    """The values of a flag that repeats as NAME=VALUE."""
    values = {}
    for each in given or ():
        name, equals, value = each.partition("=")
        if not (name.strip() and equals):
            raise InputError(f"{flag} takes NAME=VALUE, not {each!r}")
        values[name.strip()] = value
    return values


def named_numbers(flag: str, given: Sequence[str] | None) -> dict[str, float]:
    numbers = {}
    for name, text in named_texts(flag, given).items():
        if (number := parse_number(text.strip())) is None:
            raise InputError(f"{flag} {name} takes a number, not {text!r}")
        numbers[name] = number
    return numbers
