"""Runs statements on one experiment's rows, many rows at a time to spare round trips."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from interleave.stores.connection import Connection

BASE = "\x1fbase"  # ends the name under which an experiment's base is kept
NO_LIMIT = 2**62
SUMS_AT_ONCE = 5000  # dropped or copied in one transaction

_ROWS_PER_STATEMENT = 512
_UNION = 16
_ANY_SIZE_BELOW = 16


class Statements:
    def __init__(self, connection: Connection, experiment: str) -> None:
        self._execute = connection.execute
        self._connection = connection
        self._experiment = experiment

    def _insert(self, table: str, rows: Iterable[Sequence[Any]], on_conflict: str = "") -> None:
        for part in _parts([(self._experiment, *row) for row in rows]):
            values = ",".join([_marks(len(part[0]))] * len(part))
            self._execute(f"INSERT INTO {table} VALUES {values} {on_conflict}", [*chain(*part)])

    def _among(self, statement: str, keys: Iterable[object], *values: object) -> list[Any]:
        rows = []
        for part in _parts(list(keys)):
            rows += self._execute(f"{statement} IN {_marks(len(part))}", (*values, *part))
        return rows

    def _for_each(self, select: str, values: Sequence[Sequence[object]]) -> list[Any]:
        """As a union, since a planner that is given a join of ranges may scan the whole table."""
        rows, at = [], 0
        while at < len(values):
            size = _UNION if len(values) - at >= _UNION else 1
            union = " UNION ALL ".join([select] * size)
            rows += self._execute(union, [*chain(*values[at : at + size])])
            at += size
        return rows


def _marks(count: int) -> str:
    return f"({'?,' * (count - 1)}?)"


def _parts(rows: list[Any]) -> Iterator[list[Any]]:
    """Long parts come in powers of two, as a connection keeps each size's statement in memory."""
    at = 0
    while left := len(rows) - at:
        size = min(1 << (left.bit_length() - 1), _ROWS_PER_STATEMENT)
        size = left if left < _ANY_SIZE_BELOW else size
        yield rows[at : at + size]
        at += size


def starting_with(prefix: bytes) -> tuple[bytes, bytes]:
    """The bounds of the keys that start so."""
    return prefix, prefix + b"\xff" * 16
