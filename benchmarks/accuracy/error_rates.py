"""How often the report misleads someone who keeps looking at it.

    python -m benchmarks.accuracy.error_rates [--runs SCALE] [--processes N] [TABLE ...]

    visitors  how often the report goes wrong under ordinary visitors
    equal     how often equal rankers get a winner or `invalid`, under awkward traffic
    long      false winners in 100,000 searches, as their chance grows with an experiment's length
    coverage  how often an interval ever misses the truth
    dropped   whether a site that drops one ranker's results gets `invalid`, and no winner
    silent    whether lost clicks ever read as `equivalent`

`visitors` takes about five CPU minutes, and all twelve; `--runs 0.1` makes a tenth of the runs.

`long` and the fair coins look after every search. `visitors` looks after every 5 visitors or 15%
more, whichever is later, and once when all windows have closed. The others look after every search
or 5% more.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from functools import partial
from math import ceil
from typing import NamedTuple

from joblib import Parallel, delayed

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
    sight,
)
from testbed.visitors import CASES

Rows = Iterator[list[object]]


class Effort(NamedTuple):
    scale: float
    processes: int

    def runs(self, full: int) -> int:
        return ceil(full * self.scale)

    def repeat(self, run: Callable[[int], object], full: int) -> list:
        """The results by seed, whatever the number of processes."""
        return Parallel(self.processes)(map(delayed(run), range(self.runs(full))))


def visitors(effort: Effort) -> Rows:
    yield ["ordinary visitors", "runs", "visitors", "counted as wrong", "ever seen"]
    for name, case in CASES.items():
        wrong = effort.repeat(case.goes_wrong, 1000)
        yield [name, f"{len(wrong):,}", case.visitors, case.fault, _share(sum(wrong), len(wrong))]


def equal(effort: Effort) -> Rows:
    yield ["equal rankers", "runs", "searches", "ever a winner", "ever `invalid`"]
    for name, (scenario, runs) in EQUAL.items():
        seen = effort.repeat(partial(sight, scenario, None), runs)
        yield [name, f"{len(seen):,}", f"{scenario.searches:,}", *_winners_and_alarms(seen)]
    runs = effort.runs(4000)
    alarms = _share(false_imbalances(runs, 100_000), runs)
    yield ["fair coins alone", f"{runs:,}", "100,000", "", alarms]


def long(effort: Effort) -> Rows:
    def row(name: str, full: int, **source: object) -> list[object]:
        runs = effort.runs(full)
        return [name, f"{runs:,}", _share(false_winners(runs, 100_000, **source), runs)]

    yield ["equal rankers, 100,000 searches", "runs", "ever a winner"]
    for k in (2, 3, 4, 8):
        yield row(f"{k} rankers", 1000, matrix=equal_at_the_top(k, k))
    for n in (2, 3):
        yield row(f"the best {n} of 8", 1000, matrix=equal_at_the_top(n, 8))
    late = {"matrix": equal_at_the_top(2, 2), "delay": 2000}
    yield row("2 rankers, clicks 2,000 searches late", 1000, **late)
    yield row("ratings, 2 rankers", 5000, ratings=[[0.1, 0.2, 0.4, 0.2, 0.1]] * 2)
    judged = {"letor": SHARED_DATA / "letor/mq2008/S5.txt", "click_model": "random"}
    if judged["letor"].exists():
        features = [5, 15, 21, 25, 30, 35, 40, 41]
        yield row("random clickers on MQ2008, 2 rankers", 200, **judged, features=[25, 41])
        yield row("the same, 8 rankers", 200, **judged, features=features)
        yield row("the same, multileaved", 200, **judged, features=features, method=MULTILEAVE)


def coverage(effort: Effort) -> Rows:
    yield ["unequal rankers", "runs", "searches", "the interval ever missed"]
    for name, (scenario, runs) in UNEQUAL.items():
        seen = effort.repeat(partial(sight, scenario, None), runs)
        missed = sum(bool(each.missed) for each in seen)
        yield [name, len(seen), f"{scenario.searches:,}", _share(missed, len(seen))]


def dropped(effort: Effort) -> Rows:
    yield ["one of equal rankers loses", "runs", "ever a winner", "`invalid` within 600 searches"]
    for name, (scenario, runs) in DROPPED.items():
        seen = effort.repeat(partial(sight, scenario, "invalid"), runs)
        yield [name, len(seen), *_winners_and_alarms(seen)]


def silent(effort: Effort) -> Rows:
    yield ["40,000 searches", "runs", "ever `equivalent`"]
    for name, (scenario, runs) in SILENT.items():
        seen = effort.repeat(partial(sight, scenario, "equivalent"), runs)
        yield [name, len(seen), ever(seen, "equivalent")]


def _winners_and_alarms(seen: list) -> list[str]:
    return [_share(ever(seen, status), len(seen)) for status in ("winner", "invalid")]


def _share(count: int, runs: int) -> str:
    return f"{count / runs:.1%}"


def main() -> None:
    tables = {each.__name__: each for each in (visitors, equal, long, coverage, dropped, silent)}
    parser = ArgumentParser()
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    parser.add_argument("--runs", type=float, default=1.0, metavar="SCALE")
    parser.add_argument("--processes", type=int, default=1, metavar="N")
    asked = parser.parse_args()
    for name in asked.tables:
        if name not in tables:
            parser.error(f"no table {name!r}; there are {', '.join(tables)}")
    for name in asked.tables or tables:
        print_table(tables[name](Effort(asked.runs, asked.processes)))


if __name__ == "__main__":
    main()
