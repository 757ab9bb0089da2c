"""A field that only some of a page's results have would tell which ranker found them."""

from collections.abc import Hashable, Mapping
from typing import Any

Results = Mapping[str, Mapping[Any, Any]]  # each id's fields

_MAX_NAMES = 10_000


class CommonFields:
    def __init__(self) -> None:
        self._seen: dict[Hashable, frozenset[Any]] = {}

    def keep(self, merged: Results, sources: Mapping[Any, Results]) -> dict[str, dict[Any, Any]]:
        """`merged`, with only the fields that each of its sources can give, in one order."""
        known = [self._names(source, results) for source, results in sources.items() if results]
        names = sorted(frozenset.intersection(*known) - {"id"}) if known else []
        return {
            key: {name: fields[name] for name in names if name in fields}
            for key, fields in merged.items()
        }

    def _names(self, source: Hashable, results: Results) -> frozenset[Any]:
        """Remembered, so that a rare field is not lost whenever one list happens to lack it."""
        seen = self._seen.get(source, frozenset()).union(*results.values())
        if len(seen) <= _MAX_NAMES:
            self._seen[source] = seen
        return seen
