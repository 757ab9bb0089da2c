"""Work on a whole log: exporting it, forgetting a user, and rebuilding the tallies."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime

from interleave.evidence.events import Control, FollowUp, Search
from interleave.evidence.fold import Fold, user_digest
from interleave.evidence.scoring import score_search
from interleave.statistics.tallies import Counts
from interleave.stores import checkpoints
from interleave.stores.admission import Batch, Steer
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.cursors import close_some, fold_some
from interleave.stores.store import Store

_LINES_AT_ONCE = 5000


def export(store: Store) -> Iterator[bytes]:
    """The log in short reads: one long read would keep SQLite from trimming its journal."""
    with store.reading() as repository:
        position, end = 0, repository.head().position
    while position < end:
        with store.reading() as repository:
            position, lines = repository.lines_after(position, min(_LINES_AT_ONCE, end - position))
        yield from lines


def forget_everywhere(location: str, user: str, clock: Callable[[], datetime]) -> dict[str, int]:
    """Forgets a user in each experiment of a store, those no longer in the config too."""
    with closing(Store(location, "", may_create=False)) as store, store.reading() as repository:
        names = repository.experiments()
    searches = {}
    for name in names:
        with closing(Store(location, name)) as store:
            searches[name] = forget(store, user, clock())
    return searches


def forget(store: Store, user: str, now: datetime) -> int:
    """Blanks a user's queries and gives them a random id. Returns how many searches they had."""
    alias = f"forgotten-{secrets.token_hex(8)}"
    with store.folding() as repository:
        found = repository.events_by(user_digest(user))
        searches = [event for event in found.values() if isinstance(event, Search)]
        cursor = checkpoints.load_cursor(repository) or 0
        counted = repository.events_of((search.id for search in searches), until=cursor)
        fold = Fold()
        for search in searches:
            if (events := counted[search.id]) and not search.repeats:
                follow_ups = [event for event in events if isinstance(event, FollowUp)]
                fold.add_queries(search, score_search(search, follow_ups).margins, -1)
            search.user, search.query = alias, ""
        with repository.saving():
            for position, event in found.items():
                repository.rewrite(position, event, user_digest(alias))
            repository.add_to_queries(fold.queries)
            repository.move_votes(user_digest(user), user_digest(alias))
    if found:
        with store.appending() as repository:
            batch = Batch(repository, store.experiment, now, [])
            batch.run(Steer(lambda state: [Control(action="forget", run=state.run)]))
            batch.save()
    store.purge()
    return len(searches)


def rebuild(store: Store, run: int) -> bool:
    """Recomputes all that is kept from the log. Returns whether the run's tallies were right."""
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
