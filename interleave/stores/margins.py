"""What each query has earned each ranker, for a report's best and worst queries."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from interleave.stores.statements import BASE, NO_LIMIT, SUMS_AT_ONCE, Statements

QueryList = tuple[int, str, str]  # a run, a ranker and a goal
QueryKey = tuple[int, str, str, str]  # and a query


class Margin(NamedTuple):
    """What one query has earned in one list."""

    list: int
    query: bytes  # in UTF-8, whatever the database's encoding
    searches: int
    margin: int
    owner: bytes | None = None  # in the base, the digest of the only user who asked it


class Margins(Statements):
    def add(
        self, sums: Mapping[QueryKey, Sequence[int]], owners: Mapping[QueryKey, bytes | None] = {}
    ) -> None:
        """Takes searches and margins by list and query."""
        self.add_rows(
            [
                Margin(_list_key(key[:3]), key[3].encode(), searches, margin, owners.get(key))
                for key, (searches, margin) in sums.items()
                if searches or margin
            ]
        )

    def add_rows(self, rows: Sequence[Margin]) -> None:
        """A query left with no searches goes."""
        self._insert(
            "interleave_margins",
            rows,
            "ON CONFLICT (experiment, list, query) DO UPDATE"
            " SET searches = interleave_margins.searches + excluded.searches,"
            " margin = interleave_margins.margin + excluded.margin,"
            " owner = CASE WHEN interleave_margins.owner = excluded.owner THEN excluded.owner END",
        )
        for row in rows:
            if row.searches < 0:
                self._execute(
                    "DELETE FROM interleave_margins"
                    " WHERE experiment = ? AND list = ? AND query = ? AND searches = 0",
                    (self._experiment, row.list, row.query),
                )

    def owned_by(self, user: bytes) -> list[Margin]:
        rows = self._execute(
            "SELECT list, query, searches, margin FROM interleave_margins"
            " WHERE experiment = ? AND owner = ?",
            (self._experiment, user),
        )
        return [Margin(*row) for row in rows]

    def extremes(self, among: QueryList, limit: int) -> list[tuple[str, int, int]]:
        """The (query, searches, margin) rows of a list: its best, then its worst."""
        return [
            (query.decode(), searches, margin)
            for side in ("margin > 0 ORDER BY margin DESC", "margin < 0 ORDER BY margin")
            for query, searches, margin in self._execute(
                "SELECT query, searches, margin FROM interleave_margins"
                f" WHERE experiment = ? AND list = ? AND {side}, query LIMIT ?",
                (self._experiment, _list_key(among), limit),
            )
        ]

    def copy_base(self, after: tuple[int, bytes] | None) -> tuple[int, bytes] | None:
        """Copies a few, and gives the key to go on after. None at the end."""
        keys = self._execute(
            "INSERT INTO interleave_margins (experiment, list, query, searches, margin)"
            " SELECT ?, list, query, searches, margin FROM interleave_margins"
            " WHERE experiment = ? AND (list, query) > (?, ?)"
            f" ORDER BY list, query LIMIT {SUMS_AT_ONCE} RETURNING list, query",
            (self._experiment, self._experiment + BASE, *(after or (-NO_LIMIT, b""))),
        )
        return max(keys, default=None)


def _list_key(among: QueryList) -> int:
    return int.from_bytes(blake2b(msgspec.json.encode(among), digest_size=6).digest(), signed=True)
