"""Orders whose values invite a wrong verdict between the rankers `a` and `b`."""

from collections import Counter
from collections.abc import Callable, Iterator
from math import exp
from random import Random
from typing import NamedTuple

from interleave.evidence.weighing import compare_pairs
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies
from interleave.statistics.values import add_value_votes, worth

RULES = Rules(goal="purchase", weigh_by="value")

Price = Callable[[Random], float]


class Shop(NamedTuple):
    a: Price
    b: Price
    share: float = 0.5  # of the orders that go to `a`
    regulars: float = 0.0  # the share of orders that an earlier buyer makes


def lognormal(sigma: float, times: float = 1.0) -> Price:
    return lambda rng: times * 40 * rng.lognormvariate(0, sigma)


def with_huge(price: Price, share: float, times: float) -> Price:
    return lambda rng: price(rng) * (times if rng.random() < share else 1)


def pareto(rng: Random) -> float:
    return 10 * rng.paretovariate(1.1)


_USUAL = lognormal(1)
_WHOLESALE = with_huge(_USUAL, 0.002, 1000)

# Both rankers earn the same on average.
EQUAL = {
    "log-normal, sigma 1": Shop(_USUAL, _USUAL),
    "log-normal, sigma 2": Shop(lognormal(2), lognormal(2)),
    "Pareto, with no finite variance": Shop(pareto, pareto),
    "1 order in 500 is 1,000 times the size": Shop(_WHOLESALE, _WHOLESALE),
    "3 orders in 4 are by returning buyers": Shop(_USUAL, _USUAL, regulars=0.75),
    "b has half the orders, at twice the price": Shop(_USUAL, lognormal(1, 2), 2 / 3),
    "b has a tenth, at ten times the price": Shop(_USUAL, lognormal(1, 10), 10 / 11),
    "a has one price, b's are log-normal, sigma 2": Shop(lognormal(0, exp(2)), lognormal(2)),
    "b earns half from 1 order in 50": Shop(_USUAL, with_huge(_USUAL, 0.02, 51), 2 / 3),
}
# So they do here, but a win is often proven before any of b's large orders has come.
HIDDEN = {
    "b earns half from 1 order in 100": Shop(_USUAL, with_huge(_USUAL, 0.01, 101), 2 / 3),
    "b earns half from 1 order in 200": Shop(_USUAL, with_huge(_USUAL, 0.005, 201), 2 / 3),
    "b earns a fifth from 1 order in 500": Shop(_USUAL, with_huge(_USUAL, 0.002, 126), 5 / 9),
    "b earns half from 1 order in 1,000": Shop(_USUAL, with_huge(_USUAL, 0.001, 1001), 2 / 3),
}
# `a` earns more.
UNEQUAL = {
    "b has 20% more orders and half the revenue": Shop(_USUAL, lognormal(1, 0.5 / 1.2), 1 / 2.2),
    "the same, and a has huge orders too": Shop(_WHOLESALE, lognormal(1, 0.5 / 1.2), 1 / 2.2),
    "a has twice the orders": Shop(_USUAL, _USUAL, 2 / 3),
    "a has 50% more orders": Shop(_USUAL, _USUAL, 3 / 5),
    "a's orders are 25% dearer": Shop(lognormal(1, 1.25), _USUAL),
}


def looks(shop: Shop, orders: int, growth: float, rng: Random) -> Iterator[tuple[int, Pair]]:
    """The pair as the report would have it, each time that the orders have grown by that share."""
    counts, buyers, due = Counter(), [], 5
    for made in range(1, orders + 1):
        vote = worth(shop.a(rng)) if rng.random() < shop.share else -worth(shop.b(rng))
        ballots = 1
        if buyers and rng.random() < shop.regulars:
            earlier, ballots = buyers.pop(rng.randrange(-min(len(buyers), 200), 0))
            add_value_votes(gone := Counter(), ("a", "b"), RULES.topic, "", [earlier], ballots)
            counts.subtract(gone)
            vote, ballots = vote + earlier, ballots + 1
        buyers.append((vote, ballots))
        add_value_votes(counts, ("a", "b"), RULES.topic, "", [vote], ballots)
        if made >= due:
            due = made * (1 + growth)
            yield made, compare_pairs(Tallies(("a", "b"), counts), RULES, [("a", "b")])[0]
