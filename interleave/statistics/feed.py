"""When orders have been sent: a shop that sends them in batches has yet to send the latest.

A window that closed before its last orders came would favour the ranker whose users buy sooner.
"""

from msgspec import Struct

from interleave.statistics.calendar import DAY, Calendar, extent

LATE = DAY // 144  # ten minutes: a later order waited for a batch, and a longer silence ends one
_LONGEST = DAY // 4  # that a batch takes to send; it may run past midnight
DAYS_KEPT = 3  # with arrivals; a shop that has no batch in them has stopped sending batches
_FEWEST, _LEAST_SHARE = 5, 0.1  # of a day's orders; fewer late ones are only retries


class Arrivals(Struct, array_like=True):
    """The new orders of one action that were logged on one day."""

    orders: int = 0
    late: int = 0
    placed: int = 0  # the time of the newest late one
    sent: int = 0  # when the last late one was logged

    @property
    def is_batch(self) -> bool:
        return self.late >= max(_FEWEST, _LEAST_SHARE * self.orders)


class Feed(Struct):
    days: dict[str, dict[int, Arrivals]] = {}  # by action, and the number of the day
    position: int = 0  # in the log, of the last order that it has

    def enter(self, action: str, placed: int, sent: int) -> None:
        days = self.days.setdefault(action, {})
        day = days.setdefault(sent // DAY, Arrivals())
        day.orders += 1
        if sent - placed > LATE:
            day.late += 1
            day.placed, day.sent = max(day.placed, placed), max(day.sent, sent)
        if len(days) > DAYS_KEPT:
            del days[min(days)]

    def batches(self, action: str, searched: Calendar) -> list[Arrivals]:
        """The latest, oldest first. An import has none once orders come in time again, nor if
        it is of orders from before these searches."""
        days, span = [day for _, day in sorted(self.days.get(action, {}).items())], extent(searched)
        found = [day for day in days if day.is_batch and span and day.placed >= span.first]
        return found if len(found) > 1 or found == days[-1:] else []

    def sent_until(self, action: str, searched: Calendar, now: int) -> int:
        """The time up to which the orders can be taken to be in."""
        batches, span = self.batches(action, searched), extent(searched)
        if not (batches and span):
            return now
        last = batches[-1]
        if span.last < last.sent + DAY and now > last.sent + 2 * DAY:
            return now  # the searches stopped with the orders, so the feed did not break
        # A batch comes in any order, so one that is still coming shows nothing yet.
        whole = [day for day in batches if now > last.sent + LATE or now > day.sent + _LONGEST]
        # A first batch may be an import, and is taken to be complete.
        return min(now, whole[-1].placed if whole and len(batches) > 1 else batches[0].sent)
