"""A/B tests on made-up shoppers, summed as a confirmation sums them at each of many looks."""

from functools import cache
from typing import NamedTuple

import numpy as np

from interleave.statistics.lift import Exposed, Sample, estimate

ALPHA = 0.05


class Shop(NamedTuple):
    """Users arrive evenly and return at rates of their own; some buy far more often than others."""

    metric: str = "value"  # click, purchase or value
    effect: float = 0.0  # on the exposed users of the treated arm
    affected: float = 1.0  # the share of users for whom the lists can differ
    differing: float = 1.0  # the share of those users' searches on which they do
    share: float = 0.5
    pareto: float = 0.0  # the tail index of order values; without one they are lognormal
    in_size: bool = False  # whether the effect is on the size of orders, and not on their number


class Looks(NamedTuple):
    """One row for each look."""

    ours: np.ndarray  # the fields of a Sample, flattened
    plain: np.ndarray  # users, total and squares of the treated arm, then of the control
    events: np.ndarray  # searches with an outcome, in the arm that has more
    truth: np.ndarray  # the lift that these users' searches give on average


def looks_at(users, step=1.01):
    """The numbers of users at each look, from ten up."""
    return np.unique(np.geomspace(10, users, round(np.log(users / 10) / np.log(step))).round())


def run_test(shop, looks, rng):
    """Time is counted in arrivals. Over the whole test, a user makes about three searches."""
    users = int(looks[-1])
    treated = rng.random(users) < shop.share
    affected = rng.random(users) < shop.affected
    left = users - np.arange(users)
    searches = 1 + rng.poisson(rng.gamma(0.5, 8.0, users) * left / users)
    user = np.repeat(np.arange(users), searches)
    first = np.cumsum(searches) - searches

    def so_far(amounts):
        """Each user's running sum."""
        running = np.cumsum(amounts)
        return running - (running - amounts)[first][user]

    gaps = rng.exponential(size=len(user))
    gaps[first] = 0
    elapsed = so_far(gaps)
    whole = elapsed[first + searches - 1] + rng.exponential(size=users)
    look = np.searchsorted(looks, user + elapsed * (left / whole)[user], side="right")

    differs = affected[user] & (rng.random(len(user)) < shop.differing)
    differed = so_far(differs)
    exposed, enters, is_treated = differed > 0, differs & (differed == 1), treated[user]
    usual = rng.gamma(2.0, 0.5, users)[user]
    outcome = _outcomes(shop, usual, 1 + shop.effect * (exposed & is_treated), rng)
    total, earlier = so_far(outcome), so_far(outcome * ~exposed)
    cell = 2 * look + ~is_treated

    def by_arm(searches, amounts=None):
        """Running sums over these searches, with a column for each arm."""
        sums = np.bincount(cell[searches], amounts, 2 * len(looks) + 2)
        return sums.reshape(-1, 2)[: len(looks)].cumsum(axis=0)

    paid = np.flatnonzero(outcome)
    since, before = outcome[paid] * exposed[paid], outcome[paid] * ~exposed[paid]
    exposed_sums = [
        by_arm(enters),
        by_arm(paid, since),
        by_arm(paid, _squares(total[paid] - earlier[paid], since)),
        by_arm(enters, earlier[enters]),
        by_arm(paid, earlier[paid] * since),
    ]
    rest = (by_arm(paid, each).sum(axis=1) for each in (before, _squares(earlier[paid], before)))
    plain = [
        by_arm(first),
        by_arm(paid, outcome[paid]),
        by_arm(paid, _squares(total[paid], outcome[paid])),
    ]
    reach, whole = (by_arm(slice(None), each).sum(axis=1) for each in (usual * exposed, usual))
    return Looks(
        np.column_stack([*(sums[:, arm] for arm in (0, 1) for sums in exposed_sums), *rest]),
        np.column_stack([sums[:, arm] for arm in (0, 1) for sums in plain]),
        by_arm(paid).max(axis=1),
        shop.effect * reach / whole,
    )


def _outcomes(shop, usual, factor, rng):
    if shop.metric == "click":
        return rng.poisson(0.6 * usual * factor).astype(float)
    orders = rng.poisson(0.05 * usual * (1 if shop.in_size else factor)).astype(float)
    if shop.metric == "purchase":
        return orders
    count = np.count_nonzero(orders)
    prices = 1 + rng.pareto(shop.pareto, count) if shop.pareto else rng.lognormal(0, 1.3, count)
    orders[orders > 0] *= 30 * prices
    return orders * factor if shop.in_size else orders


def _squares(total, added):
    """What each addition adds to the square of its user's total."""
    return added * (2 * total - added)


def _fill(sums, found):
    for at in range(len(sums)):
        row = sums[at]
        treated = Exposed(row[0], row[1], row[2], row[3], row[4])
        control = Exposed(row[5], row[6], row[7], row[8], row[9])
        lift = estimate(Sample(treated, control, row[10], row[11]), ALPHA)
        found[at, 0], found[at, 1], found[at, 2] = lift.lift, lift.low, lift.high


@cache
def _compiled():
    from interleave.simulation.compiler import compiled

    return compiled(_fill, np.zeros((2, 2)), np.zeros((2, 2)))


def intervals(seen, compiling=True):
    """The lifts, the lower bounds and the upper bounds at the looks."""
    found = np.empty((len(seen.ours), 3))
    _compiled()(seen.ours, found) if compiling else _fill(seen.ours.tolist(), found)
    return found.T


def missed(shop, looks, tests, compiling=True):
    """The share of tests in which the interval, at any look, did not hold the true lift."""
    rng, misses = np.random.default_rng(1), 0
    for _ in range(tests):
        seen = run_test(shop, looks, rng)
        _, low, high = intervals(seen, compiling)
        misses += bool(np.any((seen.truth < low) | (seen.truth > high)))
    return misses / tests
