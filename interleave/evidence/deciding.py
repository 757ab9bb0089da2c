"""How a final result stands or falls, be it the comparison's or an A/B test's."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from interleave.evidence.events import Decision

UNDECIDED = "undecided"


class Ruling(NamedTuple):
    status: str
    winners: list[str]
    waiting_for: list[str]  # empty once it is final
    is_news: bool = False  # whether this decides something that the log does not hold yet


def rule(found: Ruling, standing: Decision | None, falls: Callable[[Decision], bool]) -> Ruling:
    """The standing decision until it falls, and otherwise what the data alone shows."""
    if not standing or standing.status == UNDECIDED:
        return found._replace(is_news=not found.waiting_for)
    if falls(standing):
        return found._replace(is_news=True)
    return Ruling(standing.status, standing.winners, [])


def is_overturned(standing: Decision, beaten: Collection[str], is_final: bool) -> bool:
    """A lead that only dips below the bar overturns nothing: a winner must have been beaten."""
    fallen = [name for name in standing.winners if name in beaten]
    return bool(fallen) if is_final else fallen == standing.winners
