"""How often the report misleads someone who looks at it after every search.

    python -m benchmarks.accuracy.error_rates [TABLE ...]

The tables are `equal`, `long`, `coverage`, `dropped` and `silent`. Together they take
about ten CPU minutes.
"""

import sys
from collections.abc import Iterator

from benchmarks.measure import SHARED_DATA, print_table
from interleave.merging.methods import MULTILEAVE
from testbed.error_scenarios import (
    DROPPED,
    EQUAL,
    SILENT,
    UNEQUAL,
    equal_at_the_top,
    ever,
    false_imbalances,
    false_winners,
    watch,
)


def equal() -> Iterator[list[object]]:
    yield ["equal rankers", "runs", "searches", "ever a winner", "ever `invalid`"]
    for name, (scenario, runs) in EQUAL.items():
        seen = watch(scenario, runs)
        counts = (_share(ever(seen, status), runs) for status in ("winner", "invalid"))
        yield [name, f"{runs:,}", f"{scenario.searches:,}", *counts]
    yield [
        "fair coins alone",
        "4,000",
        "100,000",
        "",
        _share(false_imbalances(4000, 100_000), 4000),
    ]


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


if __name__ == "__main__":
    for table in (equal, long, coverage, dropped, silent):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print_table(table())
