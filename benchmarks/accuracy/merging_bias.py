"""What each merging method makes of a user who clicks one result at random.

python -m benchmarks.accuracy.merging_bias [PAGES]
"""

import random
import sys

import interleave

METHODS = (
    *("competitive_blocks", "competitive_pairs", "team_draft", "balanced"),
    *("probabilistic", "optimized", "pairwise_preference"),
)
CASES = (("abcd", "bcda"), ("abcdefghij", "kabcdefghi"), ("abcde", "bcafg"), ("ab", "cdefgh"))


def first_rankers_shares(method, a, b, pages, k=10):
    """Of the wins, and of the credit by which pages were won."""
    merge, rng = getattr(interleave, method), random.Random(0)
    wins = decided = earned = stake = 0
    for seed in range(pages):
        page = merge({"a": list(a), "b": list(b)}, k, seed)
        outcome = page.outcome([rng.choice(page.docs)])
        if outcome.winner:
            margin = abs(outcome.credit["a"] - outcome.credit["b"])
            decided, stake = decided + 1, stake + margin
            if outcome.winner == "a":
                wins, earned = wins + 1, earned + margin
    return wins / decided, earned / stake


def share_of_scaled_slots(pages):
    """How often `optimized` gives a result less than its difference in rank."""
    rng, scaled = random.Random(0), 0
    for seed in range(pages):
        a, b = (sorted(range(15), key=lambda doc: rng.gauss(doc, 3))[:10] for _ in "ab")
        page = interleave.optimized({"a": a, "b": b}, 10, seed)
        for doc, weight in zip(page.docs, page.weights, strict=True):
            gap = abs([*a, doc].index(doc) - [*b, doc].index(doc))
            scaled += weight < gap / 10 - 1e-6
    return scaled / (10 * pages)


def main(pages=40_000):
    print("| method |", " | ".join(f"`{a} / {b}`" for a, b in CASES), "|")
    print("|---" * (len(CASES) + 1) + "|")
    for method in METHODS:
        shares = (first_rankers_shares(method, a, b, pages) for a, b in CASES)
        print(f"| `{method}` |", " | ".join(f"{x:.0%}, {y:.0%}" for x, y in shares), "|")
    print(f"\n`optimized` scales the credit of {share_of_scaled_slots(pages // 10):.1%} of slots.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
