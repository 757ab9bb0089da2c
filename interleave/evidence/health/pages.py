"""Whether the pages were fair to both teams."""

from interleave.evidence.health.case import Case, Finding
from interleave.evidence.health.tilts import Tilt, could_mislead, find_tilts
from interleave.statistics.tallies import COINS, SHOWN

_WAIT = "That could still be chance, but the verdict waits until more searches have settled it."


def check_coins(case: Case) -> Finding | None:
    if case.rules.feedback != "clicks":
        return None
    for tilt in find_tilts(case.tallies, case.evidence.pairs, COINS):
        facts = (
            f"{tilt.favoured} came before {tilt.wronged} on {tilt.more:,} of "
            f"{tilt.more + tilt.fewer:,} pages, where a fair coin gives half."
        )
        if tilt.proven:
            return "invalid", (
                f"{facts} Higher results get more clicks. Look for a fixed seed, a cached page, "
                "or code that reorders or drops results after the merge; then restart."
            )
        if _is_suspect(tilt, case):
            return "hold", f"{facts} {_WAIT}"
    return "ok", "No ranker comes first more often than a fair coin allows."


def check_balance(case: Case) -> Finding | None:
    if case.rules.feedback != "clicks":
        return None

    def facts(tilt: Tilt) -> str:
        return (
            f"{tilt.more:,} pages showed {'at least two more' if tilt.gap > 1 else 'more'} "
            f"results of {tilt.favoured} than of {tilt.wronged}, and {tilt.fewer:,} the reverse."
        )

    tilts = find_tilts(case.tallies, case.evidence.pairs, SHOWN)
    for tilt in tilts:
        if tilt.proven and could_mislead(tilt, case.tallies, case.rules):
            return "invalid", (
                f"{facts(tilt)} Something drops results after the merge. Filter before the merge, "
                "then restart the experiment."
            )
        if not tilt.proven and _is_suspect(tilt, case):
            return (
                "hold",
                f"{facts(tilt)} {_WAIT} Check that nothing drops results after the merge.",
            )
    if tilts and tilts[0].proven:
        return "warning", (
            f"{facts(tilts[0])} Something drops results after the merge, so far too few to change "
            "the outcome. Filter before the merge."
        )
    return "ok", "As far as the log tells, the teams had equal room on the page."


def _is_suspect(tilt: Tilt, case: Case) -> bool:
    """A strong tilt can make a winner before it is proven itself."""
    named = tilt.favoured in case.evidence.winners
    return named and could_mislead(tilt, case.tallies, case.rules)
