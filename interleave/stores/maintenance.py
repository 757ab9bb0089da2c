"""Work on a whole log: exporting it, and rebuilding the tallies."""

from collections.abc import Iterator

import msgspec

from interleave.evidence.events import Control
from interleave.statistics.tallies import Counts
from interleave.stores import checkpoints
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.cursors import close_some, fold_some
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
