"""When a verdict is safe to act on, and when one that was final has been overturned."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from interleave.evidence.conversions import word_batches
from interleave.evidence.deciding import UNDECIDED, Ruling, is_overturned, rule
from interleave.evidence.events import Decision
from interleave.evidence.guardrails import Breach, without_suspended
from interleave.evidence.health import Check, check_health, withholds_verdict
from interleave.evidence.health.guardrails import check_guardrails
from interleave.evidence.health.users import VOTERS
from interleave.evidence.registry import kind_of
from interleave.evidence.value_losses import ValueLoss, find_value_loss
from interleave.evidence.weighing import Evidence, find_early_win, weigh
from interleave.statistics.calendar import DAY, period
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies
from interleave.statistics.values import BUYERS_NEEDED


class Judgement(NamedTuple):
    tallies: Tallies  # without the suspended rankers
    evidence: Evidence  # from the tallies that may judge the goal
    health: list[Check]
    status: str
    winners: list[str]
    final: bool
    waiting_for: list[str]
    is_news: bool  # whether this decides something that the log does not hold yet
    value_loss: ValueLoss | None = None  # that keeps the winners from being final


def judging(tallies: Tallies, rules: Rules, goal: str) -> Tallies:
    """The tallies that may judge a goal."""
    return (tallies.closed or tallies) if kind_of(rules.feedback).waits(goal) else tallies


def pending(tallies: Tallies) -> int:
    """The searches whose attribution window is still open."""
    return tallies.count("searches") - (tallies.closed or tallies).count("searches")


def days_spanned(tallies: Tallies) -> float:
    votes = period(tallies.answered)
    return (votes.last - votes.first) / DAY if votes else 0.0


def judge(
    tallies: Tallies,
    rules: Rules,
    standing: Decision | None = None,
    breaches: Sequence[Breach] = (),
) -> Judgement:
    """`standing` is the latest decision, if it was made among these rankers."""
    tallies = without_suspended(tallies, breaches)
    so_far = weigh(tallies, rules)
    closed = weigh(tallies.closed, rules) if tallies.closed and pending(tallies) else so_far
    evidence = so_far if judging(tallies, rules, rules.goal) is tallies else closed
    # The checks look at every page, and ask whether a fault favours those who would be named.
    health = check_health(tallies, rules, evidence._replace(pairs=so_far.pairs))
    health += check_guardrails(breaches)
    missing = list(_missing(tallies, rules, evidence, closed, health))
    if loss := find_value_loss(tallies, rules, evidence.winners):
        missing.append(f"The winner must not lose value. {loss.text}")
    if missing and pending(tallies):
        missing += word_batches(tallies, rules.goal)
    found = Ruling(evidence.status, evidence.winners, missing)
    if withholds_verdict(health):
        is_void = any(check.severity == "invalid" for check in health)
        found = Ruling("invalid" if is_void else UNDECIDED, [], missing)

    def falls(decision: Decision) -> bool:
        return (
            not _is_among(decision, tallies)
            or _is_overturned(decision, closed, is_final=not missing)
            or _loses_value(decision, tallies, rules)
        )

    status, winners, waiting_for, is_news = rule(found, standing, falls)
    final, loss = not waiting_for, loss if waiting_for else None
    return Judgement(tallies, evidence, health, status, winners, final, waiting_for, is_news, loss)


def _is_among(standing: Decision, tallies: Tallies) -> bool:
    """Whether none of its winners has been suspended since, and no ranker has been let back."""
    was_back = set(standing.suspended).intersection(tallies.rankers)
    return not was_back and set(standing.winners).isdisjoint(tallies.suspended)


def _loses_value(standing: Decision, tallies: Tallies, rules: Rules) -> bool:
    loss = find_value_loss(tallies, rules, standing.winners)
    return bool(loss and loss.proven)


def _is_overturned(standing: Decision, closed: Evidence, is_final: bool) -> bool:
    dropped = [name for name in standing.winners if name not in closed.winners]
    if standing.status == "cycle":  # whose winners were all beaten from the start
        return is_final and (closed.status != "cycle" or dropped == standing.winners)
    return is_overturned(standing, [name for name in dropped if closed.loses_to[name]], is_final)


def _missing(
    tallies: Tallies, rules: Rules, evidence: Evidence, closed: Evidence, health: list[Check]
) -> Iterator[str]:
    for check in health:
        if check.check == VOTERS and not check.ok:
            yield f"The voters must be known. {check.text}"
        elif check.holds or check.severity == "invalid":
            yield f"The health check '{check.title}' must pass."
    if len(tallies.rankers) == 1:
        yield "There must be a second ranker to compare with."
        return
    if evidence.status == UNDECIDED:
        yield "The votes must show a difference beyond chance, or that there is none."
    elif (closed.status, closed.winners) != (evidence.status, evidence.winners):
        yield (
            "It must also hold on the searches whose attribution window of "
            f"{rules.attribution_hours:g} hours has closed; {pending(tallies):,} are still open."
        )
    if early := find_early_win(evidence, rules):
        yield (
            f"{early.b} must have {BUYERS_NEEDED} buyers against {early.a}, in case its large "
            f"orders have yet to come, and it has {early.losses}."
        )
    days = days_spanned(tallies.closed or tallies)
    if days < rules.min_days:
        spanned = f"they span {int(days * 10) / 10:g}"
        if tallies.count("searches") and not tallies.searched:
            spanned = "the log gives no times"
        yield f"The votes on closed windows must span {rules.min_days:g} days, and {spanned}."
