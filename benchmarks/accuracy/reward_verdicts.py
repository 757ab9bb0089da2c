"""How often a reward experiment names a false winner, under traffic that invites one.

The live policy, scoring and statistics run here as they do in production, less the store.

    python -m benchmarks.accuracy.reward_verdicts [RUNS]
"""

import sys
from math import sqrt

from testbed.reward_traffic import (
    PAGES,
    SPLITS,
    TRAFFIC,
    Visit,
    false_winners,
    missed_means,
    returning_users,
)


def main(runs: int) -> None:
    print(f"False winners in {runs} runs of {PAGES:,} pages (sampling error up to ", end="")
    print(f"{sqrt(0.05 * 0.95 / runs):.1%} at a true rate of 5%)\n")
    print("| traffic | default | uneven | plain means, default | plain means, uneven |")
    print("|---|---|---|---|---|")
    for name, traffic in TRAFFIC.items():
        ours, plain = zip(*(false_winners(traffic, split, runs) for split in SPLITS), strict=True)
        print(f"| {name} |", " | ".join(f"{rate:.1%}" for rate in ours + plain), "|", flush=True)
    print(f"\n| traffic | of {runs // 2} runs, an interval ever missed its mean |\n|---|---|")
    for name, traffic, mean in (
        ("a steady rate of 0.05", lambda progress, rng: Visit(0.05), 0.05),
        ("200 users who reload", returning_users, 0.3),
    ):
        print(f"| {name} | {missed_means(traffic, mean, runs // 2):.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
