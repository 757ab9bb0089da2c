"""False winners by value when a few orders are huge, and the orders that a true winner takes.

    python -m benchmarks.accuracy.value_verdicts [RUNS]

A verdict counts as final as soon as the orders allow, as if `min_days` had long passed.
"""

import sys
from collections.abc import Iterator
from random import Random
from statistics import median

from benchmarks.measure import print_table
from interleave.evidence.weighing import seen_from
from interleave.statistics.pair import Pair
from interleave.statistics.sequential import LOST, OPEN, WON
from interleave.statistics.values import is_too_early
from testbed.order_values import EQUAL, HIDDEN, UNEQUAL, Shop, looks

ORDERS = 10_000
GROWTH = 0.03  # between looks


def is_final(pair: Pair) -> bool:
    winners = seen_from(pair.b if pair.state == LOST else pair.a, pair)
    return winners.state != WON or not is_too_early(winners.losses, winners.preference)


def verdicts(shop: Shop, rng: Random) -> tuple[tuple[int, int], tuple[int, int]]:
    """The orders and the state at one run's first verdict, and at its first final one."""
    first = None
    for made, pair in looks(shop, ORDERS, GROWTH, rng):
        if pair.state != OPEN:
            first = first or (made, pair.state)
            if is_final(pair):
                return first, (made, pair.state)
    return first or (ORDERS, OPEN), (ORDERS, OPEN)


def false_winners(runs: int) -> Iterator[list[object]]:
    yield ["equal revenue", "runs that ever name a winner", "a final one"]
    for name, shop in (EQUAL | HIDDEN).items():
        rng, named, final = Random(name), 0, 0
        for _ in range(runs):
            pairs = (pair for _, pair in looks(shop, ORDERS, GROWTH, rng))
            wins = [pair for pair in pairs if pair.state in (WON, LOST)]
            named, final = named + bool(wins), final + any(map(is_final, wins))
        yield [name, f"{named / runs:.1%}", f"{final / runs:.1%}"]


def true_winners(runs: int) -> Iterator[list[object]]:
    yield ["a earns more", "a wins", "another verdict", "median orders", "until it is final"]
    for name, shop in UNEQUAL.items():
        rng = Random(name)
        firsts, finals = zip(*(verdicts(shop, rng) for _ in range(runs)), strict=True)
        right = sum(state == WON for _, state in finals)
        wrong = sum(state not in (WON, OPEN) for _, state in finals)
        needed = (f"{median(made for made, _ in ends):,.0f}" for ends in (firsts, finals))
        yield [name, f"{right / runs:.1%}", f"{wrong / runs:.1%}", *needed]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 500
    print_table(true_winners(count))
    print_table(false_winners(count))
