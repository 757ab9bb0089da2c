"""Turns a ranker's search body into the one that is sent to Elasticsearch or OpenSearch."""

from typing import Any

from interleave.engines import lucene
from interleave.engines.clauses import SortKey, as_list
from interleave.engines.placeholders import Keys, Writer
from interleave.errors import InputError

Body = dict[str, Any]

_AGGS = ("aggs", "aggregations")
FIELD_LISTS = ("fields", "docvalue_fields", "stored_fields")
# Paging is ours, and the rest only makes parts of a reply that no searcher is given.
_UNUSED = frozenset(
    (
        *_AGGS,
        *("from", "size", "search_after", "highlight", "explain", "profile", "suggest"),
        *(*FIELD_LISTS, "script_fields"),
    )
)
_FIELD_QUERIES = ("match", "match_phrase", "match_phrase_prefix", "term", "terms", "prefix")


def elastic_syntax(keys: Keys, text: str) -> Writer | None:
    """Most strings in a search body are plain values. These are not."""
    grandparent, parent, key = ("", "", "", *keys)[-3:]
    if key == "query" and parent in _QUERY_STRINGS:
        return _QUERY_STRINGS[parent]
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


_QUERY_STRINGS = {
    "query_string": lucene.write_query_string,
    "simple_query_string": lucene.write_simple_query_string,
}
_PATTERNS = {"wildcard": lucene.write_wildcard, "regexp": lucene.write_regexp}


def _is_script(key: str) -> bool:
    return key == "script" or key.endswith("_script")


def aggs_of(body: Body) -> Body:
    return next((body[key] for key in _AGGS if isinstance(body.get(key), dict)), {})


def ranking_part(body: Body) -> Body:
    return {key: item for key, item in body.items() if key not in _UNUSED}


def returned_part(body: Body) -> Body:
    """What a result holds. Runtime fields belong here, since `fields` and facets can name them."""
    keys = ("_source", *FIELD_LISTS, "runtime_mappings")
    # "_none_" would take the hit's id away too.
    return {key: body[key] for key in keys if key in body and "_none_" not in as_list(body[key])}


def sorted_by(body: Body, sort: list[SortKey]) -> Body:
    """A sort replaces rescoring: the engine refuses the two together."""
    kept = {key: item for key, item in body.items() if key not in ("rescore", "rank")}
    return {**kept, "sort": [{field: order} for field, order in sort]}
