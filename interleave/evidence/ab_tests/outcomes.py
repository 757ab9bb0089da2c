"""Each person's outcome in an A/B test: what they did before the lists first differed, and since.

A person's vote is a record of their searches and orders in the test, since any of them can change
how the others count. Their outcome follows from the record alone, whatever order it was filled in.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec import Struct

from interleave.evidence.ab_tests.definition import ABTest
from interleave.evidence.ab_tests.sums import MINUTE, OVERDUE, Outcome, add_outcome
from interleave.evidence.clicks import Click, Credited
from interleave.evidence.conversions import Converted, Order
from interleave.evidence.events import USER_BYTES, NextPage, Search, SearchEvent, user_digest
from interleave.statistics.calendar import DAY, microseconds
from interleave.statistics.tallies import Counts, Totals
from interleave.statistics.values import VALUED, worth

MOST_SEARCHES = 1000  # of one person; a bot's record must not grow without end

_ALL = 2**62


class _Searched(Struct, array_like=True, omit_defaults=True, gc=False):
    """One search."""

    time: int
    search: int  # a checksum of its id
    is_treated: bool
    differed: int = 0  # its `first_exposure`
    acts: list[tuple[str, int]] = []  # on its results: the action and its time
    credited: list[int] = []  # the products of the orders that it earned
    failed: list[bool] = []  # for each ranker that did, whether it is the treated arm's


class _Bought(NamedTuple):
    time: int
    product: int  # a checksum of the doc and the action
    action: str
    worth: int


class _Record(Struct, array_like=True, gc=False):
    searches: list[_Searched] = []  # by time
    orders: list[_Bought] = []


class _Contribution(NamedTuple):
    """What a click or an order adds to one metric."""

    cause: int  # the time of the search whose window it waits for
    time: int
    metric: str
    amount: int
    overdue: int  # by how much it may come too late for that window, if positive


_encode = msgspec.msgpack.Encoder().encode
_decode_record = msgspec.msgpack.Decoder(_Record).decode
_decode_outcome = msgspec.msgpack.Decoder(Outcome).decode
_by_time = attrgetter("time")

Votes = Callable[[set[bytes]], Mapping[bytes, bytes]]


class _News(NamedTuple):
    searches: list[_Searched]
    gone: Counter[_Bought]
    orders: Counter[_Bought]  # all that they have now


def count_arms(
    tests: Sequence[ABTest],
    served: Sequence[tuple[Search, Sequence[SearchEvent]]],
    people: Mapping[str, Converted],
    stored: Votes,
    totals: Mapping[int, Totals],
    closed: bool,
) -> dict[bytes, bytes]:
    """Adds what these searches and orders change to `totals`, and gives the new votes.

    For closed windows, `stored` must already have the votes that the same changes gave so far.
    """
    votes: dict[bytes, bytes] = {}
    for test in tests:
        if news := _gather(test, served, people):
            count = _count_closed if closed else _count_so_far
            votes |= count(test, news, stored, totals[test.run].counts)
    return votes


def count_arm_votes(test: ABTest, votes: Mapping[bytes, bytes], closed: bool) -> Counts:
    """What those of the votes that were cast in this test add to the tallies."""
    counts: Counts = {}
    for key, vote in votes.items():
        if key == _key(test, key, closed):
            outcome = _decode_outcome(vote) if closed else _outcome(test, _decode_record(vote))
            add_outcome(counts, test, outcome, 1)
    return counts


def first_exposure(events: Sequence[SearchEvent]) -> int:
    """When a search first served a page on which the arms differed; 0 if it never did."""
    pages = (event for event in events if isinstance(event, Search | NextPage))
    return min((microseconds(page.time) for page in pages if page.differs), default=0)


def _key(test: ABTest, user: bytes, closed: bool) -> bytes:
    return user[:USER_BYTES] + b"arm%d/%d/%d" % (test.run, test.number, closed)


def _gather(
    test: ABTest,
    served: Iterable[tuple[Search, Sequence[SearchEvent]]],
    people: Mapping[str, Converted],
) -> dict[bytes, _News]:
    news: dict[bytes, _News] = defaultdict(lambda: _News([], Counter(), Counter()))
    for search, events in served:
        if search.user and test.served(search):
            news[user_digest(search.user)].searches.append(_searched(test, search, events))
    for name, converted in people.items():
        before, after = (Counter(_bought(test, orders)) for orders in converted)
        if before or after:
            user = user_digest(name)
            news[user] = _News(news[user].searches, before, after)
    return news


def _searched(test: ABTest, search: Search, events: Sequence[SearchEvent]) -> _Searched:
    shown = {doc for page in events if isinstance(page, Search | NextPage) for doc in page.docs}
    credited = {_product(str(e.doc), e.action) for e in events if isinstance(e, Credited)}
    acts: dict[int, tuple[str, int]] = {}
    for event in events:
        if type(event) is Click and str(event.doc) in shown:
            product, time = _product(str(event.doc), event.action), microseconds(event.time)
            # A site may report one purchase both as a click and as a conversion.
            if product not in credited and test.covers(time):
                acts.setdefault(product, (event.action, time))
    return _Searched(
        microseconds(search.time),
        crc32(search.id.encode()),
        bool(search.arm and search.arm.ranker == test.ranker),
        first_exposure(events),
        sorted(acts.values()),
        sorted(credited),
        [name == test.ranker for name in search.degraded],
    )


def _product(doc: str, action: str) -> int:
    return crc32(f"{action} {doc}".encode())


def _bought(test: ABTest, orders: Iterable[Order]) -> Iterator[_Bought]:
    for order in orders:
        if test.covers(time := order.time + order.slack):
            product = _product(order.doc, order.action)
            yield _Bought(time, product, order.action, worth(order.value or 0))


def _count_so_far(
    test: ABTest, news: Mapping[bytes, _News], stored: Votes, counts: Counts
) -> dict[bytes, bytes]:
    votes, known = {}, stored({_key(test, user, False) for user in news})
    for user, (searches, gone, orders) in news.items():
        key = _key(test, user, False)
        old = _decode_record(known[key]) if key in known else _Record()
        latest = {(each.time, each.search): each for each in (*old.searches, *searches)}
        if not latest:
            continue
        # The record also has the orders that the log has dropped.
        kept, (entered, _) = Counter(old.orders) - gone + orders, min(latest)
        new = _Record(
            [latest[at] for at in sorted(latest)[:MOST_SEARCHES]],
            sorted(order for order in kept.elements() if order.time >= entered),
        )
        if new != old:
            if old.searches:
                add_outcome(counts, test, _outcome(test, old), -1)
            add_outcome(counts, test, _outcome(test, new), 1)
            votes[key] = _encode(new)
    return votes


def _count_closed(
    test: ABTest, news: Mapping[bytes, _News], stored: Votes, counts: Counts
) -> dict[bytes, bytes]:
    votes = {}
    known = stored({_key(test, user, closed) for user in news for closed in (False, True)})
    for user, (searches, _, _) in news.items():
        key = _key(test, user, True)
        times = [each.time for each in searches]
        if key in known:
            old = _decode_outcome(known[key])
            add_outcome(counts, test, old, -1)
            times.append(old.until)
        if times:
            new = _outcome(test, _decode_record(known[_key(test, user, False)]), max(times))
            add_outcome(counts, test, new, 1)
            votes[key] = _encode(new)
    return votes


def _outcome(test: ABTest, record: _Record, until: int = _ALL) -> Outcome:
    """A person who searched under two ids belongs to the arm that exposed them first."""
    searches = record.searches[: bisect_right(record.searches, until, key=_by_time)]
    differing = [each for each in searches if each.differed]
    first = min(differing, key=attrgetter("differed"), default=searches[0])
    sums: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    days: dict[str, int] = {}
    for cause, time, metric, amount, overdue in _contributions(test, record):
        if cause <= until and amount:
            is_since = bool(first.differed) and time >= first.differed
            sums[metric][is_since] += amount
            if is_since and until != _ALL:
                days[f"{metric}@{time // DAY}"] = 1
            if is_since and overdue >= MINUTE:
                sums[metric + OVERDUE][is_since] += amount * (overdue // MINUTE)
    counters = {
        "users": 1,
        "exposed": int(bool(differing)),
        "crossed": int(any(each.is_treated != first.is_treated for each in differing)),
        "searches": len(searches),
        "failed_ranker": sum(True in each.failed for each in searches),
        "failed_control": sum(False in each.failed for each in searches),
    }
    return Outcome(
        until,
        first.is_treated,
        {name: count for name, count in counters.items() if count} | days,
        {metric: (float(before), float(since)) for metric, (before, since) in sorted(sums.items())},
    )


def _contributions(test: ABTest, record: _Record) -> Iterator[_Contribution]:
    """An order waits for the search that earned it or, failing that, for the last one before it."""
    searches, earners = record.searches, defaultdict(list)
    for each in searches:
        for action, time in each.acts:
            yield _Contribution(each.time, time, action, 1, time - each.time - test.window)
        for product in each.credited:
            earners[product].append(each.time)
    for time, product, action, amount in record.orders:
        last = searches[bisect_right(searches, time, key=_by_time) - 1].time
        own = [at for at in earners[product] if 0 <= time - at <= test.window]
        cause = max(own, default=last)
        overdue = time - cause - test.window
        if cause == last and overdue <= 0:
            # An earlier search may have led to it, in which case it waits longer than it should.
            first = searches[bisect_left(searches, time - test.window, key=_by_time)].time
            overdue = min(time - last, last - first)
        yield _Contribution(cause, time, action, 1, overdue)
        yield _Contribution(cause, time, action + VALUED, amount, overdue)
