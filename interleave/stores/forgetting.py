"""Forgets a person: each of their ids and orders gets a random name, and their queries go."""

import secrets
from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import datetime

from msgspec.structs import replace

from interleave.errors import InputError, UnavailableError
from interleave.evidence.events import Control, Conversion, Event, Identity, Search, user_digest
from interleave.evidence.fold import Fold
from interleave.stores.admission import Batch, Steer
from interleave.stores.cursors import find_cursor, fold_some
from interleave.stores.identities import Customers
from interleave.stores.people import NOBODY, People, Person, order_key
from interleave.stores.repository import Repository
from interleave.stores.rows import to_row
from interleave.stores.store import Store


def forget_everywhere(location: str, user: str, clock: Callable[[], datetime]) -> dict[str, int]:
    """Forgets a user in each experiment of a store, those no longer in the config too."""
    with closing(Store(location, "", may_create=False)) as store, store.reading() as repository:
        names = repository.experiments()
    searches = {}
    for name in names:
        with closing(Store(location, name)) as store:
            searches[name] = _erase(store, user, clock())
    with closing(Store(location, "")) as store:
        store.purge()
    return searches


def forget(store: Store, user: str, now: datetime) -> int:
    """Blanks a user's queries and gives them a random id. Returns how many searches they had."""
    searches = _erase(store, user, now)
    store.purge()
    return searches


def _erase(store: Store, user: str, now: datetime) -> int:
    if not user:  # searches without a user are found under that digest
        raise InputError("user: give the id that was sent with their searches; this one is empty")
    with store.folding() as repository:
        found = _rename(repository, user)
    with store.reading() as repository:
        # A search of theirs that has come since is a new user's.
        if any(
            repository.events_by(user_digest(n)).keys() & own.keys() for n, own in found.items()
        ):
            raise UnavailableError("the store accepted the change but still holds the user's rows")
    if any(found.values()):
        with store.appending() as repository:
            batch = Batch(repository, store.experiment, now, [])
            batch.run(Steer(lambda state: [Control(action="forget", run=state.run)]))
            batch.save()
    return sum(isinstance(event, Search) for own in found.values() for event in own.values())


def _rename(repository: Repository, user: str) -> dict[str, dict[int, Event]]:
    """Gives the events that have changed, by the id that they had and their position."""
    # Only the fold knows whose they are: conversions have no index, which keeps an import quick.
    end = repository.last_about_people(after=find_cursor(repository))
    while fold_some(repository, end):
        pass
    cursor, people, base = find_cursor(repository), People(repository), repository.base
    people.load([user])
    name, excluded = people.name_of(user), repository.excluded()
    aliases = {each: _random_name() for each in people.ids_of(name)}
    fold = Fold()
    if user_digest(name) not in excluded:
        for counted in people.searches_of([name], cursor):
            fold.add_query_of(people.as_counted(counted), -1)

    found = {each: repository.events_by(user_digest(each)) for each in aliases}
    rows = []
    for each, events in found.items():
        for position, event in events.items():
            if isinstance(event, Search | Control):
                event.user = aliases[each]
            if isinstance(event, Search):
                event.query = ""
            rows.append(to_row(position, event, user_digest(aliases[each])))
    unindexed = repository.events_at(people[name].rows)
    marks = _rename_person(people, name, aliases, unindexed) if unindexed else {}
    rows += [to_row(position, event) for position, event in unindexed.items()]
    found[name] |= unindexed

    with repository.saving():
        repository.rewrite(rows)
        repository.query_sums.add(fold.queries)
        for each, alias in aliases.items():
            _move_sums(repository, user_digest(each), user_digest(alias))
            if user_digest(each) in excluded:
                repository.delete_excluded(user_digest(each))
                repository.put_excluded([user_digest(alias)])
        people.save()
        base.put_votes(marks)
        Customers(repository).remove(aliases)
    return found


def _move_sums(repository: Repository, user: bytes, alias: bytes) -> None:
    dropped = [
        row._replace(searches=-row.searches, margin=-row.margin)
        for row in repository.base.query_sums.owned_by(user)
    ]
    for each in (repository, repository.base):
        each.query_sums.add_rows(dropped)
        votes = each.take_votes(user)
        each.put_votes({alias + key[len(user) :]: vote for key, vote in votes.items()})


def _rename_person(
    people: People, name: str, aliases: Mapping[str, str], events: Mapping[int, Event]
) -> dict[bytes, bytes]:
    """Changes their conversions and identities. Gives what the base must hold of the new keys."""
    person = people[name]
    keys = {at: order_key(each, at) for at, each in events.items() if isinstance(each, Conversion)}
    # An id under which someone else's order was sent too must go on joining the two.
    own = {entry.key for entry in person.entries if events.keys() >= set(entry.rows)}
    shared = people.owners_of(set(keys.values())).keys() - own
    ids = {key: _random_name() for key in set(keys.values()) - shared}
    moved: dict[bytes, bytes] = {}
    for position, event in events.items():
        if isinstance(event, Identity):
            event.anonymous = aliases.get(event.anonymous) or _random_name()
        if isinstance(event, Conversion | Identity):
            event.user = aliases[event.user]
        if isinstance(event, Conversion) and keys[position] in ids:
            event.id = ids[keys[position]]
            moved[keys[position]] = order_key(event, position)
    entries = tuple(replace(each, key=moved.get(each.key, each.key)) for each in person.entries)
    people.owners |= dict.fromkeys(moved) | {entry.key: aliases[name] for entry in entries}
    for each, alias in aliases.items():
        people[each], people[alias] = NOBODY, Person(customer=aliases[name])
    people[aliases[name]] = Person(entries, person.rows, tuple(aliases[v] for v in person.visitors))
    return {moved[key]: mark for key, mark in people.repository.base.votes(moved).items()}


def _random_name() -> str:
    return f"forgotten-{secrets.token_hex(8)}"
