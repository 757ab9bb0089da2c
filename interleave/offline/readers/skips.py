"""Accounts for every row of a log that was left out."""

from collections.abc import Iterable
from dataclasses import dataclass

from interleave.offline.database import Database, SqlRow

_EXAMPLE_LENGTH = 160


@dataclass(frozen=True)
class Skipped:
    reason: str
    rows: int
    example: str


class Skips:
    def __init__(self) -> None:
        self._by_reason: dict[str, Skipped] = {}

    def add(self, reason: str, rows: int, example: str | None) -> None:
        if rows:
            known = self._by_reason.get(reason, Skipped(reason, 0, example or ""))
            example = known.example[:_EXAMPLE_LENGTH]
            self._by_reason[reason] = Skipped(reason, known.rows + int(rows), example)

    def count(self, db: Database, reason: str, rows: str, example: str) -> None:
        """`rows` is SQL for what is left out, and `example` for a text about one of them."""
        self.add(reason, *db.rows(f"SELECT count(*), min({example}) FROM {rows}")[0])

    def extend(self, rows: Iterable[SqlRow]) -> None:
        """Each row is a reason, a count and an example."""
        for row in rows:
            self.add(*row)

    def listed(self) -> list[Skipped]:
        return sorted(self._by_reason.values(), key=lambda each: (-each.rows, each.reason))


def describe(skipped: Iterable[Skipped]) -> list[str]:
    """Lines for a terminal; `repr` keeps a log's control characters out of it."""
    return [
        f"Skipped {each.rows:,}: {each.reason}" + f", such as {each.example!r}" * bool(each.example)
        for each in skipped
    ]
