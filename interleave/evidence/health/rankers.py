"""Whether the rankers answer, fill the page, differ and stay the same."""

from interleave.evidence.guardrails import failure_share
from interleave.evidence.health.case import A_FEW, ENOUGH, Case, Finding, is_noticeable
from interleave.statistics.tallies import COINS


def check_failures(case: Case) -> Finding:
    tallies, _, evidence = case
    failed = {name: tallies.count("failed", name) for name in tallies.rankers}
    if not any(failed.values()):
        return "ok", "No ranker has failed."
    asked = {name: failed[name] + tallies.count("searches", name) for name in failed}
    share = {name: failure_share(tallies, name) for name in failed}

    def facts(name: str) -> str:
        return (
            f"{name} failed on {failed[name]:,} of its {asked[name]:,} searches "
            f"({failed[name] / asked[name]:.1%}), and those count for nothing."
        )

    # An outage that hits all alike favours nobody.
    for name in evidence.winners:
        if failed[name] >= A_FEW and share[name] - min(share.values()) >= 0.2:
            return "invalid", (
                f"{facts(name)} It looks good only on the searches that it answered. Mend its "
                "errors or timeouts, then restart the experiment."
            )
    worst = max(share, key=lambda name: (failed[name] >= A_FEW, share[name]))
    if failed[worst] >= A_FEW and share[worst] >= 0.01:
        return "warning", f"{facts(worst)} Look at its errors and timeouts before you ship it."
    return "ok", facts(worst)


def check_shortfalls(case: Case) -> Finding:
    tallies = case.tallies
    short = {name: tallies.count("short", name) for name in tallies.rankers}
    if not any(short.values()):
        return "ok", "No ranker ran out of results before its rival."
    met = {name: _pages_with_a_rival(name, case) for name in short}
    worst = max(short, key=lambda name: (short[name] >= A_FEW, short[name] / max(met[name], 1)))
    return "note" if is_noticeable(short[worst], met[worst]) else "ok", (
        f"{worst} ran out of results before its rival on {short[worst]:,} of {met[worst]:,} pages, "
        f"and found nothing at all {tallies.count('empty', worst):,} times. The "
        f"{tallies.count('surplus_clicks', worst):,} clicks on the rival's extra results count "
        "for the rival."
    )


def _pages_with_a_rival(name: str, case: Case) -> int:
    pairings = sum(pair.searches for pair in case.evidence.pairs if name in (pair.a, pair.b))
    return min(pairings, case.tallies.count("searches", name))  # a multileaved page has several


def check_similarity(case: Case) -> Finding:
    differing = [
        (case.tallies.count("clicked", pair.a, pair.b, COINS) / pair.voters, pair.a, pair.b)
        for pair in case.evidence.pairs
        if pair.voters >= ENOUGH
    ]
    if not differing or min(differing)[0] >= 0.1:
        return "ok", "No two rankers are known to be nearly the same."
    share, a, b = min(differing)
    return "warning", (
        f"{a} and {b} gave different results to only {share:.1%} of their voters, and only those "
        "can tell them apart. If you expected more, check that the change is really switched on."
    )


def check_changes(case: Case) -> Finding | None:
    tallies = case.tallies
    if not tallies.retired:
        return None
    changes = [
        f"{name} was {'redefined' if name in tallies.rankers else 'removed'}"
        for name in sorted(set(tallies.retired))
    ]
    return "note", (
        f"{'; '.join(changes)}. The old votes are set aside, and as every ranker tried is one "
        "more chance of a fluke, a verdict needs a little more evidence. A restart clears this."
    )
