"""`interleave analyze`: the full report from an interleaved log."""

from pathlib import Path
from typing import Annotated, Any

import typer

from interleave.cli import log_options as options
from interleave.cli.output import JsonFlag, print_result, save_report


def _total(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Totals in place of a log")


@options.reads_logs()
def command(
    context: typer.Context,
    logs: Annotated[list[str] | None, typer.Argument(help=options.LOGS_HELP)] = None,
    orders: Annotated[
        list[str] | None,
        typer.Option(help="A table of orders: user, doc, time, perhaps value, action and id."),
    ] = None,
    wins: Annotated[int | None, _total("Voters who preferred ranker a.")] = None,
    losses: Annotated[int | None, _total("Voters who preferred ranker b.")] = None,
    ties: Annotated[int | None, _total("The other voters.")] = None,
    control: Annotated[str | None, typer.Option(help="The ranker in production.")] = None,
    as_of: Annotated[
        str | None,
        typer.Option(
            help="The log holds all feedback up to this time; by default its last search."
        ),
    ] = None,
    min_days: Annotated[
        float | None, typer.Option(help="The days that a final verdict's votes must span.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also save the report as one file.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Also save the pairs as a table.")] = None,
    lifts: Annotated[
        Path | None, typer.Option(help="Also save the A/B tests' lifts as a table.")
    ] = None,
    spark: Annotated[
        str | None, typer.Option(metavar="MASTER", help="Run on Spark, as in --spark local.")
    ] = None,
    as_json: JsonFlag = False,
    **_options: object,
) -> None:
    """Print the verdict, standings and health of an interleaved log."""
    from interleave.offline.analyze import analyze

    report = analyze(**options.keywords(context, "html", "lifts"))
    if html:
        save_report(html, report)
    if csv:
        options.write_csv(csv, report.pair_rows())
    if lifts:
        options.write_csv(lifts, report.lift_rows())
    print_result(report, as_json)
