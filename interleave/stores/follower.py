"""Moves the cursors: in a thread of its own as traffic comes, and at once for a report."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from interleave.errors import CatchingUpError, UnavailableError
from interleave.evidence.events import Setup
from interleave.statistics.calendar import WRONG_CLOCK, microseconds
from interleave.stores import checkpoints
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.cursors import close_next, fold_some, next_to_close
from interleave.stores.repository import Repository
from interleave.stores.retention import drop_some
from interleave.stores.store import Store

_LEAST_LAG, _MOST_LAG = 8, 1000  # events
_ABANDONED = 20_000  # events; so many waiting show that no other process is folding them
_ALIVE_SECONDS = 5.0  # unless the cursor has moved this lately, as after a large import
_REPORT_SECONDS = 8.0  # less than the service gives any request
_DROPS = 10  # steps of retention between two folds
_MINUTE = 60_000_000


class Follower:
    def __init__(
        self,
        store: Store,
        clock: Callable[[], datetime],
        review: Callable[[Checkpoint], object],
        in_step: bool,
    ) -> None:
        """`in_step` makes each request wait for the fold after all, so that a seed repeats."""
        self._store = store
        self._clock = clock
        self._review = review
        self._in_step = in_step
        self._thread: threading.Thread | None = None
        self._due = 1
        self._noticed: datetime | None = None
        self._followed = self._trimmed = 0
        self._others_moved = -_ALIVE_SECONDS
        self.is_standby = False  # whether another process folds, and this one only reads
        self.recent = Checkpoint(0)  # for the policy; only ever swapped

    def notice(self, position: int, now: datetime, setup: Setup, timeout: float) -> None:
        """Is told where the log ends. A policy loses little by lagging 1% of the traffic."""
        # It takes two requests to move the time, so that one from a wrong clock cannot.
        times = sorted((self._noticed or now, now))
        is_first, self._noticed = self._noticed is None, now
        earlier = microseconds(times[0])
        is_fresh = abs(earlier - self._followed) < _MINUTE and setup.run == self.recent.run
        if (position < self._due and is_fresh) or (self._thread and self._thread.is_alive()):
            return
        self._due, self._followed = position + self._lag(), earlier
        window = setup.rules.window
        horizons, least = (earlier - window, microseconds(times[1]) - window), self._lag() // 2
        if self.is_standby and not self._store.in_memory:
            horizons, least = (horizons[0] - _MINUTE, horizons[1]), _ABANDONED
        elif not is_fresh:
            least = 0
        arguments = setup, None if is_first else horizons, least
        if self._store.in_memory:
            self._follow(*arguments)
            return
        thread = threading.Thread(None, self._follow, "interleave-fold", arguments, daemon=True)
        thread.start()
        self._thread = thread
        if self._in_step:
            thread.join(timeout)

    def catch_up(self, setup: Setup) -> Checkpoint:
        """The run's tallies, with every event that any server had acknowledged by the call."""
        now = microseconds(self._clock())
        horizon = now - setup.rules.window
        wait, end = self._store.waiter_for_fold(), None
        deadline = time.monotonic() + _REPORT_SECONDS
        while True:
            with self._store.reading() as repository:
                end = repository.head().position if end is None else end
                found = checkpoints.load(repository, setup.run)
                if not (
                    found.position < end
                    or _closed_too_soon(found, horizon)
                    or next_to_close(repository, found, found.horizon(setup.rules, now)) is not None
                ):
                    return found
            if time.monotonic() > deadline:
                deadline = math.inf
                self._tell_of_backlog(found, end)
            with self._store.folding_if_free() as repository:
                if repository:
                    _reopen(repository, checkpoints.load(repository, setup.run), horizon)
                    if not fold_some(repository, end):
                        found = checkpoints.load(repository, setup.run)
                        close_next(repository, found, found.horizon(setup.rules, now))
                    continue
            wait()

    def read(self, run: int) -> None:
        """Takes the tallies as far as they have been folded."""
        with self._store.reading() as repository:
            self.recent = checkpoints.load(repository, run)

    def trim(self, setup: Setup, now: int) -> None:
        """Drops some of the events that are past `retention_days`."""
        if not setup.retention_days or abs(now - self._trimmed) < _MINUTE:
            return
        for _ in range(_DROPS):
            with self._store.folding_if_free() as repository:
                if not (repository and drop_some(repository, now)):
                    self._trimmed = now if repository else 0
                    return

    def close(self, timeout: float) -> None:
        if self._thread:
            self._thread.join(timeout)

    def _tell_of_backlog(self, found: Checkpoint, end: int) -> None:
        """A worker has other requests to answer. A program is better off waiting."""
        left = f"{end - found.position:,} events" if found.position < end else "closed windows"
        backlog = f"the tallies of {self._store.experiment!r} have {left} left to count"
        if self.is_standby and not self._store.in_memory:
            raise CatchingUpError(f"{backlog}, as after an import or a rebuild; try again soon")
        logging.getLogger("interleave").warning("%s; waiting for that", backlog)

    def _lag(self) -> int:
        series = self.recent.so_far
        share = min(series.searches // 100, _MOST_LAG)
        return max(_LEAST_LAG, share, len(series.totals.counts) // 50)

    def _is_in_hand(self) -> bool:
        """Whether this is a standby, and another process has just been seen to fold."""
        if not (self.is_standby and self.recent.run) or self._store.in_memory:
            return False
        with self._store.reading() as repository:
            if checkpoints.load_cursor(repository) != self.recent.position:
                self._others_moved = time.monotonic()
        return time.monotonic() < self._others_moved + _ALIVE_SECONDS

    def _follow(self, setup: Setup, horizons: tuple[int, int] | None, least: int) -> None:
        run = setup.run
        try:
            is_behind, is_ours = not self._is_in_hand(), True
            while is_behind:
                with self._store.folding_if_free() as repository:
                    # Another server may be at it, or have just been.
                    is_ours = repository is not None
                    is_behind = bool(repository and _advance(repository, setup, horizons, least))
            self.read(run)
            if is_ours and horizons:
                self._review(self.recent)
                if not self.is_standby or self._store.in_memory:
                    self.trim(setup, horizons[0] + setup.rules.window)
        except UnavailableError as error:
            logging.getLogger("interleave").debug("the fold will try again: %s", error)


@contextmanager
def despite_outage() -> Iterator[None]:
    """A store that is full must still give up its log. One that is only behind is no outage."""
    try:
        yield
    except UnavailableError as error:
        if isinstance(error, CatchingUpError):
            raise


def _advance(
    repository: Repository, setup: Setup, horizons: tuple[int, int] | None, least: int
) -> bool:
    if fold_some(repository, least=least):
        return True
    if horizons is None:
        return False
    found = checkpoints.load(repository, setup.run)
    horizon = found.horizon(setup.rules, horizons[0] + setup.rules.window)
    return _reopen(repository, found, horizons[1]) or close_next(repository, found, horizon)


def _closed_too_soon(checkpoint: Checkpoint, horizon: int) -> bool:
    return (checkpoint.closed_until or horizon) > horizon + WRONG_CLOCK


def _reopen(repository: Repository, checkpoint: Checkpoint, horizon: int) -> bool:
    """Windows that a clock closed while it was far ahead can only be opened by counting again."""
    if is_due := _closed_too_soon(checkpoint, horizon):
        with repository.saving():
            repository.drop_tallies()
    return is_due
