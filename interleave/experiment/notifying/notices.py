"""What a webhook says."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from hashlib import blake2b

import msgspec

from interleave.evidence.events import Decision
from interleave.evidence.health import Check
from interleave.evidence.health.guardrails import check_guardrails
from interleave.reporting.report import Report
from interleave.reporting.runs import word_decision
from interleave.stores.outbox import Notice

_Finding = tuple[str, str, Mapping[str, object]]  # its key, and its notice's type and data


def of_decision(decision: Decision) -> Notice:
    data: dict[str, object] = {"status": decision.status, "winners": decision.winners}
    if decision.test:
        kind = "confirmation.final" if decision.winners else "confirmation.withdrawn"
        data |= {"test": decision.test, **decision.figures}
    else:
        kind = "decision.made" if decision.winners else "decision.withdrawn"
    data["text"] = word_decision(decision)
    assert decision.time
    return _notice(kind, decision.time, decision.experiment, decision.run, data)


def of_report(report: Report, fingerprints: Mapping[str, str], now: datetime) -> dict[str, Notice]:
    """Under keys that stay the same for as long as it is the same finding."""
    return {
        f"{report.run}/{key}": _notice(kind, now, report.name, report.run, data)
        for key, kind, data in _findings(report, fingerprints)
    }


def _findings(report: Report, fingerprints: Mapping[str, str]) -> Iterator[_Finding]:
    suspensions = [breach for breach in report.breaches if breach.suspends]
    told = check_guardrails(suspensions)
    for breach, check in zip(suspensions, told, strict=True):
        data = {key: getattr(breach, key) for key in ("ranker", "guardrail", "limit", "value")}
        key = f"suspended/{breach.ranker}/{fingerprints[breach.ranker]}"
        yield key, "ranker.suspended", data | {"text": check.text}
    # A doubt about the pages that only holds the verdict back is mostly chance, and passes.
    yield from _failed([each for each in report.health if not (each.holds or each in told)], "")
    if test := report.confirmation:
        yield from _failed(test.health, f"test/{test.number}/")


def _failed(health: Iterable[Check], prefix: str) -> Iterator[_Finding]:
    for check in health:
        if not check.ok:
            data = {key: getattr(check, key) for key in ("check", "title", "severity", "text")}
            yield f"{prefix}{check.check}/{check.severity}", "health.failed", data


def _notice(
    kind: str, time: datetime, experiment: str, run: int, data: Mapping[str, object]
) -> Notice:
    about = {"experiment": experiment, "run": run, **data}
    body = msgspec.json.encode({"type": kind, "timestamp": time.astimezone(UTC), "data": about})
    return Notice(f"msg_{blake2b(body, digest_size=16).hexdigest()}", kind, body)
