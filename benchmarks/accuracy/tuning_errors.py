"""How often a tuned ranker that is no better than the control is named the winner.

    python -m benchmarks.accuracy.tuning_errors [RUNS] [FIRST_SEED]

Each run is a live experiment with three knobs. Any look that names the ranker counts, final or not.
Where the knobs do nothing, both rankers are equally good but give different lists.
"""

import sys
from collections.abc import Iterator

from benchmarks.measure import print_table
from testbed.tuning_traffic import NO_GAIN, is_ever_named

TUNING, LOOKS, BETWEEN = 300, 20, 50  # searches, looks at the report, and searches between two


def rows(runs: int = 100, first: int = 0) -> Iterator[list[object]]:
    yield ["case", "named the winner", "runs"]
    for case in NO_GAIN:
        seeds = range(first, first + runs)
        yield [case, sum(is_ever_named(case, s, TUNING, LOOKS, BETWEEN) for s in seeds), runs]


if __name__ == "__main__":
    print_table(rows(*map(int, sys.argv[1:])))
