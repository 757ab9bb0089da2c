"""Whether feedback arrives, in time and with the right ids."""

from interleave.evidence.health.case import ENOUGH, Case, Finding, is_noticeable


def check_feedback(case: Case) -> Finding:
    tallies, rules, _ = case
    searches, answered = tallies.count("searches"), tallies.count("answered")
    kind = case.kind.noun
    if not answered:
        if searches < ENOUGH:
            return "ok", f"No {kind} yet, which is normal this early."
        return "warning", (
            f"No {kind} have arrived for {searches:,} searches, so there can be no verdict. "
            "Check that the site sends them, with the ids of the search and of the result."
        )
    if (
        case.kind.interleaves
        and case.evidence.pairs
        and answered >= ENOUGH
        and not _goal_reached(case)
    ):
        return "warning", (
            f"Feedback arrives ({', '.join(tallies.goals()) or 'on no interleaved result'}), but "
            f"none for the goal '{rules.goal}', which decides. Send that action, or change `goal`."
        )
    return "ok", f"{answered:,} of {searches:,} searches got feedback."


def _goal_reached(case: Case) -> bool:
    goal = case.rules.goal
    return any(case.tallies.count("clicked", pair.a, pair.b, goal) for pair in case.evidence.pairs)


def check_orphans(case: Case) -> Finding:
    orphans, strays, placed = map(case.tallies.count, ("orphans", "strays", "feedback"))
    if not orphans + strays:
        return "ok", "All feedback matches a search and one of its results."
    facts = (
        f"Of {orphans + strays + placed:,} feedback events, {orphans:,} named an unknown search, "
        f"and {strays:,} a result or value that their search did not allow. They earn nothing."
    )
    if not is_noticeable(orphans + strays, orphans + strays + placed):
        return "ok", facts
    return "warning", (
        f"{facts} If they come from your site, send the ids exactly as the search returned them: "
        "ids that get lost for one ranker only would count against it."
    )


def check_late(case: Case) -> Finding:
    late, hours = case.tallies.count("late"), case.rules.attribution_hours
    if not late:
        return "ok", f"No feedback came after the window of {hours:g} hours."
    total = late + case.tallies.count("feedback")
    facts = f"{late:,} of {total:,} feedback events came over {hours:g} hours from their search."
    if not is_noticeable(late, total):
        return "ok", facts
    return "warning", f"{facts} They earn nothing: send them sooner, or raise `attribution_hours`."
