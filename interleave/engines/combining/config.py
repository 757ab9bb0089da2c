"""Reads the rankers that name an `engine` of their own, or `rerank` another."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from interleave.engines.base import Engine, Rankers
from interleave.engines.combining.rankers import CombinedRankers
from interleave.engines.combining.rerank import Reranker, RerankSpec
from interleave.engines.ranker_specs import RankerSpecs, fingerprint, read_specs
from interleave.engines.registry import EngineConfig, UnopenedRankers, named_engine
from interleave.errors import InputError, unknown
from interleave.validation import convert

_Specs = RankerSpecs[dict[str, Any]]


class _Reranking(msgspec.Struct, forbid_unknown_fields=True):
    rerank: RerankSpec


class _Place(NamedTuple):
    """Rankers with the same are asked together."""

    engine: str
    filter: object


class Combination:
    def __init__(
        self, table: Mapping[str, Any], where: str, control: str | None, engine: str | None
    ) -> None:
        """`table` has the keys that an engine takes, and `engine` is the experiment's."""
        self._specs: _Specs = read_specs(table, where, control, dict[str, Any])
        self._engine, self._where = engine, where
        self._reranks: dict[str, RerankSpec] = {}
        for name, spec in self._specs.rankers.items():
            if "patch" in spec:
                raise InputError(
                    f"{self._at(name)}: a `patch` cannot share an experiment with a ranker that "
                    "has `engine` or `rerank`, as the reply must be one engine's own"
                )
            if "rerank" in spec:
                self._reranks[name] = convert(spec, _Reranking, self._at(name)).rerank
        self._roots = [self._root(name, []) for name in self._specs.rankers]

    def rankers(
        self,
        engines: Mapping[str, Engine | EngineConfig],
        versions: Mapping[str, object],
        folder: Path,
        stack: ExitStack | None,
    ) -> Rankers:
        """`stack` will close the rerankers. Without one they stay unopened, as the engines are."""
        parts: list[Rankers] = []
        marks = {}
        for place, rankers in self._places(engines):
            aggs = {} if parts else self._specs.aggs
            table = {"rankers": rankers, "filter": place.filter, "aggs": aggs}
            parts.append(engines[place.engine].rankers(table, self._where, None))
            for name, mark in parts[-1].fingerprints.items():
                # One query on two clusters is two rankers; but the others keep their votes.
                is_own = place.engine != self._engine
                marks[name] = fingerprint(mark, place.engine) if is_own else mark
        marks = {name: self._fingerprint(name, marks, versions) for name in self._specs.rankers}
        if stack is None:
            return UnopenedRankers(marks)
        rerankers = {
            name: stack.enter_context(
                closing(Reranker(name, spec, f"{self._at(name)}.rerank", folder))
            )
            for name, spec in self._reranks.items()
        }
        return CombinedRankers(parts, rerankers, marks)

    def _root(self, name: str, above: list[str]) -> str:
        """The ranker on an engine that this one rests on."""
        if name not in self._reranks:
            return name
        base, where, chain = self._reranks[name].ranker, f"{self._at(name)}.rerank", [*above, name]
        if base not in self._specs.rankers:
            raise InputError(f"{where}.ranker: {unknown('ranker', base, self._specs.rankers)}")
        if base in chain:
            circle = " reranks ".join([*chain[chain.index(base) :], base])
            raise InputError(f"{where}: that is a circle: {circle}")
        return self._root(base, chain)

    def _places(self, engines: Mapping[str, object]) -> list[tuple[_Place, dict[str, Any]]]:
        """The rankers of each place, with the control's first."""
        places: dict[str, tuple[_Place, dict[str, Any]]] = {}
        for name in dict.fromkeys(self._roots):
            spec, where = dict(self._specs.rankers[name]), self._at(name)
            clauses = (
                spec.pop("filter", self._specs.filter) if "engine" in spec else self._specs.filter
            )
            if (engine := spec.pop("engine", self._engine)) is None:
                raise InputError(f"{where}: engine is missing, here or in {self._where}")
            place = _Place(named_engine(engine, engines, where), clauses)
            places.setdefault(fingerprint(place), (place, {}))[1][name] = spec
        return list(places.values())

    def _fingerprint(
        self, name: str, marks: Mapping[str, str], versions: Mapping[str, object]
    ) -> str:
        if (spec := self._reranks.get(name)) is None:
            return marks[name]
        base = self._fingerprint(spec.ranker, marks, versions), str(versions.get(spec.ranker, ""))
        return spec.fingerprint(name, base, f"{self._at(name)}.rerank")

    def _at(self, name: str) -> str:
        return f"{self._where}.rankers.{name}"
