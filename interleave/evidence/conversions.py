"""Conversions as they now stand, the search that each is credited to, and what they add up to."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from interleave.evidence.clicks import Click
from interleave.evidence.events import PURCHASE, Conversion, NextPage, Search, SearchEvent, Shown
from interleave.statistics.calendar import Calendar, microseconds, to_time
from interleave.statistics.feed import Feed
from interleave.statistics.tallies import Counts, Tallies
from interleave.statistics.values import MILLIONTHS, worth

SECOND, MILLISECOND = 1_000_000, 1000


class Order(Struct, array_like=True, gc=False):
    """A conversion as it now stands."""

    time: int  # its own
    doc: str
    action: str
    value: float | None
    run: int  # in which it was first logged
    slack: int = 0  # how much later it may have been, had its time not been cut short
    is_refundable: bool = False  # whether a value of 0 takes it back, and does not mean "free"
    most: float = 0  # the highest value that it has had

    @classmethod
    def of(cls, event: Conversion, earlier: "Order | None" = None) -> "Order":
        """`earlier` is the one that it replaces."""
        time, slack = microseconds(event.happened or event.time), 0
        if event.happened:
            slack = MILLISECOND if time % SECOND else SECOND - 1
        run, value, most = event.run, event.value, event.value or 0
        is_refundable = value != 0
        if earlier:
            run, most = earlier.run, max(most, earlier.most)
            is_refundable |= earlier.is_refundable
            # A refund's own time would move the order out of its search's window.
            if not event.happened or (value is not None and value < most):
                time, slack = earlier.time, earlier.slack
        return cls(time, event.doc, event.action, value, run, slack, is_refundable, most)

    @property
    def is_refunded(self) -> bool:
        return self.is_refundable and self.value == 0

    def may_follow(self, search: Search) -> bool:
        """Whether it falls in the search's attribution window."""
        return -self.slack <= self.time - microseconds(search.time) <= search.rules.window


class Converted(NamedTuple):
    """All of one person's orders but those refunded, whether or not a result earned them."""

    before: Sequence[Order]
    after: Sequence[Order]


def attribute(order: Order, searches: Iterable[Sequence[SearchEvent]]) -> tuple[str, bool] | None:
    """The search that earns an order, and whether its result was clicked there.

    That is the last with a click on it or, failing that, the last that showed it. The rule looks
    at no team, so a result's credit is as fair as that of a click. Each search's events come in
    the order of the log, as do the searches.
    """
    best: tuple[bool, int, str] | None = None
    for search, *follow_ups in searches:
        if not isinstance(search, Search) or search.repeats or not order.may_follow(search):
            continue
        clicked = _contact(order.doc, search, follow_ups)
        time = microseconds(search.time)
        if clicked is not None and (best is None or (clicked, time) >= best[:2]):
            best = clicked, time, search.id
    return (best[2], best[0]) if best else None


def _contact(doc: str, search: Search, follow_ups: Sequence[SearchEvent]) -> bool | None:
    """True if the user clicked the result, False if they were only shown it."""
    is_later = any(isinstance(each, NextPage) and doc in each.docs for each in follow_ups)
    if not is_later and doc not in search.docs:
        return None
    time, displayed = microseconds(search.time), set[str]()
    for event in follow_ups:
        if isinstance(event, Click) and str(event.doc) == doc:
            if abs(microseconds(event.time) - time) <= search.rules.window:
                return True
        elif isinstance(event, Shown):
            displayed.update(map(str, event.docs))
    return False if is_later or not displayed or doc in displayed else None


def count_credited(counts: Counts, action: str, value: float | None, was_clicked: bool) -> None:
    amounts = {"via_click" if was_clicked else "via_view": 1}
    if value is not None:
        # In two parts, so that a large currency cannot outgrow an integer tally.
        whole, rest = divmod(worth(value), MILLIONTHS)
        amounts |= {"valued": 1, "value": whole, "value_rest": rest}
    for statistic, amount in amounts.items():
        key = statistic, "", "", action, ""
        counts[key] = counts.get(key, 0) + amount


def count_received(people: Mapping[str, Converted]) -> dict[tuple[int, str], int]:
    """By run and action, how many more orders there are."""
    more: dict[tuple[int, str], int] = {}
    for before, after in people.values():
        for orders, sign in ((before, -1), (after, 1)) if before is not after else ():
            for order in orders:
                more[order.run, order.action] = more.get((order.run, order.action), 0) + sign
    return more


def sent_until(feed: Feed, searched: Calendar, goal: str, is_tested: bool, now: int) -> int:
    """Only a window that had ended by this time may close."""
    return min(feed.sent_until(each, searched, now) for each in _awaited(goal, is_tested))


def word_batches(tallies: Tallies, goal: str) -> list[str]:
    """For `waiting_for`, where windows stay open for their orders."""
    return [
        f"Each window stays open until its orders have been sent. '{action}' comes in batches, "
        f"which so far reach {to_time(batches[-1].placed):%Y-%m-%d %H:%M} UTC."
        for action in _awaited(goal, has_arms(tallies.counts))
        if (batches := tallies.feed.batches(action, tallies.searched))
    ]


def has_arms(counts: Counts) -> bool:
    """Whether an A/B test has had users."""
    return any(key[0] == "arm" and count for key, count in counts.items())


def _awaited(goal: str, is_tested: bool) -> list[str]:
    """An A/B test measures purchases whatever its goal."""
    return sorted({goal, PURCHASE} if is_tested else {goal})


class ConversionRow(Struct, frozen=True):
    action: str
    received: int  # in this run, less those refunded
    clicked: int  # credited to a search on which the user had clicked the result
    shown: int  # credited to one that only showed it
    value: float | None  # of the credited ones


def conversion_rows(tallies: Tallies) -> list[ConversionRow]:
    """The commonest action first."""
    counted = "received", "via_click", "via_view"
    rows = []
    for action in sorted({topic for name, _, _, topic, _ in tallies.counts if name in counted}):
        received, clicked, shown, valued, whole, rest = (
            tallies.count(name, topic=action)
            for name in (*counted, "valued", "value", "value_rest")
        )
        value = whole + rest / MILLIONTHS if valued else None
        rows.append(ConversionRow(action, received, clicked, shown, value))
    return sorted(rows, key=lambda row: -row.received)
