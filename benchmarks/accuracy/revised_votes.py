"""False winners among two equal rankers when returning users keep revising their votes.

These are the hardest cases for the test: every search is decisive, new users never stop coming,
and someone looks after each search.

    python -m benchmarks.accuracy.revised_votes [RUNS [REVISION_COST]]
"""

import sys

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.kernel import below
from interleave.simulation.compiler import compiled
from interleave.statistics.sequential import OPEN, REVISION_COST, pair_state, winner_threshold
from interleave.statistics.tallies import MARGIN_LIMIT, VOTE_SEARCHES

SEARCHES = 100_000
POINTS = (0.5, 1.2, MARGIN_LIMIT)
# The users who are active at a time, and the searches after which each makes way for a new one.
POPULATIONS = (
    (1, 1),
    (200, 2),
    (200, 4),
    (10, VOTE_SEARCHES),
    (200, VOTE_SEARCHES),
    (5000, VOTE_SEARCHES),
)


def _names_a_winner(
    margin: float, stay: int, cost: float, bar: float, sums: Row, made: Row, rng: Generator
) -> bool:
    total = squares = 0.0
    for _ in range(SEARCHES):
        user, sign = divmod(below(2 * len(sums), rng), 2)
        if made[user] == stay:
            sums[user], made[user] = 0.0, 0
        before = max(-MARGIN_LIMIT, min(MARGIN_LIMIT, sums[user]))
        squares -= before * before * (1 + cost * (made[user] - 1))
        sums[user] += margin * (2 * sign - 1)
        made[user] += 1
        vote = max(-MARGIN_LIMIT, min(MARGIN_LIMIT, sums[user]))
        total += vote - before
        squares += vote * vote * (1 + cost * (made[user] - 1))
        if pair_state(total, squares, 0.0, 0.0, bar, 0.0) != OPEN:
            return True
    return False


def main(runs: float = 4000, cost: float = REVISION_COST) -> None:
    rng, bar = np.random.default_rng(0), winner_threshold(2, 2, 0.05)
    run = compiled(_names_a_winner, 1.0, 1, cost, bar, np.zeros(1), np.zeros(1), rng)
    print("| active users | searches each |", " | ".join(f"{p:g} points" for p in POINTS), "|")
    print("|---" * (2 + len(POINTS)) + "|")
    for users, stay in POPULATIONS:
        rates = [
            np.mean([run(p, stay, cost, bar, *np.zeros((2, users)), rng) for _ in range(int(runs))])
            for p in POINTS
        ]
        print(f"| {users:,} | {stay} |", " | ".join(f"{rate:.1%}" for rate in rates), "|")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
