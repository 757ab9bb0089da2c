"""Reads the bodies of requests. The server's own read has no timeout, and cannot be cut short."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from wsgiref.types import WSGIEnvironment

from werkzeug.exceptions import RequestEntityTooLarge, RequestTimeout

from interleave.service.shares import DIRECT_READS, SLOW_UPLOADS

MAX_BODY = 1 << 20
MAX_STRANGERS_BODY = 1 << 16
MAX_CONNECTIONS = 4096  # per worker

_PROMPT_SECONDS = 0.5
_SLOW_SECONDS = 10.0

# A read that is given up on keeps one of these, and not a request's thread, until its client goes.
_readers = ThreadPoolExecutor(MAX_CONNECTIONS, "interleave-upload")
_direct_reads: list[None] = []


def read_body(environ: WSGIEnvironment, limit: int, is_search: bool = False) -> bytes:
    """A search reads in its own thread, which is quicker, unless too many are doing so."""
    declared = environ.get("CONTENT_LENGTH", "")
    size = int(declared) if declared.isdecimal() else limit + 1
    if declared and size > limit:
        raise _too_large(limit)
    read: Callable[[int], bytes] = environ["wsgi.input"].read
    if is_search and len(_direct_reads) < DIRECT_READS:
        _direct_reads.append(None)
        try:
            body = read(size)
        finally:
            _direct_reads.pop()
    else:
        reading = _readers.submit(read, size)
        if wait([reading], _PROMPT_SECONDS).not_done:
            with SLOW_UPLOADS:
                if wait([reading], _SLOW_SECONDS).not_done:
                    raise RequestTimeout(f"the body did not arrive within {_SLOW_SECONDS:g} s")
        body = reading.result()
    if len(body) > limit:
        raise _too_large(limit)
    return body


def _too_large(limit: int) -> RequestEntityTooLarge:
    more = "" if limit == MAX_BODY else f", or {MAX_BODY} for events with the token"
    return RequestEntityTooLarge(f"a body holds at most {limit} bytes{more}")
