"""What every health check reads and gives."""

from typing import Literal, NamedTuple

from interleave.evidence.kind import Kind
from interleave.evidence.registry import kind_of
from interleave.evidence.weighing import Evidence
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies

Severity = Literal["ok", "note", "warning", "invalid"]
Finding = tuple[Severity | Literal["hold"], str]

ENOUGH = 200  # searches or voters, before their silence or their spread means anything
A_FEW = 5  # fewer mishaps than this are never worth a warning
_NOTICEABLE = 0.05  # the share of mishaps that is


class Case(NamedTuple):
    tallies: Tallies
    rules: Rules
    evidence: Evidence

    @property
    def kind(self) -> Kind:
        return kind_of(self.rules.feedback)


def is_noticeable(mishaps: int, total: int) -> bool:
    return mishaps >= max(A_FEW, _NOTICEABLE * total)
