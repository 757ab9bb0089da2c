"""How long simulated experiments take, to set beside a plan or a forecast."""

from math import gcd
from statistics import median

import numpy as np

from interleave import simulate
from interleave.evidence.weighing import weigh
from testbed.made_up_traffic import Scenario, Trial

# Each with its number of runs, and the searches after which the forecast is read.
RUNNING = {
    "2 rankers, 0.51": (Scenario(200_000, preference=0.51), 30, (2000, 10_000)),
    "2 rankers, 0.55": (Scenario(10_000, preference=0.55), 300, (200, 600, 1500)),
    "2 rankers, 0.6": (Scenario(10_000, preference=0.6), 200, (100,)),
    "2 rankers, 0.7": (Scenario(10_000, preference=0.7), 300, (25, 40)),
    "4 rankers, 0.6": (Scenario(10_000, rankers=4, preference=0.6), 60, (300, 600)),
    "4 rankers, 0.6, `uniform`": (
        Scenario(10_000, rankers=4, preference=0.6, policy="uniform"),
        40,
        (1000,),
    ),
    "ratings, 2 rankers": (Scenario(10_000, feedback="ratings", preference=1), 100, (100,)),
    "rewards, 2 rankers": (Scenario(10_000, feedback="reward", preference=1), 200, (150,)),
}


def simulated_median(preference: float, rankers: int, runs: int) -> float:
    """Every search is decisive, and the best ranker has the same lead over each rival."""
    matrix = np.full((rankers, rankers), 0.5)
    matrix[0, 1:], matrix[1:, 0] = preference, 1 - preference
    found = simulate(matrix, steps=10**7, runs=runs, seed=2, workers=1, until_verdict=True)
    return found.results[0].verdicts.median_steps


def forecast_and_truth(scenario: Scenario, runs: int, looks: tuple[int, ...]) -> list[list[float]]:
    """Per look, the medians of the forecast and of what it took, over the runs still undecided."""
    forecasts, remainders = ({look: [] for look in looks} for _ in range(2))
    for seed in range(runs):
        trial = Trial(scenario, seed)
        for _ in trial.play(least=gcd(10, *looks)):
            searches = trial.searches
            if searches % 10 == 0 and weigh(trial.tallies, trial.rules).winners:
                break
            if searches in looks:
                forecasts[searches].append(trial.report().forecast.searches or np.inf)
        for look in looks:
            if searches > look:
                remainders[look].append(searches - look)
    return [[median(forecasts[look]), median(remainders[look])] for look in looks]
