"""How often ratings give a wrong verdict, and how soon the right one.

python -m benchmarks.accuracy.ratings_errors [RUNS]

The first table drives the live policy, scoring and test with awkward traffic. The second is the
compiled simulator, which can afford a look after every rating of long experiments.
"""

import sys
from pathlib import Path

from interleave import simulate
from testbed.ratings_traffic import Traffic, rates

EQUAL = {
    "2 rankers": Traffic(),
    "8 rankers": Traffic((0.0,) * 8),
    "one polarising, `explore = 0.1`": Traffic(spreads=(0.3, 3.0), explore=0.1),
    "ratings fall, `explore = 0.1`": Traffic(drift=-3, explore=0.1),
    "ratings rise, `explore = 0.1`": Traffic(drift=3, explore=0.1),
    "3 rankers, ratings rise, 1 page in 5 rated, late": Traffic(
        (0.0,) * 3, drift=3, rated=0.2, delay=1000
    ),
    "200 regulars, split in taste": Traffic(regulars=200, taste=1.5, ratings=1200),
    "harsh regulars among newcomers, `explore = 0.1`": Traffic(
        explore=0.1, regulars=300, their_share=0.7, leniency=-2
    ),
}
UNEQUAL = {
    "one is better": Traffic((0.2, 0.0)),
    "one is far better, `explore = 0.1`": Traffic((1.0, 0.0), explore=0.1),
    "3 rankers of unequal spread": Traffic((0.3, 0.0, 0.1), (1.0, 0.5, 2.0)),
}


def main(runs=200):
    print("| traffic | a winner is named | without the weights | interval always holds |")
    print("|---|---|---|---|")
    for name, traffic in (EQUAL | UNEQUAL).items():
        winner, unweighted, missed = rates(
            traffic, runs if len(traffic.qualities) < 8 else runs // 4
        )
        plain = f"{unweighted:.1%}" if traffic.explore < 0.5 else ""
        print(f"| {name} | {winner:.1%} | {plain} | {1 - missed:.1%} |", flush=True)

    usual = [0.1, 0.15, 0.25, 0.3, 0.2]
    dice = [
        [(face in die) / 3 for face in range(1, 10)] for die in ((2, 4, 9), (1, 6, 8), (3, 5, 7))
    ]
    print("\n| rankers | verdict reached | wrong | median ratings |\n|---|---|---|---|")
    for name, ratings, share in (
        ("2 equal", [usual] * 2, 10),
        ("8 equal", [usual] * 8, 1),
        ("2 equal, 97% thumbs up", [[0.03, 0.97]] * 2, 10),
        ("2, preference 0.54", [usual, [0.085, 0.135, 0.235, 0.305, 0.24]], 2),
        ("2, preference 0.68", [usual, [0.03, 0.08, 0.19, 0.32, 0.38]], 2),
        ("`data/ratings.csv`", Path(__file__).parents[2] / "data" / "ratings.csv", 2),
        ("3 in a cycle", dice, 2),
    ):
        simulation = simulate(
            ratings=ratings, steps=100_000, runs=runs * share, seed=1, until_verdict=True
        )
        verdicts = simulation.results[0].verdicts
        median = f"{verdicts.median_steps:,.0f}" if verdicts.median_steps else "over 100,000"
        print(f"| {name} | {verdicts.reached:.1%} | {verdicts.wrong:.1%} | {median} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
