"""How often the report misleads someone who looks at it after every search.

    python -m benchmarks.accuracy.error_rates [TABLE ...]

The tables are `equal`, `long`, `coverage`, `dropped` and `silent`. Together they take
about ten CPU minutes.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.measure import SHARED_DATA
from interleave import simulate
from interleave.evidence.health.tilts import find_tilts
from interleave.evidence.weighing import compare_pairs
from interleave.merging.methods import MULTILEAVE
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import COINS, UNIT, Tallies
from testbed.made_up_traffic import Scenario, Sightings, Trial

_TOP_DROPPED = Scenario(600, drop=0.3, drop_depth=2, top_heavy=True)
_SPLIT = Scenario(2000, users=10_000, heavy=0.3, split=True)

# Each scenario with its number of runs. Returning users stop counting after ten searches a pair.
EQUAL = {
    "random clickers": (Scenario(2000), 200),
    "random clickers, 8 rankers": (Scenario(3000, rankers=8), 50),
    "identical lists": (Scenario(1000, identical=True), 20),
    "identical lists, 8 rankers": (Scenario(1000, rankers=8, identical=True), 20),
    "clicks 300 searches late, 100 users": (Scenario(1600, users=100, delay=300), 1000),
    "split tastes, one user with 30%": (_SPLIT, 200),
    "split tastes, one user with 30%, 8 rankers": (replace(_SPLIT, rankers=8), 50),
    "50 returning users": (Scenario(700, users=50), 600),
    "200 returning users": (Scenario(2400, users=200), 300),
    "50 returning users, 8 rankers": (Scenario(5000, rankers=8, users=50), 40),
    "200 returning users, 8 rankers": (Scenario(10_000, rankers=8, users=200), 20),
    "pages of 3, by team-draft": (Scenario(1000, k=3, method="team-draft", top_heavy=True), 200),
    "pages of 7, multileaving 4": (Scenario(600, rankers=4, k=7, method=MULTILEAVE), 100),
    "a site that drops 10% of all results": (Scenario(600, drop=0.1, drops_all=True), 200),
    "ratings": (Scenario(1000, feedback="ratings"), 200),
    "ratings, 8 rankers": (Scenario(1000, rankers=8, feedback="ratings"), 20),
    "ratings, split tastes, 200 users": (
        Scenario(800, feedback="ratings", users=200, heavy=0.3, split=True),
        100,
    ),
}
UNEQUAL = {
    "preference 0.55": (Scenario(1000, preference=0.55, policy="uniform"), 200),
    "preference 0.8": (Scenario(500, preference=0.8, policy="uniform"), 100),
    "preference 0.6, stopped by `auto`": (Scenario(500, preference=0.6), 200),
    "ratings, preference 0.62": (Scenario(500, feedback="ratings", preference=1), 200),
}
DROPPED = {
    "20% of its results": (Scenario(600, drop=0.2), 100),
    "the same in another system's log, pages of 5": (
        Scenario(600, drop=0.2, k=5, method="team-draft", foreign=True, top_heavy=True),
        100,
    ),
    "30% of its top results, pages of 3, another system's log": (
        replace(_TOP_DROPPED, k=3, method="team-draft", foreign=True),
        100,
    ),
    "30% of its top results, pages of 5, 100 returning users": (
        replace(_TOP_DROPPED, k=5, users=100),
        100,
    ),
    "30% of its results, multileaving 3": (
        Scenario(600, rankers=3, method=MULTILEAVE, drop=0.3, foreign=True),
        100,
    ),
}
SILENT = {
    "no click is logged": (Scenario(40_000, preference=0.55, logged_until=0), 2),
    "logging stops after 200 searches": (Scenario(40_000, preference=0.55, logged_until=200), 4),
    "identical lists, every click logged": (Scenario(40_000, identical=True), 1),
}


def watch(scenario: Scenario, runs: int, until: str | None = None) -> list[Sightings]:
    return [Trial(scenario, seed).watch(until) for seed in range(runs)]


def ever(sightings: list[Sightings], status: str) -> int:
    return sum(status in seen.first_seen for seen in sightings)


def false_tilts(runs: int, pages: int) -> int:
    """In how many long runs of fair coins the test of the pages ever fails."""
    rng, steps, alarms = np.random.default_rng(0), np.arange(1, pages + 1), 0
    (pair,) = compare_pairs(Tallies(("a", "b")), Rules(), [("a", "b")])
    for _ in range(runs):
        heads = rng.integers(2, size=pages).cumsum()
        lead = 2 * heads - steps
        # A failure needs over three standard deviations, so the other looks can be skipped.
        for look in np.flatnonzero(lead * lead > 9 * steps):
            wins, losses = int(heads[look]), int(steps[look] - heads[look])
            sums = {"wins": wins, "losses": losses, "total": (wins - losses) * UNIT}
            counts = {(name, "a", "b", COINS, ""): value for name, value in sums.items()}
            if any(tilt.proven for tilt in find_tilts(Tallies(("a", "b"), counts), [pair], COINS)):
                alarms += 1
                break
    return alarms


def equal_at_the_top(equal: int, rankers: int) -> np.ndarray:
    """A matrix in which the others lose to the equal ones by 40 to 60."""
    matrix = np.full((rankers, rankers), 0.5)
    matrix[:equal, equal:], matrix[equal:, :equal] = 0.6, 0.4
    return matrix


def false_winners(runs: int, steps: int, **source: object) -> int:
    """In the compiled simulator. No run may end early as `equivalent`."""
    (result,) = simulate(
        **source, runs=runs, steps=steps, min_effect=0, until_verdict=True, seed=0, workers=1
    ).results
    return result.verdicts.statuses.get("winner", 0)


def equal() -> Iterator[list[object]]:
    yield ["equal rankers", "runs", "searches", "ever a winner", "ever `invalid`"]
    for name, (scenario, runs) in EQUAL.items():
        seen = watch(scenario, runs)
        counts = (_share(ever(seen, status), runs) for status in ("winner", "invalid"))
        yield [name, f"{runs:,}", f"{scenario.searches:,}", *counts]
    yield ["fair coins alone", "4,000", "100,000", "", _share(false_tilts(4000, 100_000), 4000)]


def long() -> Iterator[list[object]]:
    yield ["equal rankers, 100,000 searches", "runs", "ever a winner"]
    sources = {
        **{f"{k} rankers": {"matrix": equal_at_the_top(k, k)} for k in (2, 3, 4, 8)},
        **{f"the best {n} of 8": {"matrix": equal_at_the_top(n, 8)} for n in (2, 3)},
        "2 rankers, clicks 2,000 searches late": {"matrix": equal_at_the_top(2, 2), "delay": 2000},
    }
    for name, source in sources.items():
        yield [name, "1,000", _share(false_winners(1000, 100_000, **source), 1000)]
    ratings = [[0.1, 0.2, 0.4, 0.2, 0.1]] * 2
    yield [
        "ratings, 2 rankers",
        "5,000",
        _share(false_winners(5000, 100_000, ratings=ratings), 5000),
    ]
    judged = {"letor": SHARED_DATA / "letor/mq2008/S5.txt", "click_model": "random"}
    features = [5, 15, 21, 25, 30, 35, 40, 41]
    sources = {
        "random clickers on MQ2008, 2 rankers": {"features": [25, 41]},
        "the same, 8 rankers": {"features": features},
        "the same, multileaved": {"features": features, "method": MULTILEAVE},
    }
    for name, source in sources.items() if judged["letor"].exists() else ():
        yield [name, 200, _share(false_winners(200, 100_000, **judged, **source), 200)]


def coverage() -> Iterator[list[object]]:
    yield ["unequal rankers", "runs", "searches", "the interval ever missed"]
    for name, (scenario, runs) in UNEQUAL.items():
        missed = sum(bool(seen.missed) for seen in watch(scenario, runs))
        yield [name, runs, f"{scenario.searches:,}", _share(missed, runs)]


def dropped() -> Iterator[list[object]]:
    yield ["one of equal rankers loses", "runs", "ever a winner", "`invalid` within 600 searches"]
    for name, (scenario, runs) in DROPPED.items():
        seen = watch(scenario, runs, until="invalid")
        yield [name, runs, *(_share(ever(seen, status), runs) for status in ("winner", "invalid"))]


def silent() -> Iterator[list[object]]:
    yield ["40,000 searches", "runs", "ever `equivalent`"]
    for name, (scenario, runs) in SILENT.items():
        yield [name, runs, ever(watch(scenario, runs, until="equivalent"), "equivalent")]


def _share(count: int, runs: int) -> str:
    return f"{count / runs:.1%}"


def print_table(rows: Iterator[list[object]]) -> None:
    header = next(rows)
    for row in ([header, ["---"] * len(header)], rows):
        for cells in row:
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print()


if __name__ == "__main__":
    for table in (equal, long, coverage, dropped, silent):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print_table(table())
