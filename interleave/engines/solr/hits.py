"""Reads the documents in a reply of Solr."""

import re
from collections.abc import Mapping
from typing import Any

from interleave.engines.base import Failure
from interleave.engines.clauses import as_list
from interleave.engines.hits import Hit
from interleave.engines.placeholders import as_text

_COLLAPSE = re.compile(r"""\s*\{!(?=(?:[^}]*\btype=)?collapse\b)[^}]*?\bfield=['"]?([^\s'"}]+)""")


def is_on(params: Mapping[str, Any], name: str) -> bool:
    return as_text(params.get(name)).startswith(("true", "on", "yes"))


def collapse_field(params: Mapping[str, Any]) -> str | None:
    """By `{!collapse}` or by grouping. `fl` must name it, for `read_hit` to see it."""
    if is_on(params, "group") and "group.field" in params:
        is_one_each = as_text(params.get("group.limit", 1)) == "1"
        return as_text(as_list(params["group.field"])[0]) if is_one_each else None
    for clause in as_list(params.get("fq", ())):
        if match := _COLLAPSE.match(as_text(clause)):
            return as_text(params.get(match[1][1:])) if match[1].startswith("$") else match[1]
    return None


def read_hit(document: dict[str, Any], id_field: str, collapsed_on: str | None) -> Hit:
    """A document without a group stands for itself, as under `nullPolicy=expand`."""
    key = document.get(id_field)
    if not isinstance(key, str | int):
        raise Failure(f"a document has no {id_field!r}; set id_field")
    group = document.get(collapsed_on) if collapsed_on else None
    return Hit(str(key), document, "", None if group is None else (collapsed_on, as_text(group)))
