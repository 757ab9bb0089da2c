"""`interleave plan`: how many searches and days a verdict will take."""

from pathlib import Path
from typing import Annotated

import typer

from interleave.cli.output import JsonFlag, print_json
from interleave.errors import InputError
from interleave.evidence.planning import DECISIVE, Forecast, at_pace, plan


def _guess(text: str) -> object:
    return typer.Option(help=text, rich_help_panel="Before an experiment")


def command(
    config: Annotated[
        Path | None, typer.Argument(metavar="[CONFIG]", help="For a running experiment.")
    ] = None,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The experiment in that config.")
    ] = None,
    searches_per_day: Annotated[
        float | None,
        typer.Option(
            "--searches-per-day", "--traffic", help="A running experiment knows its own pace."
        ),
    ] = None,
    preference: Annotated[
        float | None, _guess("Of the users who favour a ranker, the best one's share, as 0.55.")
    ] = None,
    decisive: Annotated[
        float | None, _guess(f"The share of users who favour either. Without it, {DECISIVE}.")
    ] = None,
    rankers: Annotated[int | None, _guess("How many are compared. Without it, 2.")] = None,
    rankers_per_page: Annotated[int | None, _guess("As in a config.")] = None,
    searches_per_user: Annotated[
        float | None, _guess("Over the whole experiment; a user has one vote. Without it, 1.")
    ] = None,
    alpha: Annotated[float | None, _guess("As in a config.")] = None,
    min_effect: Annotated[float | None, _guess("As in a config.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Estimate the searches and days to a verdict, from --preference or from CONFIG NAME."""
    options = {
        "preference": preference,
        "decisive": decisive,
        "rankers": rankers,
        "rankers_per_page": rankers_per_page,
        "searches_per_user": searches_per_user,
        "alpha": alpha,
        "min_effect": min_effect,
    }
    given = {key: value for key, value in options.items() if value is not None}
    if config is not None:
        for key in given:
            raise InputError(f"a running experiment needs no --{key.replace('_', '-')}")
        forecast = _of_running(config, name, searches_per_day)
    elif preference is not None:
        forecast = plan(searches_per_day=searches_per_day, **given)  # type: ignore[arg-type]
    else:
        raise InputError("give --preference, such as 0.55, or CONFIG NAME of a running experiment")
    if as_json:
        print_json(forecast)
    else:
        print(forecast)


def _of_running(config: Path, name: str | None, searches_per_day: float | None) -> Forecast:
    from interleave.experiment.opening import open_experiment

    if name is None:
        raise InputError("give the experiment's name after the config")
    with open_experiment(config, name) as experiment:
        forecast = experiment.report().forecast
    return forecast if searches_per_day is None else at_pace(forecast, searches_per_day)
