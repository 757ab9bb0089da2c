"""Puts the shared filter on each of the ways in which a search body finds documents."""

from collections.abc import Callable
from typing import Any

from interleave.engines.clauses import as_list
from interleave.engines.elastic.body import Body

# Where a compound query holds the queries that find its documents.
_PARTS = {
    "bool": ("must", "should", "filter"),
    "boosting": ("positive",),
    "constant_score": ("filter",),
    "dis_max": ("queries",),
    "function_score": ("query",),
    "nested": ("query",),
    "pinned": ("organic",),
    "rule": ("organic",),
    "script_score": ("query",),
}
_VECTOR_QUERIES = frozenset(("knn", "neural"))


def filtered(body: Body, clauses: list[Any]) -> Body:
    if not clauses:
        return dict(body)
    clauses = [_fitted(clause) for clause in clauses]
    body = dict(body)
    if "retriever" in body:
        retriever = _in_standard_retrievers(body["retriever"], clauses)
        body["retriever"] = {kind: with_filter(each, clauses) for kind, each in retriever.items()}
        return body
    if "knn" in body:
        body["knn"] = [with_filter(search, clauses) for search in as_list(body["knn"])]
        if "query" not in body:
            return body
    return {**body, "query": narrowed(body.get("query", {"match_all": {}}), clauses)}


def narrowed(query: Body, clauses: list[Any]) -> Body:
    if not clauses:
        return query
    if "hybrid" in query:  # OpenSearch takes it only at the top
        parts = [narrowed(part, clauses) for part in query["hybrid"]["queries"]]
        return {"hybrid": {**query["hybrid"], "queries": parts}}
    query = _in_vector_queries(query, clauses)
    if _VECTOR_QUERIES & query.keys():
        return query
    return {"bool": {"must": [query], "filter": clauses}}


def with_filter(search: Body, clauses: list[Any]) -> Body:
    return {**search, "filter": [*as_list(search.get("filter", [])), *clauses]}


def _in_vector_queries(query: Body, clauses: list[Any]) -> Body:
    """A filter beside a vector query would only thin out the neighbours that it had found."""
    if len(query) != 1:  # the engine will say what is wrong with it
        return query
    ((kind, clause),) = query.items()
    if not isinstance(clause, dict):
        return query
    if kind == "knn" and isinstance(clause.get("field"), str):  # Elasticsearch's form
        return {kind: with_filter(clause, clauses)}
    if kind in _VECTOR_QUERIES:  # OpenSearch's, whose filter is one query
        return {kind: {field: _with_one_filter(each, clauses) for field, each in clause.items()}}
    parts = {
        key: _for_each(clause[key], _in_vector_queries, clauses)
        for key in _PARTS.get(kind, ())
        if key in clause
    }
    return {kind: {**clause, **parts}} if parts else query


def _with_one_filter(search: Any, clauses: list[Any]) -> Any:
    if not isinstance(search, dict):
        return search
    return {**search, "filter": {"bool": {"filter": with_filter(search, clauses)["filter"]}}}


def _in_standard_retrievers(node: Body, clauses: list[Any]) -> Body:
    """Elasticsearch hands a filter down to each retriever, but not into its query."""
    changed = dict(node)
    for key in node.keys() - {"filter", "rescore"}:
        change = _in_vector_queries if key == "query" else _in_standard_retrievers
        changed[key] = _for_each(node[key], change, clauses)
    return changed


def _for_each(node: Any, change: Callable[[Body, list[Any]], Body], clauses: list[Any]) -> Any:
    if isinstance(node, list):
        return [change(item, clauses) if isinstance(item, dict) else item for item in node]
    return change(node, clauses) if isinstance(node, dict) else node


def _fitted(clause: Any) -> Any:
    """One param may bring a value or a list, but `term` and `terms` each take only one of those."""
    kind = next(iter(clause))
    if kind in ("term", "terms") and len(clause) == len(clause[kind]) == 1:
        ((field, value),) = clause[kind].items()
        if not isinstance(value, dict):
            return {"terms": {field: as_list(value)}}
    return clause
