"""Work on the whole log: forgetting a user, and rebuilding the sums."""

import secrets
from contextlib import closing

from interleave.evidence.events import FollowUp, Search, SearchEvent, search_id
from interleave.evidence.fold import VOTE_PREFIX, Ledger, Thread, user_digest
from interleave.evidence.scoring import score_search
from interleave.stores import repository
from interleave.stores.batch import ASSIGNMENT_PREFIX
from interleave.stores.store import Store
from interleave.stores.transaction import Transaction

_CHUNK = 5000


def forget_everywhere(location: str, user: str) -> dict[str, int]:
    """Forgets a user in each experiment of a store, those no longer in the config too."""
    with closing(Store(location, "")) as store, store.reading() as transaction:
        names = transaction.experiments_with(repository.STATE)
    searches = {}
    for name in names:
        with closing(Store(location, name)) as store:
            searches[name] = forget(store, user)
    return searches


def forget(store: Store, user: str) -> int:
    """Blanks a user's queries and gives them a random id. Returns how many searches they had."""
    found: dict[int, Search] = {}
    position = 0
    for rows in repository.log_pages(store):
        found |= _searches_by(user, rows)
        position = rows[-1][0]
    with store.writing() as transaction:
        # Only what was logged during the scan is read while writers wait.
        found |= _searches_by(user, transaction.events_after(position, 2**31))
        _drop_queries(transaction, found)
        alias = f"forgotten-{secrets.token_hex(8)}"
        for position, search in found.items():
            search.user, search.query = alias, ""
            transaction.rewrite_event(position, repository.as_json(search))
        _rename_votes(transaction, user, alias)
        _drop_assignments(transaction, user)
    store.purge()
    return len(found)


def rebuild(store: Store) -> bool:
    """Recomputes the votes and the sums from the log. Returns whether they were right before."""
    with store.writing() as transaction:
        state = repository.state_in(transaction.get([repository.STATE]))
        before = repository.read_counts(transaction, state.run)
        transaction.clear_sums()
        while votes := transaction.between(*repository.starting_with(VOTE_PREFIX), _CHUNK):
            transaction.delete(votes)
        position = 0
        while rows := transaction.events_after(position, _CHUNK):
            _post_again(transaction, rows, state.events + 1)
            position = rows[-1][0]
        after = repository.read_counts(transaction, state.run)
    return all(before.get(key, 0) == after.get(key, 0) for key in before | after)


def _post_again(transaction: Transaction, rows: list[tuple[int, str]], events: int) -> None:
    added: dict[str, list[SearchEvent]] = {}
    for _, body in rows:
        event = repository.read_event(body)
        added.setdefault(search_id(event), []).append(event)
    earlier = repository.threads_of(transaction, added, before=rows[0][0])
    threads = [Thread(earlier[name], earlier[name] + added[name]) for name in added]
    transaction.put(repository.post(transaction, threads, events))


def _searches_by(user: str, rows: list[tuple[int, str]]) -> dict[int, Search]:
    needle = f'"user":{repository.as_json(user)}'
    events = {position: repository.read_event(body) for position, body in rows if needle in body}
    return {
        position: event
        for position, event in events.items()
        if isinstance(event, Search) and event.user == user
    }


def _drop_queries(transaction: Transaction, searches: dict[int, Search]) -> None:
    ledger = Ledger()
    for thread in repository.threads_of(transaction, (s.id for s in searches.values())).values():
        [search] = (event for event in thread if isinstance(event, Search))
        follow_ups = [event for event in thread if isinstance(event, FollowUp)]
        ledger.post_queries(search, score_search(search, follow_ups).margins, -1)
    repository.post_queries(transaction, ledger)


def _rename_votes(transaction: Transaction, user: str, alias: str) -> None:
    old, new = VOTE_PREFIX + user_digest(user), VOTE_PREFIX + user_digest(alias)
    votes = transaction.between(*repository.starting_with(old))
    transaction.delete(votes)
    transaction.put({new + key.removeprefix(old): vote for key, vote in votes.items()})


def _drop_assignments(transaction: Transaction, user: str) -> None:
    low, high = repository.starting_with(ASSIGNMENT_PREFIX)
    while first := transaction.between(low, high, 1):
        period = min(first).rpartition("/")[0] + "/"
        transaction.delete(
            transaction.between(*repository.starting_with(period + user_digest(user)))
        )
        low = repository.starting_with(period)[1]
