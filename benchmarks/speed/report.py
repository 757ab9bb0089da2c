"""Times the report and `plan`.

python -m benchmarks.speed.report
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from scipy.stats import binomtest

import interleave
from benchmarks.measure import Timing, cpu_seconds, print_timings
from interleave.reporting.report import build_report
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import COINS, SHOWN, UNIT, Sums, Tallies


def tallies_of(rankers: int, segments: int) -> Tallies:
    """Every pair has met, on three goals and in every segment."""
    rng = np.random.default_rng(0)
    names = tuple(f"r{number:03}" for number in range(rankers))
    parts = ["", *(f"segment {number}" for number in range(segments))]
    topics = [(goal, part) for goal in ("click", "cart", "purchase") for part in parts]
    counts = {("searches", name, "", "", ""): 1000 * (rankers - 1) for name in names}
    for statistic in ("searches", "feedback", "answered"):
        counts[statistic, "", "", "", ""] = 500 * rankers * (rankers - 1)
    for part in parts[1:]:
        counts["searches", "", "", "", part] = 500 * rankers * (rankers - 1) // segments
    for a, b in combinations(names, 2):
        for goal, part in [*topics, (COINS, ""), (SHOWN, "")]:
            wins = 200 if goal in (COINS, SHOWN) else int(rng.binomial(400, 0.5))
            sums = (600, wins, 400 - wins, (2 * wins - 400) * UNIT, 400 * UNIT**2, 400 * UNIT)
            for statistic, value in zip(Sums._fields, sums, strict=True):
                counts[statistic, a, b, goal, part] = value
            counts["searches", a, b, "", part] = counts["voters", a, b, "", part] = 1000
    return Tallies(names, counts)


def _report(tallies: Tallies) -> None:
    build_report("home", tallies, Rules()).to_dict()


def _sign_tests(tallies: Tallies) -> None:
    for a, b in combinations(tallies.rankers, 2):
        sums = tallies.sums(a, b, "click")
        binomtest(sums.wins, sums.wins + sums.losses).proportion_ci(method="wilson")


def _simulated_plan() -> None:
    matrix = [[0.5, 0.55], [0.45, 0.5]]
    interleave.simulate(matrix, runs=100, seed=0, workers=1, until_verdict=True)


def timings() -> Iterator[Timing]:
    for rankers, segments in ((2, 0), (30, 0), (30, 10)):
        tallies = tallies_of(rankers, segments)
        yield Timing(
            "the whole report",
            "library",
            f"{rankers} rankers, 3 goals, {segments} segments",
            cpu_seconds(partial(_report, tallies)),
            "scipy: a sign test and interval per pair",
            cpu_seconds(partial(_sign_tests, tallies), repeats=3),
        )
    yield Timing(
        "plan",
        "library",
        "2 rankers",
        cpu_seconds(partial(interleave.plan, 0.55, 1000)),
        "100 compiled simulations",
        cpu_seconds(_simulated_plan, repeats=2),
    )


if __name__ == "__main__":
    print_timings(timings())
