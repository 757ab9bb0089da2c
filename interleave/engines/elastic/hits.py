"""Reads the hits in a reply of Elasticsearch or OpenSearch."""

from fnmatch import fnmatchcase

from interleave.engines.clauses import as_list
from interleave.engines.elastic.body import FIELD_LISTS, Body
from interleave.engines.hits import Hit


def collapse_field(body: Body) -> str | None:
    collapse = body.get("collapse")
    if collapse is None and isinstance(retriever := body.get("retriever"), dict):
        standard = retriever.get("standard")
        return collapse_field(standard) if isinstance(standard, dict) else None
    return collapse.get("field") if isinstance(collapse, dict) else None


def read_hit(hit: Body, collapsed_on: str | None, content: Body) -> Hit:
    """The engine puts a hit's group among its `fields`. Those without one form a group too."""
    group = None
    if collapsed_on is not None:
        group = collapsed_on, *hit.get("fields", {}).get(collapsed_on, (None,))
    return Hit(hit["_id"], content, hit.get("_index", ""), group)


def read_hits(hits: list[Body], body: Body) -> list[Hit]:
    """Each with its `_source`, and with the fields that `body` asks for in other ways."""
    collapsed_on = collapse_field(body)
    asked = [
        each["field"] if isinstance(each, dict) else each
        for key in FIELD_LISTS
        for each in as_list(body.get(key, ()))
    ]
    if not asked:
        return [read_hit(hit, collapsed_on, hit.get("_source", {})) for hit in hits]
    # The group comes unasked, and only from a ranker that collapses.
    is_asked = any(fnmatchcase(collapsed_on or "", pattern) for pattern in asked)
    unasked = None if is_asked else collapsed_on
    return [read_hit(hit, collapsed_on, _content(hit, unasked)) for hit in hits]


def _content(hit: Body, unasked: str | None) -> Body:
    fields = {name: values for name, values in hit.get("fields", {}).items() if name != unasked}
    return {**fields, **hit.get("_source", {})}
