"""Reads the hits in a reply of Elasticsearch or OpenSearch."""

from interleave.engines.elastic.body import Body
from interleave.engines.hits import Hit


def collapse_field(body: Body) -> str | None:
    collapse = body.get("collapse")
    return collapse.get("field") if isinstance(collapse, dict) else None


def read_hit(hit: Body, collapsed_on: str | None, content: Body) -> Hit:
    """The engine puts a hit's group among its `fields`. Those without one form a group too."""
    group = None
    if collapsed_on is not None:
        group = collapsed_on, *hit.get("fields", {}).get(collapsed_on, (None,))
    return Hit(hit["_id"], content, hit.get("_index", ""), group)
