"""Reads replies so that a hit's bulk stays undecoded, and all that could show a team is lost."""

from typing import Any, NotRequired, TypedDict

import msgspec
from msgspec import Raw

from interleave.engines.endpoint.patches import score_at


class RawHit(TypedDict, total=False):
    """Whatever is not named here is dropped, such as `_explanation` and `matched_queries`."""

    _index: str
    _type: Raw
    _id: str
    _nested: Raw
    _score: float | str | None
    _version: Raw
    _seq_no: Raw
    _primary_term: Raw
    _routing: Raw
    _ignored: Raw
    _size: Raw
    _source: Raw
    fields: dict[str, Any]
    ignored_field_values: Raw
    highlight: Raw
    sort: Raw
    inner_hits: dict[str, "InnerHits"]


class Hits(TypedDict):
    total: NotRequired[dict[str, Any] | int]
    max_score: NotRequired[float | str | None]
    hits: list[RawHit]


class InnerHits(TypedDict):
    hits: Hits


class Item(TypedDict, total=False):
    """The reply to one search."""

    took: int
    timed_out: bool
    terminated_early: bool
    num_reduce_phases: int
    _shards: dict[str, Any]
    _clusters: dict[str, Any]
    hits: Hits
    aggregations: Raw
    suggest: Raw
    ext: Raw
    error: Any
    status: int


class Batch(TypedDict):
    responses: list[Item]


def total_of(item: Item) -> int:
    total = item["hits"].get("total", len(item["hits"]["hits"]))
    return total if isinstance(total, int) else int(total["value"])


def count_at_least(hits: Hits, count: int) -> None:
    """Two short lists make a page that is longer than either."""
    total = hits.get("total")
    if isinstance(total, int):
        hits["total"] = max(total, count)
    elif total is not None:
        hits["total"] = {**total, "value": max(total["value"], count)}


def blind(hits: Hits, offset: int, keeps_sort: bool, keeps_inner_sort: bool) -> None:
    """Gives each hit the score of its position, in inner hits too."""
    if hits.get("max_score") is not None:
        hits["max_score"] = score_at(0)
    for position, hit in enumerate(hits["hits"], offset):
        hit["_score"] = score_at(position)
        if not keeps_sort:
            hit.pop("sort", None)
        if "inner_hits" in hit:
            for inner in hit["inner_hits"].values():
                blind(inner["hits"], 0, keeps_inner_sort, keeps_inner_sort)


def fields_of(hit: RawHit) -> dict[str, Any]:
    source: dict[str, Any] = msgspec.json.decode(hit["_source"]) if "_source" in hit else {}
    return hit.get("fields", {}) | source
