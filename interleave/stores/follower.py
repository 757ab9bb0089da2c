"""Follows the log by a cursor, and folds it into the tallies in bulk. No request waits for it."""

import logging
import threading
from collections.abc import Sequence

from interleave.errors import UnavailableError
from interleave.evidence.events import Event, FollowUp, Search, SearchEvent, search_id
from interleave.evidence.fold import Change, Fold
from interleave.stores import checkpoints
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.repository import Repository
from interleave.stores.store import Store

_CHUNK = 2000  # events
_MOST_LAG = 1000


class Follower:
    def __init__(self, store: Store, in_step: bool) -> None:
        """`in_step` makes each request wait for the fold after all, so that a seed repeats."""
        self._store = store
        self._in_step = in_step
        self._thread: threading.Thread | None = None
        self._due = 1
        self.recent = Checkpoint(0)  # for the policy; only ever swapped

    def notice(self, position: int, run: int, timeout: float) -> None:
        """Is told where the log now ends. A policy loses little by lagging 1% of the traffic."""
        if position < self._due and run == self.recent.run:
            return
        self._due = position + self._lag()
        if self._store.in_memory:
            self._follow(run)
        elif not (self._thread and self._thread.is_alive()):
            thread = threading.Thread(None, self._follow, "interleave-fold", [run], daemon=True)
            thread.start()
            self._thread = thread
            if self._in_step:
                thread.join(timeout)

    def catch_up(self, run: int) -> Checkpoint:
        """The run's tallies, with every event that any server has acknowledged by now."""
        with self._store.reading() as repository:
            end, checkpoint = repository.head().position, checkpoints.load(repository, run)
        while checkpoint.position < end:
            with self._store.folding() as repository:
                fold_some(repository, end)
                checkpoint = checkpoints.load(repository, run)
        return checkpoint

    def close(self, timeout: float) -> None:
        if self._thread:
            self._thread.join(timeout)

    def _lag(self) -> int:
        recent = self.recent
        return max(1, min(recent.searches // 100, _MOST_LAG), len(recent.counts) // 50)

    def _follow(self, run: int) -> None:
        try:
            is_behind = True
            while is_behind:
                with self._store.folding_if_free() as repository:
                    # Another server may be at it, or have just been.
                    is_behind = bool(repository and fold_some(repository, least=self._lag() // 2))
                with self._store.reading() as repository:
                    self.recent = checkpoints.load(repository, run)
        except UnavailableError as error:
            logging.getLogger("interleave").debug("the fold will try again: %s", error)


def fold_some(repository: Repository, end: int | None = None, least: int = 0) -> bool:
    """Folds the next events, if there are `least` of them. Tells whether it left many behind."""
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
    fold = Fold()
    fold.add(_changes(repository, events, cursor), repository.votes)
    for run, counts in fold.counts.items():
        totals = runs[run].counts
        for key, amount in counts.items():
            totals[key] = totals.get(key, 0) + amount
    with repository.saving():
        repository.put_votes(fold.votes)
        repository.add_to_queries(fold.queries)
        checkpoints.save(repository, cursor + len(events), list(runs.values()))
    return len(events) < waiting


def _up_to_a_snapshot(events: list[Event], runs: dict[int, Checkpoint]) -> list[Event]:
    """Counts the searches, and stops where the charts want their next point."""
    for place, event in enumerate(events, 1):
        if isinstance(event, Search):
            run = runs[event.run]
            run.searches += 1
            run.started, run.latest = run.started or event.time, event.time
            if run.searches >= run.next_snapshot:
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
        Change(before.get(search, ()), before.get(search, []) + new)
        for search, new in added.items()
    ]
