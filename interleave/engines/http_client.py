"""HTTP through libcurl, which takes under half of urllib3's CPU for a call."""

import io
import math
import re
import ssl
import time
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote_plus

import msgspec
import pycurl

from interleave.engines.base import Failure
from interleave.engines.clauses import as_list
from interleave.engines.forks import renew_now_and_after_forks
from interleave.engines.placeholders import as_text
from interleave.engines.server import Server

T = TypeVar("T")

MAX_REPLY_BYTES = 64 * 2**20
JSON_HEADERS = {"accept": "application/json", "content-type": "application/json"}
_RESERVED = re.compile(r"[^\w.~-]+", re.ASCII)
# Python's own errors, which `Server.failure` puts into words.
_ERRORS: dict[int, type[OSError]] = {
    pycurl.E_OPERATION_TIMEDOUT: TimeoutError,
    pycurl.E_COULDNT_RESOLVE_HOST: ConnectionRefusedError,
    pycurl.E_COULDNT_CONNECT: ConnectionRefusedError,
    pycurl.E_PEER_FAILED_VERIFICATION: ssl.SSLCertVerificationError,
    pycurl.E_SSL_CACERT_BADFILE: ssl.SSLCertVerificationError,
    pycurl.E_SSL_CONNECT_ERROR: ssl.SSLError,
}


class HttpReply(NamedTuple):
    status: int
    content_type: str
    body: bytes


class HttpClient:
    """Follows no redirect, which could carry the credentials elsewhere."""

    def __init__(self, server: Server) -> None:
        self._server = server
        renew_now_and_after_forks(self)

    def renew(self) -> None:
        self._idle: list[pycurl.Curl] = []  # each keeps its connections open

    def send(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str], deadline: float
    ) -> HttpReply:
        """`deadline` is by time.monotonic, and covers the whole exchange."""
        try:
            curl = self._idle.pop()
        except IndexError:
            curl = self._new_handle()
        headers = {"expect": "", **headers, **self._server.headers}
        curl.setopt(pycurl.URL, url)
        curl.setopt(pycurl.CUSTOMREQUEST, method)
        curl.setopt(*((pycurl.HTTPGET, True) if body is None else (pycurl.POSTFIELDS, body)))
        curl.setopt(pycurl.HTTPHEADER, [f"{name}: {headers[name]}".encode() for name in headers])
        curl.setopt(pycurl.TIMEOUT_MS, max(1, math.ceil((deadline - time.monotonic()) * 1000)))
        try:
            with io.BytesIO() as content:
                curl.setopt(pycurl.WRITEDATA, content)
                curl.perform()
                status, content_type = map(curl.getinfo, (pycurl.HTTP_CODE, pycurl.CONTENT_TYPE))
                return HttpReply(status, content_type or "", content.getvalue())
        except pycurl.error as error:
            if error.args[0] == pycurl.E_FILESIZE_EXCEEDED:
                raise Failure(f"its reply is larger than {MAX_REPLY_BYTES >> 20} MB") from None
            raise _ERRORS.get(error.args[0], ConnectionError) from None
        finally:
            self._idle.append(curl)

    def close(self) -> None:
        self._idle.clear()

    def _new_handle(self) -> pycurl.Curl:
        curl, usual, ca_file = pycurl.Curl(), ssl.get_default_verify_paths(), self._server.ca_file
        options = {
            pycurl.NOSIGNAL: True,  # as threads demand
            pycurl.PROXY: "",  # not the environment's, which the engines' own clients ignore too
            pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
            pycurl.USERAGENT: "interleave",
            pycurl.ACCEPT_ENCODING: "identity",
            pycurl.MAXFILESIZE: MAX_REPLY_BYTES,
            pycurl.CAINFO: ca_file or usual.cafile,
            pycurl.CAPATH: None if ca_file else usual.capath,
        }
        for option, value in options.items():
            curl.setopt(option, value)
        return curl


def decode(content: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Failure("its reply is not the JSON that was expected; check url") from None


def form(params: Mapping[str, Any]) -> str:
    """URL-encoded; a list repeats its name."""
    return "&".join(
        f"{_RESERVED.sub(_quoted, name)}={_RESERVED.sub(_quoted, as_text(item))}"
        for name, value in params.items()
        for item in as_list(value)
    )


def _quoted(match: re.Match[str]) -> str:
    """Most names and values need none of it, and `urlencode` is slow to find that out."""
    return quote_plus(match[0], errors="replace")
