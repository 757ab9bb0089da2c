"""Which rankers are proven to fail too often or to be too slow: a pure function of the tallies.

Only what a ranker did on its own counts against it, and not what befell every ranker of a page.
A suspended ranker gets no more pages, so its tallies stand still, and it stays suspended until it
is redefined, the run ends, or the guardrail is moved.
"""

from collections.abc import Iterable, Iterator
from math import lgamma, log, log1p
from typing import Literal

from msgspec import Struct

from interleave.evidence import latency
from interleave.evidence.events import Guardrails
from interleave.statistics.tallies import Tallies

FALSE_ALARMS = 0.001  # per ranker and guardrail, however often it is looked at
LEAST_MISHAPS = 50  # they come in bursts, so fewer prove nothing, whatever their share
_SLOW_SHARE = 0.05  # what a 95th percentile allows


class Breach(Struct, frozen=True):
    ranker: str
    guardrail: Literal["failure_rate", "p95_ms"]
    limit: float
    value: float  # the ranker's own, in the limit's unit
    searches: int  # that this rests on
    suspends: bool  # false for the control, which the site cannot do without


def find_breaches(tallies: Tallies, guardrails: Guardrails, control: str | None) -> list[Breach]:
    found = list(_failing(tallies, guardrails.failure_rate, control))
    if guardrails.p95_ms:
        found += _slow(tallies, guardrails.p95_ms, control)
    return found


def without_suspended(tallies: Tallies, breaches: Iterable[Breach]) -> Tallies:
    return tallies.suspending({breach.ranker for breach in breaches if breach.suspends})


def _failures(tallies: Tallies, ranker: str) -> float:
    """Its failed searches, but no more for each user that it failed than a user usually makes,
    so that no one user's queries can condemn it."""
    voters = tallies.count("voters", ranker) + sum(
        tallies.count("voters", *sorted((ranker, rival))) for rival in tallies.rankers
    )
    each = max(1.0, tallies.count("searches", ranker) / max(voters, 1))
    failed = tallies.count("failed", ranker)
    # A ranker that has never answered has no voters to go by.
    return min(failed, each * tallies.count("failed_users", ranker)) if voters else failed


def failure_share(tallies: Tallies, ranker: str) -> float:
    failed = _failures(tallies, ranker)
    return failed / max(failed + tallies.count("searches", ranker), 1)


def _failing(tallies: Tallies, limit: float, control: str | None) -> Iterator[Breach]:
    for name in tallies.rankers:
        failed = tallies.count("failed", name)
        if failed < LEAST_MISHAPS:
            continue
        shared = 0 if name == control else tallies.count("all_failed", name)
        own = min(failed - shared, _failures(tallies, name))
        answered = tallies.count("searches", name)
        if is_proven_above(own, own + answered, limit):
            asked = failed + answered
            yield Breach(name, "failure_rate", limit, failed / asked, asked, name != control)


def _slow(tallies: Tallies, limit: float, control: str | None) -> Iterator[Breach]:
    took, all_took = latency.histograms(tallies), latency.histograms(tallies, latency.ALL_TOOK)
    controls = took[control or ""]
    controls_share = latency.slower_than(controls, limit) / max(sum(controls.values()), 1)
    for name in tallies.rankers:
        timed, slow = sum(took[name].values()), latency.slower_than(took[name], limit)
        # Where a page has one ranker, the control's own pages show what befell them all.
        alone = timed - sum(all_took[name].values())
        shared = latency.slower_than(all_took[name], limit) + alone * controls_share
        if is_proven_above(slow - shared * (name != control), timed, _SLOW_SHARE):
            p95 = latency.quantile(took[name], 1 - _SLOW_SHARE) or 0
            yield Breach(name, "p95_ms", limit, p95, timed, name != control)


def is_proven_above(mishaps: float, tries: float, rate: float) -> bool:
    """By the likelihood ratio of a uniform mixture of rates (Robbins, 1970), which is a
    martingale, so that Ville's inequality bounds the chance that it ever gets this high."""
    if mishaps < LEAST_MISHAPS or mishaps <= rate * tries:
        return False
    rest = tries - mishaps
    mixture = lgamma(mishaps + 1) + lgamma(rest + 1) - lgamma(tries + 2)
    return mixture - mishaps * log(rate) - rest * log1p(-rate) > -log(FALSE_ALARMS)
