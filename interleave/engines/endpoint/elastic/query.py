"""What a caller's own search body says: its text, its filters, and the indexes that it reads."""

import base64
from collections.abc import Iterator
from typing import Any

from interleave.engines.clauses import as_list
from interleave.engines.elastic.body import Body
from interleave.engines.endpoint.patches import read_object
from interleave.errors import InputError

_TEXT_ON_A_FIELD = frozenset(
    ("match", "match_phrase", "match_phrase_prefix", "match_bool_prefix", "neural", "neural_sparse")
)
_TEXT_QUERIES = frozenset(
    ("multi_match", "combined_fields", "query_string", "simple_query_string", "semantic")
)
_NOT_TYPED = frozenset(("filter", "must_not", "functions", "negative", "inner_hits", "script"))


def typed_text(node: Any) -> str:
    """The text of the first full-text query that is no filter."""
    if isinstance(node, list):
        return next(filter(None, map(typed_text, node)), "")
    for key, item in node.items() if isinstance(node, dict) else ():
        if key in _TEXT_ON_A_FIELD and isinstance(item, dict):
            text = _text_of(next(iter(item.values()), None))
        elif key in _TEXT_QUERIES:
            text = _text_of(item)
        else:
            text = "" if key in _NOT_TYPED else typed_text(item)
        if text:
            return text
    return ""


def _text_of(clause: Any) -> str:
    text = clause.get("query", clause.get("query_text")) if isinstance(clause, dict) else clause
    return str(text) if isinstance(text, str | int | float) else ""


def filters_of(query: Any) -> Body:
    """A query that keeps all that `query` demands apart from its text, and scores nothing."""
    return {"bool": {"filter": list(_demands(query)) or [{"match_all": {}}]}}


def _demands(query: Any) -> Iterator[Any]:
    """A part whose text and filters cannot be told apart is kept whole."""
    if not isinstance(query, dict) or not query:
        return
    kind, parts = next(iter(query.items()))
    if kind == "bool" and isinstance(parts, dict):
        yield from as_list(parts.get("filter", []))
        if excluded := parts.get("must_not"):
            yield {"bool": {"must_not": excluded}}
        for clause in as_list(parts.get("must", [])):
            yield from _demands(clause)
        least = parts.get("minimum_should_match", not (parts.get("must") or parts.get("filter")))
        if least and parts.get("should") and _may_filter(parts["should"]):
            choice = {key: parts[key] for key in ("should", "minimum_should_match") if key in parts}
            yield {"bool": choice}
    elif kind in ("function_score", "script_score", "boosting") and isinstance(parts, dict):
        yield from _demands(parts.get("query", parts.get("positive")))
    elif _may_filter(query):
        yield query


def _may_filter(node: Any) -> bool:
    tables = (table for _, table in tables_in(node))
    return not typed_text(node) or any("filter" in t or "must_not" in t for t in tables)


def tables_in(body: Any) -> list[tuple[str, Body]]:
    """Every object in a body, with the key that it stands under."""
    tables, waiting = [], [("", body)]
    for key, node in waiting:
        if type(node) is dict:
            tables.append((key, node))
            waiting += node.items()
            if key == "wrapper" and isinstance(node.get("query"), str):
                waiting.append(("query", _unwrapped(node["query"])))
        elif type(node) is list:
            waiting += [(key, item) for item in node if type(item) in (dict, list)]
    return tables


def _unwrapped(encoded: str) -> Body:
    try:
        return read_object(base64.b64decode(encoded, validate=True))
    except ValueError:
        raise InputError("a `wrapper` query must hold strict JSON in Base64") from None


def looked_up(body: Body) -> Iterator[str]:
    """The indexes from which a body reads terms, shapes, documents or fields."""
    for key, table in tables_in(body):
        index = table.get("index", "shapes" if key == "indexed_shape" else None)
        if index is not None and ("id" in table or "path" in table) and type(index) is not dict:
            yield str(index)
        if "_index" in table and key in ("like", "unlike", "docs"):
            yield str(table["_index"])
        if "target_index" in table:
            yield str(table["target_index"])
