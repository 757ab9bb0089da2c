"""False winners under competitive blocks when users click without regard to content.

The rankers are those of the headline benchmark whose lists fill the page, so any winner is false.

    python -m benchmarks.accuracy.blind_clicks [RUNS_PER_SET]
"""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.accuracy.headline import race
from benchmarks.accuracy.headline_rivals import CONTESTANTS
from benchmarks.accuracy.headline_sets import DATASETS, FAMILIES, USERS, Cell, draw_sets
from benchmarks.measure import SHARED_DATA, print_table

SEARCHES = 50_000


def rows(runs: int = 24) -> Iterator[list[object]]:
    yield ["rankers on the page", "users", "false winners", "runs"]
    families = [family for family in FAMILIES if family != "short"]
    for size, returning in ((2, False), (2, True), (4, False)):
        named = []
        for cell in map(Cell._make, product(DATASETS, families, [size], USERS)):
            drawn = next(draw_sets(SHARED_DATA / "letor", cell, 1))
            blind = drawn.judged._replace(grades=np.zeros_like(drawn.judged.grades))
            count = runs if size == 2 else runs // 4
            scores = race(CONTESTANTS[0], drawn._replace(judged=blind), count, returning, SEARCHES)
            named.extend(1 - scores["open"])
        yield [size, "returning" if returning else "new", f"{np.mean(named):.1%}", len(named)]


if __name__ == "__main__":
    print_table(rows(*map(int, sys.argv[1:])))
