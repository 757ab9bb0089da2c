"""What the fold keeps on each person who has converted or been identified: their ids and orders."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interleave.evidence.clicks import Credited
from interleave.evidence.conversions import Converted, Order
from interleave.evidence.events import Conversion, SearchEvent, search_of, user_digest
from interleave.stores.log import Period
from interleave.stores.repository import Repository

# What the base holds under an order's key:
SPENT = b"spent"  # its search has been dropped, and took the credit along
DROPPED = b"dropped"  # so has the order itself

_SUMMARY = "people"


class OrderRecord(Struct, array_like=True, gc=False):
    """An order, and what has become of it."""

    key: bytes
    order: Order
    rows: tuple[int, ...]  # the positions of its versions in the log
    credit: tuple[str, bool] | None = None  # its search, and whether the result was clicked
    is_spent: bool = False


class Person(Struct, array_like=True, omit_defaults=True, gc=False):
    """Only ever replaced, so that two states of the fold can share one."""

    entries: tuple[OrderRecord, ...] = ()
    rows: tuple[int, ...] = ()  # of every conversion and identity that names one of their ids
    visitors: tuple[str, ...] = ()  # their other ids
    customer: str | None = None  # all that a visitor has, once identified


class Summary(Struct):
    any: bool = False  # until then, no search needs a look at its user
    window: int = 0  # the longest attribution window of any run
    days: dict[int, int] = {}  # those with conversions, each with the position of its first


NOBODY = Person()

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Person).decode


class People:
    """Reads people in bulk and holds changes to them until `save`. `load` comes first."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        stored = repository.get(_SUMMARY).get(_SUMMARY)
        self._saved = msgspec.msgpack.decode(stored, type=Summary) if stored else Summary()
        self.summary = deepcopy(self._saved)
        self._stored: dict[str, Person] = {}
        self._changed: dict[str, Person] = {}
        self._standing: dict[str, tuple[list[Order], dict[str, list[Credited]]]] = {}
        self.owners: dict[bytes, str | None] = {}  # by an order's key, where that has changed

    def as_stored(self) -> "People":
        """These people without their changes. What one of the two loads, the other has too."""
        other = copy(self)
        other._changed, other._standing = {}, {}
        return other

    def load(self, users: Iterable[str | None]) -> None:
        """These people, under all of their ids."""
        if not self._saved.any:
            return
        keys = {_key(user): user for user in users if user and user not in self._stored}
        if keys:
            found = {keys[key]: _decode(kept) for key, kept in self.repository.votes(keys).items()}
            self._stored |= dict.fromkeys(keys.values(), NOBODY) | found
            for name, person in found.items():
                self._stored |= {visitor: Person(customer=name) for visitor in person.visitors}
            self.load(person.customer for person in found.values())

    def __getitem__(self, user: str) -> Person:
        return self._changed.get(user) or self._stored.get(user, NOBODY)

    def __setitem__(self, user: str, person: Person) -> None:
        self._changed[user] = person
        self._standing.pop(user, None)
        self.summary.any = True

    def name_of(self, user: str) -> str:
        return self[user].customer or user

    def ids_of(self, user: str) -> list[str]:
        name = self.name_of(user)
        return [name, *self[name].visitors]

    def orders_of(self, name: str) -> Sequence[Order]:
        return self._stand(name)[0]

    def owners_of(self, keys: Iterable[bytes]) -> dict[bytes, str]:
        """For each of these orders, an id of the person who has it."""
        stored = self.repository.votes(keys) if self._saved.any else {}
        return {key: kept[1:].decode() for key, kept in stored.items() if kept[:1] == b"="}

    def searches_in(
        self, periods: Mapping[str, Period], position: int
    ) -> dict[str, list[list[SearchEvent]]]:
        """By person, the logged events of their searches in a period, under any of their ids."""
        ids = {name: self.ids_of(name) for name in periods}
        by_user = {user: periods[name] for name, users in ids.items() for user in users}
        found = self.repository.searches_by(by_user, position)
        return {name: [own for user in users for own in found[user]] for name, users in ids.items()}

    def searches_of(self, names: Iterable[str], position: int) -> Iterator[list[SearchEvent]]:
        """All that these people have in the log."""
        users = {user for name in names for user in self.ids_of(name)}
        return self.repository.all_searches_by(users, position)

    def as_counted(self, events: Sequence[SearchEvent]) -> Sequence[SearchEvent]:
        """A search's events under its person's name, with the orders that it has earned."""
        search = search_of(events) if self.summary.any else None
        if search is None or search.user is None or self[search.user] is NOBODY:
            return events
        if (name := self.name_of(search.user)) != search.user:
            events = [replace(each, user=name) if each is search else each for each in events]
        return [*events, *self._stand(name)[1].get(search.id, ())]

    def all_as_counted(
        self, searches: Collection[Sequence[SearchEvent]]
    ) -> Collection[Sequence[SearchEvent]]:
        if not self.summary.any:
            return searches
        self.load(users_of(searches))
        return [self.as_counted(own) for own in searches]

    def unchanged(self, searches: Iterable[Sequence[SearchEvent]]) -> dict[str, Converted]:
        """The orders of those who made these searches, which are `as_counted`."""
        names = users_of(searches) if self.summary.any else ()
        orders = {name: self.orders_of(name) for name in names if self[name].entries}
        return {name: Converted(own, own) for name, own in orders.items() if own}

    def save(self) -> None:
        records = {
            _key(name): None if own == NOBODY else _encode(own)
            for name, own in self._changed.items()
        }
        records |= {
            key: b"=" + name.encode() if name else None for key, name in self.owners.items()
        }
        self.repository.put_votes({key: kept for key, kept in records.items() if kept})
        self.repository.delete_votes(key for key, kept in records.items() if not kept)
        if self.summary != self._saved:
            self.repository.put({_SUMMARY: _encode(self.summary)})

    def _stand(self, name: str) -> tuple[list[Order], dict[str, list[Credited]]]:
        if name not in self._standing:
            orders, credited = self._standing[name] = [], {}
            for entry in self[name].entries:
                if not (order := entry.order).is_refunded:
                    orders.append(order)
                if entry.credit:
                    search, was_clicked = entry.credit
                    credited.setdefault(search, []).append(
                        Credited(
                            search=search,
                            doc=order.doc,
                            action=order.action,
                            value=order.value,
                            was_clicked=was_clicked,
                        )
                    )
        return self._standing[name]


def users_of(searches: Iterable[Sequence[SearchEvent]]) -> set[str]:
    return {search.user for own in searches if (search := search_of(own)) and search.user}


def order_key(event: Conversion, position: int) -> bytes:
    """The same for each version of an order. Without an id, only an exact repeat is one."""
    parts: object = event.id
    if event.id is None:
        parts = event.user, event.doc, event.action, event.value, event.happened or position
    return b"o" + blake2b(_encode(parts), digest_size=10).digest()


def _key(user: str) -> bytes:
    return b"p" + user_digest(user)
