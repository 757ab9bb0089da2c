"""The kind `http`: any service that answers a query with ids, as JSON."""

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from interleave.engines.base import Failure
from interleave.engines.elastic.body import elastic_syntax
from interleave.engines.hits import Hit
from interleave.engines.http_client import JSON_HEADERS, HttpClient, decode, form
from interleave.engines.placeholders import (
    Fill,
    Values,
    compile_entries,
    forbid_placeholders,
    placeholders_in,
)
from interleave.engines.ranker_specs import RankerSpecs, fingerprint, read_specs
from interleave.engines.remote import Answer, Answers, Questions, RemoteRankers, Search
from interleave.engines.server import ServerSettings, read_server, read_url
from interleave.errors import InputError


class Settings(ServerSettings, kw_only=True):
    results: str = "results"
    id_field: str = "id"
    total: str = "total"
    aggregations: str | None = None


class Spec(msgspec.Struct, forbid_unknown_fields=True):
    url: str | None = None
    body: dict[str, Any] | None = None
    params: dict[str, Any] | None = None


def connect(settings: Settings, where: str, folder: Path) -> "HttpEngine":
    return HttpEngine(settings, where, folder)


def fingerprints(settings: Settings, specs: RankerSpecs[Spec], folder: Path) -> dict[str, str]:
    found = {}
    for name, spec in specs.rankers.items():
        url = read_url(spec.url or settings.url, f"{specs.where}.rankers.{name}.url")
        found[name] = fingerprint(name, urlsplit(url).path, [spec.params, spec.body])
    return found


class HttpEngine:
    def __init__(self, settings: Settings, where: str, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.server = read_server(settings, where, folder)
        self._client = HttpClient(self.server)

    def rankers(self, table: Mapping[str, Any], where: str, control: str | None) -> RemoteRankers:
        specs = read_specs(table, where, control, Spec)
        if specs.filter or specs.aggs:
            raise InputError(
                f"{where}: an http engine takes no `filter` or `aggs`; its endpoint gets the "
                "params. Beside other engines, give a ranker that filters by itself `filter = []`"
            )
        return RemoteRankers(_Asker(self, specs), self.server)

    def sample(self, count: int) -> list[dict[str, Any]]:
        return []

    def close(self) -> None:
        self._client.close()

    def call(self, url: str, body: bytes | None, deadline: float) -> Answer:
        settings = self.settings
        method = "GET" if body is None else "POST"
        headers = {"accept": "application/json"} if body is None else JSON_HEADERS
        status, _, content = self._client.send(method, url, body, headers, deadline)
        if status != 200:
            raise self.server.refusal(status)
        reply = decode(content, object)
        results = reply if isinstance(reply, list) else _dig(reply, settings.results)
        if not isinstance(results, list):
            raise Failure(f"its reply has no list at {settings.results!r}; set `results`")
        hits = []
        for result in results:
            key = _dig(result, settings.id_field) if isinstance(result, dict) else result
            if type(key) not in (str, int):
                raise Failure(f"a result has no id at {settings.id_field!r}; set `id_field`")
            # Only named fields are passed on: the others may hold a score or a model's name.
            names = settings.fields if settings.fields and isinstance(result, dict) else []
            hits.append(Hit(str(key), {name: result[name] for name in names if name in result}))
        total = _dig(reply, settings.total)
        facets = _dig(reply, settings.aggregations) if settings.aggregations else None
        return Answer(
            hits,
            total if isinstance(total, int) else len({hit.id for hit in hits}),
            facets if isinstance(facets, dict) else {},
        )


class _Asker:
    takes_batches = False

    def __init__(self, engine: HttpEngine, specs: RankerSpecs[Spec]) -> None:
        self._engine = engine
        self.control = specs.control
        self.has_facets = engine.settings.aggregations is not None
        self.indexes: Mapping[str, Hashable] = {name: name for name in specs.rankers}
        self._calls: dict[str, tuple[str, Fill | None, Fill | None]] = {}
        self._sorting = set()
        for name, spec in specs.rankers.items():
            where = f"{specs.where}.rankers.{name}"
            forbid_placeholders(spec.url, f"{where}.url")
            url = read_url(spec.url, f"{where}.url") if spec.url else engine.server.url
            params = body = None
            if spec.params is not None:
                params = compile_entries(spec.params, f"{where}.params")
            if spec.body is not None:
                body = compile_entries(spec.body, f"{where}.body", elastic_syntax)
            elif params is None:
                body = _standard_body(name)
            templates = [spec.params, spec.body]
            if templates == [None, None] or "sort" in placeholders_in(templates):
                self._sorting.add(name)
            self._calls[name] = url, params, body
        self.sources: Mapping[str, Callable[[], object]] = {
            name: partial(_origin, url) for name, (url, _, _) in self._calls.items()
        }
        self.fingerprints = fingerprints(engine.settings, specs, engine.folder)

    def ask(self, questions: Questions, search: Search) -> Answers:
        name = questions[0].ranker
        if search.sort and name not in self._sorting:
            raise InputError("sort: the config does not pass {{sort}} on to this endpoint")
        values = {
            **search.values_for(questions[0]),
            "sort": ",".join(map(str, search.sort)) or None,
        }
        url, params, body = self._calls[name]
        url = f"{url}?{form(params(values))}" if params else url
        content = msgspec.json.encode(body(values)) if body else None
        return [self._engine.call(url, content, search.deadline)]


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port


def _standard_body(ranker: str) -> Fill:
    def fill(values: Values) -> dict[str, Any]:
        body = {
            "ranker": ranker,
            "query": values["query"],
            "user": values["user"] or None,
            "k": values["k"],
            "params": _under("params.", values),
            "sort": values["sort"],
        }
        for key in ("context", "knobs"):
            if given := _under(f"{key}.", values):  # an endpoint may refuse keys that it lacks
                body[key] = given
        return body

    return fill


def _under(prefix: str, values: Values) -> dict[str, Any]:
    return {name.removeprefix(prefix): values[name] for name in values if name.startswith(prefix)}


def _dig(reply: Any, path: str) -> Any:
    for key in path.split("."):
        reply = reply.get(key) if isinstance(reply, dict) else None
    return reply
