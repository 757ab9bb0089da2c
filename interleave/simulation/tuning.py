"""Tunes the weights of LETOR features to simulated users."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from interleave.errors import InputError
from interleave.merging.methods import BLOCKS, MAX_RANKERS_PER_PAGE, page_width
from interleave.policies.tuning.tuner import SETTINGS_PER_PAGE, Finding
from interleave.reporting.charts import Line, chart_format, line_chart
from interleave.reporting.terminal import text_table
from interleave.simulation.letor import (
    feature_columns,
    letor_paths,
    read_click_model,
    scaled_queries,
)
from interleave.simulation.options import MAX_WAITING, Meter, Progress, plain, read_effort, whole
from interleave.simulation.results import standard_error
from interleave.simulation.tuning_run import TuningConfig, TuningRun, play_tuning
from interleave.simulation.weighted import pool_of
from interleave.statistics.knobs import MAX_KNOBS, Knob
from interleave.validation import convert

DEFAULT_KNOB = Knob(start=1, low=0, high=4)

_MARKS, _MARKS_SHOWN = 16, 5  # each at half the searches of the next


@dataclass(frozen=True)
class Weight:
    """Where the runs left one feature's weight."""

    start: float
    median: float
    least: float
    most: float
    importance: float  # the mean over the runs
    matters: float  # a share of the runs, as is `at_edge`
    at_edge: float


@dataclass(frozen=True)
class TuningSimulation:
    weights: dict[str, Weight]  # by the number of the feature
    marks: list[int]  # searches, from 0
    ndcg: list[float]  # of the best values so far at each mark: the mean over the runs
    stderr: list[float]
    queries: int
    seed: int
    runs: list[TuningRun] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        weights = {feature: asdict(weight) for feature, weight in self.weights.items()}
        return vars(self) | {"weights": weights, "runs": len(self.runs)}

    def __str__(self) -> str:
        runs = "1 run" if len(self.runs) == 1 else f"{len(self.runs):,} runs"
        title = f"{self.queries:,} queries, {runs} of {self.marks[-1]:,} steps, seed {self.seed}."
        start, *points = zip(self.marks, self.ndcg, self.stderr, strict=True)
        curve = [
            [f"{mark:,}", f"{ndcg:.4f}", f"{error:.4f}" if self.runs[1:] else "-"]
            for mark, ndcg, error in (start, *points[-_MARKS_SHOWN:])
        ]
        weights = [
            [
                feature,
                *(f"{value:g}" for value in (each.start, each.median, each.least, each.most)),
                *(f"{share:.0%}" for share in (each.importance, each.matters, each.at_edge)),
            ]
            for feature, each in self.weights.items()
        ]
        header = ["feature", "start", "median", "least", "most", "importance", "matters", "at edge"]
        tables = text_table(["searches", "nDCG@10", "±"], curve, 0), text_table(header, weights)
        return "\n\n".join([title, *map("\n".join, tables)])

    def plot(self, path: str | PathLike[str]) -> None:
        """Draws the mean nDCG, with two standard errors either side, as SVG, PNG or PDF."""
        mean, reach = np.array(self.ndcg[1:]), 2 * np.array(self.stderr[1:])
        low, high = (mean - reach).tolist(), (mean + reach).tolist()
        chart = line_chart(
            [Line("tuned", self.marks[1:], self.ndcg[1:], low, high)],
            x_label="Searches",
            y_label="nDCG@10",
            log_x=True,
            level=self.ndcg[0],
            file_format=chart_format(Path(path)),
        )
        Path(path).write_bytes(chart)


def simulate_tuning(
    letor: Any,
    tune: Any,
    *,
    click_model: str | None = None,
    rankers_per_page: int | None = None,
    steps: int = 100_000,
    runs: int = 20,
    seed: int | None = None,
    workers: int | None = None,
    delay: int = 0,
    progress: Progress | None = None,
) -> TuningSimulation:
    """Tunes a weighted sum of features `runs` times for `steps` searches, as `tune` does live.

    `tune` lists the features' numbers, or maps each to its `start`, `low`, `high` and `scale`.
    The other options are those of `simulate`.
    """
    paths, knobs = letor_paths(letor), _read_knobs(tune)
    click_model = read_click_model(click_model)
    asked = SETTINGS_PER_PAGE if rankers_per_page is None else plain(rankers_per_page)
    settings = page_width(BLOCKS, MAX_RANKERS_PER_PAGE, asked)
    steps, runs, seed, jobs = read_effort(steps, runs, seed, workers)
    delay = whole("delay", delay, 0, MAX_WAITING // (len(knobs) + settings))
    marks = np.unique([0, *(steps >> halvings for halvings in range(_MARKS))])
    columns = feature_columns(list(knobs))
    pool = pool_of(scaled_queries(paths, max(knobs)), columns)
    config = TuningConfig(pool, list(knobs.values()), click_model, settings, marks, delay)
    with Meter(progress, runs * steps) as meter:
        play = delayed(play_tuning)
        tasks = (play(config, np.random.default_rng([seed, n]), meter.advance) for n in range(runs))
        played = Parallel(jobs, prefer="threads")(tasks)
    weights = {
        str(feature): _summary(knob, [run.findings[at] for run in played])
        for at, (feature, knob) in enumerate(knobs.items())
    }
    curves = np.array([run.ndcg for run in played])
    ndcg, stderr = curves.mean(axis=0).tolist(), standard_error(curves).tolist()
    queries = len(pool.starts) - 1
    return TuningSimulation(weights, marks.tolist(), ndcg, stderr, queries, seed, played)


def _read_knobs(tune: Any) -> dict[int, Knob]:
    features = (feature_columns(tune, "tune") + 1).tolist()
    if not 2 <= len(features) <= MAX_KNOBS:
        raise InputError(f"tune takes 2 to {MAX_KNOBS} features, not {len(features)}")
    if len(set(features)) < len(features):
        raise InputError(f"tune names feature {max(features, key=features.count)} twice")
    given = tune if isinstance(tune, Mapping) else {}
    return {
        feature: convert(given.get(feature) or DEFAULT_KNOB, Knob, f"feature {feature}")
        for feature in features
    }


def _summary(knob: Knob, findings: list[Finding]) -> Weight:
    values = [each.value for each in findings]
    return Weight(
        knob.start,
        float(np.median(values)),
        min(values),
        max(values),
        fmean(each.importance for each in findings),
        fmean(each.matters for each in findings),
        fmean(each.edge is not None for each in findings),
    )
