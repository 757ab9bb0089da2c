"""A logged decision, as reports list it."""

from datetime import datetime

from msgspec import Struct

from interleave.evidence.events import Decision


class DecisionRow(Struct, frozen=True):
    time: str | None
    status: str
    winners: list[str]


def iso(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


def decision_row(decision: Decision) -> DecisionRow:
    return DecisionRow(iso(decision.time), decision.status, decision.winners)
