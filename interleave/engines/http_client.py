"""JSON over HTTP, for the servers that have no client of their own."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3.util import parse_url

from interleave.engines.base import Failure
from interleave.engines.clauses import as_list
from interleave.engines.forks import renew_now_and_after_forks
from interleave.engines.placeholders import as_text
from interleave.engines.server import POOL_SIZE, Server

T = TypeVar("T")

MAX_REPLY_BYTES = 64 * 2**20


class HttpClient:
    def __init__(self, server: Server) -> None:
        self._server = server
        renew_now_and_after_forks(self)

    def renew(self) -> None:
        server = self._server
        self._pools = urllib3.PoolManager(
            num_pools=64,
            maxsize=POOL_SIZE,
            retries=False,
            timeout=server.seconds,
            ca_certs=server.ca_file,
        )
        self._route = lru_cache(maxsize=1024)(self._find_route)

    def _find_route(self, address: str) -> tuple[urllib3.HTTPConnectionPool, str]:
        return self._pools.connection_from_url(address), parse_url(address).request_uri

    def call(
        self, url: str, body: bytes | None, content_type: str, deadline: float
    ) -> tuple[int, bytearray]:
        """A POST, or a GET if there is no body."""
        headers = {"accept": "application/json"}
        if body is not None:
            headers["content-type"] = content_type
        status, _, content = self.send(
            "GET" if body is None else "POST", url, body, headers, deadline
        )
        return status, content

    def send(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str], deadline: float
    ) -> tuple[int, str, bytearray]:
        """Gives the status, media type and content of the reply. A redirect, which could carry
        the credentials elsewhere, is not followed."""
        address, mark, query = url.partition("?")
        pool, path = self._route(address)
        reply = pool.urlopen(
            method,
            path + mark + query,
            body=body,
            headers=headers | self._server.headers,
            redirect=False,
            preload_content=False,
        )
        content = bytearray()
        try:
            while chunk := reply.read1(2**20):
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise Failure(f"its reply is larger than {MAX_REPLY_BYTES >> 20} MB")
                if time.monotonic() > deadline:
                    raise self._server.too_slow()
        except Failure:
            reply.close()
            raise
        finally:
            reply.release_conn()
        return reply.status, reply.headers.get("content-type", ""), content

    def close(self) -> None:
        self._route.cache_clear()
        self._pools.clear()


def decode(content: bytearray, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Failure("its reply is not the JSON that was expected; check url") from None


def form(params: Mapping[str, Any]) -> str:
    """URL-encoded; a list repeats its name."""
    pairs = [(name, as_text(item)) for name, value in params.items() for item in as_list(value)]
    return urlencode(pairs, errors="replace")
