"""One ranker's parameters, filters and facets, as they are sent to Solr."""

from collections.abc import Mapping
from typing import Any

import msgspec

from interleave.engines import lucene
from interleave.engines.clauses import as_list, read_condition
from interleave.engines.facets import filtered_field, ignored_clauses, is_choice
from interleave.engines.placeholders import Fill, Values, as_text, compile_template, present
from interleave.engines.ranker_specs import RankerSpecs
from interleave.engines.solr.references import Param, References, tagged
from interleave.errors import InputError

_RANGES = {"gt": "{{{} TO *]", "gte": "[{} TO *]", "lt": "[* TO {}}}", "lte": "[* TO {}]"}


class RankerParams:
    def __init__(self, params: Mapping[str, Any], specs: RankerSpecs[Any], where: str) -> None:
        own = {name: value for name, value in params.items() if name not in ("fq", "json.facet")}
        self._references = References(own)
        fills = {name: _compile(self._follow(name, own[name], where), where) for name in own}
        self._filters = [self._filter(each, where) for each in as_list(params.get("fq", []))]
        chosen = {}
        for place, clause in enumerate(specs.filter):
            shared = f"{specs.where}.filter"
            parts = self._follow("fq", clause, shared).values() if isinstance(clause, str) else ()
            if specs.aggs and is_choice([clause, *(part.value for part in parts)]):
                chosen[place] = filtered_field(clause)
            self._filters.append(
                self._filter(clause, shared, _tag(place) if place in chosen else "")
            )
        ignored = ignored_clauses(specs.aggs, chosen)
        facets = {name: _ignoring(facet, ignored[name]) for name, facet in specs.aggs.items()}
        # Without `processEmpty`, a search that finds nothing would come without its facets.
        self.facets = msgspec.json.encode({**facets, "processEmpty": True}).decode()
        # Without its param, one that is referred to takes only what refers to it along.
        optional = self._references.targets - {"q"}
        self._needed = [fill for name, fill in fills.items() if name not in optional]
        self._optional = [fill for name, fill in fills.items() if name in optional]

    def __call__(self, values: Values) -> dict[str, Any]:
        params: dict[str, Any] = {}
        clauses = []
        for filled in present([*self._optional, *self._filters], values):
            clauses += as_list(filled.pop("fq", []))
            params |= filled
        for fill in self._needed:
            params |= fill(values)
        return {**params, "fq": clauses}

    def _follow(self, name: str, value: Any, where: str) -> dict[str, Param]:
        try:
            return self._references.follow(name, value)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None

    def _filter(self, clause: Any, where: str, tag: str = "") -> Fill:
        if isinstance(clause, str):
            return _compile(
                self._follow("fq", tagged(clause, tag) if tag else clause, where), where
            )
        read_condition(clause, where)
        fill, prefix = compile_template(clause, where), tag and tagged("", tag)
        return lambda values: {"fq": [prefix + query for query in _queries(fill(values))]}


def compile_params(params: Mapping[str, Any], where: str) -> Fill:
    """Parameters with no filter or facet of a config among them."""
    references = References(params)
    found: dict[str, Param] = {}
    try:
        for name, value in params.items():
            found |= references.follow(name, value)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    return _compile(found, where)


def _compile(params: dict[str, Param], where: str) -> Fill:
    writers = {name: param.parser.writer for name, param in params.items()}
    values = {name: param.value for name, param in params.items()}
    fill = compile_template(values, where, lambda keys, _: writers[keys[0]])
    return lambda values: dict(fill(values))


def _queries(clause: Any) -> list[str]:
    kind, field, value = read_condition(clause)
    if kind != "range":
        return [f"{field}:{lucene.phrase(value)}"]
    return [
        f"{field}:{_RANGES[side].format(lucene.phrase(as_text(bound)))}"
        for side, bound in value.items()
    ]


def _tag(place: int) -> str:
    return f"choice{place}"


def _ignoring(facet: Any, clauses: frozenset[int]) -> Any:
    if not clauses:
        return facet
    if "type" not in facet and len(facet) == 1:
        ((kind, settings),) = facet.items()
        facet = {"type": kind, **settings}
    domain = facet.get("domain", {})
    own = [tag for tags in as_list(domain.get("excludeTags", [])) for tag in tags.split(",")]
    return {**facet, "domain": {**domain, "excludeTags": [*own, *map(_tag, sorted(clauses))]}}
