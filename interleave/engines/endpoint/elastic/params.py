"""Moves the query-string parameters of a `_search` to where an `_msearch` takes them."""

from typing import Any, NamedTuple

from interleave.engines.elastic.body import Body
from interleave.engines.endpoint.patches import whole_number

_IN_BODY = ("from", "size", "timeout", "terminate_after", "search_pipeline")
_FLAGS = ("version", "seq_no_primary_term", "track_scores", "track_total_hits", "_source")
_LISTS = ("stored_fields", "docvalue_fields", "stats", "sort")
_OF_Q = {"df": "default_field"} | {
    name: name for name in ("default_operator", "analyzer", "analyze_wildcard", "lenient")
}
_IN_HEADER = frozenset(
    (
        *("routing", "preference", "search_type", "request_cache", "expand_wildcards"),
        *("ignore_unavailable", "allow_no_indices", "allow_partial_search_results"),
        *("ccs_minimize_roundtrips", "cancel_after_time_interval"),
    )
)
_IN_URL = frozenset(
    (
        *("typed_keys", "rest_total_hits_as_int"),
        *("pre_filter_shard_size", "max_concurrent_shard_requests"),
    )
)
# A page is the same without these, or would give its teams away with them.
_IGNORED = frozenset(
    (
        *("pretty", "human", "error_trace", "filter_path", "batched_reduce_size"),
        *("explain", "include_named_queries_score"),
    )
)
_SOURCE = {"_source_includes": "includes", "_source_excludes": "excludes"}
OF_THE_QUERY = frozenset(("q", *_OF_Q))
_KNOWN = frozenset((*_IN_BODY, *_FLAGS, *_LISTS, *_SOURCE)).union(
    OF_THE_QUERY, _IN_HEADER, _IN_URL, _IGNORED
)


class Moved(NamedTuple):
    body: Body
    header: Body
    url: dict[str, str]
    is_whole: bool  # false if some parameter has no place


def moved(params: dict[str, str], body: Body) -> Moved:
    """As in the engine, a parameter overrides the body."""
    if not params:
        return Moved(body, {}, {}, True)
    body = with_q(params, body)
    body |= {name: params[name] for name in _IN_BODY if name in params}
    body |= {name: _flag(name, params[name]) for name in _FLAGS if params.get(name)}
    body |= {name: params[name].split(",") for name in _LISTS if name in params}
    source = {key: params[name].split(",") for name, key in _SOURCE.items() if name in params}
    if source and params.get("_source") != "false":
        listed = body["_source"] if params.get("_source") else True
        body["_source"] = source if listed is True else {"includes": listed, **source}
    header = {name: value for name, value in params.items() if name in _IN_HEADER}
    url = {name: value for name, value in params.items() if name in _IN_URL}
    return Moved(body, header, url, params.keys() <= _KNOWN)


def with_q(params: dict[str, str], body: Body) -> Body:
    if "q" not in params:
        return dict(body)
    options = {key: params[name] for name, key in _OF_Q.items() if name in params}
    return {**body, "query": {"query_string": {"query": params["q"], **options}}}


def _flag(name: str, text: str) -> Any:
    if text in ("true", "false"):
        return text == "true"
    count = whole_number(text)
    return text.split(",") if name == "_source" else text if count is None else count
