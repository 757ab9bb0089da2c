"""The tallies as of some position in the log, so that nothing need read the log again."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec import Struct

from interleave.statistics.tallies import Counts
from interleave.stores.repository import Repository

_CURSOR = "cursor"


class Checkpoint(Struct):
    """Of one run."""

    run: int
    position: int = 0  # the events up to here are counted
    counts: Counts = {}
    started: datetime | None = None  # the times of the first and the latest search
    latest: datetime | None = None
    searches: int = 0
    next_snapshot: int = 10  # in searches


_decode = msgspec.msgpack.Decoder(Checkpoint).decode
_decode_snapshot = msgspec.msgpack.Decoder(tuple[datetime, Counts]).decode


def load_cursor(repository: Repository) -> int | None:
    """The position that the fold has reached, or None if it has yet to begin."""
    stored = repository.get(_CURSOR)
    return int(stored[_CURSOR]) if stored else None


def load(repository: Repository, run: int) -> Checkpoint:
    stored = repository.get(_CURSOR, key := f"tallies/{run}")
    checkpoint = _decode(stored[key]) if key in stored else Checkpoint(run)
    checkpoint.position = int(stored.get(_CURSOR, 0))
    return checkpoint


def save(repository: Repository, cursor: int, checkpoints: list[Checkpoint]) -> None:
    records = {_CURSOR: b"%d" % cursor}
    for checkpoint in checkpoints:
        if checkpoint.searches >= checkpoint.next_snapshot:
            # Snapshots, for the charts, come ever further apart.
            checkpoint.next_snapshot = checkpoint.searches + max(10, checkpoint.searches // 10)
            key = f"history/{checkpoint.run}/{checkpoint.searches:015}"
            records[key] = msgspec.msgpack.encode((checkpoint.latest, _charted(checkpoint.counts)))
        records[f"tallies/{checkpoint.run}"] = msgspec.msgpack.encode(checkpoint)
    repository.put(records)


def snapshots(repository: Repository, run: int) -> Iterator[tuple[datetime, Counts]]:
    return map(_decode_snapshot, repository.get_all(f"history/{run}/"))


def _charted(counts: Counts) -> Counts:
    return {
        (statistic, a, b, topic, segment): value
        for (statistic, a, b, topic, segment), value in counts.items()
        if not (segment or topic.startswith(":"))
    }
