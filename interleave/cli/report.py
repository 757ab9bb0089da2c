from pathlib import Path
from typing import Annotated

import typer

from interleave.cli.arguments import ConfigFile, ExperimentName
from interleave.cli.output import JsonFlag, print_result, save_report


def command(
    config: ConfigFile,
    name: ExperimentName,
    run: Annotated[
        int | None, typer.Option(help="An earlier run; `interleave runs` lists them.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also save the report as one file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print an experiment's verdict, standings and health."""
    from interleave.experiment.opening import open_results

    with open_results(config, name) as experiment:
        report = experiment.report(run)
        if html:
            save_report(html, report, experiment.history(run))
    print_result(report, as_json)
