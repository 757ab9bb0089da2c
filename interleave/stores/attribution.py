"""Works out what one step of the fold changes for people who have orders or several ids.

An order that is credited afresh is one more event of its search. But a ballot cannot be taken
back, so a person who loses a credit or gains an id is counted again from all of their searches.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from interleave.evidence.conversions import Converted, Order, attribute
from interleave.evidence.events import (
    Conversion,
    Event,
    Identity,
    SearchEvent,
    Setup,
    search_id,
    search_of,
    user_digest,
)
from interleave.evidence.fold import Change
from interleave.statistics.calendar import DAY, microseconds
from interleave.statistics.feed import Feed
from interleave.stores.checkpoints import load_cursor, load_feed
from interleave.stores.log import Period
from interleave.stores.people import (
    DROPPED,
    NOBODY,
    SPENT,
    OrderRecord,
    People,
    Person,
    order_key,
)

Searches = Sequence[Sequence[SearchEvent]]


class Attribution:
    """`changes` and `people` go to the fold, and those in `recounted` are counted again."""

    def __init__(
        self,
        people: People,
        events: Mapping[int, Event],
        changes: list[Change],
        cursor: int,
        excluded: Collection[bytes],
    ) -> None:
        """Leaves `people` as they are after the events. `changes` are those of their searches."""
        self.before, self.after = people.as_stored(), people
        self._cursor, self._reached = cursor, max(events, default=cursor)
        self._to_attribute: dict[str, set[bytes]] = defaultdict(set)  # the orders to attribute anew
        self._logged: dict[str, Sequence[SearchEvent]] = {}  # before them, by search
        self.changes = changes
        self.people: dict[str, Converted] = {}
        self.recounted: set[str] = set()
        self.feed: Feed | None = None  # if it may have changed
        types = set(map(type, events.values()))
        if Setup in types:
            windows = (each.rules.window for each in events.values() if isinstance(each, Setup))
            people.summary.window = max(people.summary.window, *windows)
        if not types.isdisjoint((Conversion, Identity)):
            self._take_in(events)
        if people.summary.any:
            self._follow(changes, excluded)

    def _follow(self, changes: Sequence[Change], excluded: Collection[bytes]) -> None:
        people, self.changes = self.after, []
        searches = [search_of(change.after) for change in changes]
        people.load(search.user for search in searches if search)
        theirs: dict[str, dict[str, Change]] = defaultdict(dict)
        for change, search in zip(changes, searches, strict=True):
            if not (search and search.user) or people[search.user] is NOBODY:
                self.changes.append(change)
                continue
            name = people.name_of(search.user)
            theirs[name][search.id], self._logged[search.id] = change, change.before
            entries = people[name].entries
            self._to_attribute[name].update(e.key for e in entries if e.order.may_follow(search))
        due = {name: self._due(name, keys) for name, keys in self._to_attribute.items() if keys}
        periods = {name: self._period(own.values()) for name, own in due.items() if own}
        found = people.searches_in(periods, self._reached)
        for name in due:
            for own in self._attribute(name, due[name], found.get(name, ())):
                theirs[name][search_id(own[0])] = Change(self._earlier(own), own)

        names = {name for name in self._to_attribute if user_digest(name) not in excluded}
        self.recounted &= names
        for name in names - self.recounted:
            self.changes += [
                Change(self.before.as_counted(change.before), people.as_counted(change.after))
                for change in theirs[name].values()
            ]
            if any(orders := Converted(self.before.orders_of(name), people.orders_of(name))):
                self.people[name] = orders

    def searches_to_recount(self) -> tuple[Searches, Searches]:
        """As they were counted, and as they count now."""
        before, after = [], []
        for own in self.after.searches_of(self.recounted, self._reached):
            after.append(self.after.as_counted(own))
            if earlier := self._earlier(own):
                before.append(self.before.as_counted(earlier))
        return before, after

    def ids_to_recount(self) -> list[str]:
        return [user for name in self.recounted for user in self.after.ids_of(name)]

    def _earlier(self, events: Sequence[SearchEvent]) -> Sequence[SearchEvent]:
        return self._logged.get(search_id(events[0]), events)

    def _take_in(self, events: Mapping[int, Event]) -> None:
        people = self.after
        own = {at: each for at, each in events.items() if isinstance(each, Conversion | Identity)}
        keys = {at: order_key(each, at) for at, each in own.items() if isinstance(each, Conversion)}
        owners = people.owners_of(keys.values())
        base = people.repository.base
        gone = base.votes(keys.values()) if load_cursor(base) is not None else {}
        feed = self.feed = load_feed(people.repository)
        people.load([*owners.values(), *(each.user for each in own.values())])
        people.load(each.anonymous for each in own.values() if isinstance(each, Identity))
        for position, event in own.items():
            name = people.name_of(event.user)
            people[name] = replace(people[name], rows=(*people[name].rows, position))
            if isinstance(event, Identity):
                self._join(event.anonymous, name)
                continue
            people.summary.days.setdefault(microseconds(event.time) // DAY, position)
            if gone.get(key := keys[position]) != DROPPED:
                earlier = self._take(key, people.name_of(owners[key])) if key in owners else None
                entry = OrderRecord(
                    key,
                    Order.of(event, earlier.order if earlier else None),
                    (*(earlier.rows if earlier else ()), position),
                    is_spent=gone.get(key) == SPENT,
                )
                people[name] = replace(people[name], entries=(*people[name].entries, entry))
                if owners.get(key) != name:
                    owners[key] = people.owners[key] = name
                self._to_attribute[name].add(key)
                # A refund or a repeat says nothing of how soon orders are sent.
                if not (earlier or event.value == 0) and position > feed.position:
                    feed.enter(event.action, entry.order.time, microseconds(event.time))
                    feed.position = position

    def _take(self, key: bytes, name: str) -> OrderRecord:
        person = self.after[name]
        [entry] = [each for each in person.entries if each.key == key]
        left = tuple(each for each in person.entries if each is not entry)
        self.after[name] = replace(person, entries=left)
        self._to_attribute[name].add(key)
        return entry

    def _join(self, anonymous: str, name: str) -> None:
        visitor, person = self.after[anonymous], self.after[name]
        if anonymous == name or visitor.customer or visitor.visitors:
            return  # only a race with `forget` lets such an identity into the log
        entries, rows = person.entries + visitor.entries, person.rows + visitor.rows
        self.after[name] = Person(entries, rows, (*person.visitors, anonymous))
        self.after[anonymous] = Person(customer=name)
        self._to_attribute.pop(anonymous, None)
        self._to_attribute[name].update(entry.key for entry in entries)
        self.recounted.add(name)

    def _due(self, name: str, keys: set[bytes]) -> dict[bytes, Order]:
        """Those of the orders that a search can still earn."""
        return {
            entry.key: entry.order
            for entry in self.after[name].entries
            if entry.key in keys and not (entry.is_spent or entry.order.is_refunded)
        }

    def _period(self, orders: Collection[Order]) -> Period:
        after = min([order.time for order in orders]) - self.after.summary.window - 1
        return Period(after, max([order.time + order.slack for order in orders]))

    def _attribute(self, name: str, due: Mapping[bytes, Order], searches: Searches) -> Searches:
        """Gives the searches that have earned an order which they did not have."""
        people, person = self.after, self.after[name]
        entries = tuple(
            replace(each, credit=attribute(each.order, searches)) if each.key in due else each
            for each in person.entries
        )
        if entries != person.entries:
            people[name] = replace(person, entries=entries)
        had, has = _credits(self.before[name].entries), _credits(entries)
        if not had <= has:
            self.recounted.add(name)
        earning = {search for _, (search, _), *_ in has - had}
        return [own for own in searches if search_id(own[0]) in earning]


def _credits(
    entries: Sequence[OrderRecord],
) -> set[tuple[bytes, tuple[str, bool], str, str, object]]:
    return {
        (each.key, each.credit, each.order.doc, each.order.action, each.order.value)
        for each in entries
        if each.credit
    }
