"""When things happened, by day: enough for a period and a pace that no stray date can stretch."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

DAY = 86_400_000_000  # in microseconds, as all times here

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_BREAK = 3 * DAY  # a silence longer than any weekend
_STRAY = 0.01  # the share below which a stretch at either end is no part of the period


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
    fewest = max(2, _STRAY * sum(stretch.events for stretch in stretches))
    kept = [stretch for stretch in stretches if stretch.events >= fewest] or stretches[-1:]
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
