"""Solr: each ranker is a set of request parameters."""

import re
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from interleave.engines.base import Failure
from interleave.engines.clauses import SortKey, as_list
from interleave.engines.http_client import HttpClient, HttpReply, decode, form
from interleave.engines.placeholders import as_text, forbid_placeholders
from interleave.engines.ranker_specs import RankerSpecs, fingerprint, read_specs
from interleave.engines.remote import Answer, Answers, Questions, RemoteRankers, Search
from interleave.engines.server import Server, ServerSettings, read_server
from interleave.engines.solr.hits import collapse_field, read_hit
from interleave.engines.solr.params import RankerParams
from interleave.errors import InputError
from interleave.validation import convert

_Scalar = str | int | float | bool
FORM_HEADERS = {"content-type": "application/x-www-form-urlencoded; charset=UTF-8"}
_TELLTALE_FIELDS = ("score", "_version_", "_root_")
_ALWAYS = {
    "wt": "json",
    "start": 0,
    "echoParams": "none",
    "omitHeader": False,  # the header says whether the results are partial
    "shards.tolerant": False,
    "expandMacros": False,  # Solr would replace ${name} in the searcher's text
    "lowercaseOperators": False,
    "facet": False,
}
_ALWAYS_ENCODED = form(_ALWAYS)


class Settings(ServerSettings, kw_only=True):
    index: str
    id_field: str = "id"


class Spec(msgspec.Struct, forbid_unknown_fields=True):
    params: dict[str, Any] = {}
    index: str | None = None
    handler: str = "select"


class _Document(msgspec.Struct):
    """Any object."""


class _Results(msgspec.Struct, rename="camel"):
    num_found: int
    docs: list[_Document]


class _Reply(msgspec.Struct, rename="camel"):
    response: _Results
    response_header: dict[str, Any] = {}


class _Error(msgspec.Struct):
    error: dict[str, Any] = {}


def connect(settings: Settings, where: str, folder: Path) -> "SolrEngine":
    return SolrEngine(settings, where, folder)


def fingerprints(settings: Settings, specs: RankerSpecs[Spec], folder: Path) -> dict[str, str]:
    found = {}
    for name, spec in specs.rankers.items():
        params = _read_params(spec, f"{specs.where}.rankers.{name}.params")
        found[name] = fingerprint(params, spec.index or settings.index, spec.handler, specs.filter)
    return found


class SolrEngine:
    def __init__(self, settings: Settings, where: str, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.server = read_server(settings, where, folder)
        self._client = HttpClient(self.server)

    def rankers(self, table: Mapping[str, Any], where: str, control: str | None) -> RemoteRankers:
        asker = _Asker(self, read_specs(table, where, control, Spec))
        return RemoteRankers(asker, self.server)

    def sample(self, count: int) -> list[dict[str, Any]]:
        params = {"q": "*:*", "defType": "lucene", "rows": count}
        deadline = time.monotonic() + self.server.seconds
        with self.server.outside_a_search():
            return [hit.content for hit in self.select(self.address(Spec()), params, deadline).hits]

    def close(self) -> None:
        self._client.close()

    def address(self, spec: Spec) -> str:
        return address_of(self.server, spec.index or self.settings.index, spec.handler)

    def select(self, address: str, params: dict[str, Any], deadline: float) -> Answer:
        own = {name: value for name, value in params.items() if name not in _ALWAYS}
        hidden = [self.settings.id_field, *_TELLTALE_FIELDS]
        if collapsed_on := collapse_field(own):
            asked = own["fl"].split(",")
            own["fl"] += f",{collapsed_on}"
            if not any(fnmatchcase(collapsed_on, each) for each in asked):
                hidden.append(collapsed_on)
        body = f"{form(own)}&{_ALWAYS_ENCODED}".encode()
        received = self._client.send("POST", address, body, FORM_HEADERS, deadline)
        reply = read_reply(received, self.server)
        results = reply["response"]
        hits = [read_hit(each, self.settings.id_field, collapsed_on) for each in results["docs"]]
        for hit in hits:
            for name in hidden:
                hit.content.pop(name, None)
        facets = {name: each for name, each in reply.get("facets", {}).items() if name != "count"}
        found = _as_aggregations(facets) if "json.facet" in params else None
        return Answer(hits, results["numFound"], found)


def address_of(server: Server, index: str, handler: str = "select") -> str:
    root = server.url.rstrip("/")
    root = root if root.count("/") > 2 else f"{root}/solr"
    return f"{root}/{quote(index, safe=',')}/{quote(handler.strip('/'))}"


def sort_param(sort: list[SortKey]) -> str:
    return ",".join(f"{'score' if field == '_score' else field} {order}" for field, order in sort)


def read_reply(received: HttpReply, server: Server) -> dict[str, Any]:
    """Raises Failure unless it holds a whole list."""
    if received.status != 200:
        detail = "no such index or handler" if received.status in (404, 405) else ""
        with suppress(Failure):
            detail = str(decode(received.body, _Error).error.get("msg", detail))
        raise server.refusal(received.status, detail)
    reply = decode(received.body, dict[str, Any])
    try:
        header = msgspec.convert(reply, _Reply).response_header
    except msgspec.ValidationError:
        raise Failure(
            "its reply has no list of documents; grouping needs group.main=true"
        ) from None
    if header.get("partialResults"):
        raise Failure("partial results: time ran out, or a shard did not answer")
    return reply


class _Asker:
    takes_batches = False

    def __init__(self, engine: SolrEngine, specs: RankerSpecs[Spec]) -> None:
        self._engine, where = engine, specs.where
        self.control = specs.control
        self.has_facets = bool(specs.aggs)
        forbid_placeholders(specs.aggs, f"{where}.aggs")
        self._addresses = {name: engine.address(spec) for name, spec in specs.rankers.items()}
        self.indexes: Mapping[str, Hashable] = self._addresses
        self.sources: Mapping[str, Callable[[], object]] = {}
        self.fingerprints = fingerprints(engine.settings, specs, engine.folder)
        self._params = {}
        for name, spec in specs.rankers.items():
            place = f"{where}.rankers.{name}.params"
            self._params[name] = RankerParams(_read_params(spec, place), specs, place)
        # One field list for all, without the pseudo-fields that differ by ranker.
        asked = re.split(r"[,\s]+", as_text(specs.rankers[self.control].params.get("fl", "*")))
        fields = engine.settings.fields
        fields = [f for f in asked if re.fullmatch(r"[\w*.-]+", f)] if fields is None else fields
        self._field_list = ",".join([engine.settings.id_field, *fields])

    def ask(self, questions: Questions, search: Search) -> Answers:
        (question,) = questions
        own = self._params[question.ranker]
        params = {
            "timeAllowed": round(self._engine.server.seconds * 1000),
            **own(search.values_for(question)),
            "fl": self._field_list,
            "rows": search.k if question.hits else 0,
        }
        if question.facets:
            params["json.facet"] = own.facets
        if search.sort:
            params.pop("rq", None)
            params["sort"] = sort_param(search.sort)
        return [self._engine.select(self._addresses[question.ranker], params, search.deadline)]


def _read_params(spec: Spec, where: str) -> dict[str, Any]:
    return {"q": "{{query}}", **flattened(spec.params, where)}


def flattened(params: dict[str, Any], where: str, prefix: str = "") -> dict[str, Any]:
    """TOML reads `q.op = "AND"` as a table; Solr wants the dotted name."""
    flat: dict[str, Any] = {}
    for name, value in params.items():
        if isinstance(value, dict):
            flat |= flattened(value, where, f"{prefix}{name}.")
            continue
        items = convert(as_list(value), list[_Scalar], f"{where}.{prefix}{name}")
        if any("${" in as_text(item) for item in items):
            raise InputError(
                f"{where}.{prefix}{name}: Solr's ${{macros}} are off, since they would expand in "
                "a searcher's text too; refer to another parameter as $name"
            )
        flat[prefix + name] = value
    return flat


def _as_aggregations(facets: Any) -> Any:
    """Buckets in the shape that the other engines give."""
    if isinstance(facets, list):
        return [_as_aggregations(item) for item in facets]
    if not isinstance(facets, dict):
        return facets
    names = {"val": "key", "count": "doc_count"}
    return {names.get(key, key): _as_aggregations(item) for key, item in facets.items()}
