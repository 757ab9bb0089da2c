"""Takes users out of the tallies, when the fold comes to the control that excludes them."""

from collections.abc import Collection, Iterable, Sequence

from interleave.evidence.events import Control, Event, Search, SearchEvent, search_of, user_digest
from interleave.evidence.fold import Change, Fold, count_stored_votes
from interleave.statistics.calendar import Calendar
from interleave.statistics.tallies import Totals, add_counts
from interleave.stores import checkpoints
from interleave.stores.checkpoints import Checkpoint, Series
from interleave.stores.repository import Repository

_SECOND = 1_000_000


def is_exclusion(event: Event) -> bool:
    return isinstance(event, Control) and event.action == "exclude"


def is_left_out(events: Sequence[SearchEvent], excluded: Collection[bytes]) -> bool:
    """Whether these are the events of a search by one of the `excluded`."""
    search = search_of(events) if excluded else None
    return bool(search and search.user and user_digest(search.user) in excluded)


def exclude(repository: Repository, names: Iterable[str], cursor: int, until: int) -> None:
    """Moves the cursor past the controls that name these users."""
    excluded = repository.excluded()
    users = set(map(user_digest, names)) - excluded
    found = (
        event.id
        for user in users
        for position, event in repository.events_by(user).items()
        if position <= cursor and isinstance(event, Search)
    )
    searches = list(repository.events_of(found, until=cursor).values())
    runs, base = checkpoints.load_all(repository), repository.base
    base_runs = checkpoints.load_all(base)

    # Their searches are folded again, on top of the votes that their dropped ones left.
    so_far, closed = Fold(), Fold(closed=True)
    so_far.add((Change((), own) for own in searches), base.votes)
    closed.add((Change((), own) for own in searches if _is_closed(own, runs)), base.votes)
    votes = {key: vote for user in users for key, vote in base.votes_by(user).items()}
    excluded |= users
    for run, checkpoint in runs.items():
        for fold, series in ((so_far, checkpoint.so_far), (closed, checkpoint.closed)):
            gone = fold.totals[run]
            if run in base_runs:
                kept = base_runs[run].closed if fold is closed else base_runs[run].so_far
                counts = count_stored_votes(votes, run, kept.totals.searched, fold is closed)
                kept.remove(Totals(counts))
                add_counts(gone.counts, counts)
            series.remove(gone)
            _Calendars(repository, checkpoint, excluded).shrink(series, gone)

    with repository.saving():
        repository.margins.add({key: (-n, -by) for key, (n, by) in so_far.queries.items()})
        for user in users:
            repository.take_votes(user)
            base.take_votes(user)
        repository.put_excluded(users)
        if votes:
            checkpoints.save(base, checkpoints.load_cursor(base) or 0, list(base_runs.values()))
        checkpoints.save(repository, until, list(runs.values()))


def _is_closed(events: Sequence[SearchEvent], runs: dict[int, Checkpoint]) -> bool:
    search = search_of(events)
    return bool(search and runs[search.run].has_closed(search))


class _Calendars:
    """Finds a day's first and last search anew, where that was an excluded one."""

    def __init__(
        self, repository: Repository, checkpoint: Checkpoint, excluded: Collection[bytes]
    ) -> None:
        self._repository = repository
        self._checkpoint = checkpoint
        self._excluded = excluded

    def shrink(self, series: Series, gone: Totals) -> None:
        for name in ("searched", "answered"):
            calendar: Calendar = getattr(series.totals, name)
            for day, removed in getattr(gone, name).items():
                if left := calendar.get(day):
                    _, first, last = left
                    if removed.first == first:
                        first = self._nearest(name, first, last)
                    if removed.last == last:
                        last = self._nearest(name, last, first)
                    calendar[day] = left._replace(first=first, last=last)

    def _nearest(self, name: str, start: int, limit: int) -> int:
        """The time nearest to `start` that the calendar `name` still has, up to `limit`."""
        reach, run = _SECOND, self._checkpoint.run
        while True:
            edge = max(start - reach, min(start + reach, limit))
            after, until = min(start, edge) - 1, max(start, edge)
            near = self._repository.searches_between(after, until, self._checkpoint.position)
            fold = Fold()
            fold.add(Change((), own) for own in near if not is_left_out(own, self._excluded))
            for day in getattr(fold.totals[run], name).values():
                return int(day.first if start < limit else day.last)
            if edge == limit:
                return limit  # the day's other searches have been dropped
            start, reach = edge, min(2 * reach, 600 * _SECOND)
