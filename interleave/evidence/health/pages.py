"""Whether the pages were fair to both teams."""

from interleave.evidence.health.case import Case, Finding
from interleave.evidence.health.imbalance import Imbalance, boundary, find_imbalances, stake
from interleave.statistics.tallies import COINS, SHOWN

_DOUBT = "The verdict waits until its lead is more than that could explain."
_WAIT = "That could still be chance, but the verdict waits until more searches have settled it."


def check_coins(case: Case) -> Finding:
    for found in find_imbalances(case.tallies, case.evidence.pairs, COINS):
        facts = (
            f"{found.favoured} came before {found.wronged} on {found.more:,} of "
            f"{found.more + found.fewer:,} pages, where a fair coin gives half."
        )
        if found.proven:
            return "invalid", (
                f"{facts} Higher results get more clicks. Look for a fixed seed, a cached page, "
                "or code that reorders or drops results after the merge; then restart."
            )
        if _is_suspect(found, case):
            return "hold", f"{facts} {_WAIT}"
    return "ok", "No ranker comes first more often than a fair coin allows."


def check_balance(case: Case) -> Finding:
    def facts(found: Imbalance) -> str:
        return (
            f"{found.more:,} voters were shown more "
            f"results of {found.favoured} than of {found.wronged}, and {found.fewer:,} the reverse."
        )

    imbalances = find_imbalances(case.tallies, case.evidence.pairs, SHOWN)
    for found in imbalances:
        if found.proven and _is_ruinous(found, case):
            return "invalid", (
                f"{facts(found)} Something drops results after the merge. Filter before the merge, "
                "then restart the experiment."
            )
        if _is_suspect(found, case):
            return (
                "hold",
                f"{facts(found)} {_DOUBT if found.proven else _WAIT} "
                "Check that nothing drops results after the merge.",
            )
    if imbalances and imbalances[0].proven:
        return "warning", (
            f"{facts(imbalances[0])} Something drops results after the merge, so far too few to "
            "change the outcome. Filter before the merge."
        )
    return "ok", "As far as the log tells, the teams had equal room on the page."


def _is_ruinous(found: Imbalance, case: Case) -> bool:
    """Whether it could make a winner by itself, unless one is far enough ahead in any case."""
    lead, needed = boundary(found, case.tallies, case.rules)
    return stake(found) > max(needed, abs(lead) - needed)


def _is_suspect(found: Imbalance, case: Case) -> bool:
    """A winner may owe its lead to an imbalance before that is proven, or large."""
    lead, needed = boundary(found, case.tallies, case.rules)
    return found.favoured in case.evidence.winners and stake(found) > lead - needed
