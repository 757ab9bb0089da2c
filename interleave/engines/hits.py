"""Which hits of several rankers are one result, and the id under which that is shown."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from msgspec import Struct


class Hit(Struct):
    id: str
    content: dict[str, Any]
    holder: str = ""  # the index that holds it, where a search can span several
    group: Hashable = None  # the field that its list is collapsed on, and its value there


def results_of(
    lists: Mapping[str, Sequence[Hit]], searched: Mapping[str, Hashable]
) -> dict[str, dict[str, dict[str, Any]]]:
    """Each ranker's results, best first, as ids with their content.

    A group is one result: the member of the ranker that puts the group highest, or of the first
    such in `lists`. Rankers that `searched` different indexes mean one document by one id. Where
    one search finds an id in several indexes, the highest keeps it and the others are `INDEX/ID`.

    Only what stands higher decides, so longer lists give the same ids, and pages do not repeat.
    """
    results: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in lists}
    holders: dict[tuple[Hashable, str], str] = {}
    members: dict[Hashable, tuple[str, dict[str, Any]]] = {}
    for rank in zip_longest(*lists.values()):
        for name, hit in zip(lists, rank, strict=True):
            if hit is None:
                continue
            key, content = hit.id, hit.content
            if holders.setdefault((searched[name], key), hit.holder) != hit.holder:
                key = f"{hit.holder}/{key}"
            if hit.group is not None:
                key, content = members.setdefault(hit.group, (key, content))
            results[name].setdefault(key, content)
    return results
