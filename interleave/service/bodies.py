"""Reads the bodies of requests, so that a client who stops sending holds no thread for long."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any
from wsgiref.types import WSGIEnvironment

from werkzeug.exceptions import RequestEntityTooLarge, RequestTimeout

from interleave.service.bulkheads import DIRECT_READS, SLOW_UPLOADS

MAX_BODY = 1 << 20
MAX_STRANGERS_BODY = 1 << 16

_PROMPT_SECONDS = 0.5
_SLOW_SECONDS = 10.0

_direct_reads: list[None] = []


def read_body(environ: WSGIEnvironment, trusted: bool) -> bytes:
    """A timeout takes a second thread's help, so the team's own programs mostly go without."""
    limit = MAX_BODY if trusted else MAX_STRANGERS_BODY
    declared = environ.get("CONTENT_LENGTH", "")
    size = int(declared) if declared.isdecimal() else limit + 1
    if declared and size > limit:
        raise _too_large(trusted)
    stream = environ["wsgi.input"]
    # Of all WSGI servers, only granian has a read that can be called off.
    if (trusted and len(_direct_reads) < DIRECT_READS) or not hasattr(stream, "_read_cb"):
        _direct_reads.append(None)
        try:
            body: bytes = stream.read(size)
        finally:
            _direct_reads.pop()
    else:
        body = _read_in_time(stream._read_cb, size)
    if len(body) > limit:
        raise _too_large(trusted)
    return body


def _read_in_time(begin_read: Callable[..., Any], size: int) -> bytes:
    body: Future[bytes] = Future()
    cancel = begin_read(size, body.set_result)
    try:
        if wait([body], _PROMPT_SECONDS).not_done:
            with SLOW_UPLOADS:
                if wait([body], _SLOW_SECONDS).not_done:
                    raise RequestTimeout(f"the body did not arrive within {_SLOW_SECONDS:g} s")
    except BaseException:
        cancel()  # granian stops the whole worker if a reply goes out while a read is open
        raise
    return body.result()


def _too_large(trusted: bool) -> RequestEntityTooLarge:
    strangers = "" if trusted else f", and {MAX_STRANGERS_BODY} without the token"
    return RequestEntityTooLarge(f"a body holds at most {MAX_BODY} bytes{strangers}")
