"""Elasticsearch and OpenSearch: each ranker is a search body, and they share one `_msearch`."""

import zlib
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from interleave.engines.base import Failure, UnreadableIndexError
from interleave.engines.elastic.body import (
    Body,
    aggs_of,
    elastic_syntax,
    ranking_part,
    returned_part,
    sorted_by,
)
from interleave.engines.elastic.clients import ElasticsearchClient, OpenSearchClient, root_cause
from interleave.engines.elastic.filters import filtered
from interleave.engines.elastic.hits import read_hits
from interleave.engines.elastic.hybrid import DEFAULT_PIPELINE, Pipelines, unjoined
from interleave.engines.elastic.retrievers import within_window, without_retriever
from interleave.engines.elastic.template import StoredTemplate
from interleave.engines.facets import by_ignored, choices_in, ignored_clauses
from interleave.engines.forks import renew_now_and_after_forks
from interleave.engines.placeholders import (
    Fill,
    Values,
    compile_entries,
    compile_filter,
    compile_template,
    placeholders_in,
)
from interleave.engines.ranker_specs import RankerSpecs, fingerprint, read_specs
from interleave.engines.remote import Answer, Answers, Question, Questions, RemoteRankers, Search
from interleave.engines.server import Server, ServerSettings, read_server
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
    search_pipeline: str | Body | None = None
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
        self.pipelines = Pipelines(lambda index: self._client.setting(index, DEFAULT_PIPELINE))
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
            raise UnreadableIndexError(str(answer))
        return [hit.content for hit in answer.hits]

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
        return [self._read(item, body) for item, body in zip(items, lines[1::2], strict=True)]

    def _read(self, item: Body, body: Body) -> Answer | Failure:
        if failure := failure_of(item, self.server):
            return failure
        hits = read_hits(item["hits"]["hits"], body)
        total = item["hits"].get("total", {}).get("value", len(hits))
        facets = item.get("aggregations", {}) if "aggs" in body else None
        return Answer(hits, total, facets, _took(item))


def failure_of(item: Body, server: Server) -> Failure | None:
    """The batch's status says nothing of its items, nor an item's status of its shards."""
    if "error" in item:
        return server.refusal(item.get("status", 500), root_cause(item))
    if item.get("timed_out"):
        return Failure("partial results: the engine's own time limit ran out")
    shards, clusters = item["_shards"], item.get("_clusters", {})
    if not shards["total"]:
        return Failure("no index matches")
    if shards["failed"] or shards["successful"] < shards["total"]:
        return Failure(f"partial results: {shards['successful']} of {shards['total']} shards")
    if clusters.get("successful") != clusters.get("total"):
        return Failure("partial results: a remote cluster did not answer")
    return unjoined(item["hits"]["hits"])


def preference(values: Values) -> str:
    """One searcher's pages come from the same copies of the shards, which break ties alike."""
    searcher = f"{values['user']} {values['query']}"
    return f"i{zlib.crc32(searcher.encode())}"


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
        self._filter = compile_filter(clauses, f"{where}.filter", elastic_syntax)
        self.fingerprints = fingerprints(engine.settings, specs, engine.folder)
        self._bodies: dict[str, Fill] = {}
        bodies = {}
        for name, spec in specs.rankers.items():
            place = f"{where}.rankers.{name}"
            bodies[name] = _read_body(spec, place, engine.folder)
            self._bodies[name] = _compile(spec, bodies[name], place, engine)
        aggs = {**aggs_of(bodies[self.control]), **specs.aggs}
        self._aggs = compile_entries(aggs, f"{where}.aggs", elastic_syntax)
        self._ignored = ignored_clauses(aggs, choices_in(clauses))
        self.has_facets = bool(aggs)
        returned = returned_part(bodies[self.control])
        is_fixed = specs.rankers[self.control].template is None and not placeholders_in(returned)
        self._fixed_returned = returned if is_fixed else None
        self.sources: Mapping[str, Callable[[], object]] = {
            name: partial(engine.template_text, spec.template)
            for name, spec in specs.rankers.items()
            if spec.template is not None
        }
        self._searched = {n: s.index or engine.settings.index for n, s in specs.rankers.items()}
        self.indexes: Mapping[str, Hashable] = self._searched

    def ask(self, questions: Questions, search: Search) -> Answers:
        clauses = self._filter(search.values)
        header = {"preference": preference(search.values), "allow_partial_search_results": False}
        lines: list[Body] = []
        searches: list[list[Body] | Failure] = []
        for question in questions:
            try:
                searches.append(bodies := self._searches(question, search, clauses))
            except Failure as error:
                searches.append(error)
                continue
            for body in bodies:
                lines += {"index": self._searched[question.ranker], **header}, body
        answers = iter(self._engine.msearch(lines) if lines else ())
        return [
            bodies if isinstance(bodies, Failure) else _joined([next(answers) for _ in bodies])
            for bodies in searches
        ]

    def _searches(self, question: Question, search: Search, clauses: dict[int, Any]) -> list[Body]:
        """The ranker's search, and one more for each choice that some facets leave out.

        A `post_filter` would need only one, but it would thin out a vector search's neighbours.
        """
        body = self._body(question.ranker, search.values_for(question))
        facets = self._aggs(search.values) if question.facets else {}
        searches = []
        for ignored, aggs in by_ignored(facets, self._ignored, clauses).items():
            kept = [clause for place, clause in clauses.items() if place not in ignored]
            asked = filtered(body, kept)
            if not question.hits or ignored:
                asked.pop("rescore", None)
                asked["size"] = 0
            elif search.sort:
                asked = {**sorted_by(without_retriever(asked), search.sort), "size": search.k}
            else:
                asked["size"] = within_window(asked, search.k)
            searches.append({**asked, "aggs": aggs} if aggs else asked)
        return searches

    def _body(self, ranker: str, values: Values) -> Body:
        own = self._bodies[ranker](values)
        self._engine.pipelines.require(own, self._searched[ranker])
        returned = self._fixed_returned
        if returned is None:
            try:
                returned = returned_part(self._bodies[self.control](values))
            except Failure:  # the control has no list either
                returned = returned_part(own)
        settings = self._engine.settings
        body = {"timeout": f"{settings.timeout_ms}ms", **ranking_part(own), "_source": True}
        body |= returned if settings.fields is None else {"_source": settings.fields or False}
        if runtime := returned.get("runtime_mappings"):
            body["runtime_mappings"] = {**runtime, **own.get("runtime_mappings", {})}
        return body


def _joined(answers: list[Answer | Failure]) -> Answer | Failure:
    """The first answer, with the facets of all."""
    first, *others = answers
    for other in others:
        if isinstance(first, Failure) or isinstance(other, Failure):
            return first if isinstance(first, Failure) else other
        first.aggregations = {**(first.aggregations or {}), **(other.aggregations or {})}
    return first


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
    added = {"rescore": spec.rescore, "search_pipeline": spec.search_pipeline}
    return {**body, **{key: item for key, item in added.items() if item is not None}}


def _compile(spec: Spec, body: Body, where: str, engine: ElasticEngine) -> Fill:
    fill = compile_template({**ranking_part(body), **returned_part(body)}, where, elastic_syntax)
    if spec.template is None:
        return fill
    template = StoredTemplate(spec.template, spec.params, f"{where}.params", engine.render)
    return lambda values: {**template(values), **fill(values)}
