"""From the tallies of an A/B test to its lifts, its checks, and whether it is safe to act on."""

from collections.abc import Collection, Iterator
from math import sqrt
from typing import NamedTuple

from interleave.evidence.ab_tests.definition import ABTest
from interleave.evidence.ab_tests.sums import MINUTE, OVERDUE, ArmSums
from interleave.evidence.conversions import word_batches
from interleave.evidence.deciding import UNDECIDED, Ruling, is_overturned, rule
from interleave.evidence.events import Decision, Guardrails
from interleave.evidence.guardrails import FALSE_ALARMS, is_proven_above
from interleave.evidence.health import Check
from interleave.evidence.health.case import is_noticeable
from interleave.evidence.planning import LUCK_MIDWAY, MEDIAN_DEVIATION, least
from interleave.statistics.calendar import DAY, Calendar, Stretch, period
from interleave.statistics.lift import Estimate, Exposed, estimate, needed_lead
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import RATING, Tallies
from interleave.statistics.values import VALUED

CLICK = "click"

_LEAST_PRECISION = 5.0  # about twenty conversions, before a forecast means anything
_MOST_MISSING = 0.9


class Result(NamedTuple):
    so_far: ArmSums
    closed: ArmSums
    lifts: dict[str, Estimate]  # by metric, the deciding one first
    days: float  # that the closed windows span
    goal_days: float  # the part of those in which the goal was being sent
    health: list[Check]
    status: str
    winners: list[str]
    waiting_for: list[str]
    is_news: bool  # whether this decides something that the log does not hold yet
    shows: str  # the status by the data alone, which a decision may outlast


def judge_test(test: ABTest, tallies: Tallies, rules: Rules, guardrails: Guardrails) -> Result:
    settled = tallies.closed or tallies
    so_far, closed = ArmSums(tallies, test), ArmSums(settled, test)
    days = days_served(test, settled.searched)
    goal = CLICK if rules.goal == RATING else rules.topic
    goal_days = days_served(test, _with_goal(test, settled.searched, closed, goal))
    lifts, late = {}, []
    others = (so_far.metrics() | {CLICK, goal.removesuffix(VALUED)}) - {goal}
    for metric in (goal, *sorted(others)):
        # Until a window has closed, the arm whose users buy sooner would seem the better.
        sums = so_far if metric == CLICK else closed
        lifts[metric] = estimate(sums.sample(metric), rules.alpha)
        if metric != CLICK and _is_shifted(closed, metric):
            lifts[metric] = _allowing_for_delay(lifts[metric], closed, metric, days, rules.alpha)
            late.append(metric)
    health = [_check_split(test, so_far), *_check_rest(test, so_far, guardrails, late)]
    status = _status(lifts[goal], rules)
    on_closed = (
        _status(estimate(closed.sample(CLICK), rules.alpha), rules) if goal == CLICK else status
    )
    missing = [
        f"The check '{check.title}' must pass."
        for check in health
        if check.holds or check.severity == "invalid"
    ]
    if status == "equivalent" and any(check.check == "crossed" for check in health):
        status = UNDECIDED
    if status == UNDECIDED:
        missing.append("The lift must be beyond chance, or be shown to be too small to matter.")
    elif on_closed != status:
        missing.append("It must also hold on the searches whose attribution window has closed.")
    values = {label(name): lift for name, lift in lifts.items() if name.endswith(VALUED)}
    # After a withdrawal a loss need not stay proven, or the result would come and go with it.
    was_withdrawn = bool(test.standing and not test.standing.winners)
    if status not in (UNDECIDED, "worse"):
        missing += [
            f"{test.ranker} must not lose value, and it "
            + (f"is proven to lower {name}." if lift.high < 0 else f"is still behind in {name}.")
            for name, lift in values.items()
            if lift.high < 0 or (was_withdrawn and lift.lift < 0)
        ]
    if goal_days < rules.min_days:
        missing.append(
            f"The closed windows with '{label(goal)}' must span {rules.min_days:g} days, "
            f"and they span {int(goal_days * 10) / 10:g}."
        )
    if missing and so_far.by_arm("searches") != closed.by_arm("searches"):
        missing += word_batches(tallies, rules.goal)
    status = "invalid" if any(check.severity == "invalid" for check in health) else status

    def falls(decision: Decision) -> bool:
        beaten = {"better": [test.control], "worse": [test.ranker]}.get(on_closed, [])
        loses_value = test.ranker in decision.winners and any(v.high < 0 for v in values.values())
        return loses_value or is_overturned(decision, beaten, is_final=not missing)

    ruling = rule(Ruling(status, winners_of(test, status), missing), test.standing, falls)
    return Result(so_far, closed, lifts, days, goal_days, health, *ruling, status)


def winners_of(test: ABTest, status: str) -> list[str]:
    winners = {"better": [test.ranker], "worse": [test.control], "equivalent": test.rankers}
    return winners.get(status, [])


def label(metric: str, among: Collection[str] = ()) -> str:
    """Its name in the report. An action that is named like another's values gives way."""
    is_taken = metric.endswith("_value") and metric.removesuffix("_value") + VALUED in among
    return f"{metric}:count" if is_taken else metric.replace(VALUED, "_value")


def days_served(test: ABTest, searched: Calendar) -> float:
    """From the test's first searches to its last, without its pauses."""
    days = 0.0
    for start, end in test.spans:
        within = {
            day: Stretch(own.events, max(own.first, start), min(own.last, end or own.last))
            for day, own in searched.items()
            if own.last >= start and own.first <= (end or own.first)
        }
        if served := period(within):
            days += (served.last - served.first) / DAY
    return days


def _with_goal(test: ABTest, searched: Calendar, closed: ArmSums, goal: str) -> Calendar:
    """The days with the goal. If it began late, the hour is unknown, so its first day is cut."""
    days = {
        day: own._replace(events=users)
        for day, own in searched.items()
        if (users := closed.users_on(day, goal))
    }
    if (span := period(days)) and (first := span.first // DAY) > test.spans[0][0] // DAY:
        days[first] = days[first]._replace(first=days[first].last)
    return days


def growth_needed(lift: Estimate, rules: Rules) -> float | None:
    """How many times its users a test needs for a result: the median, if it goes on as it has."""
    if not (lift.precision >= _LEAST_PRECISION and lift.reach and lift.lift >= -1):
        return None
    among_exposed, error = lift.lift / lift.reach, 1 / sqrt(lift.precision)
    gap = abs(among_exposed) / (1 + max(among_exposed, -1) / 2)  # on the mean of both arms

    def bound(growth: float) -> float:
        return (
            needed_lead(growth * lift.precision, rules.alpha, lift.lift >= 0) * error * sqrt(growth)
        )

    def is_proven(growth: float) -> bool:
        pace = max(gap, MEDIAN_DEVIATION * error)
        return gap + pace * (growth - 1) + LUCK_MIDWAY * error * sqrt(growth - 1) > bound(growth)

    def is_ruled_out(growth: float) -> bool:
        return gap + max(gap - error, 0) * (growth - 1) + bound(growth) < rules.min_effect * growth

    return least(lambda growth: is_proven(growth) or is_ruled_out(growth))


def _status(lift: Estimate, rules: Rules) -> str:
    if lift.low > 0 or lift.high < 0:
        return "better" if lift.low > 0 else "worse"
    # Among exposed users, or a ranker that helps few of them a lot would pass for useless.
    is_small = max(-lift.low, lift.high) < rules.min_effect * lift.reach
    return "equivalent" if is_small else UNDECIDED


def _is_shifted(closed: ArmSums, metric: str) -> bool:
    """Whether more of one arm's conversions are proven to come too late to be counted yet."""
    overdue = estimate(closed.sample(metric + OVERDUE), FALSE_ALARMS)
    return overdue.low > 0 or overdue.high < 0


def _allowing_for_delay(
    lift: Estimate, closed: ArmSums, metric: str, days: float, alpha: float
) -> Estimate:
    """Widens the bounds to hold the lift with the conversions that are still on their way.

    By Little's law their share is the mean delay over the length of the test. The longest delays
    have not been seen yet, so twice that is allowed for.
    """
    sample, overdue = closed.sample(metric), closed.sample(metric + OVERDUE)

    def completed(arm: Exposed, late: Exposed) -> Exposed:
        delay = late.total / max(arm.total, 1) * MINUTE / DAY
        more = 1 / (1 - min(2 * delay / max(days, 1e-9), _MOST_MISSING))
        total, squares, products = arm.total * more, arm.squares * more**2, arm.products * more
        return arm._replace(total=total, squares=squares, products=products)

    treated, control = map(completed, sample[:2], overdue[:2])
    whole = estimate(sample._replace(treated=treated, control=control), alpha)
    return lift._replace(low=min(lift.low, whole.low), high=max(lift.high, whole.high))


def _check_split(test: ABTest, sums: ArmSums) -> Check:
    title = "Users are split as planned"
    for name, whom in (("users", "users"), ("exposed", "exposed users")):
        treated, control = sums.by_arm(name)
        users = treated + control
        if is_proven_above(treated, users, test.share) or is_proven_above(
            control, users, 1 - test.share
        ):
            text = (
                f"{test.ranker} has {treated:,} of the {users:,} {whom}, where {test.share:.0%} "
                "was planned. That is beyond chance, so something drops or adds users by their "
                "arm. Look at what was excluded, and at how the site gives users their ids."
            )
            return Check("split", title, False, "invalid", text)
    return Check("split", title, True, "ok", "The arms' sizes are within chance of the plan.")


def _check_rest(
    test: ABTest, sums: ArmSums, guardrails: Guardrails, late: list[str]
) -> Iterator[Check]:
    crossed, exposed, searches = (sum(sums.by_arm(n)) for n in ("crossed", "exposed", "searches"))
    if is_noticeable(crossed, exposed):
        text = (
            f"{crossed:,} of the {exposed:,} exposed users searched under ids of both arms. Each "
            "counts for the arm that they saw first, so the true lift is further from zero. Call "
            "`identify` when a user logs in, before their next search."
        )
        yield Check("crossed", "Each user sees one ranker", False, "warning", text)
    failed = {test.ranker: "failed_ranker", test.control: "failed_control"}
    counts = {ranker: sum(sums.by_arm(name)) for ranker, name in failed.items()}
    holds = is_proven_above(counts[test.ranker], searches, guardrails.failure_rate)
    if holds or is_noticeable(max(counts.values()), searches):
        text = " ".join(
            f"{ranker} failed on {count:,} of the {searches:,} searches."
            for ranker, count in counts.items()
            if count
        )
        text += " Both arms then got the same page, so the lift is that of the other searches."
        yield Check("failures", "Both rankers answer", False, "warning", text, holds)
    if late:
        text = (
            f"One arm's users are slower than the other's for {', '.join(map(label, late))}, so "
            "the bounds allow for what is still on its way. They narrow as the test goes on."
        )
        yield Check("late", "Conversions come in time", True, "note", text)
