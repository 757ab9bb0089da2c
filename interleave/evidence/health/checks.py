"""Checks on the data behind a verdict. Each says what is wrong and what to do.

A check voids the verdict only for a fault that can favour a ranker. Lost, late and junk feedback
cannot be tied to one, and anyone can send it, so it only warns.
"""

from collections.abc import Callable, Iterable

from msgspec import Struct

from interleave.evidence.health import conversions, feedback, pages, rankers, users
from interleave.evidence.health.case import Case, Finding, Severity
from interleave.evidence.weighing import Evidence
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies

_CHECKS: tuple[tuple[str, str, Callable[[Case], Finding | None]], ...] = (
    ("balance", "Equal room on the page", pages.check_balance),
    ("coins", "Fair coins", pages.check_coins),
    ("feedback", "Feedback arrives", feedback.check_feedback),
    ("orphans", "Feedback matches its search", feedback.check_orphans),
    ("late", "Feedback is on time", feedback.check_late),
    ("conversions", "Conversions find their searches", conversions.check_conversions),
    (conversions.VALUE, "Value", conversions.check_value),
    ("failures", "Rankers answer", rankers.check_failures),
    ("shortfalls", "Rankers fill the page", rankers.check_shortfalls),
    (users.VOTERS, "Each user votes once", users.check_voters),
    ("heavy_user", "No user dominates", users.check_heavy_user),
    ("few_users", "Enough users", users.check_few_users),
    ("similarity", "Rankers differ", rankers.check_similarity),
    ("changes", "Changed rankers", rankers.check_changes),
)
_OF_MERGED_PAGES = ("balance", "coins", "shortfalls", "similarity")


class Check(Struct, frozen=True):
    check: str
    title: str
    ok: bool  # true also for a note
    severity: Severity
    text: str
    holds: bool = False  # a warning that keeps the verdict back until it is settled


def check_health(tallies: Tallies, rules: Rules, evidence: Evidence) -> list[Check]:
    case, checks = Case(tallies, rules, evidence), []
    for name, title, check in _CHECKS:
        applies = case.kind.interleaves or name not in _OF_MERGED_PAGES
        if applies and (finding := check(case)):
            grade, text = finding
            severity = "warning" if grade == "hold" else grade
            checks.append(
                Check(name, title, grade in ("ok", "note"), severity, text, grade == "hold")
            )
    return checks


def withholds_verdict(checks: Iterable[Check]) -> bool:
    """Whether a check voids the verdict or holds it back."""
    return any(check.holds or check.severity == "invalid" for check in checks)
