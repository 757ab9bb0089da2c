"""Regret on ratings: the ratings policies beside dueling policies that are fed pairs of ratings.

python -m benchmarks.accuracy.ratings_regret [RUNS]
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import ndtr

from interleave import simulate

RATINGS = 100_000
DUELING = ("rucb", "rcs", "rmed1", "rmed2", "dts", "dts-plus", "merge-dts", "self-sparring")


def bell_shaped(means, spreads, levels):
    cuts = np.r_[-np.inf, np.linspace(-1.2, 1.2, levels + 1)[1:-1] * 1.5, np.inf]
    return np.diff(ndtr((cuts - np.c_[means]) / np.c_[spreads]))


def instances(seed=1):
    rng = np.random.default_rng(seed)
    yield "`data/ratings.csv`", Path(__file__).parents[2] / "data" / "ratings.csv"
    yield "2 rankers, 5 levels", bell_shaped([0, 0.2], [1, 1], 5)
    yield "4 rankers, thumbs", [[0.3, 0.7], [0.35, 0.65], [0.4, 0.6], [0.5, 0.5]]
    yield "5 random rankers, 3 levels", rng.dirichlet([3] * 3, 5)
    yield "8 rankers, 5 levels", bell_shaped(np.linspace(0, 1, 8), rng.uniform(0.8, 1.3, 8), 5)
    yield "10 random rankers, 5 levels", rng.dirichlet([3] * 5, 10)
    yield "6 rankers, 10 levels", bell_shaped(np.linspace(0, 0.8, 6), rng.uniform(0.8, 1.3, 6), 10)


def regrets(ratings, policies, runs, kind):
    results = simulate(
        ratings=ratings, policy=policies, steps=RATINGS, runs=runs, seed=1, regret=kind
    ).results
    return {result.policy: result.regret for result in results}


def cell(regret):
    return f"{regret.mean:,.0f} ± {regret.stderr:,.0f}"


def main(runs=40):
    print("| distributions | `thompson-condorcet` | best dueling policy | its regret | ratio |")
    print("|---|---|---|---|---|")
    ratios = []
    for name, ratings in instances():
        found = regrets(ratings, ("thompson-condorcet", *DUELING), runs, "condorcet")
        ours, rival = found["thompson-condorcet"], min(DUELING, key=lambda each: found[each].mean)
        ratios.append(ours.mean / found[rival].mean)
        print(f"| {name} | {cell(ours)} | `{rival}` | {cell(found[rival])} | {ratios[-1]:.2f} |")
    print(f"| geometric mean | | | | {np.exp(np.log(ratios).mean()):.2f} |\n")

    policies = ("thompson-borda", "borda-ucb", "borda-racing")
    print("| distributions |", " | ".join(f"`{each}`" for each in policies), "|\n|---|---|---|---|")
    for name, ratings in instances():
        found = regrets(ratings, policies, runs // 4, "borda")
        print(f"| {name} |", " | ".join(cell(found[each]) for each in policies), "|")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
