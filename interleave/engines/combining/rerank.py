"""A ranker that has the team's own service reorder another ranker's top results."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec

from interleave.engines.base import Failure, Request
from interleave.engines.deadline import Calls, Replies, next_reply
from interleave.engines.http_client import JSON_HEADERS, HttpClient, decode
from interleave.engines.ranker_specs import fingerprint
from interleave.engines.server import ServerSettings, read_server, read_url
from interleave.evidence.events import MAX_RESULTS


class RerankSpec(ServerSettings, kw_only=True):
    """The service has credentials of its own: it never gets an engine's."""

    kind: Literal["http"] = "http"
    ranker: str
    window: Annotated[int, msgspec.Meta(ge=2, le=MAX_RESULTS)] = 100

    def fingerprint(self, name: str, base: object, where: str) -> str:
        url = urlsplit(read_url(self.url, f"{where}.url"))
        return fingerprint(name, base, self.window, url[:3], self.fields)


class _Result(msgspec.Struct):
    id: str | int


class _Reply(msgspec.Struct):
    results: list[str | int | _Result]


class Reranker:
    def __init__(self, name: str, spec: RerankSpec, where: str, folder: Path) -> None:
        self.base, self.window = spec.ranker, spec.window
        self._name, self._fields = name, spec.fields
        self._server = read_server(spec, where, folder)
        self._client = HttpClient(self._server)
        self._calls = Calls()

    def reorder(
        self, request: Request, ids: list[str], fields: Mapping[str, Mapping[str, Any]]
    ) -> list[str]:
        """What the service leaves out follows in its old order. Raises Failure, within time."""
        deadline = time.monotonic() + self._server.seconds
        sent = {key: fields.get(key, {}) for key in ids[: self.window]}
        replies: Replies = SimpleQueue()
        self._calls.start(None, deadline, partial(self._ask, request, sent, deadline), replies)
        if (reply := next_reply(replies, deadline)) is None:
            raise self._server.too_slow()
        if isinstance(reply[1], Exception):
            raise self._server.failure(reply[1])
        return list(dict.fromkeys([*reply[1], *ids]))

    def close(self) -> None:
        self._client.close()

    def _ask(
        self, request: Request, sent: dict[str, Mapping[str, Any]], deadline: float
    ) -> list[str]:
        if (names := self._fields) is not None:
            sent = {key: {n: each[n] for n in names if n in each} for key, each in sent.items()}
        body: dict[str, object] = {
            "ranker": self._name,
            "query": request.query,
            "user": request.user,
            "params": request.params,
            "context": request.context,
            "results": [{**each, "id": key} for key, each in sent.items()],
        }
        if request.knobs:
            body["knobs"] = request.knobs
        status, _, content = self._client.send(
            "POST", self._server.url, msgspec.json.encode(body), JSON_HEADERS, deadline
        )
        if status != 200:
            raise self._server.refusal(status)
        ids = _read_ids(decode(content, object))
        if not ids:
            raise Failure("its reply holds none of the results that it was sent")
        for key in ids:
            if key not in sent:
                raise Failure(f"its reply holds the id {key[:60]!r}, which it was not sent")
        return ids


def _read_ids(reply: object) -> list[str]:
    try:
        read = msgspec.convert({"results": reply} if isinstance(reply, list) else reply, _Reply)
    except msgspec.ValidationError:
        raise Failure('its reply must be {"results": [ids, best first]}') from None
    return [str(each.id if isinstance(each, _Result) else each) for each in read.results]
