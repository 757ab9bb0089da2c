"""The search bodies that are made from a caller's own body and a patch."""

from typing import Any

from interleave.engines.clauses import as_list
from interleave.engines.elastic.body import Body, elastic_syntax
from interleave.engines.elastic.filters import filtered
from interleave.engines.endpoint.elastic.query import filters_of, tables_in
from interleave.engines.placeholders import Values, compile_template
from interleave.errors import InputError

ORIGINAL, FILTERS = "{{original}}", "{{filters}}"

PAGING = frozenset(("from", "size", "search_after", "pit", "slice"))
FACETS = frozenset(("aggs", "aggregations", "suggest"))
# What a hit shows. These and the facets are always the control's.
SHOWN = frozenset(
    (
        *("_source", "highlight", "fields", "docvalue_fields", "script_fields", "stored_fields"),
        *("version", "seq_no_primary_term"),
    )
)
TELLTALE = frozenset(("explain", "profile", "include_named_queries_score", "verbose_pipeline"))
# These decide which hits there are and in what order, and leave each hit as it is.
ORDER = frozenset(("query", "knn", "rescore", "min_score", "indices_boost", "sort"))
_NOT_FOR_KNOWN_HITS = ORDER | FACETS | {"retriever", "rank", "post_filter", "terminate_after"}
_EVERYTHING: Body = {"match_all": {}}


class _Mark:
    """Stands in a compiled patch for a part of the caller's query."""


_MARKS = {ORIGINAL: _Mark(), FILTERS: _Mark()}


class BodyPatch:
    def __init__(self, patch: Body, where: str) -> None:
        for key in PAGING & patch.keys():
            raise InputError(f"{where}.{key}: paging is the caller's")
        self.keys = frozenset(patch)
        self._fill = compile_template(_marked(patch), where, elastic_syntax)

    def __call__(self, body: Body, values: Values) -> Body:
        """The keys that replace those of `body`."""
        patch: Body = _inserted(self._fill(values), body.get("query", _EVERYTHING))
        return patch


def _marked(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _marked(item) for key, item in node.items()}
    if isinstance(node, list):
        return [_marked(item) for item in node]
    return _MARKS.get(node.replace(" ", ""), node) if isinstance(node, str) else node


def _inserted(node: Any, query: Any) -> Any:
    if type(node) is dict:
        return {key: _inserted(item, query) for key, item in node.items()}
    if type(node) is list:
        return [_inserted(item, query) for item in node]
    if type(node) is _Mark:
        return query if node is _MARKS[ORIGINAL] else filters_of(query)
    return node


def patched(body: Body, patch: Body) -> Body:
    """The engine refuses a retriever beside a query."""
    kept = without(body, {"query", "knn"}) if "retriever" in patch else body
    return {**kept, **patch}


def without(body: Body, keys: frozenset[str] | set[str]) -> Body:
    return {key: item for key, item in body.items() if key not in keys}


def with_fixed_highlights(body: Body) -> Body:
    """Highlights then come from this body's query, whichever query finds the hit."""
    if not isinstance(body.get("highlight"), dict):
        return body
    return {**body, "highlight": {"highlight_query": _plain_query(body), **body["highlight"]}}


def _plain_query(body: Body) -> Any:
    """A query that may stand anywhere, as a hybrid one and a retriever may not."""
    if "retriever" in body:
        tables = tables_in(body["retriever"])
        parts = [each["query"] for key, each in tables if key == "standard" and "query" in each]
        return {"bool": {"should": parts}}
    query = body.get("query", _EVERYTHING)
    if isinstance(query, dict) and isinstance(query.get("hybrid"), dict):
        return {"bool": {"should": query["hybrid"].get("queries", [])}}
    return query


def group_names(body: Body) -> list[str]:
    """The names of the inner hits that list a collapsed group."""
    collapse = body.get("collapse")
    wanted = as_list(collapse.get("inner_hits", [])) if isinstance(collapse, dict) else []
    return [str(each.get("name")) for each in wanted if isinstance(each, dict)]


def unexpanded(body: Body) -> Body:
    """The engine runs one more search for each group whose members it lists."""
    if not group_names(body):
        return body
    return {**body, "collapse": {"field": body["collapse"].get("field")}}


def for_ids(body: Body) -> Body:
    return {**unexpanded(without(body, SHOWN)), "_source": False}


def for_facets(body: Body) -> Body:
    return {**without(body, SHOWN | {"rescore", "collapse"}), "size": 0}


def has_own_inner_hits(body: Body) -> bool:
    """Whether its query lists parts of each hit, as a `nested` one can."""
    return any(key == "inner_hits" for key, _ in tables_in(_plain_query(body)))


def sorts_by_score(body: Body) -> bool:
    """Whether the sort values of its inner hits may hold a score."""
    return any(
        "_score" in str(each.get("sort")) for key, each in tables_in(body) if key == "inner_hits"
    )


def for_documents(body: Body, ids: list[str]) -> Body:
    """Shows these documents as `body` would, whether or not its query matches them."""
    query: Body = {"filter": {"ids": {"values": ids}}}
    if has_own_inner_hits(body):
        query["should"] = _plain_query(body)
    size = min(10 * len(ids), 10_000)  # an id may be in several indexes
    return {
        **unexpanded(without(body, _NOT_FOR_KNOWN_HITS)),
        "query": {"bool": query},
        "size": size,
    }


def for_groups(body: Body, field: str, values: list[Any]) -> Body:
    """Lists the members of those of these groups that `body` matches."""
    either: list[Body] = [{"terms": {field: [value for value in values if value is not None]}}]
    if None in values:
        either.append({"bool": {"must_not": {"exists": {"field": field}}}})
    bare = without(body, SHOWN | FACETS | {"rescore", "min_score"})
    return {**filtered(bare, [{"bool": {"should": either}}]), "_source": False, "size": len(values)}
