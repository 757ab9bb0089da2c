"""Copies a SQLite store that is in use. It migrates nothing, so it may come before an upgrade."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from interleave.disk import flush
from interleave.errors import InputError, UnavailableError
from interleave.stores.store import is_url


def back_up(location: str, target: Path) -> None:
    """`target` appears only once the copy is whole, checked and on disk."""
    if is_url(location):
        raise InputError(
            "back up a PostgreSQL store with its own tool: "
            "pg_dump --format=custom --table='interleave_*' --file=FILE URL"
        )
    store = Path(location)
    if not store.is_file():
        raise InputError(f"there is no store at {store}")
    if target.exists():
        raise InputError(f"{target} is already there; name a new file")
    if not target.parent.is_dir():
        raise InputError(f"there is no folder {target.parent}")
    with TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as folder:
        copy = Path(folder, "copy").absolute()
        copy.touch(0o600)
        try:
            _copy(store, copy)
        except sqlite3.Error as error:
            raise UnavailableError(f"the backup of {store} failed: {error}") from None
        flush(copy)
        copy.rename(target)
    flush(target.parent)


def _copy(store: Path, copy: Path) -> None:
    # One read of one snapshot. The shell's `.backup` goes in steps, and starts anew at each write.
    with closing(sqlite3.connect(f"{store.absolute().as_uri()}?mode=rw", uri=True)) as database:
        database.execute("SELECT version FROM interleave_format").fetchall()
        database.execute("VACUUM INTO ?", (str(copy),))
    with closing(sqlite3.connect(copy)) as database:
        [(finding,)] = database.execute("PRAGMA integrity_check(1)")
    if finding != "ok":
        raise sqlite3.DatabaseError(finding)
