"""Drops old events. What they add up to goes into the base, from which a recount starts."""

import math
from collections.abc import Iterable, Sequence

from interleave.evidence.events import (
    Assignment,
    FollowUp,
    Search,
    SearchEvent,
    search_id,
    search_of,
    user_digest,
)
from interleave.evidence.fold import Change, Fold
from interleave.statistics.calendar import DAY, microseconds
from interleave.stores import checkpoints
from interleave.stores.cursors import close_some, fold_some, up_to_a_snapshot
from interleave.stores.order_retention import OldOrders
from interleave.stores.people import People, users_of
from interleave.stores.query_sums import QueryKey
from interleave.stores.recounting import Folds, is_left_out
from interleave.stores.repository import Repository
from interleave.stores.state import read_state

_CHUNK = 500  # events


def drop_some(repository: Repository, now: int) -> bool:
    """One short step, under the `retention_days` of the latest setup. False if none was due."""
    setup = read_state(repository.head().state).setup
    if not (setup and setup.retention_days):
        return False
    if fold_some(repository):
        return True
    runs, base = checkpoints.load_all(repository), repository.base
    people = People(repository)
    days = {*people.summary.days, *(day for r in runs.values() for day in r.so_far.totals.searched)}
    horizon = _horizon(days, now, setup.retention_days)
    if horizon is None or (end := _first_to_stay(people, horizon)) is None:
        return False
    cursor = checkpoints.load_cursor(repository) or 0
    begin = checkpoints.load_cursor(base) or 0
    some = repository.numbered_events(begin, min(end - 1, cursor), _CHUNK)
    if not (old := up_to_a_snapshot(some, checkpoints.ByRun(base))):
        return False
    due = [e for e in old.values() if isinstance(e, Search) and microseconds(e.time) <= horizon]
    orders = OldOrders(people, old)
    # By a clock that is ahead, an order may have been logged before its search.
    ahead = repository.events_of(orders.searches() - {search.id for search in due}, cursor)
    due += filter(None, map(search_of, ahead.values()))
    if any(microseconds(search.time) + search.rules.window > now for search in due):
        return False  # an earlier run had a longer attribution window
    excluded = repository.excluded()
    for search in (each for each in due if not (each.repeats or is_left_out([each], excluded))):
        if not runs[search.run].has_closed(search):
            until = min(horizon, now - search.rules.window)
            return close_some(repository, search.run, until)

    named = {search_id(each) for each in old.values() if isinstance(each, Search | FollowUp)}
    named.update(ahead)
    events = repository.numbered_events_of(named, until=cursor)
    by_search: dict[str, list[SearchEvent]] = {}
    for event in events.values():
        by_search.setdefault(search_id(event), []).append(event)
    ids = {search.id for search in due}
    dropped = {name: own for name, own in by_search.items() if name in ids or not search_of(own)}
    positions = [at for at, event in events.items() if search_id(event) in dropped]
    positions += [at for at, event in old.items() if isinstance(event, Assignment)]
    positions += orders.positions
    if cursor in positions:
        return False  # the log's last row gives the next its position
    searches = orders.people.all_as_counted(dropped.values())
    orders.drop(users_of(searches), ids, excluded)
    counted = [own for own in searches if not is_left_out(own, excluded)]
    _move_to_base(repository, counted, orders, positions, max(old))
    return True


def _horizon(busy: Iterable[int], now: int, days: float) -> int | None:
    """Only days with searches or conversions count, so a clock that jumps ahead ages nothing."""
    past = sorted(day for day in busy if day * DAY <= now)
    kept = math.ceil(days) + 2  # with today, and the day of such a clock
    return min(past[-kept] * DAY, now - round(days * DAY)) if len(past) >= kept else None


def _first_to_stay(people: People, horizon: int) -> int | None:
    """Only what was logged before this position may go, so a clock that is behind drops nothing."""
    days = people.summary.days
    order = next((days[day] for day in sorted(days) if day >= horizon // DAY), None)
    return min(filter(None, (people.repository.first_position_after(horizon), order)), default=None)


def _move_to_base(
    repository: Repository,
    searches: Sequence[Sequence[SearchEvent]],
    orders: OldOrders,
    positions: Sequence[int],
    cursor: int,
) -> None:
    base = repository.base
    so_far, closed = folds = Folds.begin(repository)
    so_far.add((Change((), own) for own in searches), base.votes, orders.counted)
    closed.add((Change((), own) for own in searches if search_of(own)), base.votes, orders.counted)
    folds.add_to(runs := checkpoints.ByRun(base))
    votes = so_far.votes | closed.votes
    # The base's votes stand in for missing ones, so a user who is gone needs no second copy.
    same = [key for key, vote in repository.votes(votes).items() if vote == votes[key]]
    owners = _owners(searches)
    with repository.saving():
        base.put_votes(votes | orders.marks)
        orders.people.save()
        base.query_sums.add(so_far.queries, owners)
        checkpoints.save(base, cursor, runs.values())
        checkpoints.save_feed(base, checkpoints.load_feed(repository))
        repository.delete_votes(same)
        repository.delete_events(positions)


def _owners(searches: Iterable[Sequence[SearchEvent]]) -> dict[QueryKey, bytes | None]:
    """The user behind each sum by query, if it is only one, so that `forget` can still find it."""
    owners: dict[QueryKey, bytes | None] = {}
    for own in searches:
        if search := search_of(own):
            user = user_digest(search.user) if search.user else None
            fold = Fold()
            fold.add_query_of(own, 1)
            for key in fold.queries:
                owners[key] = user if owners.get(key, user) == user else None
    return owners
