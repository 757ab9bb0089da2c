"""`interleave replay`: what a policy would have done on logged traffic."""

from pathlib import Path
from typing import Annotated

import typer

from interleave.cli import log_options as options
from interleave.cli.output import JsonFlag, print_result
from interleave.errors import InputError
from interleave.tables import parse_number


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
    experiment: options.Experiment = None,
    run: options.Run = None,
    since: options.Since = None,
    until: options.Until = None,
    segment: options.Segment = None,
    format: options.Format = None,
    columns: options.Columns = None,
    clicks: options.Clicks = None,
    no_team: options.NoTeam = None,
    team_field: options.TeamField = None,
    dates: options.Dates = None,
    goal: options.Goal = None,
    alpha: options.Alpha = None,
    min_effect: options.MinEffect = None,
    voter: options.Voter = None,
    attribution_hours: options.AttributionHours = None,
    scale: options.Scale = None,
    reward_range: options.RewardRange = None,
    csv: Annotated[Path | None, typer.Option(help="Also save the choices as a table.")] = None,
    memory_mb: options.MemoryMb = None,
    as_json: JsonFlag = False,
) -> None:
    """Replay a policy on a log: its choices, and when it would have reached a verdict."""
    from interleave.offline.replay.replay import replay

    parameters = {}
    for name, text in options.pairs_of("--parameter", parameter).items():
        if (number := parse_number(text)) is None:
            raise InputError(f"--parameter {name} takes a number, not {text!r}")
        parameters[name] = number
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
