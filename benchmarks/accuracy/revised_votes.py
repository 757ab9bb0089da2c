"""False winners among two equal rankers when returning users keep revising their votes.

These are the hardest cases for the test: every search is decisive, every user makes all the
searches that count, new users never stop coming, and someone looks after each search.
"""

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.kernel import below
from interleave.simulation.compiler import compiled
from interleave.statistics.sequential import OPEN, pair_state, winner_threshold
from interleave.statistics.tallies import MARGIN_LIMIT, VOTE_SEARCHES

RUNS, SEARCHES, ACTIVE_USERS = 5000, 100_000, 200


def _names_a_winner(margin: float, bar: float, sums: Row, made: Row, rng: Generator) -> bool:
    total = squares = 0.0
    for _ in range(SEARCHES):
        user = below(ACTIVE_USERS, rng)
        if made[user] == VOTE_SEARCHES:  # a new user takes this one's place
            sums[user], made[user] = 0.0, 0
        before = max(-MARGIN_LIMIT, min(MARGIN_LIMIT, sums[user]))
        sums[user] += margin * (2 * below(2, rng) - 1)
        made[user] += 1
        vote = max(-MARGIN_LIMIT, min(MARGIN_LIMIT, sums[user]))
        total += vote - before
        squares += vote * vote - before * before
        if pair_state(total, squares, 0.0, 0.0, bar, 0.0) != OPEN:
            return True
    return False


def main() -> None:
    rng, bar = np.random.default_rng(0), winner_threshold(2, 2, 0.05)
    sums, made = np.zeros((2, RUNS, ACTIVE_USERS))
    run = compiled(_names_a_winner, 1.0, bar, sums[0], made[0], rng)
    for margin in (0.5, 1.2, MARGIN_LIMIT):
        sums[:] = made[:] = 0
        named = sum(run(margin, bar, sums[place], made[place], rng) for place in range(RUNS))
        print(f"every search worth {margin} points: {named / RUNS:.1%} of {RUNS:,} runs")


if __name__ == "__main__":
    main()
