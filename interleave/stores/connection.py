"""What a database's driver provides."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

LOCK_TIMEOUT = 10.0  # seconds that a fold waits for a holder that makes no progress


class Connection(Protocol):
    """To one experiment's part of a store. Raises UnavailableError whenever the database fails."""

    dialect: Mapping[str, str]  # how it spells the parts of the schema that differ

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]: ...

    def has_table(self, name: str) -> bool: ...

    def begin(self) -> None:
        """Waits for every other writer of the experiment's log, and for every outside lock."""

    def begin_migration(self) -> None:
        """Waits for every other migration."""

    def lock_tables(self, names: Sequence[str]) -> None:
        """Within a migration, keeps every other program from writing to them."""

    def begin_fold(self) -> bool:
        """Takes the experiment's turn to fold, if it is free. Appends go on meanwhile."""

    def fold_activity(self) -> object:
        """Changes as long as whoever has that turn gets on."""

    def saving(self) -> AbstractContextManager[None]:
        """Within a fold, the writes that must be made together."""

    def commit(self) -> None:
        """Ends what was begun, and returns once it is on disk."""

    def rollback(self) -> None: ...

    def purge(self) -> None:
        """Removes the copies of changed rows that the database still holds, or fails.

        Nothing can make PostgreSQL do so, which leaves them to its vacuum.
        """

    def close(self) -> None: ...
