"""What each query has earned each ranker, for a report's best and worst queries."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from interleave.stores.statements import BASE, SUMS_AT_ONCE, Statements

QueryList = tuple[int, str, str]  # a run, a ranker and a goal
QueryKey = tuple[int, str, str, str]  # and a query


class QuerySum(NamedTuple):
    """What one query has earned in one list."""

    key: int  # a digest of both, as the text would swell the index
    list: int
    margin: int
    searches: int
    query: bytes  # in UTF-8, whatever the database's encoding
    owner: bytes | None = None  # in the base, the digest of the only user who asked it


class QuerySums(Statements):
    def add(
        self, sums: Mapping[QueryKey, Sequence[int]], owners: Mapping[QueryKey, bytes | None] = {}
    ) -> None:
        """Takes searches and margins by list and query."""
        lists = {among: self._list_key(among) for among in {key[:3] for key in sums}}
        self.add_rows(
            [
                QuerySum(
                    _key(key), lists[key[:3]], margin, searches, key[3].encode(), owners.get(key)
                )
                for key, (searches, margin) in sums.items()
                if searches or margin
            ]
        )

    def add_rows(self, rows: Sequence[QuerySum]) -> None:
        """A query left with no searches goes."""
        self._insert(
            "interleave_margins",
            rows,
            "ON CONFLICT (experiment, key) DO UPDATE"
            " SET searches = interleave_margins.searches + excluded.searches,"
            " margin = interleave_margins.margin + excluded.margin,"
            " owner = CASE WHEN interleave_margins.owner = excluded.owner THEN excluded.owner END",
        )
        for row in rows:
            if row.searches < 0:
                self._execute(
                    "DELETE FROM interleave_margins"
                    " WHERE experiment = ? AND key = ? AND searches = 0",
                    (self._experiment, row.key),
                )

    def owned_by(self, user: bytes) -> list[QuerySum]:
        rows = self._execute(
            "SELECT key, list, margin, searches, query FROM interleave_margins"
            " WHERE experiment = ? AND owner = ?",
            (self._experiment, user),
        )
        return [QuerySum(*row) for row in rows]

    def extremes(self, among: QueryList, limit: int) -> list[tuple[str, int, int]]:
        """The (query, searches, margin) rows of a list: its best, then its worst."""
        return [
            (query.decode(), searches, margin)
            for side in ("margin > 0 ORDER BY margin DESC", "margin < 0 ORDER BY margin")
            for query, searches, margin in self._execute(
                "SELECT query, searches, margin FROM interleave_margins"
                # With `||`, no planner can choose to scan all the experiment's rows.
                f" WHERE experiment || '' = ? AND list = ? AND {side}, query LIMIT ?",
                (self._experiment, self._list_key(among), limit),
            )
        ]

    def copy_base(self, after: int | None) -> int | None:
        """Copies a few, and gives the key to go on after. None at the end."""
        keys = self._execute(
            "INSERT INTO interleave_margins (experiment, key, list, margin, searches, query)"
            " SELECT ?, key, list, margin, searches, query FROM interleave_margins"
            f" WHERE experiment = ? AND key > ? ORDER BY key LIMIT {SUMS_AT_ONCE} RETURNING key",
            (self._experiment, self._experiment + BASE, -1 if after is None else after),
        )
        return max((key for (key,) in keys), default=None)

    def _list_key(self, among: QueryList) -> int:
        """It stands for the experiment too, and is the same in its base."""
        return _key((self._experiment.removesuffix(BASE), *among)) >> 16  # six bytes in SQLite


def _key(parts: tuple[object, ...]) -> int:
    return int.from_bytes(blake2b(msgspec.json.encode(parts), digest_size=8).digest()) >> 1
