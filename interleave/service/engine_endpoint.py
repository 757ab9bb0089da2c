"""Answers as a search engine does, below /v1/experiments/NAME/engine."""

import base64
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import msgspec
from werkzeug.exceptions import RequestEntityTooLarge, UnsupportedMediaType

from interleave.engines.endpoint.patches import HttpRequest, NotAllowedError, Patches
from interleave.engines.http_client import HttpReply
from interleave.errors import InputError
from interleave.experiment.experiment import Experiment
from interleave.experiment.own_requests import serve
from interleave.service import bulkheads, metrics
from interleave.service.access import Access
from interleave.service.api import COMMON_HEADERS, PREFIX, describe_error, error_headers
from interleave.service.bodies import MAX_BODY, read_body

# Each is the header X-Interleave-NAME, and gives the search's key of that name.
HEADERS = {
    "User": "The searcher's id, or their session's.",
    "Search": "The `interleave.id` of the first page, with a later one.",
    "Query": "The searcher's text, if the request does not show it.",
    "Segment": "A label by which the report is split.",
    "Enrol": "`false` for a page outside the experiment, as for bots and staff.",
}
_VARIABLES = {name.lower(): f"HTTP_X_INTERLEAVE_{name.upper()}" for name in HEADERS}
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def with_engine_endpoints(
    experiments: Mapping[str, Experiment], access: Access, rest: WSGIApplication
) -> WSGIApplication:
    """`rest` gets every other path."""
    endpoints = {
        name.encode().decode("latin-1"): _Endpoint(experiment, experiment.patches, access)
        for name, experiment in experiments.items()
        if experiment.patches
    }

    def route(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path: str = environ["PATH_INFO"]
        name, _, tail = path[len(PREFIX) :].partition("/")
        verb, _, below = tail.partition("/")
        if verb == "engine" and name in endpoints and path.startswith(PREFIX):
            return endpoints[name](environ, start, _as_text(below).strip("/"))
        return rest(environ, start)

    return route if endpoints else rest


class _Endpoint:
    def __init__(self, experiment: Experiment, patches: Patches, access: Access) -> None:
        self._experiment, self._patches, self._access = experiment, patches, access
        self._bulkhead = bulkheads.for_engine()

    def __call__(self, environ: WSGIEnvironment, start: StartResponse, path: str) -> list[bytes]:
        began, headers = time.perf_counter(), COMMON_HEADERS + self._patches.headers
        try:
            reply = self._answer(environ, path)
        except Exception as error:
            status, message = describe_error(error)
            status = 403 if isinstance(error, NotAllowedError) else status
            body = msgspec.json.encode(self._patches.error(status, message))
            reply = HttpReply(status, "application/json", body)
            headers += error_headers(error)
        seconds = time.perf_counter() - began
        metrics.count_request(self._experiment.name, "engine", reply.status, seconds)
        headers += ("Content-Type", reply.content_type), ("Content-Length", str(len(reply.body)))
        start(f"{reply.status} {_PHRASES.get(reply.status, 'Unknown')}", headers)
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [reply.body]

    def _answer(self, environ: WSGIEnvironment, path: str) -> HttpReply:
        self._admit(environ)
        sent = HttpRequest(
            environ["REQUEST_METHOD"],
            path,
            _as_text(environ.get("QUERY_STRING", "")),
            _unpacked(read_body(environ, trusted=True), environ.get("HTTP_CONTENT_ENCODING", "")),
            environ.get("CONTENT_TYPE", ""),
            environ.get("HTTP_ACCEPT", ""),
        )
        options: dict[str, Any] = {
            key: _as_text(environ[name]) for key, name in _VARIABLES.items() if name in environ
        }
        if "query" in options:
            options["query"] = unquote(options["query"])
        if "enrol" in options:
            options["enrol"] = {"true": True, "false": False}.get(options["enrol"].lower(), "")
        try:
            with self._bulkhead:
                reply, page = serve(self._experiment, self._patches, sent, options)
        except RecursionError:
            raise InputError("the body is nested too deeply") from None
        if page is None:
            metrics.count_bypass(self._experiment.name)
        else:
            metrics.count_page(self._experiment.name, page)
        return reply

    def _admit(self, environ: WSGIEnvironment) -> None:
        """An engine's clients can also send the token as an API key or as a password."""
        scheme, _, given = environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() in ("apikey", "basic"):
            offers = [given.encode("latin-1", "replace")]
            with suppress(ValueError):
                offers.append(base64.b64decode(given).partition(b":")[2])
            if any(map(self._access.is_token, offers)):
                return self._access.refuse_other_sites(environ)
        return self._access.admit(environ)


def _as_text(value: str) -> str:
    """WSGI hands over bytes as Latin-1, which is also what some clients send."""
    try:
        return value.encode("latin-1").decode()
    except UnicodeError:
        return value


def _unpacked(body: bytes, encoding: str) -> bytes:
    if not body or encoding.lower() in ("", "identity"):
        return body
    if encoding.lower() not in ("gzip", "deflate"):
        raise UnsupportedMediaType("send the body plain, or in gzip")
    try:
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BODY + 1)
    except zlib.error:
        raise InputError(f"the body is not in {encoding}") from None
    if len(body) > MAX_BODY:
        raise RequestEntityTooLarge(f"a body holds at most {MAX_BODY} bytes, unpacked")
    return body
