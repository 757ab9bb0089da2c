"""Whose results the facets count, and which of the searcher's choices each leaves out."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from interleave.engines.placeholders import placeholders_in

_FULL_PAGE = 10
_FIELD_CLAUSES = frozenset(("term", "terms", "range", "match", "match_phrase", "prefix"))
_BUCKETS = frozenset(
    (
        *("terms", "rare_terms", "range", "date_range", "ip_range"),
        *("histogram", "date_histogram", "auto_date_histogram", "variable_width_histogram"),
    )
)
_WRAPPERS = frozenset(("nested", "filter", "sampler"))
_SOLR_FIELD = re.compile(
    r"""\{!(?:[^}]*\btype=)?(?:terms?|field|raw|prefix)\b[^}]*?\bf=['"]?([\w.-]+)"""
    r"""|(?:\{![^}]*\})?\s*\+?([\w.-]+):(?:\{\{[^{}]*\}\}|[^:])*$"""
)


def fuller_ranker(controls_total: int, totals: Mapping[str, int]) -> str | None:
    """The ranker that finds most, if the control finds too little to speak for the page."""
    most = max(totals, key=totals.__getitem__, default=None)
    return most if most and controls_total < min(totals[most], _FULL_PAGE) else None


def filtered_field(clause: Any) -> str | None:
    """The one field that a clause of a filter tests, also in Solr's own syntax."""
    if isinstance(clause, str):
        match = _SOLR_FIELD.match(clause)
        return (match[1] or match[2]) if match else None
    for kind, test in clause.items() if isinstance(clause, dict) else ():
        if kind == "nested" and isinstance(test, dict):
            return filtered_field(test.get("query"))
        if kind in _FIELD_CLAUSES and isinstance(test, dict):
            return next((field for field in test if field not in ("boost", "_name")), None)
    return None


def is_choice(template: Any) -> bool:
    """Only `params` are the searcher's to choose. Any other filter narrows every facet."""
    names = placeholders_in(template)
    return bool(names) and all(name.startswith("params.") for name in names)


def ignored_clauses(
    aggs: Mapping[str, Any], chosen: Mapping[int, str | None]
) -> dict[str, frozenset[int]]:
    """For each facet, the choices on its own field, by their places in the filter. It leaves
    them out, or a searcher could never add a second value. `chosen` has each choice's field."""
    return {
        name: frozenset(
            place for place, field in chosen.items() if field and _base(field) in _fields(facet)
        )
        for name, facet in aggs.items()
    }


def by_ignored(
    aggs: Mapping[str, Any], ignored: Mapping[str, frozenset[int]], in_force: Iterable[int]
) -> dict[frozenset[int], dict[str, Any]]:
    """The facets that one search can count together, and first those that leave nothing out."""
    places = frozenset(in_force)
    groups: dict[frozenset[int], dict[str, Any]] = {frozenset(): {}}
    for name, facet in aggs.items():
        groups.setdefault(ignored[name] & places, {})[name] = facet
    return groups


def choices_in(clauses: list[Any]) -> dict[int, str | None]:
    return {place: filtered_field(each) for place, each in enumerate(clauses) if is_choice(each)}


def _fields(facet: Any) -> set[str]:
    """Those whose values make a facet's buckets. A metric describes the results as they are."""
    if not isinstance(facet, dict):
        return set()
    if isinstance(facet.get("type"), str):  # Solr's form
        facet = {facet["type"]: facet}
    for kind in _BUCKETS & facet.keys():
        field = facet[kind].get("field") if isinstance(facet[kind], dict) else None
        return {_base(field)} if isinstance(field, str) else set()
    inner = facet.get("aggs", facet.get("aggregations")) if _WRAPPERS & facet.keys() else None
    return set().union(*map(_fields, inner.values())) if isinstance(inner, dict) else set()


def _base(field: str) -> str:
    return field.removesuffix(".keyword")
