"""The `interleave` command. Each subcommand is the function `command` of its own module."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from interleave.cli.output import say
from interleave.errors import InputError, UnavailableError
from interleave.garbage import collect_seldom

COMMANDS = (
    *("demo", "init", "check", "serve", "report", "runs", "export"),
    *("forget", "rebuild", "backup"),
    *("analyze", "replay", "compare", "plan", "simulate"),
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib import metadata

        print(metadata.version("search-interleave"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the ranker that your users prefer, in as few searches as possible."""


def main(arguments: list[str] | None = None) -> None:
    collect_seldom()
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_options)
    # Loading only the command that was asked for keeps its start quick.
    for name in [name for name in COMMANDS if [name] == arguments[:1]] or COMMANDS:
        app.command(name)(import_module(f"interleave.cli.{name}").command)
    try:
        app(arguments, prog_name="interleave")
    except (InputError, OSError, UnavailableError) as error:
        say(f"error: {error}")
        sys.exit(1 if isinstance(error, UnavailableError) else 2)
