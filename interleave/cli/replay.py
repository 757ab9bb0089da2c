"""`interleave replay`: what a policy would have done on logged traffic."""

from pathlib import Path
from typing import Annotated

import typer

from interleave.cli import log_options as options
from interleave.cli.arguments import named_numbers
from interleave.cli.output import JsonFlag, print_result


@options.reads_logs(without=("weigh_by",))
def command(
    context: typer.Context,
    logs: Annotated[list[str], typer.Argument(help=options.LOGS_HELP)],
    policy: Annotated[
        list[str] | None, typer.Option(help="May repeat. Without it, the feedback's default.")
    ] = None,
    parameter: Annotated[list[str] | None, typer.Option(help="Such as epsilon=0.2.")] = None,
    target: Annotated[
        str | None,
        typer.Option(help="A fixed policy to estimate: uniform, a ranker, a=0.7,b=0.3 or a CSV."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the policy's draws.")] = 0,
    csv: Annotated[Path | None, typer.Option(help="Also save the choices as a table.")] = None,
    as_json: JsonFlag = False,
    **_options: object,
) -> None:
    """Replay a policy on a log: its choices, and when it would have reached a verdict."""
    from interleave.offline.replay.replay import replay

    parameters = named_numbers("--parameter", parameter)
    replayed = replay(**options.keywords(context, "parameter"), parameters=parameters)
    if csv:
        rows = [
            {
                "policy": each.policy,
                "rankers": " ".join(choice.rankers),
                "searches": choice.searches,
            }
            for each in replayed.results
            for choice in each.choices
        ]
        options.write_csv(csv, rows)
    print_result(replayed, as_json)
