"""The filters and sort orders that mean the same on every engine."""

import re
from typing import Any, NamedTuple

from interleave.errors import InputError

BOUNDS = ("gt", "gte", "lt", "lte")
MAX_SORT_KEYS = 8
_SORT_KEY = re.compile(r"(-?)([\w@][\w@.-]{0,199})(?:[ :]+(asc|desc))?", re.IGNORECASE)


class Condition(NamedTuple):
    kind: str  # term, terms or range
    field: str
    value: Any


class SortKey(NamedTuple):
    field: str
    order: str  # asc or desc

    def __str__(self) -> str:
        return f"{self.field} {self.order}"


def read_condition(clause: Any, where: str = "filter") -> Condition:
    """From `{term: {FIELD: VALUE}}`, `{terms: {FIELD: [VALUES]}}` or `{range: {FIELD: BOUNDS}}`."""
    kind, test = _only_item(clause)
    field, value = _only_item(test)
    bounded = isinstance(value, dict) and value and value.keys() <= set(BOUNDS)
    plain = field and not isinstance(value, dict)
    if (kind == "range" and bounded) or (kind in ("term", "terms") and plain):
        return Condition(kind, field, value)
    raise InputError(
        f"{where}: a clause is {{ term.FIELD = VALUE }}, {{ terms.FIELD = [VALUES] }} "
        "or { range.FIELD = { gte = LOW, lte = HIGH } }"
    )


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def read_sort(sort: Any) -> list[SortKey]:
    """Only field names and directions get through: an engine's own sort may hold a script."""
    if not sort:
        return []
    items = sort.split(",") if isinstance(sort, str) else as_list(sort)
    if len(items) > MAX_SORT_KEYS:
        raise InputError(f"sort: at most {MAX_SORT_KEYS} fields")
    return [_sort_key(item) for item in items]


def is_by_score(sort: Any, score: str = "_score") -> bool:
    """Whether a sort asks for nothing but the rankers' own order. `score` is the engine's word."""
    try:
        return read_sort(sort) in ([], [SortKey(score, "desc")])
    except InputError:
        return False


def _sort_key(item: Any) -> SortKey:
    if isinstance(item, dict):
        field, order = _only_item(item)
        if isinstance(order, dict) and order.keys() == {"order"}:
            order = order["order"]
        item = f"{field} {order}" if field and order in ("asc", "desc") else None
    match = _SORT_KEY.fullmatch(item.strip()) if isinstance(item, str) else None
    if not match or (match[1] and match[3]):
        raise InputError('sort: give a field and a direction, as "year desc", or a list of such')
    # As in Elasticsearch, the best score comes first unless told otherwise.
    descending = match[1] or match[2] == "_score"
    return SortKey(match[2], (match[3] or ("desc" if descending else "asc")).lower())


def _only_item(table: Any) -> tuple[str, Any]:
    return next(iter(table.items())) if isinstance(table, dict) and len(table) == 1 else ("", None)
