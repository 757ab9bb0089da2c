"""Turns a ranker's search body into the one that is sent to Elasticsearch or OpenSearch."""

from typing import Any

from interleave.engines import lucene
from interleave.engines.clauses import SortKey, as_list
from interleave.engines.placeholders import Keys, Writer
from interleave.errors import InputError

Body = dict[str, Any]

_AGGS = ("aggs", "aggregations")
# Paging is ours, and the rest only makes parts of a reply that no searcher is given.
_UNUSED = frozenset(
    (
        *_AGGS,
        *("from", "size", "search_after", "highlight", "explain", "profile", "suggest"),
        *("fields", "docvalue_fields", "script_fields", "stored_fields"),
    )
)
_FIELD_QUERIES = ("match", "match_phrase", "match_phrase_prefix", "term", "terms", "prefix")


def elastic_syntax(keys: Keys, text: str) -> Writer | None:
    """Most strings in a search body are plain values. These are not."""
    grandparent, parent, key = ("", "", "", *keys)[-3:]
    if key == "query" and parent in ("query_string", "simple_query_string"):
        return lucene.write_query_string
    pattern = grandparent if key in ("value", "wildcard") and grandparent in _PATTERNS else parent
    if pattern in _PATTERNS:
        return _PATTERNS[pattern]
    if parent in ("terms", "significant_terms") and key in ("include", "exclude"):
        return lucene.write_regexp
    is_code = _is_script(key) and parent not in (*_FIELD_QUERIES, "params")
    if is_code or (_is_script(parent) and key in ("source", "id")) or parent == "wrapper":
        raise InputError(
            f"{'.'.join(keys)} is code, where a placeholder would let a searcher run their own; "
            "pass the value in the script's `params`"
        )
    return None


_PATTERNS = {"wildcard": lucene.write_wildcard, "regexp": lucene.write_regexp}


def _is_script(key: str) -> bool:
    return key == "script" or key.endswith("_script")


def aggs_of(body: Body) -> Body:
    return next((body[key] for key in _AGGS if isinstance(body.get(key), dict)), {})


def ranking_part(body: Body) -> Body:
    return {key: item for key, item in body.items() if key not in _UNUSED}


def filtered(body: Body, clauses: list[Any]) -> Body:
    """`body` with the shared filter on each of the ways in which it finds documents."""
    if not clauses:
        return dict(body)
    clauses = [_fitted(clause) for clause in clauses]
    body = dict(body)
    if "retriever" in body:
        body["retriever"] = {
            kind: _with_filter(retriever, clauses) for kind, retriever in body["retriever"].items()
        }
        return body
    if "knn" in body:
        body["knn"] = [_with_filter(search, clauses) for search in as_list(body["knn"])]
        if "query" not in body:
            return body
    query = body.get("query", {"match_all": {}})
    if "hybrid" in query:  # OpenSearch takes it only at the top
        parts = [_both(part, clauses) for part in query["hybrid"]["queries"]]
        return {**body, "query": {"hybrid": {**query["hybrid"], "queries": parts}}}
    return {**body, "query": _both(query, clauses)}


def _both(query: Any, clauses: list[Any]) -> Body:
    return {"bool": {"must": [query], "filter": clauses}}


def _with_filter(search: Body, clauses: list[Any]) -> Body:
    return {**search, "filter": [*as_list(search.get("filter", [])), *clauses]}


def _fitted(clause: Any) -> Any:
    """One param may bring a value or a list, but `term` and `terms` each take only one of those."""
    kind = next(iter(clause))
    if kind in ("term", "terms") and len(clause) == len(clause[kind]) == 1:
        ((field, value),) = clause[kind].items()
        if not isinstance(value, dict):
            return {"terms": {field: as_list(value)}}
    return clause


def sorted_by(body: Body, sort: list[SortKey]) -> Body:
    """A sort replaces rescoring: the engine refuses the two together."""
    kept = {key: item for key, item in body.items() if key != "rescore"}
    return {**kept, "sort": [{field: order} for field, order in sort]}
