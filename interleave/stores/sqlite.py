"""The default store: one SQLite file, shared by the workers of one machine."""

import fcntl
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from interleave.errors import InputError, UnavailableError

_SETTINGS = (
    "synchronous = FULL",
    "fullfsync = ON",  # macOS needs it to reach the disk
    "secure_delete = ON",  # a forgotten user leaves no bytes behind
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 4000",  # fewer would slow commits; more would lengthen the pause
)
_PASSING = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")


class SqliteFile:
    """Keeps every connection on one file, though the process change folder or a volume go."""

    def __init__(self, location: str | None) -> None:
        """Without a location, the database is in memory."""
        if location == "":
            raise InputError("store is empty: name a file")
        self._path = None if location is None else Path(location).expanduser().absolute()
        self._may_create = True

    def connect(self) -> "SqliteConnection":
        connection = SqliteConnection(self._path, self._may_create)
        self._may_create = False
        return connection


class _LockFile:
    """Processes queue on a file, as SQLite's own lock makes them poll, with long sleeps."""

    def __init__(self, store: Path | None, suffix: str) -> None:
        self._file = Path(f"{store}-{suffix}").open("ab") if store else None  # noqa: SIM115
        self._is_held = False

    def take(self, wait: bool = True) -> bool:
        if self._file:
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                return False
            self._is_held = True
        return True

    def release(self) -> None:
        if self._file and self._is_held:
            self._is_held = False
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        if self._file:
            self._file.close()


class SqliteConnection:
    """A file has one writer at a time, so a fold reads first and holds the lock only to save."""

    dialect: Mapping[str, str] = {"text": "TEXT", "bytes": "BLOB", "clustered": "WITHOUT ROWID"}

    def __init__(self, path: Path | None, may_create: bool) -> None:
        uri = f"{path.as_uri()}?mode={'rwc' if may_create else 'rw'}" if path else ":memory:"
        try:
            self._database = sqlite3.connect(
                uri, isolation_level=None, check_same_thread=False, cached_statements=512, uri=True
            )
            self._database.execute("PRAGMA schema_version")
            self._writing, self._folding = _LockFile(path, "lock"), _LockFile(path, "fold")
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_PASSING):
                raise _unavailable(error) from None
            raise InputError(f"cannot open the store {path}: {error}") from None
        try:
            self._configure()
        except BaseException:
            self.close()
            raise

    def _configure(self) -> None:
        if self.execute("PRAGMA journal_mode") != [("wal",)]:
            self._writing.take()
            self.execute("PRAGMA journal_mode = WAL")
            self._writing.release()
        for setting in _SETTINGS:
            self.execute(f"PRAGMA {setting}")

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise _unavailable(error) from None

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def begin(self, experiment: str) -> None:
        self._writing.take()
        self.execute("BEGIN IMMEDIATE")

    def begin_migration(self) -> None:
        self.begin("")

    def lock_tables(self, names: Sequence[str]) -> None:
        """The migration already holds the whole file."""

    def begin_fold(self, experiment: str, wait: bool) -> bool:
        return self._folding.take(wait)

    @contextmanager
    def saving(self) -> Iterator[None]:
        self.begin("")
        yield
        self.execute("COMMIT")
        self._writing.release()

    def commit(self) -> None:
        if self._database.in_transaction:
            self.execute("COMMIT")
        self._writing.release()
        self._folding.release()

    def rollback(self) -> None:
        with suppress(sqlite3.Error):
            self._database.rollback()
        self._writing.release()
        self._folding.release()

    def purge(self) -> None:
        self._writing.take()
        self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._writing.release()

    def close(self) -> None:
        self._database.close()
        self._writing.close()
        self._folding.close()


def _unavailable(error: Exception) -> UnavailableError:
    return UnavailableError(f"the store failed: {error}")
