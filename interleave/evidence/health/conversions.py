"""Whether conversions find their searches, and whether their values can decide."""

from interleave.evidence.conversions import conversion_rows
from interleave.evidence.health.case import ENOUGH, Case, Finding
from interleave.evidence.value_losses import find_value_loss
from interleave.statistics.sequential import OPEN
from interleave.statistics.tallies import MARGIN_LIMIT
from interleave.statistics.values import BEYOND_MEAN

VALUE = "value"


def check_conversions(case: Case) -> Finding | None:
    """Many orders owe nothing to a search, so only finding none at all shows a fault."""
    rows = conversion_rows(case.tallies)
    if not rows:
        return None
    received = sum(row.received for row in rows)
    credited = sum(row.clicked + row.shown for row in rows)
    facts = f"{received:,} conversions arrived, and {credited:,} are credited to a search."
    if credited or min(received, case.tallies.count("searches")) < ENOUGH:
        return "ok", facts
    return "warning", (
        f"{facts} Send the user and the doc as the searches have them, each with its own time, "
        "and call `identify` when a visitor signs in."
    )


def check_value(case: Case) -> Finding | None:
    tallies, rules, evidence = case
    if loss := find_value_loss(tallies, rules, evidence.winners):
        return "warning", f"{loss.text} To decide by that, set {by_value(loss.action)}."
    if rules.weigh_by != "value":
        return None
    if rules.goal in tallies.goals() and rules.goal not in tallies.valued_goals():
        return "warning", (
            f"Values decide, but no '{rules.goal}' has come with one. Send it as a conversion, "
            "with its `value`."
        )
    for pair in evidence.pairs:
        votes, sums = pair.wins + pair.losses, pair.sums
        is_outsize = sums.magnitude < votes * MARGIN_LIMIT / (10 * BEYOND_MEAN)
        if pair.state == OPEN and is_outsize and sums.squares < 2 * MARGIN_LIMIT**2:
            return "warning", (
                f"Between {pair.a} and {pair.b}, one customer's orders are hundreds of times the "
                "mean, which widens the interval. If they are a mistake, send them again with "
                "the right value, or exclude that user."
            )
    return "ok", f"The value of '{rules.goal}' decides."


def by_value(action: str) -> str:
    return f'goal = "{action}" and weigh_by = "value"'
