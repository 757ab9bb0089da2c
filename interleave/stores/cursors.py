"""The two cursors that fold the log: one at its end, and one an attribution window behind."""

from collections.abc import Sequence

from interleave.evidence.events import Event, FollowUp, Search, SearchEvent, search_id, search_of
from interleave.evidence.fold import Change, Fold
from interleave.statistics.calendar import extent, microseconds
from interleave.stores import checkpoints
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.repository import Repository

_CHUNK = 2000  # events, or searches


def fold_some(repository: Repository, end: int | None = None, least: int = 0) -> bool:
    """Folds the next events, if there are `least` of them. Tells whether it left some behind."""
    cursor = checkpoints.load_cursor(repository)
    is_dropping = cursor is None  # a rebuild, perhaps cut short, leaves these
    while is_dropping:
        with repository.saving():
            is_dropping = repository.drop_some_sums()
    cursor = cursor or 0
    waiting = (repository.head().position if end is None else end) - cursor
    if waiting < max(least, 1):
        return False
    events = repository.events_after(cursor, min(waiting, _CHUNK))
    runs = {run: checkpoints.load(repository, run) for run in {event.run for event in events}}
    events = _up_to_a_snapshot(events, runs)
    changes = _changes(repository, events, cursor)
    so_far, closed = Fold(), Fold(closed=True)
    so_far.add(changes, repository.votes)
    if any(run.closed_until for run in runs.values()):
        closed.add([each for each in changes if _is_closed(each, runs)], repository.votes)
    for run, checkpoint in runs.items():
        checkpoint.so_far.add(so_far.totals[run])
        checkpoint.closed.add(closed.totals[run])
    with repository.saving():
        repository.put_votes(so_far.votes | closed.votes)
        repository.add_to_queries(so_far.queries)
        checkpoints.save(repository, cursor + len(events), list(runs.values()))
    return len(events) < waiting


def next_to_close(repository: Repository, checkpoint: Checkpoint, horizon: int) -> range | None:
    """The times of the next few searches that were made up to `horizon` and are still open."""
    searched = extent(checkpoint.so_far.totals.searched)
    if searched is None:
        return None
    after = searched.first - 1 if checkpoint.closed_until is None else checkpoint.closed_until
    end, most = min(horizon, searched.last), min(checkpoint.closed.room, _CHUNK)
    until = repository.time_of_search(after, end, most) if after < end else None
    return None if until is None else range(after, until)


def close_some(repository: Repository, run: int, horizon: int) -> bool:
    """Adds the next few searches made up to `horizon` to the closed tallies. False if none."""
    checkpoint = checkpoints.load(repository, run)
    if (times := next_to_close(repository, checkpoint, horizon)) is None:
        return False
    searches = repository.searches_between(times.start, times.stop, checkpoint.position)
    fold = Fold(closed=True)
    fold.add([Change((), own) for own in searches if own[0].run == run], repository.votes)
    checkpoint.closed.add(fold.totals[run])
    checkpoint.closed_until = times.stop
    with repository.saving():
        repository.put_votes(fold.votes)
        checkpoints.save(repository, checkpoint.position, [checkpoint])
    return True


def _up_to_a_snapshot(events: list[Event], runs: dict[int, Checkpoint]) -> list[Event]:
    room = {run: checkpoint.so_far.room for run, checkpoint in runs.items()}
    for place, event in enumerate(events, 1):
        if isinstance(event, Search):
            room[event.run] -= 1
            if not room[event.run]:
                return events[:place]
    return events


def _changes(repository: Repository, events: Sequence[Event], cursor: int) -> list[Change]:
    added: dict[str, list[SearchEvent]] = {}
    for event in events:
        if isinstance(event, Search | FollowUp):
            added.setdefault(search_id(event), []).append(event)
    older = [search for search, new in added.items() if not isinstance(new[0], Search)]
    before = repository.events_of(older, until=cursor)
    return [
        Change(before[search], before[search] + new) if search in before else Change((), new)
        for search, new in added.items()
    ]


def _is_closed(change: Change, runs: dict[int, Checkpoint]) -> bool:
    search = search_of(change.after)
    until = runs[search.run].closed_until if search else None
    return bool(search and until and microseconds(search.time) <= until)
