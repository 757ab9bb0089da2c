"""`plan` and the report's forecast, beside the median of simulated experiments.

python -m benchmarks.accuracy.plan_accuracy [before] [running]
"""

import sys
from collections.abc import Iterator

from benchmarks.measure import print_table
from interleave import plan
from testbed.forecasts import RUNNING, forecast_and_truth, simulated_median


def before() -> Iterator[list[object]]:
    preferences = (0.5, 0.51, 0.52, 0.55, 0.6, 0.7)
    yield ["rankers", *(f"preference {preference}" for preference in preferences)]
    for rankers in (2, 4, 8):
        yield [
            rankers,
            *(
                _versus(
                    plan(preference, rankers=rankers, decisive=1).searches,
                    simulated_median(preference, rankers, {2: 2000, 4: 100, 8: 50}[rankers]),
                )
                for preference in preferences
            ),
        ]


def running() -> Iterator[list[object]]:
    yield ["experiment", "searches so far", "forecast (against the truth)"]
    for name, (scenario, runs, looks) in RUNNING.items():
        for look, medians in zip(looks, forecast_and_truth(scenario, runs, looks), strict=True):
            yield [name, f"{look:,}", _versus(*medians)]


def _versus(estimate: float, truth: float) -> str:
    return f"{estimate:,.0f} ({estimate / truth - 1:+.0%})"


if __name__ == "__main__":
    for table in (before, running):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print_table(table())
