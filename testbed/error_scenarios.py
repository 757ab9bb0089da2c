"""Traffic that invites a wrong verdict, and the counts of how often it gets one."""

from dataclasses import replace

import numpy as np

from interleave import simulate
from interleave.evidence.health.imbalance import find_imbalances
from interleave.evidence.weighing import compare_pairs
from interleave.merging.methods import MULTILEAVE
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import COINS, UNIT, Tallies
from testbed.made_up_traffic import Scenario, Sightings, Trial

LOOK_GROWTH = 0.05  # of the searches, from one look to the next

_TOP_DROPPED = Scenario(600, drop=0.3, drop_depth=2, top_heavy=True)
_SPLIT = Scenario(2000, users=10_000, heavy=0.3, split=True)

# Each scenario with its number of runs. Returning users stop counting after ten searches a pair.
EQUAL = {
    "random clickers": (Scenario(2000), 200),
    "random clickers, 8 rankers": (Scenario(3000, rankers=8), 100),
    "identical lists": (Scenario(1000, identical=True), 100),
    "identical lists, 8 rankers": (Scenario(1000, rankers=8, identical=True), 100),
    "clicks 300 searches late, 100 users": (Scenario(1600, users=100, delay=300), 300),
    "split tastes, one user with 30%": (_SPLIT, 200),
    "split tastes, one user with 30%, 8 rankers": (replace(_SPLIT, rankers=8), 100),
    "50 returning users": (Scenario(700, users=50), 600),
    "200 returning users": (Scenario(2400, users=200), 300),
    "50 returning users, 8 rankers": (Scenario(5000, rankers=8, users=50), 50),
    "200 returning users, 8 rankers": (Scenario(10_000, rankers=8, users=200), 30),
    "pages of 3, by team-draft": (Scenario(1000, k=3, method="team-draft", top_heavy=True), 200),
    "pages of 7, multileaving 4": (Scenario(600, rankers=4, k=7, method=MULTILEAVE), 100),
    "a site that drops 10% of all results": (Scenario(600, drop=0.1, drops_all=True), 200),
    "ratings": (Scenario(1000, feedback="ratings"), 200),
    "ratings, 8 rankers": (Scenario(1000, rankers=8, feedback="ratings"), 100),
    "ratings, split tastes, 200 users": (
        Scenario(800, feedback="ratings", users=200, heavy=0.3, split=True),
        100,
    ),
}
UNEQUAL = {
    "preference 0.55": (Scenario(1000, preference=0.55, policy="uniform"), 200),
    "preference 0.8": (Scenario(500, preference=0.8, policy="uniform"), 100),
    "preference 0.6, stopped by `auto`": (Scenario(500, preference=0.6), 200),
    "ratings, preference 0.62": (Scenario(500, feedback="ratings", preference=1), 200),
}
DROPPED = {
    "20% of its results": (Scenario(600, drop=0.2), 100),
    "the same in another system's log, pages of 5": (
        Scenario(600, drop=0.2, k=5, method="team-draft", foreign=True, top_heavy=True),
        100,
    ),
    "30% of its top results, pages of 3, another system's log": (
        replace(_TOP_DROPPED, k=3, method="team-draft", foreign=True),
        100,
    ),
    "30% of its top results, pages of 5, 100 returning users": (
        replace(_TOP_DROPPED, k=5, users=100),
        100,
    ),
    "30% of its results, multileaving 3": (
        Scenario(600, rankers=3, method=MULTILEAVE, drop=0.3, foreign=True),
        100,
    ),
}
SILENT = {
    "no click is logged": (Scenario(40_000, preference=0.55, logged_until=0), 2),
    "logging stops after 200 searches": (Scenario(40_000, preference=0.55, logged_until=200), 4),
    "identical lists, every click logged": (Scenario(40_000, identical=True), 1),
}


def sight(scenario: Scenario, until: str | None, seed: int) -> Sightings:
    return Trial(scenario, seed).watch(until, LOOK_GROWTH)


def watch(
    scenario: Scenario, runs: int, until: str | None = None, first_seed: int = 0
) -> list[Sightings]:
    return [sight(scenario, until, first_seed + run) for run in range(runs)]


def ever(sightings: list[Sightings], status: str) -> int:
    return sum(status in seen.first_seen for seen in sightings)


def false_imbalances(runs: int, pages: int) -> int:
    """In how many long runs of fair coins the test of the pages ever fails."""
    rng, steps, alarms = np.random.default_rng(0), np.arange(1, pages + 1), 0
    (pair,) = compare_pairs(Tallies(("a", "b")), Rules(), [("a", "b")])
    for _ in range(runs):
        heads = rng.integers(2, size=pages).cumsum()
        lead = 2 * heads - steps
        # A failure needs over three standard deviations, so the other looks can be skipped.
        for look in np.flatnonzero(lead * lead > 9 * steps):
            wins, losses = int(heads[look]), int(steps[look] - heads[look])
            sums = {"wins": wins, "losses": losses, "total": (wins - losses) * UNIT}
            counts = {(name, "a", "b", COINS, ""): value for name, value in sums.items()}
            if any(
                tilt.proven for tilt in find_imbalances(Tallies(("a", "b"), counts), [pair], COINS)
            ):
                alarms += 1
                break
    return alarms


def equal_at_the_top(equal: int, rankers: int) -> np.ndarray:
    """A matrix in which the others lose to the equal ones by 40 to 60."""
    matrix = np.full((rankers, rankers), 0.5)
    matrix[:equal, equal:], matrix[equal:, :equal] = 0.6, 0.4
    return matrix


def false_winners(runs: int, steps: int, **source: object) -> int:
    """In the compiled simulator. No run may end early as `equivalent`."""
    (result,) = simulate(
        **source, runs=runs, steps=steps, min_effect=0, until_verdict=True, seed=0, workers=1
    ).results
    return result.verdicts.statuses.get("winner", 0)
