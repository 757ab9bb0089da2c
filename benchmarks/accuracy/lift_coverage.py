"""How often a confirmation's interval ever misses the true lift, when someone keeps looking.

Each test grows to 20,000 returning users, and is looked at with every 1% more of them.

    python -m benchmarks.accuracy.lift_coverage [TESTS [FIRST_ROW [ROWS]]]
"""

import sys
from collections.abc import Iterator

from benchmarks.measure import print_table
from testbed.ab_traffic import Shop, looks_at, missed

USERS = 20_000
SHOPS = {
    "lognormal revenue": Shop(),
    "the same, lists differ for 30% of users": Shop(affected=0.3),
    "the same, lists differ on 20% of searches": Shop(differing=0.2),
    "Pareto revenue of infinite variance": Shop(pareto=1.5),
    "the same, with the effect on the size of orders": Shop(pareto=1.5, in_size=True),
    "lognormal revenue, share 0.1": Shop(share=0.1),
    "Pareto revenue, share 0.9": Shop(pareto=1.5, share=0.9),
    "purchases": Shop("purchase"),
    "clicks": Shop("click"),
    "clicks, lists differ on 20% of searches": Shop("click", differing=0.2),
}
EFFECTS = 0.0, 0.1, -0.3


def rows(tests: int, names: list[str]) -> Iterator[list[object]]:
    yield [f"held throughout, of {tests:,} tests", *(f"effect {each:+.0%}" for each in EFFECTS)]
    looks = looks_at(USERS)
    for name in names:
        shops = (SHOPS[name]._replace(effect=effect) for effect in EFFECTS)
        yield [name, *(f"{1 - missed(shop, looks, tests):.1%}" for shop in shops)]


def main(tests: int = 1000, first: int = 0, count: int = len(SHOPS)) -> None:
    print_table(rows(tests, list(SHOPS)[first:][:count]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
