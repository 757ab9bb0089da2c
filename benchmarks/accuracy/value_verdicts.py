"""False winners by value when a few orders are huge, and the orders that a true winner takes.

python -m benchmarks.accuracy.value_verdicts [RUNS]
"""

import sys
from collections.abc import Iterator
from random import Random
from statistics import median

from benchmarks.measure import print_table
from interleave.statistics.sequential import LOST, OPEN, WON
from testbed.order_values import EQUAL, UNEQUAL, looks

ORDERS = 10_000
GROWTH = 0.03  # between looks


def false_winners(runs: int) -> Iterator[list[object]]:
    yield ["equal revenue", "runs that ever name a winner"]
    for name, shop in EQUAL.items():
        rng = Random(name)
        named = sum(
            any(pair.state in (WON, LOST) for _, pair in looks(shop, ORDERS, GROWTH, rng))
            for _ in range(runs)
        )
        yield [name, f"{named / runs:.1%}"]


def true_winners(runs: int) -> Iterator[list[object]]:
    yield ["a earns more", "a wins", "another verdict", "median orders"]
    for name, shop in UNEQUAL.items():
        rng, ends = Random(name), []
        for _ in range(runs):
            states = ((made, pair.state) for made, pair in looks(shop, ORDERS, GROWTH, rng))
            ends.append(next((each for each in states if each[1] != OPEN), (ORDERS, OPEN)))
        right = sum(state == WON for _, state in ends)
        wrong = sum(state not in (WON, OPEN) for _, state in ends)
        needed = median(made for made, _ in ends)
        yield [name, f"{right / runs:.1%}", f"{wrong / runs:.1%}", f"{needed:,.0f}"]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    print_table(true_winners(count))
    print_table(false_winners(count))
