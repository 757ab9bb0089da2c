"""Finds and clears the stale copies of rows that a SQLite file holds in its unused bytes.

`secure_delete` overwrites a row where it is, but not where it was before a page was rearranged.
Only VACUUM would, and that stops all writers for as long as it takes to copy the store. Those bytes
are the "unallocated region" of a b-tree page in SQLite's file format.
"""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

# Up to here, no other kind of page can start with the byte that marks a b-tree's.
MOST_PAGES = 2**25 - 1

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}  # by that byte
_PAGES_AT_ONCE = 256


class Unallocated:
    def __init__(self, path: Path, page_size: int) -> None:
        self._file = _descriptor(path, path.stat().st_ino)
        self._size = page_size

    def find(self) -> Iterator[int]:
        """Where the pages that have any begin. The first page holds only the schema."""
        at, size = self._size, self._size
        while pages := os.pread(self._file, size * _PAGES_AT_ONCE, at):
            for start in range(0, len(pages) - size + 1, size):
                if _stale(pages[start : start + size]):
                    yield at + start
            at += len(pages)

    def clear(self, pages: Iterable[int]) -> None:
        """Only while the store is locked and its journal is empty."""
        for at in pages:
            if stale := _stale(os.pread(self._file, self._size, at)):
                os.pwrite(self._file, bytes(len(stale)), at + stale.start)
        os.fsync(self._file)


def _stale(page: bytes) -> range | None:
    """From the end of the cell pointers to the first cell, unless that is all zeros."""
    if not page or page[0] not in _HEADER_BYTES:
        return None
    start = _HEADER_BYTES[page[0]] + 2 * int.from_bytes(page[3:5])
    end = int.from_bytes(page[5:7]) or 65536
    is_stale = start < end <= len(page) and page[start:end] != bytes(end - start)
    return range(start, end) if is_stale else None


@cache
def _descriptor(path: Path, inode: int) -> int:
    """Never closed, as that would drop the locks that SQLite holds in this process."""
    return os.open(path, os.O_RDWR)
