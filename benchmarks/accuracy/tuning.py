"""Searches until tuning has nine tenths of the attainable nDCG gain, beside the published methods.

python -m benchmarks.accuracy.tuning [SEED ...]

A seed gives 96 problems, and takes about two minutes. The tuner's constants and the rivals' radius
were chosen on even seeds; the default is 1, 3 and 5. A row's attainable gain is the highest mean
gain that any method ends with. For each figure, a rival gets the rate that turns out best for it.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.headline_sets import DATASETS, SIZES, USERS
from benchmarks.accuracy.tuning_problems import CELLS, RANGES, Cell, draw_problem
from benchmarks.accuracy.tuning_rivals import Descent, descend
from benchmarks.measure import print_table
from interleave.policies.tuning.tuner import SETTINGS_PER_PAGE
from interleave.simulation.problem import Floats
from interleave.simulation.tuning_run import TuningConfig, play_tuning

MARKS = np.geomspace(32_000 / 2**10, 32_000, 21).round().astype(np.int64)
RIVALS = {"DBGD": 2, "MGD, 4": 4, "MGD, 10": 10}  # by their rankers on a page
RATES = (0.0025, 0.005, 0.01, 0.02, 0.04)
RADIUS = 1.0  # the best of 0.25, 0.5, 1 and 2 for each of them


class Played(NamedTuple):
    """Gains in points of nDCG."""

    cell: Cell
    ranges: str
    fitted: float
    tuner: Floats  # by mark
    rivals: Floats  # by rival, rate and mark


def play(cell: Cell, ranges: str, seed: int) -> Played:
    problem = draw_problem(cell, ranges, seed)
    config = TuningConfig(problem.pool, problem.knobs, cell.user, SETTINGS_PER_PAGE, MARKS)
    tuner = play_tuning(config, np.random.default_rng(problem.seed)).ndcg
    rivals = [
        [descend(problem, Descent(rankers, RADIUS, rate), MARKS) for rate in RATES]
        for rankers in RIVALS.values()
    ]
    fitted, tuner, rivals = (
        100 * (np.array(ndcg) - problem.start) for ndcg in (problem.fitted, tuner, rivals)
    )
    return Played(cell, ranges, float(fitted), tuner, rivals)


def searches_to(gain: float, curve: Floats) -> float:
    """When a mean curve first reaches the gain, between marks on a logarithmic scale."""
    if curve.max() < gain:
        return np.inf
    end = int((curve >= gain).argmax()) + 1
    return float(np.exp(np.interp(gain, curve[:end][-2:], np.log(MARKS[:end][-2:]))))


def _row(name: str, played: Sequence[Played]) -> list[object]:
    tuner = np.mean([each.tuner for each in played], axis=0)
    rivals = np.mean([each.rivals for each in played], axis=0)
    ends = rivals[..., -1].max(axis=1)

    def race(gain: float) -> tuple[float, list[float]]:
        theirs = [min(searches_to(0.9 * gain, curve) for curve in rival) for rival in rivals]
        return searches_to(0.9 * gain, tuner), theirs

    ours, theirs = race(max(tuner[-1], ends.max()))
    share = f"{'under ' * (min(theirs) == np.inf)}{ours / min(*theirs, MARKS[-1]):.2f}"
    ours_lower, theirs_lower = race(ends.max())
    rival, rate = np.unravel_index(rivals[..., -1].argmax(), rivals.shape[:2])
    leads = [each.tuner[-1] - each.rivals[rival, rate, -1] for each in played]
    return [
        name,
        *(f"{round(each, -1):,.0f}" if each < np.inf else "never" for each in (ours, *theirs)),
        share,
        f"{ours_lower / min(theirs_lower):.2f}",
        f"{tuner[-1]:.2f}",
        f"{np.mean(leads):+.2f} ± {np.std(leads, ddof=1) / np.sqrt(len(leads)):.2f}",
        f"{np.mean([each.fitted for each in played]):.2f}",
    ]


def table(played: Sequence[Played]) -> Iterator[list[object]]:
    yield [
        *("problems", "tuner", *RIVALS, "share", "share, to the rivals' gain"),
        *("gain at the end", "lead", "fitted gain"),
    ]
    groups: list[tuple[Sequence[object], Callable[[Played], object], str]] = [
        (SIZES, lambda each: each.cell.size, "{} knobs"),
        (USERS, lambda each: each.cell.user, "{}"),
        (RANGES, lambda each: each.ranges, "{}"),
    ]
    for (values, key, label), dataset in product(groups, DATASETS):
        for value in values:
            own = [each for each in played if (each.cell.dataset, key(each)) == (dataset, value)]
            yield _row(f"{dataset}, {label.format(value)}", own)
    yield _row("all", played)


if __name__ == "__main__":
    seeds = list(map(int, sys.argv[1:])) or [1, 3, 5]
    print_table(table([play(*each) for each in product(CELLS, RANGES, seeds)]))
