"""Counts some people from nothing, so that all they add to the tallies can be taken out or in."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from interleave.evidence.conversions import Converted
from interleave.evidence.events import SearchEvent, search_of, user_digest
from interleave.evidence.fold import Change, Fold
from interleave.statistics.calendar import Calendar
from interleave.statistics.tallies import Totals
from interleave.stores.attribution import Attribution
from interleave.stores.checkpoints import Checkpoint, Series
from interleave.stores.log import SEARCHES_AT_ONCE
from interleave.stores.people import People
from interleave.stores.repository import Repository
from interleave.stores.state import read_state

_SECOND = 1_000_000


class Folds(NamedTuple):
    """What some events change in the tallies so far, and in those of closed windows."""

    so_far: Fold
    closed: Fold

    @classmethod
    def begin(cls, repository: Repository) -> "Folds":
        so_far = Fold(tests=read_state(repository.head().state).tests)
        return cls(so_far, so_far.trailing())

    @classmethod
    def of(
        cls,
        repository: Repository,
        changes: Iterable[Change],
        orders: Mapping[str, Converted],
        runs: Mapping[int, Checkpoint],
    ) -> "Folds":
        so_far, closed = folds = cls.begin(repository)
        ended: list[Change] = []
        ongoing: list[Change] = []
        for change in changes:
            (ended if is_closed(change.after, runs) else ongoing).append(change)
        ended = so_far.add_closed(closed, ended, repository.votes)
        so_far.add(ongoing + ended, repository.votes, orders)
        closed.add(ended, repository.votes, orders)
        return folds

    def add_to(self, runs: Mapping[int, Checkpoint]) -> None:
        for run in {*self.so_far.totals, *self.closed.totals}:
            runs[run].so_far.add(self.so_far.totals[run])
            runs[run].closed.add(self.closed.totals[run])


def recount(
    step: Attribution,
    unsaved: Folds,
    runs: Mapping[int, Checkpoint],
    excluded: Collection[bytes],
    reached: int,
) -> Collection[bytes]:
    """Puts new votes and sums by query into `unsaved`. Gives the keys of votes that are gone."""
    users, (before, after) = step.ids_to_recount(), step.searches_to_recount()
    old = count_afresh(step.before, users, before, runs)
    new = count_afresh(step.after, users, after, runs)
    new.add_to(runs)
    for run in {*old.so_far.totals, *old.closed.totals}:
        remover = Remover(step.after, excluded, run, reached)
        remover.remove(runs[run].so_far, old.so_far.totals[run])
        remover.remove(runs[run].closed, old.closed.totals[run])
    for fold, sign in ((old.so_far, -1), (new.so_far, 1)):
        for key, (searches, margin) in fold.queries.items():
            unsaved.so_far.queries[key][0] += sign * searches
            unsaved.so_far.queries[key][1] += sign * margin
    votes = new.so_far.votes | new.closed.votes
    unsaved.so_far.votes |= votes
    return (old.so_far.votes | old.closed.votes).keys() - votes.keys()


def count_afresh(
    people: People,
    users: Iterable[str],
    searches: Iterable[Sequence[SearchEvent]],
    runs: Mapping[int, Checkpoint],
) -> Folds:
    """Folds all that these users have in the log, on top of the votes that the rest left."""
    orders = {user: Converted((), own) for user in users if (own := people.orders_of(user))}
    folds, votes = Folds.begin(people.repository), people.repository.base.votes
    changes = (Change((), own) for own in searches)
    while (some := list(islice(changes, SEARCHES_AT_ONCE))) or orders:
        known = people.unchanged(change.after for change in some) | orders
        folds.so_far.add(some, votes, known)
        folds.closed.add((each for each in some if is_closed(each.after, runs)), votes, known)
        orders = {}
    return folds


def is_closed(events: Sequence[SearchEvent], runs: Mapping[int, Checkpoint]) -> bool:
    search = search_of(events)
    return bool(search and runs[search.run].has_closed(search))


def is_left_out(events: Sequence[SearchEvent], excluded: Collection[bytes]) -> bool:
    """Whether these are the events of a search by one of the `excluded`."""
    search = search_of(events) if excluded else None
    return bool(search and search.user and user_digest(search.user) in excluded)


class Remover(NamedTuple):
    """Takes totals out of a run's tallies, and finds a day's first and last search anew."""

    people: People
    excluded: Collection[bytes]
    run: int
    position: int  # up to which the tallies count the log

    def remove(self, series: Series, gone: Totals) -> None:
        series.remove(gone)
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
        reach, people = _SECOND, self.people
        while True:
            edge = max(start - reach, min(start + reach, limit))
            after, until = min(start, edge) - 1, max(start, edge)
            near = people.repository.searches_between(after, until, self.position)
            fold = Fold()
            counted = people.all_as_counted(near)
            fold.add(Change((), own) for own in counted if not is_left_out(own, self.excluded))
            for day in getattr(fold.totals[self.run], name).values():
                return int(day.first if start < limit else day.last)
            if edge == limit:
                return limit  # the day's other searches have been dropped
            start, reach = edge, min(2 * reach, 600 * _SECOND)
