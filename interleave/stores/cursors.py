"""The two cursors that fold the log: one at its end, and one an attribution window behind."""

from collections.abc import Iterable, Mapping
from itertools import groupby

from interleave.evidence.events import (
    Control,
    Event,
    FollowUp,
    Search,
    SearchEvent,
    search_id,
)
from interleave.evidence.fold import Change
from interleave.statistics.calendar import extent
from interleave.stores import checkpoints
from interleave.stores.attribution import Attribution
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.exclusion import exclude, joined_to_excluded
from interleave.stores.people import People
from interleave.stores.recounting import Folds, is_left_out, recount
from interleave.stores.repository import Repository

_CHUNK = 2000  # events, or searches
_PEOPLE = 400  # conversions and identities, each of which writes to several scattered pages


def fold_some(repository: Repository, end: int | None = None, least: int = 0) -> bool:
    """Folds the next events, if there are `least` of them. Tells whether it left some behind."""
    cursor = find_cursor(repository)
    end = repository.head().position if end is None else end
    if end - cursor < max(least, 1):
        return False
    until = end
    if end - cursor > _PEOPLE:  # searches wait while a step is saved
        until = min(end, repository.nth_about_people(cursor, _CHUNK, _PEOPLE))
    runs = checkpoints.ByRun(repository)
    # Exclusions are a step of their own.
    stretches = groupby(repository.numbered_events(cursor, until, _CHUNK), _is_exclusion)
    excludes, stretch = next(stretches, (False, iter(())))
    events, excluded = up_to_a_snapshot(stretch, runs), repository.excluded()
    if excludes:
        users = [each.user for each in events.values() if isinstance(each, Control) and each.user]
        exclude(repository, users, cursor, max(events))
        return max(events) < end
    if joining := joined_to_excluded(events.values(), excluded):
        exclude(repository, joining, cursor, cursor)
        return True
    reached, people = max(events, default=end), People(repository)
    changes = _changes(repository, events.values(), cursor)
    step = Attribution(people, events, changes, cursor, excluded)
    changes = [change for change in step.changes if not is_left_out(change.after, excluded)]
    so_far, closed = folds = Folds.of(repository, changes, step.people, runs)
    folds.add_to(runs)
    stale = recount(step, folds, runs, excluded, reached) if step.recounted else ()
    with repository.saving():
        repository.put_votes(so_far.votes | closed.votes)
        repository.delete_votes(stale)
        repository.query_sums.add(so_far.queries)
        people.save()
        if step.feed:
            checkpoints.save_feed(repository, step.feed)
        checkpoints.save(repository, reached, runs.values())
    return reached < end


def find_cursor(repository: Repository) -> int:
    """A new log has none, nor has one whose tallies were dropped to be counted again."""
    cursor = checkpoints.load_cursor(repository)
    if cursor is None:
        checkpoints.start_over(repository)
    return cursor or 0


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
    return close_next(repository, checkpoints.load(repository, run), horizon)


def close_next(repository: Repository, checkpoint: Checkpoint, horizon: int) -> bool:
    """As `close_some`, for a checkpoint that was loaded during this turn at the fold."""
    run = checkpoint.run
    if (times := next_to_close(repository, checkpoint, horizon)) is None:
        return False
    searches = repository.searches_between(times.start, times.stop, checkpoint.position)
    fold, people = Folds.begin(repository).closed, People(repository)
    excluded = repository.excluded()
    counted = people.all_as_counted(
        [own for own in searches if own[0].run == run and not is_left_out(own, excluded)]
    )
    fold.add([Change((), own) for own in counted], repository.votes, people.unchanged(counted))
    checkpoint.closed.add(fold.totals[run])
    checkpoint.closed_until = times.stop
    with repository.saving():
        repository.put_votes(fold.votes)
        checkpoints.save(repository, checkpoint.position, [checkpoint])
    return True


def up_to_a_snapshot(
    events: Iterable[tuple[int, Event]], runs: Mapping[int, Checkpoint]
) -> dict[int, Event]:
    """By position, as far as the search at which a run's charts want their next point."""
    taken: dict[int, Event] = {}
    room: dict[int, int] = {}
    for position, event in events:
        taken[position] = event
        if event.run not in room:
            room[event.run] = runs[event.run].so_far.room
        room[event.run] -= type(event) is Search
        if not room[event.run]:
            break
    return taken


def _is_exclusion(numbered: tuple[int, Event]) -> bool:
    return isinstance(event := numbered[1], Control) and event.action == "exclude"


def _changes(repository: Repository, events: Iterable[Event], cursor: int) -> list[Change]:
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
