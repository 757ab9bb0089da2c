"""The part of retention that drops conversions."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from interleave.evidence.conversions import Converted
from interleave.evidence.events import Conversion, Event, user_digest
from interleave.stores.people import DROPPED, SPENT, OrderRecord, People, order_key


class OldOrders:
    """The orders among some old events, each with all of its versions."""

    def __init__(self, people: People, old: Mapping[int, Event]) -> None:
        self.people = people
        versions = {at: each for at, each in old.items() if isinstance(each, Conversion)}
        owners = people.owners_of(order_key(each, at) for at, each in versions.items())
        people.load(owners.values())
        self._entries: dict[str, list[OrderRecord]] = {
            name: [entry for entry in people[name].entries if entry.key in owners]
            for name in map(people.name_of, owners.values())
        }
        rows = {at for own in self._entries.values() for entry in own for at in entry.rows}
        later = people.repository.events_at(rows - versions.keys())
        versions |= {at: each for at, each in later.items() if isinstance(each, Conversion)}
        self.positions = set(versions)
        self._users = {each.user for each in versions.values()}
        self.counted: dict[str, Converted] = {}  # for the base's fold
        self.marks: dict[bytes, bytes] = {}  # for the base to keep

    def searches(self) -> set[str]:
        return {each.credit[0] for own in self._entries.values() for each in own if each.credit}

    def drop(self, names: set[str], searches: Collection[str], excluded: Collection[bytes]) -> None:
        """Drops them, and marks as spent the others that these people's `searches` have earned."""
        people = self.people
        people.load(self._users)
        for name in names.union(self._entries, map(people.name_of, self._users)):
            person, gone = people[name], self._entries.get(name, [])
            self.marks |= {entry.key: DROPPED for entry in gone}
            people.owners |= {entry.key: None for entry in gone}
            entries = []
            for entry in (each for each in person.entries if each.key not in self.marks):
                if is_spent := bool(entry.credit and entry.credit[0] in searches):
                    self.marks[entry.key] = SPENT
                entries.append(replace(entry, credit=None, is_spent=True) if is_spent else entry)
            rows = tuple(at for at in person.rows if at not in self.positions)
            if (left := replace(person, entries=tuple(entries), rows=rows)) != person:
                people[name] = left
            orders = [entry.order for entry in gone if not entry.order.is_refunded]
            if orders and user_digest(name) not in excluded:
                self.counted[name] = Converted((), orders)
