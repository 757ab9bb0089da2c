"""Elasticsearch's retrievers, which give no more than their window and take no sort."""

from collections.abc import Iterator
from typing import Any

from interleave.engines.clauses import as_list
from interleave.engines.elastic.body import Body
from interleave.engines.elastic.filters import narrowed, with_filter

_DEFAULT_WINDOW = 10


def within_window(body: Body, size: int) -> int:
    """As much of `size` as the body's retriever can give. The engine refuses more."""
    for kind, retriever in (body.get("retriever") or body.get("rank") or {}).items():
        if kind == "rescorer":
            rescores = as_list(retriever.get("rescore", {}))
            return min(
                [size, *(int(each.get("window_size", _DEFAULT_WINDOW)) for each in rescores)]
            )
        if kind not in ("standard", "knn"):
            return min(size, int(retriever.get("rank_window_size", _DEFAULT_WINDOW)))
    return size


def without_retriever(body: Body) -> Body:
    """A body that finds all that its retrievers do, and so can be sorted."""
    if "retriever" not in body:
        return body
    plain = {key: item for key, item in body.items() if key != "retriever"}
    queries = []
    for kind, leaf, clauses in _leaves(body["retriever"], []):
        if kind == "knn":
            search = {key: leaf[key] for key in leaf if key not in ("filter", "min_score")}
            plain["knn"] = [*plain.get("knn", ()), with_filter(search, clauses)]
            continue
        query = leaf.get("query", {"match_all": {}})
        if "min_score" in leaf:
            query = {"function_score": {"query": query, "min_score": leaf["min_score"]}}
        queries.append(narrowed(query, clauses))
        if "collapse" in leaf:
            plain.setdefault("collapse", leaf["collapse"])
    return {**plain, "query": {"bool": {"should": queries}}} if queries else plain


def _leaves(node: Body, clauses: list[Any]) -> Iterator[tuple[str, Body, list[Any]]]:
    """The retrievers that search, each with its own filters and those above it."""
    ((kind, retriever),) = node.get("retriever", node).items()  # one with a weight is wrapped
    clauses = [*clauses, *as_list(retriever.get("filter", []))]
    if kind in ("standard", "knn"):
        yield kind, retriever, clauses
        return
    for child in as_list(retriever.get("retrievers", retriever.get("retriever", []))):
        yield from _leaves(child, clauses)
    if kind in ("rrf", "linear") and "query" in retriever:
        for field in retriever.get("fields", ["*"]):
            name, text = field.partition("^")[0], retriever["query"]
            # Only `match` searches a semantic field in every version.
            many = {"multi_match": {"query": text, "fields": [name]}}
            yield "standard", {"query": many if "*" in name else {"match": {name: text}}}, clauses
