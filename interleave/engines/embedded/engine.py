"""The embedded engine: a CSV or JSON Lines catalogue, searched in this process by tantivy."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from tantivy import Occur, Query

from interleave.engines.base import Fetched, Request, milliseconds_since
from interleave.engines.breakers import Breakers
from interleave.engines.clauses import SortKey, read_condition, read_sort
from interleave.engines.embedded.catalogue import Document, read_catalogue
from interleave.engines.embedded.columns import Column, Columns
from interleave.engines.embedded.text_index import TextIndex, Word
from interleave.engines.facets import by_ignored, choices_in, fuller_ranker, ignored_clauses
from interleave.engines.placeholders import (
    KNOBS,
    PLACEHOLDER,
    compile_filter,
    forbid_placeholders,
    values_of,
)
from interleave.engines.ranker_specs import RankerSpecs, fingerprint, read_specs
from interleave.errors import InputError
from interleave.garbage import without_collections

_Weight = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    kind: str
    path: str
    id_field: str = "id"
    fields: list[str] | None = None


class Spec(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    fields: list[str] | dict[str, _Weight | str]  # text is a knob's placeholder
    fuzziness: Literal[0, 1, 2] = 0
    operator: Literal["or", "and"] = "or"
    boost: str | None = None


class _Ranker(NamedTuple):
    weights: dict[Column, float | str]  # a number, or the name of a knob
    fuzziness: int
    occur: Occur
    boost: Column | None


def connect(settings: Settings, where: str, folder: Path) -> "EmbeddedEngine":
    with _at(where), without_collections():
        catalogue = read_catalogue(folder / settings.path, settings.id_field)
        return EmbeddedEngine(catalogue, settings, folder)


def fingerprints(settings: Settings, specs: RankerSpecs[Spec], folder: Path) -> dict[str, str]:
    return {name: fingerprint(spec, specs.filter) for name, spec in specs.rankers.items()}


class EmbeddedEngine:
    def __init__(self, catalogue: dict[str, Document], settings: Settings, folder: Path) -> None:
        self.settings, self.folder, fields = settings, folder, settings.fields
        self._catalogue = self.shown = catalogue
        self.columns = Columns(catalogue)
        self._index: TextIndex | None = None
        if fields is not None or "id" in self.columns.by_name:
            wanted = self.columns.by_name if fields is None else fields
            names = {field: self.columns[field].name for field in wanted if field != "id"}
            self.shown = {
                key: {field: document[name] for field, name in names.items() if name in document}
                for key, document in catalogue.items()
            }

    def rankers(
        self, table: Mapping[str, Any], where: str, control: str | None
    ) -> "EmbeddedRankers":
        return EmbeddedRankers(self, read_specs(table, where, control, Spec))

    def index(self, searched: set[Column], valued: set[Column]) -> TextIndex:
        """Only what is used gets indexed, and experiments share an index where they can."""
        index = self._index
        if not (index and searched <= index.searched and valued <= index.valued):
            sortable = (each for each in self.columns.by_name.values() if each.is_sortable)
            index = self._index = TextIndex(self.columns, searched, valued.union(sortable))
        return index

    def sample(self, count: int) -> list[Document]:
        documents = list(self._catalogue.values())
        return documents[:: max(1, len(documents) // count)][:count]

    def close(self) -> None:
        """The index is in memory, and goes with its last user."""


class EmbeddedRankers:
    probe = None

    def __init__(self, engine: EmbeddedEngine, specs: RankerSpecs[Spec]) -> None:
        self.breakers = Breakers()  # they stay closed: nothing here waits or fails
        self._columns, self._shown, self._control = engine.columns, engine.shown, specs.control
        where, columns = specs.where, engine.columns
        self._rankers = {}
        for name, spec in specs.rankers.items():
            with _at(f"{where}.rankers.{name}"):
                self._rankers[name] = _ranker(spec, columns)
        searched = {column for ranker in self._rankers.values() for column in ranker.weights}
        valued = {ranker.boost for ranker in self._rankers.values() if ranker.boost}
        with _at(f"{where}.filter"):
            for clause in specs.filter:
                kind, field, _ = read_condition(clause, "each item")
                column = columns[field]
                valued.add(column.as_numbers() if kind == "range" else column.as_labels())
        self._filter = compile_filter(specs.filter, f"{where}.filter")
        self._ignored = ignored_clauses(specs.aggs, choices_in(specs.filter))
        forbid_placeholders(specs.aggs, f"{where}.aggs")
        with _at(f"{where}.aggs"):
            self._aggs = _with_keys(specs.aggs, columns, valued)
        self._index = engine.index(searched, valued)
        with _at(f"{where}.aggs"):
            self._index.aggregate(Query.empty_query(), self._aggs)
        self.fingerprints = fingerprints(engine.settings, specs, engine.folder)

    def sources(self) -> Mapping[str, str]:
        return {}

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        index, order = self._index, self._order(request.sort)
        values = values_of(request)
        words = index.words(values["query"]) if request.query.strip() else None
        filters = {
            place: (Occur.Must, index.filter_query(read_condition(clause)))
            for place, clause in self._filter(values).items()
        }

        def query(name: str, ignored: frozenset[int] = frozenset()) -> Query:
            kept = [each for place, each in filters.items() if place not in ignored]
            ranker, own = request.put_to(name)
            return self._query(self._rankers[ranker], own.knobs, words, kept)

        fetched, totals = Fetched(), {}
        for name in names:
            boost, started = self._rankers[request.ranker_of(name)].boost, time.monotonic()
            ids, totals[name] = index.search(query(name), request.k, boost, order)
            fetched.rankings[name], fetched.milliseconds[name] = ids, milliseconds_since(started)
            fetched.fields.update({key: self._shown[key] for key in ids})
        fetched.total = max(totals.values(), default=0)
        if self._aggs:
            control, rivals = self._control, dict(sorted(totals.items()))
            if control not in totals:
                _, totals[control] = index.search(query(control), 1, None, None)
            ranker = fuller_ranker(totals[control], rivals) or control
            for ignored, aggs in by_ignored(self._aggs, self._ignored, filters).items():
                if aggs:
                    fetched.aggregations |= index.aggregate(query(ranker, ignored), aggs)
        return fetched

    def _order(self, sort: Any) -> SortKey | None:
        keys = [key for key in read_sort(sort) if key.field != "_score"]
        if not keys:
            return None
        with _at("sort"):
            column = self._columns[keys[0].field]
            if len(keys) > 1 or not column.is_sortable:
                raise InputError("the embedded engine sorts by one field of numbers or labels")
            if column.looks_numeric:
                column.as_numbers()
        return keys[0]

    def _query(
        self,
        ranker: _Ranker,
        knobs: Mapping[str, float],
        words: list[Word] | None,
        filters: list[tuple[Occur, Query]],
    ) -> Query:
        if words is None:
            query = Query.all_query()
        else:
            weights = {c: knobs[w] if isinstance(w, str) else w for c, w in ranker.weights.items()}
            parts = [self._index.word_query(w, weights, ranker.fuzziness) for w in words]
            query = Query.boolean_query([(ranker.occur, part) for part in parts])
        return Query.boolean_query([(Occur.Must, query), *filters]) if filters else query


def _ranker(spec: Spec, columns: Columns) -> _Ranker:
    weights = spec.fields if isinstance(spec.fields, dict) else dict.fromkeys(spec.fields, 1.0)
    if not weights:
        raise InputError("`fields` must name at least one field to search")
    return _Ranker(
        {columns[field]: _weight(field, weight) for field, weight in weights.items()},
        spec.fuzziness,
        Occur.Must if spec.operator == "and" else Occur.Should,
        None if spec.boost is None else columns[spec.boost].as_numbers(),
    )


def _weight(field: str, weight: float | str) -> float | str:
    if not isinstance(weight, str):
        return weight
    if not ((match := PLACEHOLDER.fullmatch(weight)) and match[1].startswith(KNOBS)):
        raise InputError(f'the weight of {field!r} must be a number or "{{{{knobs.NAME}}}}"')
    return match[1].removeprefix(KNOBS).partition("|")[0].rstrip()


def _with_keys(aggs: dict[str, Any], columns: Columns, used: set[Column]) -> dict[str, Any]:
    """Tantivy takes Elasticsearch's aggregations, but knows the fields by their keys."""
    renamed = dict(aggs)
    for key, item in aggs.items():
        if isinstance(item, dict):
            renamed[key] = _with_keys(item, columns, used)
        elif key == "field" and isinstance(item, str):
            used.add(columns[item].as_labels())
            renamed[key] = columns[item].key
    return renamed


@contextmanager
def _at(where: str) -> Iterator[None]:
    """Names the config key in our own errors and in tantivy's."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
