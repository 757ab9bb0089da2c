"""`interleave compare`: screens candidate rankers on a plain click log."""

from pathlib import Path
from typing import Annotated

import typer

from interleave.cli import log_options as options
from interleave.cli.output import JsonFlag, print_result


@options.reads_logs(without=("run", "no_team", "team_field", *options.RULES))
def command(
    context: typer.Context,
    logs: Annotated[list[str], typer.Argument(help=options.LOGS_HELP)],
    runs: Annotated[
        list[Path] | None, typer.Option("--run", help="A TREC or MS MARCO run file. May repeat.")
    ] = None,
    topics: Annotated[
        Path | None, typer.Option(help="TREC topics, or a table of topic and query.")
    ] = None,
    config: Annotated[Path | None, typer.Option(help="Take this config's rankers too.")] = None,
    rankers_of: Annotated[
        str | None, typer.Option(help="The config's experiment, if it has several.")
    ] = None,
    queries: Annotated[int, typer.Option(help="How many of the commonest to ask them.")] = 1000,
    csv: Annotated[Path | None, typer.Option(help="Also save the candidates as a table.")] = None,
    as_json: JsonFlag = False,
    **_options: object,
) -> None:
    """Screen rankers on a plain click log, to learn which deserve a live test."""
    from interleave.offline.screening.compare import compare

    screening = compare(**options.keywords(context))
    if csv:
        options.write_csv(csv, screening.to_dict()["candidates"])
    print_result(screening, as_json)
