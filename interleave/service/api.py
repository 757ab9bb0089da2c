"""Answers the calls of one experiment straight from WSGI.

They bypass Flask's request context, which alone would cost as much as drafting and logging a page.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from http import HTTPStatus
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import msgspec
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound

from interleave.errors import CatchingUpError, InputError, UnavailableError, unknown
from interleave.experiment.archive import Archive, UnknownExperimentError, open_archive
from interleave.experiment.conversions import IdentityBody
from interleave.experiment.experiment import Experiment
from interleave.service import bulkheads, metrics
from interleave.service.access import Access
from interleave.service.bodies import read_body
from interleave.service.calls import (
    CALLS,
    CONVERSIONS,
    IDENTIFY,
    Accepted,
    Call,
    Conversions,
    events,
)
from interleave.validation import convert, explain

PREFIX = "/v1/experiments/"

Headers = list[tuple[str, str]]

COMMON_HEADERS: Headers = [("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")]
_PREFLIGHT: Headers = [
    ("Access-Control-Allow-Methods", "POST"),
    ("Access-Control-Allow-Headers", "Content-Type"),
    ("Access-Control-Max-Age", "7200"),
]
_STATUS_LINES = {status.value: f"{status.value} {status.phrase}" for status in HTTPStatus}
_BODIES = {f"/{verb}": call.body for verb, call in CALLS.items() if call.body} | {
    CONVERSIONS: Conversions,
    IDENTIFY: IdentityBody,
}
_DECODERS = {call.run: msgspec.json.Decoder(call.body) for call in CALLS.values() if call.body}
_encode = msgspec.json.Encoder().encode


class Api:
    """Wraps the rest of the service, which gets every other path."""

    def __init__(
        self,
        experiments: Mapping[str, Experiment],
        access: Access,
        store: str,
        rest: WSGIApplication,
    ) -> None:
        # WSGI hands over the bytes of a path as Latin-1.
        self._experiments = {n.encode().decode("latin-1"): e for n, e in experiments.items()}
        self._engines = {name: bulkheads.for_engine() for name in self._experiments}
        self._batches = bulkheads.Pace()
        self._access = access
        self._store = store
        self._rest = rest

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        path: str = environ["PATH_INFO"]
        if not path.startswith(PREFIX):
            return self._rest(environ, start)
        began = time.perf_counter()
        name, _, tail = path[len(PREFIX) :].partition("/")
        verb, _, search_id = tail.partition("/")
        headers = COMMON_HEADERS.copy()
        try:
            status, reply = 200, self._answer(environ, name, verb, search_id, headers)
        except Exception as error:
            status, message = describe_error(error)
            reply = {"error": message}
            headers += error_headers(error)
        if (experiment := self._experiments.get(name)) and verb in CALLS:
            metrics.count_request(experiment.name, verb, status, time.perf_counter() - began)
        if isinstance(reply, Iterator):
            start(_STATUS_LINES[status], [*headers, ("Content-Type", "application/x-ndjson")])
            return reply
        body = _encode(reply)
        headers += ("Content-Type", "application/json"), ("Content-Length", str(len(body)))
        start(_STATUS_LINES[status], headers)
        return [body]

    def _answer(
        self, environ: WSGIEnvironment, name: str, verb: str, search_id: str, headers: Headers
    ) -> Any:
        method, is_open = environ["REQUEST_METHOD"], verb == "events"
        experiment, call = self._experiments.get(name), CALLS.get(verb)
        if is_open:
            headers += self._access.admit_feedback(environ)
            if method == "OPTIONS":
                headers += _PREFLIGHT
                return {}
        elif call and call.bulkhead is None:
            self._access.admit_search(environ)
        else:
            self._access.admit(environ)
        is_plain_get = method == "GET" and not search_id
        if experiment is None and call and call.reads_archives and is_plain_get:
            title = name.encode("latin-1").decode(errors="replace")
            configured = [each.name for each in self._experiments.values()]
            archive = bulkheads.READING.run(partial(open_archive, self._store, title, configured))
            return _run_within(environ, call, bulkheads.READING, archive, search_id)
        if experiment is None:
            hint = unknown("experiment", name, self._experiments)
            raise NotFound(f"unknown experiment {name[:100]!r}" if is_open else str(hint))
        if verb == "engine":
            raise NotFound("this experiment takes no engine requests: its rankers have no `patch`")
        if call is None or call.takes_id != bool(search_id):
            raise NotFound(f"no such call; use one of: {', '.join(CALLS)}")
        if method != call.method:
            raise MethodNotAllowed([call.method], f"{verb} takes {call.method}, not {method}")
        if call.bulkhead is None:
            asked = _decode(call, read_body(environ, trusted=True))
            if verb != "search":
                return call.run(experiment, asked)
            with self._engines[name]:
                return call.run(experiment, asked)
        if is_open:
            return self._take_feedback(environ, experiment, call)
        return _run_within(environ, call, call.bulkhead, experiment, search_id)

    def _take_feedback(self, environ: WSGIEnvironment, experiment: Experiment, call: Call) -> Any:
        trusted = self._access.has_token(environ)
        body = read_body(environ, trusted)
        with bulkheads.FEEDBACK if trusted else bulkheads.STRANGERS:
            sent = _decode(call, body)
            sent = sent if isinstance(sent, list) else [sent]
            if guarded := next((event for event in sent if event.needs_token), None):
                self._access.admit_guarded_event(environ, f"a {guarded.__struct_config__.tag}")
            if trusted:
                return events(experiment, sent)
            record = partial(experiment.record, sent, trusted=False)
            return Accepted(self._batches.run(len(sent), record))


def _run_within(
    environ: WSGIEnvironment,
    call: Call,
    bulkhead: bulkheads.Bulkhead,
    experiment: Experiment | Archive,
    search_id: str,
) -> Any:
    argument = _decode(call, read_body(environ, trusted=True)) if call.body else search_id or None
    if call.query:
        asked = dict(parse_qsl(environ.get("QUERY_STRING", ""), keep_blank_values=True))
        argument = convert(asked, call.query, from_text=True)
    reply = bulkhead.run(partial(call.run, experiment, argument))
    if isinstance(reply, Iterator):
        return bulkheads.DOWNLOADS.stream(iter(lambda: b"".join(islice(reply, 500)), b""))
    return reply


def describe_error(error: Exception) -> tuple[int, str]:
    if isinstance(error, InputError):
        return 404 if isinstance(error, UnknownExperimentError) else 400, str(error)
    if isinstance(error, HTTPException):
        return error.code or 500, str(error.description)
    if isinstance(error, CatchingUpError):
        return 503, str(error)
    # The cause may name hosts and files, and anyone can send a click.
    if isinstance(error, UnavailableError):
        logging.getLogger("interleave").warning("%s", error)
        return 503, "the store or the engine is not answering; try again (the log has the cause)"
    logging.getLogger("interleave").error("a request failed", exc_info=error)
    return 500, "an internal error; the server's log has the cause"


def error_headers(error: Exception) -> Headers:
    if isinstance(error, HTTPException):
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        # These refusals leave the body unread, after which the server may hang up. A client
        # that was not told so would lose its next request.
        return headers + [("Connection", "close")] * ((error.code or 500) < 500)
    return [("Retry-After", "1")] if isinstance(error, UnavailableError) else []


def _decode(call: Call, body: bytes) -> Any:
    return decode(_DECODERS[call.run], body)


def decode(decoder: msgspec.json.Decoder[Any], body: bytes) -> Any:
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        others = {name: body for name, body in _BODIES.items() if body != decoder.type}
        raise explain(error, decoder.type, others=others) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"the body must be JSON in UTF-8: {error}") from None
    except RecursionError:
        raise InputError("the body is nested too deeply") from None
