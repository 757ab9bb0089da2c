"""False final winners when orders are sent nightly, and one ranker's buyers are slower.

    python -m benchmarks.accuracy.late_orders [RUNS]

Each run has 20 buyers an hour for 10 days under the default rules, and a look every hour.
"""

import sys
from collections.abc import Iterator
from contextlib import closing

from benchmarks.measure import print_table
from testbed.batches import BatchShop

DAYS, BUYERS = 10, 20


def goes_wrong(seed: int, is_test: bool) -> bool:
    shop = BatchShop(seed, is_test)
    with closing(shop.experiment):
        for _ in shop.hours(DAYS, BUYERS):
            report = shop.experiment.report()
            found = report.confirmation if is_test else report.verdict
            if found.final and found.status != "equivalent":
                return True
    return False


def false_winners(runs: int) -> Iterator[list[object]]:
    yield ["equal rankers", "runs with a final winner"]
    for name, is_test in (("interleaved", False), ("A/B test", True)):
        yield [name, f"{sum(goes_wrong(seed, is_test) for seed in range(runs))} of {runs}"]


if __name__ == "__main__":
    print_table(false_winners(int(sys.argv[1]) if sys.argv[1:] else 20))
