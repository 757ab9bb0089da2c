"""The default store: one SQLite file, shared by the workers of one machine."""

import errno
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from interleave.errors import InputError, UnavailableError
from interleave.stores import files
from interleave.stores.connection import LOCK_TIMEOUT
from interleave.stores.files import LockFile
from interleave.stores.unallocated import MOST_PAGES, Unallocated

_SETTINGS = (
    "synchronous = FULL",
    "fullfsync = ON",  # macOS needs it to reach the disk
    "secure_delete = ON",  # what is deleted is overwritten
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 4000",  # fewer would slow commits; more would lengthen the pause
)
_PASSING = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")
_BUSY_MS = 5000
_PURGE_SECONDS = 5.0
_PAGES_PER_LOCK = 500


class SqliteFile:
    """Keeps every connection on one file, though the process change folder or a volume go."""

    def __init__(self, location: str | None, experiment: str, may_create: bool) -> None:
        """Without a location, the database is in memory."""
        if location == "":
            raise InputError("store is empty: name a file")
        self._path = None if location is None else Path(location).expanduser().resolve()
        self._experiment = experiment
        self._may_create = may_create
        self._inode: int | None = None

    def connect(self) -> "SqliteConnection":
        path = self._path
        try:
            if path:
                self._find(path)
            connection = SqliteConnection(path, self._experiment)
        except (sqlite3.Error, OSError) as error:
            is_passing = getattr(error, "sqlite_errorname", "").startswith(_PASSING)
            if is_passing or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise _unavailable(error) from None
            raise InputError(f"cannot open the store {path}: {error}") from None
        self._inode = files.inode(path) if path else None
        return connection

    def _find(self, path: Path) -> None:
        if self._inode is not None:
            # A journal and a database that do not belong together would corrupt each other.
            if files.inode(path) != self._inode:
                raise files.gone(path)
            journal, index = Path(f"{path}-wal"), Path(f"{path}-shm")
            if index.exists() and not journal.exists() and index.exists():  # as others may close
                raise files.gone(journal)
        elif self._may_create:
            files.create_private(path)
        elif not path.exists():
            raise InputError(f"there is no store at {path}")


class SqliteConnection:
    """A file has one writer at a time, so a fold reads first and holds the lock only to save."""

    dialect: Mapping[str, str] = {
        "text": "TEXT",
        "bytes": "BLOB",
        "clustered": "WITHOUT ROWID",
        "growing": "",
    }

    def __init__(self, path: Path | None, experiment: str) -> None:
        self._path = path
        with ExitStack() as opened:
            self._database = sqlite3.connect(
                f"{path.as_uri()}?mode=rw" if path else ":memory:",
                timeout=_BUSY_MS / 1000,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=512,
                uri=True,
            )
            opened.callback(self._database.close)
            self._database.execute("PRAGMA schema_version")
            if path:
                files.make_private(path)
            turn = f"fold-{zlib.crc32(experiment.encode()):08x}"
            self._writing = opened.enter_context(closing(LockFile(path, "lock")))
            self._folding = opened.enter_context(closing(LockFile(path, turn)))
            self._configure()
            self._watch = files.Watch(path) if path else None
            self._opened = opened.pop_all()

    def _configure(self) -> None:
        if self.execute("PRAGMA journal_mode") != [("wal",)]:
            self._writing.take_within(LOCK_TIMEOUT)
            self.execute("PRAGMA journal_mode = WAL")
            self._writing.release()
        for setting in _SETTINGS:
            self.execute(f"PRAGMA {setting}")
        self.execute("PRAGMA schema_version")  # the first read makes the journal's file

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise _unavailable(error) from None

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def begin(self) -> None:
        self._writing.take()
        self.execute("BEGIN IMMEDIATE")

    def begin_migration(self) -> None:
        self.begin()

    def lock_tables(self, names: Sequence[str]) -> None:
        """The migration already holds the whole file."""

    def begin_fold(self) -> bool:
        return self._folding.take(wait=False)

    def fold_activity(self) -> object:
        return self._folding.touched()

    @contextmanager
    def saving(self) -> Iterator[None]:
        self._writing.take_within(LOCK_TIMEOUT)
        self.execute("BEGIN IMMEDIATE")
        yield
        self._end_writing()
        self._folding.touch()

    def commit(self) -> None:
        if self._database.in_transaction:
            self._end_writing()
        self._folding.release()

    def _end_writing(self) -> None:
        self.execute("COMMIT")
        self._writing.release()
        if self._watch:
            self._watch.check()

    def rollback(self) -> None:
        with suppress(sqlite3.Error):
            self._database.rollback()
        self._writing.release()
        self._folding.release()

    def purge(self) -> None:
        if self._path is None:
            return
        [(size, pages, auto_vacuum)] = self.execute(
            "SELECT * FROM pragma_page_size, pragma_page_count, pragma_auto_vacuum"
        )
        with self._journal_empty():
            pass
        if auto_vacuum or pages > MOST_PAGES:
            raise UnavailableError(
                "the rows are changed, but the store is too large, or uses auto_vacuum, "
                "for its unused bytes to be cleared; run VACUUM on it"
            )
        try:
            unallocated = Unallocated(self._path, size)
            found = unallocated.find()
            while some := list(islice(found, _PAGES_PER_LOCK)):
                with self._journal_empty():
                    unallocated.clear(some)
                    # No connection may write a page back from its cache; a commit empties others'.
                    self.execute("PRAGMA shrink_memory")
                    self.execute("UPDATE interleave_format SET version = -version")
                    self.execute("UPDATE interleave_format SET version = -version")
        except OSError as error:
            raise _unavailable(error) from None

    @contextmanager
    def _journal_empty(self) -> Iterator[None]:
        """A transaction in which the database's own file is all there is.

        Tries briefly and often, as a checkpoint that waits for a reader holds up all writers.
        """
        deadline = time.monotonic() + _PURGE_SECONDS
        while True:
            self.execute("PRAGMA wal_checkpoint(PASSIVE)")  # most of the work needs no lock
            self._writing.take_within(LOCK_TIMEOUT)
            self.execute("PRAGMA busy_timeout = 20")
            self.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self.execute(f"PRAGMA busy_timeout = {_BUSY_MS}")
            self.execute("BEGIN IMMEDIATE")
            if not Path(f"{self._path}-wal").stat().st_size:
                break
            self._end_writing()
            if time.monotonic() > deadline:
                raise UnavailableError(
                    "the old rows are still in the store's files, as another reader has it open "
                    "(a backup, or a sqlite3 shell); try again once that has ended"
                )
            time.sleep(0.1)
        yield
        self._end_writing()

    def close(self) -> None:
        self._opened.close()


def _unavailable(error: Exception) -> UnavailableError:
    return UnavailableError(f"the store failed: {error}")
