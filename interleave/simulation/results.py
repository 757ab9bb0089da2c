"""What a simulation found, as objects, JSON, a table and a chart."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from interleave.reporting.charts import Line, chart_format, line_chart
from interleave.reporting.terminal import text_table
from interleave.simulation.problem import Floats, Order, Problem
from interleave.simulation.runner import Run

_EVEN = 1e-12


@dataclass(frozen=True)
class Regret:
    kind: str
    mean: float
    stderr: float | None  # one run has none
    median: float
    worst: float


@dataclass(frozen=True)
class Verdicts:
    """Each run's first verdict."""

    reached: float  # a share of all runs, as is `wrong`
    wrong: float
    median_steps: float | None  # over all runs; None unless more than half reached a verdict
    statuses: dict[str, int]


@dataclass(frozen=True)
class Result:
    policy: str
    regret: Regret
    verdicts: Verdicts
    shares: dict[str, float]  # of the traffic, by ranker
    steps_per_cpu_second: float
    runs: Sequence[Run] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "policy": self.policy,
            "regret": asdict(self.regret),
            "verdicts": asdict(self.verdicts),
            "shares": self.shares,
            "steps_per_cpu_second": self.steps_per_cpu_second,
        }


@dataclass(frozen=True)
class Simulation:
    rankers: tuple[str, ...]
    best: tuple[str, ...]  # the rankers that cost no regret
    steps: int
    runs: int
    seed: int
    remarks: tuple[str, ...]
    results: list[Result]
    marks: Order = field(repr=False)  # the steps at which each run's regret was noted

    def to_dict(self) -> dict[str, Any]:
        return {
            "rankers": list(self.rankers),
            "best": list(self.best),
            "steps": self.steps,
            "runs": self.runs,
            "seed": self.seed,
            "remarks": list(self.remarks),
            "results": [result.to_dict() for result in self.results],
        }

    def __str__(self) -> str:
        kind = self.results[0].regret.kind
        header = ["policy", "regret", "±", "worst", "verdicts", "wrong", "median steps", "steps/s"]
        table = text_table(header, map(_cells, self.results))
        best = ", ".join(map(repr, self.best[:5])) + (" and others" if self.best[5:] else "")
        runs = "1 run" if self.runs == 1 else f"{self.runs:,} runs"
        title = f"{len(self.rankers)} rankers, {runs} of {self.steps:,} steps, seed {self.seed}."
        measure = f"{kind.capitalize()} regret, against the best: {best}."
        return "\n".join([title, *self.remarks, measure, "", *table])

    def plot(self, path: str | PathLike[str]) -> None:
        """Draws mean regret, with two standard errors either side, as SVG, PNG or PDF."""
        lines = []
        for result in self.results:
            curves = np.array([run.regret for run in result.runs])
            mean, reach = curves.mean(axis=0), 2 * standard_error(curves)
            low, high = np.maximum(mean - reach, 0).tolist(), (mean + reach).tolist()
            lines.append(Line(result.policy, self.marks.tolist(), mean.tolist(), low, high))
        label = f"{self.results[0].regret.kind.capitalize()} regret"
        file = Path(path)
        file.write_bytes(
            line_chart(
                lines, x_label="Searches", y_label=label, log_x=True, file_format=chart_format(file)
            )
        )


def summarise(policy: str, kind: str, runs: Sequence[Run], problem: Problem) -> Result:
    finals = np.array([run.regret[-1] for run in runs])
    stderr = float(standard_error(finals)) if len(runs) > 1 else None
    regret = Regret(
        kind, float(finals.mean()), stderr, float(np.median(finals)), float(finals.max())
    )
    decided = Counter((run.status, run.winners) for run in runs if run.verdict_step)
    wrong = sum(n for verdict, n in decided.items() if not is_right(*verdict, problem.preference))
    median = float(np.median([run.verdict_step or np.inf for run in runs]))
    verdicts = Verdicts(
        reached=decided.total() / len(runs),
        wrong=wrong / len(runs),
        median_steps=median if median < np.inf else None,
        statuses=dict(sorted(Counter(run.status for run in runs).items())),
    )
    shown = np.sum([run.shown for run in runs], axis=0)
    shares = dict(zip(problem.rankers, (shown / shown.sum()).tolist(), strict=True))
    speed = sum(run.steps for run in runs) / max(sum(run.cpu_seconds for run in runs), 1e-9)
    return Result(policy, regret, verdicts, shares, speed, runs)


def is_right(status: str, winners: Sequence[int], preference: Floats) -> bool:
    """A winner beats all; a cycle names only the least beaten; equivalents include one of them."""
    beats = np.asarray(preference) > 0.5 + _EVEN
    if status == "winner":
        return bool(beats[winners[0]].sum() == len(beats) - 1)
    losses = beats.sum(axis=0)
    among_best = losses[list(winners)] == losses.min()
    return bool(losses.min() > 0 and among_best.all() if status == "cycle" else among_best.any())


def standard_error(values: Floats) -> Floats:
    spread: Floats = values.std(axis=0) / np.sqrt(max(len(values) - 1, 1))
    return spread


def _cells(result: Result) -> list[str]:
    regret, verdicts = result.regret, result.verdicts
    return [
        result.policy,
        f"{regret.mean:,.1f}",
        "-" if regret.stderr is None else f"{regret.stderr:,.1f}",
        f"{regret.worst:,.1f}",
        f"{verdicts.reached:.1%}",
        f"{verdicts.wrong:.1%}",
        "-" if verdicts.median_steps is None else f"{verdicts.median_steps:,.0f}",
        f"{result.steps_per_cpu_second / 1e6:,.2f}M",
    ]
