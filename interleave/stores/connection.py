"""What a database's driver provides."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Connection(Protocol):
    """Raises UnavailableError whenever the database fails."""

    dialect: Mapping[str, str]  # how it spells the parts of the schema that differ

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]: ...

    def has_table(self, name: str) -> bool: ...

    def begin(self, experiment: str) -> None:
        """Waits for every other writer of the experiment's log, on any server."""

    def begin_migration(self) -> None:
        """Waits for every other migration."""

    def lock_tables(self, names: Sequence[str]) -> None:
        """Within a migration, keeps every other program from writing to them."""

    def begin_fold(self, experiment: str, wait: bool) -> bool:
        """Takes the experiment's turn to fold, if it is free in time. Appends go on meanwhile."""

    def saving(self) -> AbstractContextManager[None]:
        """Within a fold, the writes that must be made together."""

    def commit(self) -> None:
        """Ends what was begun, and returns once it is on disk."""

    def rollback(self) -> None: ...

    def purge(self) -> None:
        """Removes the copies of changed rows that the database still holds, where it can."""

    def close(self) -> None: ...
