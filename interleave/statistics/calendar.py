"""When things happened, by day: enough for a period and a pace that no stray date can stretch."""

from datetime import UTC, datetime, timedelta
from itertools import accumulate
from typing import NamedTuple

DAY = 86_400_000_000  # in microseconds, as all times here
WRONG_CLOCK = DAY // 24  # a time further ahead than this came from a clock that was wrong

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_BREAK = 3 * DAY  # a silence longer than any weekend
# Beyond a break at either end, events are no part of the period if they are below this share,
_STRAY = 0.01
# or if they are so few that one visitor may have made them, and below a tenth.
_ONE_VISIT = 20


class Stretch(NamedTuple):
    events: int
    first: int
    last: int

    def joined(self, other: "Stretch") -> "Stretch":
        first, last = min(self.first, other.first), max(self.last, other.last)
        return Stretch(self.events + other.events, first, last)


Calendar = dict[int, Stretch]  # by the number of the day


def microseconds(time: datetime | None) -> int:
    return (time - _EPOCH) // _MICROSECOND if time else 0


def to_time(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def enter(calendar: Calendar, stretch: Stretch) -> None:
    """Adds events of one day."""
    day = stretch.first // DAY
    calendar[day] = calendar[day].joined(stretch) if day in calendar else stretch


def extent(calendar: Calendar) -> Stretch | None:
    """From the first event to the last."""
    return calendar[min(calendar)].joined(calendar[max(calendar)]) if calendar else None


def period(calendar: Calendar) -> Stretch | None:
    """The same, without the few events that lie far before or after all the rest."""
    stretches = _stretches(calendar)
    events = [stretch.events for stretch in stretches]
    fewest = max(2, _STRAY * sum(events), min(_ONE_VISIT, sum(events) / 10))
    early, late = (sum(n < fewest for n in accumulate(side)) for side in (events, events[::-1]))
    kept = stretches[early : len(stretches) - late] or stretches[-1:]
    return kept[0].joined(kept[-1]) if kept else None


def per_day(calendar: Calendar) -> float | None:
    """The pace, leaving out the breaks."""
    stretches = _stretches(calendar)
    days = sum(stretch.last - stretch.first for stretch in stretches) / DAY
    return sum(stretch.events - 1 for stretch in stretches) / days if days else None


def _stretches(calendar: Calendar) -> list[Stretch]:
    found: list[Stretch] = []
    for _, day in sorted(calendar.items()):
        if found and day.first - found[-1].last <= _BREAK:
            found[-1] = found[-1].joined(day)
        else:
            found.append(day)
    return found
