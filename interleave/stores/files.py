"""The files of a SQLite store: who may read them, whether they are still there, and their locks.

Nothing but SQLite may close a descriptor of the database: that drops the whole process's locks.
"""

import fcntl
import os
import stat
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from interleave.errors import UnavailableError

_SETTLED = 2.0  # seconds; a folder's time is too coarse to tell of changes closer than this
_creating = threading.Lock()


def create_private(path: Path) -> None:
    with _creating, suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


def make_private(path: Path) -> None:
    """Shuts others out of a store of ours. A group stays if it may write, or was chosen."""
    for file in (path, *(Path(f"{path}-{suffix}") for suffix in ("wal", "shm", "lock"))):
        with suppress(OSError):  # it is not there, or its file system has no modes
            found = file.stat()
            if found.st_uid == os.geteuid() and found.st_mode & stat.S_IROTH:
                is_shared = found.st_mode & stat.S_IWGRP or found.st_gid != os.getegid()
                file.chmod(found.st_mode & (0o770 if is_shared else 0o700))


class Watch:
    """SQLite goes on writing to files that were deleted or replaced, and says nothing."""

    def __init__(self, path: Path) -> None:
        self._folder = str(path.parent)
        self._inodes = {file: inode(file) for file in (path, Path(f"{path}-wal"))}
        self._seen: tuple[int, int] | None = None

    def check(self) -> None:
        """Costs one system call while nothing in the folder comes or goes."""
        seen = None
        with suppress(OSError):
            folder = os.stat(self._folder)  # noqa: PTH116
            if (folder.st_ino, folder.st_mtime_ns) == self._seen:
                return
            if time.time() - folder.st_mtime > _SETTLED:
                seen = folder.st_ino, folder.st_mtime_ns
        for file, opened in self._inodes.items():
            if inode(file) != opened:
                raise gone(file)
        self._seen = seen


def inode(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except OSError:
        return None


def gone(file: Path) -> UnavailableError:
    return UnavailableError(f"{file} was deleted or replaced while in use; put it back, or restart")


class LockFile:
    """Processes queue on a file, as SQLite's own lock makes them poll, with long sleeps."""

    def __init__(self, store: Path | None, suffix: str) -> None:
        self._file = _open_beside(store, suffix) if store else None
        self._is_held = False

    def take(self, wait: bool = True) -> bool:
        if self._file:
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                return False
            self._is_held = True
        return True

    def take_within(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.take(wait=False):
            if time.monotonic() > deadline:
                raise UnavailableError(f"the store stayed locked for {seconds:g} s")
            time.sleep(0.0005)

    def touch(self) -> None:
        if self._file:
            os.utime(self._file.fileno())

    def touched(self) -> int:
        return os.fstat(self._file.fileno()).st_mtime_ns if self._file else 0

    def release(self) -> None:
        if self._file and self._is_held:
            self._is_held = False
            fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        if self._file:
            self._file.close()


def _open_beside(store: Path, suffix: str) -> BinaryIO:
    """With the store's own mode and owner, as SQLite does, so a run as root locks nobody out."""
    file, like = Path(f"{store}-{suffix}"), store.stat()
    with suppress(FileExistsError):
        file.touch(0o600, exist_ok=False)
        with suppress(OSError):
            file.chmod(stat.S_IMODE(like.st_mode))
            os.chown(file, like.st_uid if os.geteuid() == 0 else -1, like.st_gid)
    return file.open("ab")
