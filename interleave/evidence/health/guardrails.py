"""Says why a ranker is past a guardrail, and what to do about it."""

from collections.abc import Iterable

from interleave.evidence.guardrails import Breach
from interleave.evidence.health.checks import Check


def check_guardrails(breaches: Iterable[Breach]) -> list[Check]:
    title = "Rankers keep to the guardrails"
    return [Check("guardrails", title, False, "warning", _words(breach)) for breach in breaches]


def reason(breach: Breach) -> str:
    if breach.guardrail == "failure_rate":
        return (
            f"it failed on {breach.value:.1%} of its {breach.searches:,} searches, and the "
            f"guardrail `failure_rate` allows {100 * breach.limit:g}%"
        )
    return (
        f"its 95th percentile over {breach.searches:,} searches is about {breach.value:,.0f} ms, "
        f"and the guardrail `p95_ms` allows {breach.limit:,g}"
    )


def _words(breach: Breach) -> str:
    if not breach.suspends:
        return (
            f"The control, {breach.ranker}, is past a guardrail: {reason(breach)}. It stays on the "
            "site all the same. Look at the engine, or loosen the guardrail."
        )
    return (
        f"{breach.ranker} is suspended: {reason(breach)}. It gets no pages and cannot win. Once it "
        "is mended, give it a new entry in `versions` or restart the experiment; or else loosen "
        "the guardrail, or remove the ranker."
    )
