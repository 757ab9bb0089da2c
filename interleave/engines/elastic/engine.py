"""Elasticsearch and OpenSearch: each ranker is a search body, and they share one `_msearch`."""

import zlib
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from interleave.engines.base import Failure
from interleave.engines.elastic.body import (
    Body,
    aggs_of,
    elastic_syntax,
    filtered,
    ranking_part,
    sorted_by,
)
from interleave.engines.elastic.clients import ElasticsearchClient, OpenSearchClient, root_cause
from interleave.engines.elastic.template import StoredTemplate
from interleave.engines.forks import renew_now_and_after_forks
from interleave.engines.placeholders import Fill, compile_entries, compile_template
from interleave.engines.ranker_specs import RankerSpecs, fingerprint, read_specs
from interleave.engines.remote import Answer, Answers, Question, Questions, RemoteRankers, Search
from interleave.engines.server import ServerSettings, read_server
from interleave.errors import InputError
from interleave.tables import open_text
from interleave.validation import convert

_encode_lines = msgspec.json.Encoder().encode_lines


class Settings(ServerSettings, kw_only=True):
    index: str


class Spec(msgspec.Struct, forbid_unknown_fields=True):
    query: Body | None = None
    body: Body | None = None
    body_file: str | None = None
    template: str | None = None
    params: Body = {}
    rescore: Body | list[Body] | None = None
    index: str | None = None


def connect(settings: Settings, where: str, folder: Path) -> "ElasticEngine":
    return ElasticEngine(settings, where, folder)


def fingerprints(settings: Settings, specs: RankerSpecs[Spec], folder: Path) -> dict[str, str]:
    found = {}
    for name, spec in specs.rankers.items():
        body = ranking_part(_read_body(spec, f"{specs.where}.rankers.{name}", folder))
        order = {key: item for key, item in body.items() if key not in ("_source", "timeout")}
        index = spec.index or settings.index
        found[name] = fingerprint(order, spec.template, spec.params, index, specs.filter)
    return found


class ElasticEngine:
    def __init__(self, settings: Settings, where: str, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.server = read_server(settings, where, folder)
        renew_now_and_after_forks(self)

    def renew(self) -> None:
        client = OpenSearchClient if self.settings.kind == "opensearch" else ElasticsearchClient
        self._client = client(self.server)

    def rankers(self, table: Mapping[str, Any], where: str, control: str | None) -> RemoteRankers:
        asker = _Asker(self, read_specs(table, where, control, Spec))
        return RemoteRankers(asker, self.server)

    def sample(self, count: int) -> list[dict[str, Any]]:
        with self.server.outside_a_search():
            (answer,) = self.msearch([{"index": self.settings.index}, {"size": count}])
            if isinstance(answer, Failure):
                raise answer
        return list(answer.hits.values())

    def close(self) -> None:
        self._client.close()

    def render(self, template: str, params: Body) -> Body:
        try:
            body: Body = self._client.render(template, params)["template_output"]
        except Exception as error:
            reason = self.server.failure(error)
            raise Failure(f"cannot render the template {template!r}: {reason}") from None
        return body

    def template_text(self, template: str) -> str:
        text: str = self._client.script(template)["script"]["source"]
        return text

    def msearch(self, lines: list[Body]) -> list[Answer | Failure]:
        items = self._client.msearch(_encode_lines(lines))["responses"]
        if len(items) * 2 != len(lines):
            raise Failure("its reply does not answer each search")
        return [self._read(item) for item in items]

    def _read(self, item: Body) -> Answer | Failure:
        """The batch's status says nothing of its items, nor an item's status of its shards."""
        if "error" in item:
            return self.server.refusal(item.get("status", 500), root_cause(item))
        if item.get("timed_out"):
            return Failure("partial results: the engine's own time limit ran out")
        shards, clusters = item["_shards"], item.get("_clusters", {})
        if not shards["total"]:
            return Failure("no index matches")
        if shards["failed"] or shards["successful"] < shards["total"]:
            return Failure(f"partial results: {shards['successful']} of {shards['total']} shards")
        if clusters.get("successful") != clusters.get("total"):
            return Failure("partial results: a remote cluster did not answer")
        hits = {hit["_id"]: hit.get("_source", {}) for hit in item["hits"]["hits"]}
        total = item["hits"].get("total", {}).get("value", len(hits))
        return Answer(hits, total, item.get("aggregations", {}), _took(item))


def _took(item: Body) -> int | None:
    took = item.get("took")
    return took if isinstance(took, int) and took >= 0 else None


class _Asker:
    takes_batches = True

    def __init__(self, engine: ElasticEngine, specs: RankerSpecs[Spec]) -> None:
        self._engine, where = engine, specs.where
        self.control = specs.control
        clauses = convert(specs.filter, list[dict[str, Body]], f"{where}.filter")
        if not all(len(clause) == 1 for clause in clauses):
            raise InputError(f"{where}.filter: each clause is a table with one query in it")
        self._filter = compile_template(clauses, f"{where}.filter", elastic_syntax, ("filter",))
        self.fingerprints = fingerprints(engine.settings, specs, engine.folder)
        self._bodies: dict[str, Fill] = {}
        self._searched = {}
        bodies = {}
        for name, spec in specs.rankers.items():
            place = f"{where}.rankers.{name}"
            bodies[name] = _read_body(spec, place, engine.folder)
            self._bodies[name] = _compile(spec, ranking_part(bodies[name]), place, engine)
            self._searched[name] = spec.index or engine.settings.index
        aggs = {**aggs_of(bodies[self.control]), **specs.aggs}
        self._aggs = compile_entries(aggs, f"{where}.aggs", elastic_syntax)
        self.has_facets = bool(aggs)
        # All rankers return what the control does, unless its template decides that.
        fields = engine.settings.fields
        self._source = bodies[self.control].get("_source", True) if fields is None else fields
        own = fields is None and specs.rankers[self.control].template is not None
        self._source = None if own else self._source or False
        self.sources: Mapping[str, Callable[[], object]] = {
            name: partial(engine.template_text, spec.template)
            for name, spec in specs.rankers.items()
            if spec.template is not None
        }
        self.indexes: Mapping[str, Hashable] = {
            name: name if own else index for name, index in self._searched.items()
        }

    def ask(self, questions: Questions, search: Search) -> Answers:
        clauses = self._filter(search.values)
        # One searcher's pages come from the same copies of the shards, which break ties alike.
        searcher = f"{search.values['user']} {search.values['query']}".encode()
        header = {"preference": f"i{zlib.crc32(searcher)}", "allow_partial_search_results": False}
        lines: list[Body] = []
        unasked = {}
        for question in questions:
            try:
                body = self._body(question, search, clauses)
            except Failure as error:
                unasked[question] = error
            else:
                lines += {"index": self._searched[question.ranker], **header}, body
        answers = iter(self._engine.msearch(lines) if lines else ())
        return [unasked.get(question) or next(answers) for question in questions]

    def _body(self, question: Question, search: Search, clauses: list[Any]) -> Body:
        body = filtered(self._bodies[question.ranker](search.values), clauses)
        body.setdefault("timeout", f"{self._engine.settings.timeout_ms}ms")
        body["size"] = search.k if question.hits else 0
        if self._source is not None:
            body["_source"] = self._source
        if question.facets:
            body["aggs"] = self._aggs(search.values)
        if not question.hits:
            body.pop("rescore", None)
        return sorted_by(body, search.sort) if search.sort else body


def _read_body(spec: Spec, where: str, folder: Path) -> Body:
    ways = (spec.query, spec.body, spec.body_file, spec.template)
    if sum(way is not None for way in ways) != 1:
        raise InputError(
            f"{where}: give exactly one of `query`, `body`, `body_file` and `template`"
        )
    if spec.params and spec.template is None:
        raise InputError(f"{where}: `params` are for a `template`")
    body = spec.body or ({} if spec.query is None else {"query": spec.query})
    if spec.body_file is not None:
        path = folder / spec.body_file
        try:
            with open_text(path) as file:
                body = msgspec.json.decode(file.read(), type=Body)
        except InputError as error:
            raise InputError(f"{where}.body_file: {error}") from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(
                f"{where}.body_file: {path} must be one JSON object, with each placeholder "
                f"inside quotes ({error})"
            ) from None
    return body if spec.rescore is None else {**body, "rescore": spec.rescore}


def _compile(spec: Spec, body: Body, where: str, engine: ElasticEngine) -> Fill:
    fill = compile_template(body, where, elastic_syntax)
    if spec.template is None:
        return fill
    template = StoredTemplate(spec.template, spec.params, f"{where}.params", engine.render)
    return lambda values: {**ranking_part(template(values)), **fill(values)}
