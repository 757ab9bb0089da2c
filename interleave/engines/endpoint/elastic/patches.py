"""Patches on a caller's own requests to Elasticsearch or OpenSearch, and which are allowed."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

import msgspec

from interleave.engines.clauses import as_list
from interleave.engines.elastic.body import Body, elastic_syntax
from interleave.engines.endpoint.elastic.bodies import FILTERS, ORIGINAL, BodyPatch
from interleave.engines.endpoint.elastic.query import looked_up
from interleave.engines.endpoint.elastic.reply import Item
from interleave.engines.endpoint.elastic.search import OwnElasticSearch, Route
from interleave.engines.endpoint.patches import (
    HttpRequest,
    NotAllowedError,
    OwnRequest,
    Patches,
    Spec,
    read_object,
)
from interleave.engines.http_client import HttpReply, decode
from interleave.engines.placeholders import Values, compile_template, placeholders_in
from interleave.engines.ranker_specs import RankerSpecs
from interleave.engines.remote import Search
from interleave.engines.server import Server

_COMPATIBLE = re.compile(r"vnd\.elasticsearch\+json; *compatible-with=(\d+)")
_PLAIN_SEARCH = {"query": {"multi_match": {"query": "{{query}}", "lenient": True}}}


class ElasticPatches(Patches):
    handler = "_search"
    takes_batches = True
    headers = [("X-Elastic-Product", "Elasticsearch")]  # its clients refuse a reply without it

    def __init__(self, specs: RankerSpecs[Spec], settings: Any, server: Server) -> None:
        super().__init__(specs, settings, server)
        self._is_elasticsearch = settings.kind == "elasticsearch"
        self._root = server.url.rstrip("/")
        self._patches = {
            name: BodyPatch(spec.patch, f"{specs.where}.rankers.{name}.patch")
            for name, spec in specs.rankers.items()
        }
        for name, spec in specs.rankers.items():
            self.warnings += (
                f"the `{key}` of {name} holds neither {ORIGINAL} nor {FILTERS}, "
                "so it finds what the caller's filters leave out"
                for key in ("query", "knn", "retriever")
                if key in spec.patch
                and not placeholders_in(spec.patch[key]) & {"original", "filters"}
            )

    def read(self, sent: HttpRequest) -> OwnRequest:
        index, _, action = sent.path.partition("/")
        is_scroll = sent.path == "_search/scroll" and sent.method in ("GET", "POST", "DELETE")
        if not (is_scroll or (action == self.handler and sent.method in ("GET", "POST"))):
            raise NotAllowedError(
                "only /INDEX/_search is answered here; send anything else to the engine itself"
            )
        params = dict(parse_qsl(sent.query, keep_blank_values=True)) if sent.query else {}
        # The engine also parts parameters at a ";", so it only gets them encoded afresh.
        content = sent.body or params.pop("source", "")
        params.pop("source_content_type", None)
        body = read_object(content) if content.strip() else {}
        if is_scroll:
            return _Scroll(self, self._route(sent.accept), sent.method, params, body)
        if "pit" in body or "index" in params or "source" in params:
            raise NotAllowedError("name the index in the path alone; a `pit` is not taken here")
        self.admit_indexes(index, *looked_up(body))
        return OwnElasticSearch(
            self, self._patches, self._route(sent.accept), index, params, body, sent.body
        )

    def example(self, request: Mapping[str, Any] | None, search: Search) -> OwnElasticSearch:
        body = compile_template(request or _PLAIN_SEARCH, "request", elastic_syntax)(search.values)
        self.admit_indexes(*looked_up(body))
        body = {key: item for key, item in body.items() if key != "from"} | {"size": search.k}
        return OwnElasticSearch(self, self._patches, self._route(""), self.index, {}, body, b"")

    def error(self, status: int, message: str) -> Body:
        cause = {"type": "interleave_exception", "reason": message}
        return {"error": {"root_cause": [cause], **cause}, "status": status}

    def _route(self, accept: str) -> Route:
        """Elasticsearch answers in the version of its API that the caller's client asks for."""
        version = _COMPATIBLE.search(accept) if self._is_elasticsearch else None
        if version is None:
            return Route(self._root, "application/{}")
        return Route(
            self._root, f"application/vnd.elasticsearch+{{}}; compatible-with={version[1]}"
        )


class _Scroll(OwnRequest):
    """Continues or ends a scroll. Its id hides its index, so the hits have to show that."""

    def __init__(
        self, patches: Patches, route: Route, method: str, params: dict[str, str], body: Body
    ) -> None:
        self._patches, self._route, self._method, self._body = patches, route, method, body
        self._params: dict[str, str] = {
            name: params[name]
            for name in ("scroll", "scroll_id", "rest_total_hits_as_int")
            if name in params
        }
        ids = [*as_list(body.get("scroll_id", [])), *params.get("scroll_id", "").split(",")]
        if "_all" in ids or not any(ids):
            raise NotAllowedError("name a scroll by its id")

    def forward(self, values: Values) -> HttpReply:
        reply = self._send(self._method, f"_search/scroll?{urlencode(self._params)}", self._body)
        scrolled: Item = decode(reply.body, Item) if reply.status == 200 else {}
        hits = scrolled["hits"]["hits"] if "hits" in scrolled else []
        held = {hit.get("_index", "") for hit in hits}
        unknown = {name for name in held if not self._patches.admits(name)}
        if unknown:  # the config may name an alias, or give the control an index of its own
            index = self._patches.specs[self._patches.control].index or self._patches.index
            path = f"{quote(index, safe=',*')}/_field_caps?fields=_id"
            if not unknown <= set(read_object(self._send("GET", path, {}).body).get("indices", ())):
                raise NotAllowedError("that scroll is over an index that the config does not name")
        return reply

    def _send(self, method: str, path: str, body: Body) -> HttpReply:
        content = msgspec.json.encode(body) if body else b""
        route = self._route
        return self._patches.forward(method, f"{route.root}/{path}", content, route.headers("json"))
