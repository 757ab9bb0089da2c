"""The verdict in plain words, with what to do next."""

from collections.abc import Sequence

from msgspec import Struct

from interleave.evidence.events import Decision
from interleave.evidence.health import Check
from interleave.evidence.health.case import A_FEW
from interleave.evidence.health.conversions import by_value
from interleave.evidence.judging import Judgement, judging
from interleave.evidence.registry import kind_of
from interleave.evidence.weighing import Evidence, pairs_of
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies

READ_WARNINGS = " Read the health warnings first."

_MOST_NAMES = 5
_BLOCKING = ("feedback", "few_users")  # warnings that more of the same traffic will not cure


class Verdict(Struct, frozen=True):
    status: str  # undecided, winner, equivalent, cycle or invalid
    winners: list[str]
    text: str
    next: str
    final: bool  # whether it is safe to act on
    waiting_for: list[str]


def word_verdict(
    tallies: Tallies,
    rules: Rules,
    judgement: Judgement,
    decisions: Sequence[Decision],
    control: str | None,
) -> Verdict:
    """`control` is None for another tool's log, whose rankers cannot be confirmed or promoted."""
    text, advice = _words(tallies, rules, judgement, control)
    if tallies.suspended and len(tallies.rankers) > 1:
        text += f" This leaves out the suspended {listed(tallies.suspended)}."
    earlier = [each for each in decisions if each.winners and each.winners != judgement.winners]
    if earlier:
        date = f" of {earlier[-1].time:%Y-%m-%d}" if earlier[-1].time else ""
        text += f" The final verdict{date} for {listed(earlier[-1].winners)} no longer stands."
    status, winners = judgement.status, judgement.winners
    return Verdict(status, winners, text, advice, judgement.final, judgement.waiting_for)


def _words(
    tallies: Tallies, rules: Rules, judgement: Judgement, control: str | None
) -> tuple[str, str]:
    evidence, health = judgement.evidence, judgement.health
    for check in health if not judgement.winners else ():
        if check.severity == "invalid":
            return (
                f"The data cannot be trusted: the health check '{check.title}' has failed.",
                check.text,
            )
    for check in health if not judgement.winners else ():
        if check.holds:
            return (
                f"No verdict yet: {evidence.order[0]} is ahead, but the pages may favour it.",
                check.text,
            )
    if not judgement.winners:
        return _undecided(tallies, rules, evidence, health)
    named, so_far = evidence._replace(winners=judgement.winners), " so far" * (not judgement.final)
    if judgement.status == "winner":
        text, advice = _winner(rules, named, so_far, control)
    else:
        text, advice = (_cycle if judgement.status == "cycle" else _equivalent)(named, so_far)
    if not judgement.final:
        advice = "Keep it running, and do not act on this yet: it is not final."
    if loss := judgement.value_loss:
        text += f" But {loss.text}"
        if loss.proven:
            advice = f"Do not act on this. To decide by value, set {by_value(loss.action)}."
    for check in health:
        if check.holds or check.severity == "invalid":  # only a final verdict outlasts that
            failed = f"The health check '{check.title}' has failed since this became final"
            return text, f"{failed}, so look into it before you act. {check.text}"
    if not all(check.ok for check in health):
        advice += READ_WARNINGS
    return text, advice


def obstacle(tallies: Tallies, health: Sequence[Check]) -> str:
    """What keeps a forecast from meaning anything, if anything does."""
    for check in health:
        if check.holds:
            return f"The verdict waits for the health check '{check.title}'."
        if check.severity == "invalid" or (check.check in _BLOCKING and not check.ok):
            return f"More searches will not help while the health check '{check.title}' fails."
    if tallies.suspended and len(tallies.rankers) < 2:
        return "More searches will not help while there is nothing to compare."
    return "More searches will not help while a ranker always fails." if _broken(tallies) else ""


def _undecided(
    tallies: Tallies, rules: Rules, evidence: Evidence, health: Sequence[Check]
) -> tuple[str, str]:
    if tallies.suspended and len(tallies.rankers) < 2:
        verb = "are" if len(tallies.suspended) > 1 else "is"
        return (
            f"No verdict: {listed(tallies.suspended)} {verb} suspended, "
            "so there is nothing to compare.",
            f"Mend {listed(tallies.suspended)}. The health warnings say how to go on.",
        )
    if broken := _broken(tallies):
        return (
            f"No verdict yet: {listed(broken)} failed on every search.",
            "Look at the errors in the log. A verdict needs every ranker, so mend or remove those "
            "that fail.",
        )
    if len(tallies.rankers) == 1:
        return "There is only one ranker, so nothing to compare.", "Add a second ranker."
    if not tallies.count("searches"):
        return "No searches yet.", "Send searches and their feedback to the experiment."
    blocking = [check.text for check in health if check.check in _BLOCKING and not check.ok]
    advice = blocking[0] if blocking else "Keep it running; you may look as often as you like."
    leader = evidence.order[0]
    if not judging(tallies, rules, rules.goal).count("searches"):
        hours = f"{rules.attribution_hours:g} hours"
        return f"No verdict yet: a search counts for '{rules.goal}' once it is {hours} old.", advice
    if all(evidence.loses_to.values()):
        return "No verdict yet: each ranker seems to lose to some other.", advice
    if not any((pair.preference or 0) > 0.5 for pair in pairs_of(leader, evidence.pairs)):
        return "No verdict yet: no ranker is ahead.", advice
    out = sum(map(bool, evidence.loses_to.values()))
    beaten = f", and {out} of {len(evidence.order)} rankers {'are' if out > 1 else 'is'} beaten"
    return (
        f"No verdict yet: {leader} is ahead, but that could be chance{beaten * bool(out)}.",
        advice,
    )


def _broken(tallies: Tallies) -> list[str]:
    """The rankers that have only ever failed."""
    failing = [name for name in tallies.rankers if tallies.count("failed", name) >= A_FEW]
    return [name for name in failing if not tallies.count("searches", name)]


def _winner(rules: Rules, evidence: Evidence, so_far: str, control: str | None) -> tuple[str, str]:
    (winner,) = evidence.winners
    own = pairs_of(winner, evidence.pairs)
    if not own:  # only a final verdict outlasts its rivals
        text = f"{winner} won, and there is now nothing to compare it with."
        return text, _launch(winner, control)
    closest = min(own, key=lambda pair: pair.preference or 0.5)
    rivals = closest.b if len(own) == 1 else f"each of the other {len(own)} rankers"
    against = "" if len(own) == 1 else f" against the closest, {closest.b}"
    if (closest.preference or 0.5) <= 0.5:  # only a final verdict outlasts its lead
        return (
            f"{winner} won, but its lead over {closest.b} is gone: it has {_share(closest)}.",
            "Users seem to have changed their minds. Keep it running, or restart to test afresh.",
        )
    text = kind_of(rules.feedback).word_win(winner, rivals + so_far, _share(closest), against)
    if rules.weigh_by == "value":
        earned = f"{_share(closest)} of the credit for '{rules.goal}'{against}"
        text = f"{winner} earns more value than {rivals}{so_far}: it has {earned}"
    return f"{text}.", _launch(winner, control)


def _launch(winner: str, control: str | None) -> str:
    if control is None:
        return f"Serve {winner} to everyone."
    if winner == control:
        return f"Promote {winner}, the control, so that it serves everyone."
    return f"Confirm {winner} in an A/B test to learn how much more it brings, or promote it now."


def _share(pair: Pair) -> str:
    return f"{pair.preference or 0.5:.1%} (between {pair.low:.1%} and {pair.high:.1%})"


def _equivalent(evidence: Evidence, so_far: str) -> tuple[str, str]:
    rest = ", and no other ranker is better" * (len(evidence.winners) < len(evidence.order))
    return (
        f"{listed(evidence.winners)} do not differ enough to matter{so_far}{rest}.",
        "Serve whichever of them is cheapest or simplest to run.",
    )


def _cycle(evidence: Evidence, so_far: str) -> tuple[str, str]:
    verb = "lose" if len(evidence.winners) > 1 else "loses"
    return (
        f"No ranker beats all the others{so_far}; {listed(evidence.winners)} {verb} to the fewest.",
        "Look at the segments and queries, as users may want different things; or serve "
        f"{evidence.order[0]}, which does best overall.",
    )


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
