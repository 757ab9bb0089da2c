"""What a webhook says."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from hashlib import blake2b

import msgspec

from interleave.evidence.events import Decision
from interleave.evidence.health import Check
from interleave.evidence.health.guardrails import check_guardrails
from interleave.reporting.report import Report
from interleave.reporting.runs import word_decision
from interleave.stores.outbox import Notice


def of_decision(decision: Decision) -> Notice:
    kind = "decision.made" if decision.winners else "decision.withdrawn"
    data = {"status": decision.status, "winners": decision.winners, "text": word_decision(decision)}
    assert decision.time
    return _notice(kind, decision.time, decision.experiment, decision.run, data)


def of_faults(report: Report, fingerprints: Mapping[str, str], now: datetime) -> dict[str, Notice]:
    """Under keys that stay the same for as long as it is the same fault."""
    return {
        f"{report.run}/{key}": _notice(kind, now, report.name, report.run, data)
        for key, kind, data in _faults(report, fingerprints)
    }


def _faults(
    report: Report, fingerprints: Mapping[str, str]
) -> Iterator[tuple[str, str, Mapping[str, object]]]:
    suspensions = [breach for breach in report.breaches if breach.suspends]
    told = check_guardrails(suspensions)
    for breach, check in zip(suspensions, told, strict=True):
        data = {key: getattr(breach, key) for key in ("ranker", "guardrail", "limit", "value")}
        key = f"suspended/{breach.ranker}/{fingerprints[breach.ranker]}"
        yield key, "ranker.suspended", data | {"text": check.text}
    for check in filter(_has_failed, report.health):
        if check not in told:
            data = {key: getattr(check, key) for key in ("check", "title", "severity", "text")}
            yield f"{check.check}/{check.severity}", "health.failed", data


def _has_failed(check: Check) -> bool:
    """One that only holds the verdict back is mostly chance, and passes by itself."""
    return not (check.ok or check.holds)


def _notice(
    kind: str, time: datetime, experiment: str, run: int, data: Mapping[str, object]
) -> Notice:
    about = {"experiment": experiment, "run": run, **data}
    body = msgspec.json.encode({"type": kind, "timestamp": time.astimezone(UTC), "data": about})
    return Notice(f"msg_{blake2b(body, digest_size=16).hexdigest()}", kind, body)
