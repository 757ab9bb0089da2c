"""Users to a result: a confirmation beside the sequential test of GrowthBook's gbstats.

Both see the same users at the same looks. In each row gbstats gets the best of 25 values of its
tuning parameter, chosen afterwards on those very tests. It pins numpy 1, so name the Python of
an environment that has it:

    python -m benchmarks.accuracy.lift_rival PYTHON [TESTS [FIRST_ROW [ROWS]]]
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import print_table
from testbed.ab_traffic import Shop, intervals, looks_at, run_test

NULL_USERS = 50_000
DEFAULT_TUNING = 5000
LEAST_EVENTS = 150  # GrowthBook's default for showing a result; before that, gbstats errs often
TUNINGS = [DEFAULT_TUNING, *np.geomspace(300, 1e6, 24)]
# With the users at which a test is given up: nearly all have had their result by then.
CASES = [
    (Shop("click", 0.03), 300_000),
    (Shop("click", 0.05), 200_000),
    (Shop("click", 0.1), 60_000),
    (Shop("purchase", 0.1), 200_000),
    (Shop("purchase", 0.2), 60_000),
    (Shop("value", 0.2), 200_000),
    (Shop("value", 0.4), 60_000),
    (Shop("purchase", -0.1), 200_000),
    (Shop("value", -0.2), 200_000),
    (Shop("click", 0.2, affected=0.3), 150_000),
    (Shop("purchase", 0.3, affected=0.3), 200_000),
    (Shop("value", 0.6, affected=0.3), 250_000),
    (Shop("purchase", -0.3, affected=0.3), 200_000),
]


def results(shop: Shop, most: int, tests: int, rival: subprocess.Popen) -> Iterator[tuple]:
    """Per test: our users to a result, theirs for each tuning, and the gap between the lifts.

    Only a result with the effect's sign counts or, without an effect, a loss.
    """
    rng, looks = np.random.default_rng(2), looks_at(most, 1.02)
    users, sign = np.append(looks, np.inf), 1 if shop.effect > 0 else -1
    for _ in range(tests):
        seen = run_test(shop, looks, rng)
        lifts, lows, highs = intervals(seen)
        start = np.searchsorted(seen.events, LEAST_EVENTS)
        asked = [TUNINGS, sign, seen.plain[start:].tolist()]
        print(json.dumps(asked), file=rival.stdin, flush=True)
        firsts, lift = json.loads(rival.stdout.readline())
        first = np.argmax(np.append(lows > 0 if sign > 0 else highs < 0, True))
        yield users[first], users[start:][firsts], lifts[-1] - lift


def false_losses(tests: int, rival: subprocess.Popen) -> str:
    ours, theirs, _ = zip(*results(Shop(), NULL_USERS, tests, rival), strict=True)
    own, by_tuning = (np.isfinite(each).mean(axis=0) for each in (ours, theirs))
    return (
        f"Without an effect on value, in {tests:,} tests of {NULL_USERS:,} users, we found a loss "
        f"in {own:.1%}, and gbstats in {by_tuning[0]:.1%} with its default tuning."
    )


def compare(shop: Shop, most: int, tests: int, rival: subprocess.Popen) -> list[object]:
    ours, theirs, gaps = zip(*results(shop, most, tests, rival), strict=True)
    ours, theirs = np.minimum(ours, most), np.minimum(theirs, most)
    own, by_tuning = np.mean(ours), np.mean(theirs, axis=0)
    return [
        *(shop.metric, f"{shop.affected:.0%}", f"{shop.effect * shop.affected:+.0%}"),
        *(f"{own:,.0f}", f"{by_tuning.min():,.0f}", f"{own / by_tuning.min():.2f}"),
        f"{np.median(ours) / np.median(theirs, axis=0).min():.2f}",
        f"{own / by_tuning[0]:.2f}",
        f"{np.mean(gaps):+.1e} (at most {np.abs(gaps).max():.1e})",
    ]


def rows(
    rival: subprocess.Popen, tests: int, cases: list[tuple[Shop, int]]
) -> Iterator[list[object]]:
    yield [
        *("metric", "lists differ for", "lift", "mean users", "gbstats, tuned", "ratio"),
        *("of medians", "to gbstats' default", "our lift less theirs"),
    ]
    for shop, most in cases:
        yield compare(shop, most, tests, rival)


def main(python: str, tests: int = 200, first: int = 0, count: int = len(CASES)) -> None:
    command, pipe = [python, Path(__file__).with_name("gbstats_side.py")], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as rival:
        print_table(rows(rival, tests, CASES[first:][:count]))
        if first + count >= len(CASES):
            print(false_losses(5 * tests, rival))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
