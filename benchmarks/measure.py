"""What the benchmarks share."""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

SHARED_DATA = Path(__file__).parent.parent.parent / "shared" / "data"


class Timing(NamedTuple):
    """One feature at one size, beside a baseline that was timed in the same run."""

    feature: str
    interface: str  # library, command or HTTP
    size: str
    seconds: float
    baseline: str
    baseline_seconds: float


def cpu_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The least CPU time of several runs, which a busy machine disturbs least."""
    best = float("inf")
    for _ in range(repeats):
        start = time.process_time()
        work()
        best = min(best, time.process_time() - start)
    return best


def print_timings(timings: Iterable[Timing]) -> None:
    print("| feature | through | size | time | baseline | its time | times faster |")
    print("|---|---|---|---|---|---|---|")
    for row in timings:
        print(
            f"| {row.feature} | {row.interface} | {row.size} | {_duration(row.seconds)} "
            f"| {row.baseline} | {_duration(row.baseline_seconds)} "
            f"| {row.baseline_seconds / row.seconds:,.2f} |",
            flush=True,
        )


def print_table(rows: Iterator[list[object]]) -> None:
    header = next(rows)
    for row in ([header, ["---"] * len(header)], rows):
        for cells in row:
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print()


def _duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e9:.0f} ns"
