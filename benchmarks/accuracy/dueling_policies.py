"""The policies' figures: python -m benchmarks.accuracy.dueling_policies [TABLE...]

Needs the public matrices beside the checkout. All tables take about ten CPU minutes.
"""

import sys
from collections.abc import Iterable, Iterator
from statistics import geometric_mean
from typing import Any

import numpy as np

import interleave
from benchmarks.measure import SHARED_DATA
from interleave.policies.dueling.kernels import KERNELS
from interleave.simulation.matrix import matrix_problem
from interleave.simulation.matrix_file import read_matrix
from interleave.simulation.problem import Floats
from interleave.simulation.results import Result
from interleave.simulation.runner import RunConfig, play_runs
from interleave.statistics.rules import Rules

SMALL = ("arxiv6", "cyclic4", "arithmetic8", "mslr5", "sushi10", "mslr16_inf", "mslr32_nav")
LARGE = ("mslr135_inf", "mslr136_nav", "mslr136_per")
SAMPLERS = ("dts", "self-sparring")

# Mean regret and its standard error, from implementations that share no code with ours.
PUBLISHED = ("rucb", "rmed1", *SAMPLERS)
REFERENCE = {
    "arxiv6": ((1144, 16), (535, 8), (299, 6), (341, 17)),
    "cyclic4": ((191, 3), (139, 3), (105, 2), (137, 8)),
    "arithmetic8": ((682, 7), (353, 6), (232, 4), (239, 10)),
    "mslr5": ((396, 6), (282, 6), (174, 5), (156, 8)),
    "sushi10": ((625, 8), (240, 3), (167, 2), (210, 5)),
    "mslr16_inf": ((2878, 27), (1107, 15), (927, 27), (721, 19)),
    "mslr32_nav": ((9646, 31), (4309, 55), (2234, 122), (2029, 38)),
    "mslr136_nav": ((16302, 116), (12311, 53), (6565, 725), (5942, 89)),
}

Rows = Iterator[Iterable[str]]


def load(name: str) -> Floats:
    return read_matrix(SHARED_DATA / "matrices" / f"{name}.csv")[1]


def play(matrix: Floats, policy: str, runs: int, **options: Any) -> Result:
    return interleave.simulate(matrix, policy=policy, runs=runs, seed=0, **options).results[0]


def runs_for(matrix: Floats) -> int:
    return min(100, max(8, 800 // len(matrix)))


def reference() -> Rows:
    """Ours beside the reference, and the gap in standard errors."""

    def cell(matrix: Floats, policy: str, mean: float, stderr: float) -> str:
        ours = play(matrix, policy, runs_for(matrix)).regret
        gap = (ours.mean - mean) / np.hypot(stderr, ours.stderr or 0)
        return f"{ours.mean:,.0f} / {mean:,} ({gap:+.1f})"

    yield "matrix", *PUBLISHED
    for name, row in REFERENCE.items():
        yield name, *(cell(load(name), p, *known) for p, known in zip(PUBLISHED, row, strict=True))
    yield "cyclic4, rmed2", "", cell(load("cyclic4"), "rmed2", 28, 2), "", ""


def low_regret() -> Rows:
    yield "matrix", "runs", "mean", "worst", *(f"{name} (worst)" for name in SAMPLERS), "ratio"
    ratios = []
    for name in (*SMALL, "mslr64_per", *LARGE):
        matrix = load(name)
        runs = 1000 if len(matrix) <= 32 else 100
        ours = play(matrix, "low-regret", runs).regret
        rivals = [play(matrix, policy, runs_for(matrix)).regret for policy in SAMPLERS]
        ratios.append(ours.mean / min(rival.mean for rival in rivals))
        theirs = [f"{rival.mean:,.0f} ({rival.worst:,.0f})" for rival in rivals]
        figures = [f"{figure:,.0f}" for figure in (runs, ours.mean, ours.worst)]
        yield name, *figures, *theirs, f"{ratios[-1]:.2f}"
    yield "geometric mean", *[""] * 5, f"{geometric_mean(ratios):.2f}"


def subsets() -> Rows:
    """The same ratio on random subsets that have a Condorcet winner."""
    rng, sizes, ratios = np.random.default_rng(7), (4, 8, 16, 32), []
    yield "subsets of", *(f"{k} rankers" for k in sizes)
    for name in LARGE:
        matrix = load(name)
        for k in sizes:
            ratios.append(geometric_mean(_ratio(_subset(matrix, k, rng)) for _ in range(3)))
        yield name, *(f"{ratio:.2f}" for ratio in ratios[-len(sizes) :])
    yield "geometric mean of all", f"{geometric_mean(ratios):.2f}", "", "", ""


def _subset(matrix: Floats, k: int, rng: np.random.Generator) -> Floats:
    while True:
        rankers = rng.choice(len(matrix), k, replace=False)
        if interleave.condorcet_winner(part := matrix[np.ix_(rankers, rankers)]) is not None:
            return part


def _ratio(matrix: Floats) -> float:
    runs = min(20, 256 // len(matrix))
    best = min(play(matrix, policy, runs).regret.mean for policy in SAMPLERS)
    return play(matrix, "low-regret", 5 * runs).regret.mean / best


def recovery() -> Rows:
    """How often `low-regret` ends on a wrong ranker where that is likeliest, and for how long."""
    problem, runs = matrix_problem(load("mslr5"), Rules()), 10_000
    marks = np.array([10**power - back for power in (5, 6, 7, 8) for back in (1000, 0)])
    costs = problem.regrets["condorcet"]

    def wrong(caution: float, numbers: Iterable[int], decades: int) -> Floats:
        """Whether each run's last 1,000 steps before each mark cost over 3/4 of a wrong ranker."""
        environment, own = problem.environments["low-regret"], {"caution": caution}
        config = RunConfig(
            environment, problem.rules, own, costs, marks[: 2 * decades], 0, False, 0
        )
        curves = [run.regret for run in play_runs(config, numbers, lambda steps: None)]
        spent = np.diff(np.reshape(curves, (-1, decades, 2)))[..., 0]
        return np.asarray(spent > 1500 * np.sort(costs)[1])

    yield "caution", "mean regret", "wrong at 10⁵", "still at 10⁶", "10⁷", "10⁸"
    for caution in (0, 4):
        mean = play(load("mslr5"), "low-regret", runs, parameters={"caution": caution}).regret.mean
        unlucky = np.flatnonzero(wrong(caution, range(runs), 1)).tolist()
        yield str(caution), f"{mean:.0f}", *map(str, wrong(caution, unlucky, 4).sum(axis=0))


def regret() -> Rows:
    """Every policy on few, many and cyclic rankers, and with late feedback."""
    cases: dict[str, tuple[Floats, dict[str, Any]]] = {
        "6 rankers": (load("arxiv6"), {}),
        "16": (load("mslr16_inf"), {}),
        "136": (load("mslr136_nav"), {}),
        "6, delay 1,000": (load("arxiv6"), {"delay": 1000}),
        "5, cycle": (load("mslr5_noncondorcet"), {}),
        "16, cycle": (load("mslr16_noncondorcet"), {}),
    }
    yield "policy", *cases
    for policy in KERNELS:
        found = (play(m, policy, runs_for(m), **options).regret for m, options in cases.values())
        yield policy, *(f"{each.mean:,.0f} ± {each.stderr:,.0f}" for each in found)


def clicks() -> Rows:
    """The same on simulated clicks, where many duels tie, with eight MQ2008 features as rankers."""
    users = ("navigational", "informational")
    options: dict[str, Any] = {"features": [1, 5, 15, 20, 25, 30, 39, 41], "runs": 20, "seed": 0}
    file = SHARED_DATA / "letor" / "mq2008" / "S123.txt"
    columns = [
        interleave.simulate(letor=file, click_model=user, policy=list(KERNELS), **options).results
        for user in users
    ]
    yield "policy", *users
    for row in zip(*columns, strict=True):
        yield row[0].policy, *(f"{r.regret.mean:,.0f} ± {r.regret.stderr:,.0f}" for r in row)


def verdicts() -> Rows:
    """The median steps to a verdict, or the share of runs that had one within 100,000."""
    names = ("arxiv6", "arithmetic8", "mslr5", "sushi10")
    yield "policy", *names, "wrong"
    for policy in KERNELS:
        found = [play(load(name), policy, 50, until_verdict=True).verdicts for name in names]
        cells = (f"{v.median_steps:,.0f}" if v.median_steps else f"{v.reached:.0%}" for v in found)
        yield policy, *cells, f"{sum(50 * each.wrong for each in found):.0f}"


TABLES = {
    table.__name__: table
    for table in (verdicts, regret, clicks, low_regret, subsets, recovery, reference)
}


def main(names: list[str]) -> None:
    for name in names or TABLES:
        for number, row in enumerate(map(list, TABLES[name]())):
            print("| " + " | ".join(row) + " |", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
