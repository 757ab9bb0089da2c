"""`interleave simulate`: policies against simulated users."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

import interleave
from interleave.cli.arguments import named_numbers
from interleave.cli.output import JsonFlag, print_result
from interleave.errors import InputError
from interleave.garbage import without_collections

if TYPE_CHECKING:
    from interleave.simulation.results import Simulation
    from interleave.simulation.tuning import TuningSimulation

T = TypeVar("T")

# The options that mean the same with --tune as without it.
_SHARED = "click_model", "rankers_per_page", "steps", "runs", "seed", "workers", "delay"


def _source(text: str, metavar: str) -> object:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Source (give one)")


def _letor(text: str, metavar: str) -> object:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="With --letor")


def command(
    context: typer.Context,
    matrix: Annotated[Path | None, _source("The chance that row beats column.", "CSV")] = None,
    ratings: Annotated[Path | None, _source("Level probabilities per ranker.", "CSV")] = None,
    reward_rates: Annotated[str | None, _source("Each ranker's rate.", "0.1,0.2")] = None,
    letor: Annotated[list[Path] | None, _source("Judged queries; may repeat.", "FILE")] = None,
    features: Annotated[str | None, _letor("Features that each rank alone.", "25,41")] = None,
    weights: Annotated[Path | None, _letor("Feature weights per ranker.", "CSV")] = None,
    tune: Annotated[
        str | None, _letor("Features whose weights to tune; START:LOW:HIGH[:log].", "25,41=1:0:9")
    ] = None,
    click_model: Annotated[str | None, _letor("How users click.", "NAME")] = None,
    method: Annotated[str | None, _letor("How rankings are merged.", "NAME")] = None,
    rankers_per_page: Annotated[
        int | None, _letor("From 2 to 16, under auto, uniform or --tune.", "N")
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option(help="May repeat. Without it, the source's default.", metavar="NAME"),
    ] = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option(help="For the policies that know it; may repeat.", metavar="NAME=VALUE"),
    ] = None,
    steps: Annotated[int, typer.Option(help="Searches in a run.")] = 100_000,
    runs: Annotated[int, typer.Option(help="Runs of each policy.")] = 20,
    seed: Annotated[int | None, typer.Option(help="Without it, one is drawn and shown.")] = None,
    workers: Annotated[int | None, typer.Option(help="Without it, one per core.")] = None,
    delay: Annotated[int, typer.Option(help="Searches that pass before feedback arrives.")] = 0,
    until_verdict: Annotated[
        bool, typer.Option("--until-verdict", help="End each run at its verdict.")
    ] = False,
    regret: Annotated[
        str | None, typer.Option(help="condorcet, copeland or borda.", metavar="KIND")
    ] = None,
    alpha: Annotated[float, typer.Option(help="The allowed chance of a false winner.")] = 0.05,
    min_effect: Annotated[float, typer.Option(help="The least difference that matters.")] = 0.03,
    plot: Annotated[
        Path | None, typer.Option(help="Draw regret curves: .svg, .png or .pdf.", metavar="FILE")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare policies on simulated users by regret and time to a verdict, or tune weights."""
    from interleave.reporting.charts import chart_format

    if plot:
        chart_format(plot)
        if not plot.parent.is_dir():
            raise InputError(f"cannot draw {plot}: there is no folder {plot.parent}")
    simulation: Simulation | TuningSimulation
    shared: dict[str, Any] = {name: context.params[name] for name in _SHARED}
    with without_collections(), _progress_bar() as progress:
        if tune is None:
            simulation = interleave.simulate(
                matrix,
                ratings=ratings,
                reward_rates=_split(
                    "--reward-rates", reward_rates, float, "numbers, as in 0.1,0.2"
                ),
                letor=letor or None,
                features=_split("--features", features, int, "whole numbers, as in 25,41"),
                weights=weights,
                method=method,
                alpha=alpha,
                min_effect=min_effect,
                policy=[name.strip() for names in policy or () for name in names.split(",")],
                parameters=named_numbers("--parameter", parameter),
                until_verdict=until_verdict,
                regret=regret and regret.lower(),
                progress=progress,
                **shared,
            )
        else:
            _refuse_all_but(context, {*_SHARED, "letor", "tune", "plot", "as_json"})
            simulation = interleave.simulate_tuning(
                letor, _knobs(tune), progress=progress, **shared
            )
    print_result(simulation, as_json)
    if plot:
        simulation.plot(plot)


def _refuse_all_but(context: typer.Context, names: set[str]) -> None:
    for option in context.command.params:
        if option.name not in names and context.params[option.name] not in (option.default, ()):
            raise InputError(f"{option.opts[0]} does not go with --tune")


def _knobs(text: str) -> dict[int, dict[str, object]]:
    wanted = "features, each alone or as in 25=START:LOW:HIGH or 25=START:LOW:HIGH:log"
    knobs = _split("--tune", text, _knob, wanted) or []
    if len(dict(knobs)) < len(knobs):
        raise InputError(f"--tune names a feature twice: {text!r}")
    return dict(knobs)


def _knob(text: str) -> tuple[int, dict[str, object]]:
    feature, equals, numbers = text.partition("=")
    if not equals:
        return int(feature), {}
    start, low, high, *scale = numbers.split(":", 3)
    knob = {"start": float(start), "low": float(low), "high": float(high)}
    return int(feature), {**knob, "scale": "".join(scale).lower() or "linear"}


def _split(flag: str, text: str | None, kind: Callable[[str], T], wanted: str) -> list[T] | None:
    try:
        return None if text is None else [kind(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{flag} takes {wanted}, not {text!r}") from None


@contextmanager
def _progress_bar() -> Iterator[Callable[[float], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Preparing", total=None)
        yield lambda share: bar.update(task, description="Simulating", total=1, completed=share)
