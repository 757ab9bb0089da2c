"""Times merging and scoring one page by the four library-only methods.

Set INTERLEAVING_PATH to a checkout of github.com/mpkato/interleaving (which needs `pulp`) to
compare with it. Otherwise the baseline is our own Team-Draft.
"""

import os
import random
import sys
from collections.abc import Iterator
from functools import partial

import interleave
from benchmarks.measure import Timing, cpu_seconds, print_timings

# The peer's probabilistic and optimized methods cannot finish a page of 100.
SIZES = {
    "balanced": ((10, 10), (100, 100), (1000, 1000)),
    "pairwise_preference": ((10, 10), (100, 100), (1000, 1000)),
    "probabilistic": ((10, 10), (100, 10)),
    "optimized": ((10, 10), (100, 10)),
}
CLICKS = [0, 3]


def ours(method, pairs, k):
    merge = getattr(interleave, method)
    for a, b in pairs:
        page = merge({"a": a, "b": b}, k)
        page.outcome([page.docs[position] for position in CLICKS])


def theirs(method, pairs, k):
    import interleaving

    merger = getattr(interleaving, method.title().replace("_", ""))
    options = {"sample_num": 100, "secure_sampling": True} if method == "optimized" else {}
    for pair in pairs:
        try:
            merger.evaluate(merger(pair, max_length=k, **options).interleave(), CLICKS)
        except (ValueError, TypeError):  # its program had no solution; the time still counts
            continue


def timings() -> Iterator[Timing]:
    peer = os.environ.get("INTERLEAVING_PATH")
    if peer:
        sys.path.append(peer)
    rng = random.Random(0)
    for method, sizes in SIZES.items():
        for length, k in sizes:
            ids = [f"doc{number}" for number in range(length * 3 // 2)]
            pairs = [[rng.sample(ids, length) for _ in "ab"] for _ in range(3000 // length)]
            few = pairs[:3] if peer and len(sizes) < 3 else pairs
            baseline = partial(theirs, method) if peer else partial(ours, "team_draft")
            yield Timing(
                f"merge and score, `{method}`",
                "library",
                f"lists of {length:,}, page of {k:,}",
                cpu_seconds(partial(ours, method, pairs, k)) / len(pairs),
                "mpkato/interleaving" if peer else "our Team-Draft",
                cpu_seconds(partial(baseline, few, k)) / len(few),
            )


if __name__ == "__main__":
    print_timings(timings())
