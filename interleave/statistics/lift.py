"""The lift of one metric in an A/B test, with bounds that hold however often anyone looks.

A user is exposed from their first search on which the two lists differ. Until then the arms are
alike, so only what exposed users do afterwards is compared, and the rest joins the baseline:

    lift = (treated mean - control mean) / (control mean + the rest per exposed user)

The bounds are Fieller's for this ratio, with the radius of `sequential` in the place of a normal
quantile. Its clock is the precision of the lift, on which the estimate moves like a random walk
both as users arrive and as they return. The variances are estimated, so the guarantee is
asymptotic. Plain arithmetic, so that a simulation can compile it.
"""

from math import inf, nan, sqrt
from typing import NamedTuple

from interleave.statistics.sequential import PRIOR_SQUARES, radius, threshold

# Scales the bets of `sequential` to suit lifts from 2% to 40% among exposed users.
_PRIOR = PRIOR_SQUARES / 0.6**2
_ON_A_GAIN = 2 / 3  # of alpha, as a team tests the ranker that it has reason to think better
_UNSEEN = 3  # large outcomes that each arm is taken to have missed by luck


class Exposed(NamedTuple):
    """Sums over one arm's exposed users."""

    users: float
    total: float  # of their outcomes since exposure
    squares: float
    earlier: float  # of their outcomes before it
    products: float  # of the two


class Sample(NamedTuple):
    treated: Exposed
    control: Exposed
    unexposed: float  # the outcomes of all users of both arms while they were not exposed
    unexposed_squares: float


class Estimate(NamedTuple):
    lift: float  # NaN without a baseline
    low: float
    high: float  # may be infinite
    precision: float  # one over the variance of the lift among exposed users
    reach: float  # the part of the baseline that the ranker can change


def needed_lead(precision: float, alpha: float, is_gain: bool) -> float:
    """How far, in standard errors, the estimate must lie above a lift to rule it out, or below."""
    side = alpha * (_ON_A_GAIN if is_gain else 1 - _ON_A_GAIN)
    return radius(precision, threshold(1, side), _PRIOR) / sqrt(precision)


def estimate(sample: Sample, alpha: float) -> Estimate:
    treated, control = sample.treated, sample.control
    exposed, since = treated.users + control.users, treated.total + control.total
    if exposed == 0 and sample.unexposed > 0:
        return Estimate(0.0, -1.0, inf, 0.0, 0.0)
    if treated.users == 0 or control.users == 0 or since + sample.unexposed <= 0:
        return Estimate(nan, -1.0, inf, 0.0, 0.0)
    rest = sample.unexposed / exposed
    baseline = control.total / control.users + rest
    gain = treated.total / treated.users - control.total / control.users
    # The outcome of the user to whom a unit of the metric typically belongs.
    large = (treated.squares + control.squares + sample.unexposed_squares) / (
        since + sample.unexposed
    )
    own, other = _variance(treated, large), _variance(control, large)
    of_rest = sample.unexposed_squares - 2 * rest * (treated.earlier + control.earlier)
    of_rest = (of_rest + exposed * rest * rest) / exposed**2
    with_own, with_other = _covariance(treated) / exposed, _covariance(control) / exposed
    low, high, precision = inf, -inf, inf
    # A small arm may not have shown its spread yet, so each also borrows that of the other.
    for first, second in ((treated.users, control.users), (control.users, treated.users)):
        of_treated, of_control = own / first, other / second
        # The variance of `gain - lift * baseline` is a + 2 b lift + c lift^2.
        a = of_treated + of_control
        b = of_control - with_own + with_other
        c = of_control + of_rest + 2 * with_other
        clock = ((since + large) / exposed) ** 2 / a
        lead = needed_lead(clock, alpha, True)
        low = min(low, _fieller(gain, baseline, a, b, c, lead)[0])
        lead = needed_lead(clock, alpha, False)
        high = max(high, _fieller(gain, baseline, a, b, c, lead)[1])
        precision = min(precision, clock)
    lift = gain / baseline if baseline > 0 else nan
    return Estimate(lift, low, high, precision, since / (since + sample.unexposed))


def _variance(arm: Exposed, large: float) -> float:
    spread = max(arm.squares - arm.total * arm.total / arm.users, 0.0)
    return (spread + _UNSEEN * large * large) / arm.users


def _covariance(arm: Exposed) -> float:
    return (arm.products - arm.total * arm.earlier / arm.users) / arm.users


def _fieller(
    gain: float, baseline: float, a: float, b: float, c: float, lead: float
) -> tuple[float, float]:
    """The lifts from -1 up at which `gain - lift * baseline` is within `lead` deviations of 0."""
    z2 = lead * lead
    square, half, constant = baseline**2 - z2 * c, gain * baseline + z2 * b, gain**2 - z2 * a
    root = sqrt(max(half * half - square * constant, 0.0))
    if square > 0:
        return max((half - root) / square, -1.0), (half + root) / square
    # The baseline may be nothing at all, so no lift is too large.
    is_bounded = square + 2 * half + constant > 0 and half + root > 0
    return max(constant / (half + root), -1.0) if is_bounded else -1.0, inf
