"""Work on a whole log: exporting it, forgetting a user, and rebuilding the tallies."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime

import msgspec

from interleave.errors import UnavailableError
from interleave.evidence.events import Control, Search, user_digest
from interleave.statistics.tallies import Counts
from interleave.stores import checkpoints
from interleave.stores.admission import Batch, Steer
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.cursors import close_some, fold_some
from interleave.stores.renaming import rename
from interleave.stores.store import Store

_LINES_AT_ONCE = 1000


def export(store: Store) -> Iterator[bytes]:
    """The log in short reads: one long read would keep SQLite from trimming its journal."""
    with store.reading() as repository:
        position, end = 0, repository.head().position
    trimmed: set[int] = set()
    while position < end:
        with store.reading() as repository:
            first = repository.first_position(after=position) or end
            position = min(first + _LINES_AT_ONCE - 1, end)
            lines = repository.lines_between(first, position)
            # Retention may begin to drop a run's events while they are being read.
            runs = checkpoints.stored_runs(repository.base) - trimmed
        for run in sorted(runs):
            trim = Control(action="trim", experiment=store.experiment, run=run)
            yield msgspec.json.encode(trim) + b"\n"
        trimmed |= runs
        yield from lines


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
    with store.folding() as repository:
        found = rename(repository, user)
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


def rebuild(store: Store, run: int) -> bool:
    """Recomputes all that is kept from the log. Returns whether the run's tallies were right.

    It keeps the fold's turn, as another fold would go past the position that it compares at.
    """
    with store.folding() as repository:
        end = repository.head().position
        while fold_some(repository, end):
            pass
        before = checkpoints.load(repository, run)
        with repository.saving():
            repository.drop_tallies()
        while fold_some(repository, end) or close_some(repository, run, before.closed_until or 0):
            pass
        return _counted(checkpoints.load(repository, run)) == _counted(before)


def _counted(checkpoint: Checkpoint) -> list[Counts]:
    return [
        {key: value for key, value in series.totals.counts.items() if value}
        for series in (checkpoint.so_far, checkpoint.closed)
    ]
