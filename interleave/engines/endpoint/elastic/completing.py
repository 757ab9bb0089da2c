"""Fetches what the hits of a merged page still lack, in the same way for every one of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from interleave.engines.base import Failure
from interleave.engines.elastic.body import Body
from interleave.engines.endpoint.elastic.bodies import for_documents, for_groups, group_names
from interleave.engines.endpoint.elastic.reply import RawHit

# Runs each body on the index of the ranker named with it.
Searcher = Callable[[Sequence[tuple[str, Body]]], list[list[RawHit]]]


def show(hits: list[RawHit], body: Body, rankers: list[str], search: Searcher, index: str) -> None:
    """Replaces each hit by what `body` makes of it, in the first ranker's index that has it."""
    asked = for_documents(body, [hit["_id"] for hit in hits])
    own, *others = search([(name, asked) for name in rankers])
    exact = {(hit.get("_index"), hit["_id"]): hit for hit in own}
    for hit in (hit for found in others for hit in found):
        hit["_index"] = own[0].get("_index", index) if own else index
    by_id = {hit["_id"]: hit for found in reversed([own, *others]) for hit in found}
    for hit in hits:
        whole = exact.get((hit.get("_index"), hit["_id"])) or by_id.get(hit["_id"])
        if whole is None:
            raise Failure("a document was deleted during the search")
        _replace(hit, whole)


def list_groups(
    hits: list[RawHit], known: list[RawHit], bodies: Mapping[str, Body], search: Searcher
) -> None:
    """Gives each hit the members of its group, by the first of `bodies` that matches any.

    `known` are the first one's own hits.
    """
    first = next(iter(bodies.values()))
    field, names = first["collapse"]["field"], group_names(first)

    def group_of(hit: RawHit) -> Any:
        return hit.get("fields", {}).get(field, [None])[0]

    members = {group_of(hit): hit["inner_hits"] for hit in known if "inner_hits" in hit}
    members = {group: found for group, found in members.items() if names[0] in found}
    waiting = list(bodies.items())
    for turn in waiting[:1], waiting[1:]:
        if turn and (groups := [group_of(hit) for hit in hits if group_of(hit) not in members]):
            asked = [(name, for_groups(body, field, groups)) for name, body in turn]
            for hit in (hit for found in search(asked) for hit in found):
                members.setdefault(group_of(hit), hit.get("inner_hits", {}))
    for hit in hits:
        found = members.get(group_of(hit), {})
        hit["inner_hits"] = hit.get("inner_hits", {}) | {n: found[n] for n in names if n in found}


def _replace(hit: Any, whole: RawHit) -> None:
    hit.clear()
    hit.update(whole)
