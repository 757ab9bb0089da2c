"""The report on an A/B test, in figures and in plain words."""

from collections.abc import Iterator
from math import ceil, isfinite
from typing import NamedTuple

from msgspec import Struct

from interleave.evidence.ab_tests.definition import ABTest
from interleave.evidence.ab_tests.result import CLICK, Result, growth_needed, judge_test, label
from interleave.evidence.ab_tests.sums import ArmSums
from interleave.evidence.deciding import UNDECIDED
from interleave.evidence.events import Guardrails
from interleave.evidence.health import Check, withholds_verdict
from interleave.evidence.planning import duration, roughly
from interleave.reporting.decisions import DecisionRow, decision_row
from interleave.statistics.calendar import to_time
from interleave.statistics.lift import Estimate
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies
from interleave.statistics.values import MILLIONTHS, VALUED

_FEWEST_FOR_A_PACE = 20  # users; the first few may all have come in one moment


class Metric(Struct, frozen=True):
    """Relative, per user, over all the users in the test."""

    lift: float | None  # None while there is nothing to compare
    low: float
    high: float | None  # None while no lift is too large
    per_user: dict[str, float]  # by ranker, had everyone got it


class UserForecast(Struct, frozen=True):
    """The median of what is still needed: 0 once there is a result, None where none can say."""

    users: int | None
    days: float | None
    users_per_day: float | None
    text: str


class Confirmation(Struct, frozen=True, kw_only=True):
    ranker: str
    control: str
    users: dict[str, int]
    metrics: dict[str, Metric]
    number: int
    share: float
    started: str
    ended: str | None
    ended_by: str | None
    exposed: dict[str, int]  # the users who have had a search on which the lists differed
    pending: int  # the users whose first attribution window is still open
    days: float
    metric: str  # the one that decides
    status: str  # undecided, better, worse, equivalent or invalid
    final: bool
    waiting_for: list[str]
    decisions: list[DecisionRow]
    text: str
    next: str
    health: list[Check]
    forecast: UserForecast

    @property
    def is_sound(self) -> bool:
        """A final result outlasts a check that fails later; the advice to act on it does not."""
        return self.final and not withholds_verdict(self.health)


class LiftRow(NamedTuple):
    """It may be read alone, so it says whether the result is final."""

    test: int
    ranker: str
    control: str
    metric: str
    decides: bool
    ranker_users: int
    control_users: int
    ranker_per_user: float
    control_per_user: float
    lift: float | None
    low: float
    high: float | None
    status: str
    verdict: str


def lift_rows(test: Confirmation) -> Iterator[LiftRow]:
    ranker, control = test.ranker, test.control
    for name, metric in test.metrics.items():
        yield LiftRow(
            test=test.number,
            ranker=ranker,
            control=control,
            metric=name,
            decides=name == test.metric,
            ranker_users=test.users[ranker],
            control_users=test.users[control],
            ranker_per_user=metric.per_user[ranker],
            control_per_user=metric.per_user[control],
            lift=metric.lift,
            low=metric.low,
            high=metric.high,
            status=test.status,
            verdict="final" if test.final else "so far",
        )


def percent(lift: float) -> str:
    return f"{lift:+.1%}"


def bounds(metric: Metric) -> str:
    if metric.high is None:
        return f"at least {percent(metric.low)}" if metric.low > -1 else "no bounds yet"
    return f"{percent(metric.low)} to {percent(metric.high)}"


def build_confirmation(
    test: ABTest, tallies: Tallies, rules: Rules, guardrails: Guardrails
) -> Confirmation:
    found = judge_test(test, tallies, rules, guardrails)
    metrics = {
        label(name, found.lifts): _metric(
            test, found.so_far if name == CLICK else found.closed, name, lift
        )
        for name, lift in found.lifts.items()
    }
    goal, stopped = next(iter(metrics)), test.spans[-1][1]
    return Confirmation(
        ranker=test.ranker,
        control=test.control,
        users=_by_ranker(test, found.so_far, "users"),
        metrics=metrics,
        number=test.number,
        share=test.share,
        started=to_time(test.spans[0][0]).isoformat(),
        ended=to_time(stopped).isoformat() if test.ended and stopped else None,
        ended_by=test.ended or None,
        exposed=_by_ranker(test, found.so_far, "exposed"),
        pending=_pending(found),
        days=found.days,
        metric=goal,
        status=found.status,
        final=not found.waiting_for,
        waiting_for=found.waiting_for,
        decisions=list(map(decision_row, test.decisions)),
        text=_word_result(test, found, goal, metrics[goal], rules) + _word_standing(test, found),
        next=_advise(test, found),
        health=found.health,
        forecast=_forecast(test, found, rules),
    )


def _by_ranker(test: ABTest, sums: ArmSums, name: str) -> dict[str, int]:
    treated, control = sums.by_arm(name)
    return {test.control: control, test.ranker: treated}


def _pending(found: Result) -> int:
    return sum(found.so_far.by_arm("users")) - sum(found.closed.by_arm("users"))


def _metric(test: ABTest, sums: ArmSums, name: str, lift: Estimate) -> Metric:
    sample, users = sums.sample(name), max(sum(sums.by_arm("users")), 1)
    exposed, unit = sum(sums.by_arm("exposed")), MILLIONTHS if name.endswith(VALUED) else 1
    per_user = {
        ranker: (arm.total / max(arm.users, 1) * exposed + sample.unexposed) / users / unit
        for ranker, arm in ((test.control, sample.control), (test.ranker, sample.treated))
    }
    known, high = (each if isfinite(each) else None for each in (lift.lift, lift.high))
    return Metric(known, lift.low, high, per_user)


def _word_result(test: ABTest, found: Result, goal: str, metric: Metric, rules: Rules) -> str:
    ranker, so_far = test.ranker, " so far" * bool(found.waiting_for)
    if found.status == "invalid":
        return "The test cannot be trusted: its users are not split as planned."
    if not sum(found.so_far.by_arm("users")):
        return "No users yet: a search takes part if it has a user and both rankers' lists."
    if not sum(found.so_far.by_arm("exposed")):
        return f"No result yet: {ranker} and {test.control} have given every user the same pages."
    if goal != CLICK and not sum(found.closed.by_arm("users")):
        hours = f"{rules.attribution_hours:g} hours"
        return f"No result yet: a search counts for {goal} once it is {hours} old."
    if (metric.lift is None or metric.high is None) and found.status == UNDECIDED:
        return f"No result yet: too few users have any {goal} to compare."
    size = (
        f"{percent(metric.lift)} ({bounds(metric)})" if metric.lift is not None else bounds(metric)
    )
    change = f"{goal} per user changes by {size}"
    return {
        "better": f"{ranker} is better than {test.control}{so_far}: {change}.",
        "worse": f"{ranker} is worse than {test.control}{so_far}: {change}.",
        "equivalent": f"{ranker} and {test.control} hardly differ{so_far}: {change}.",
        UNDECIDED: f"No result yet: with {ranker}, {change}, which could be chance.",
    }[found.status]


def _word_standing(test: ABTest, found: Result) -> str:
    if found.shows in (found.status, "invalid") or not (test.standing and test.standing.time):
        return ""
    return (
        f" That became final on {test.standing.time:%Y-%m-%d}. The figures have moved since, "
        "but not enough to overturn it."
    )


def _advise(test: ABTest, found: Result) -> str:
    for check in found.health:
        if check.holds or check.severity == "invalid":
            since = f"The check '{check.title}' has failed since this became final. "
            return since * (not found.waiting_for) + check.text
    if test.ended:
        return "The test has ended" + (
            ", but conversions may still come for some of its users." if _pending(found) else "."
        )
    if not found.waiting_for:
        return {
            "better": f"Promote {test.ranker}.",
            "worse": f"Promote {test.control}, the control: {test.ranker} did worse.",
            "equivalent": "Promote whichever of the two is cheaper or simpler to run.",
        }[found.status]
    if test.spans[-1][1] is not None:
        return "The test is paused; resume it to go on."
    if found.status == UNDECIDED:
        return "Keep it running; you may look as often as you like."
    return "Keep it running, and do not act on this yet: it is not final."


def _forecast(test: ABTest, found: Result, rules: Rules) -> UserForecast:
    goal, lift = next(iter(found.lifts.items()))
    closed = sum(found.closed.by_arm("users"))
    per_day = closed / found.days if found.days and closed >= _FEWEST_FOR_A_PACE else None
    if found.status == "invalid":
        return UserForecast(None, None, per_day, "More users will not help while a check fails.")
    if found.status != UNDECIDED:
        days = max(rules.min_days - found.goal_days, 0.0) * (not test.ended)
        wait = f", but it must run on for {duration(days)}" if days else ""
        return UserForecast(0, days, per_day, f"No more users are needed{wait}.")
    if test.ended:
        return UserForecast(None, None, per_day, "The test ended without a result.")
    if test.spans[-1][1] is not None:
        return UserForecast(None, None, per_day, "No users take part during the pause.")
    if (growth := growth_needed(lift, rules)) is None:
        return UserForecast(None, None, per_day, "It is too early to say how long it will take.")
    users = max(ceil((growth - 1) * (closed + _pending(found) * (goal == CLICK))), 1)
    text = f"A result should take about {roughly(users):,} more users"
    if per_day is None:
        return UserForecast(users, None, None, f"{text}.")
    days = max(users / per_day, rules.min_days - found.goal_days)
    return UserForecast(users, days, per_day, f"{text}: {duration(days)} at {per_day:,.0f} a day.")
