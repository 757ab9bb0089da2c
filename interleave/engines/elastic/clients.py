"""The makers' own clients for Elasticsearch and OpenSearch, behind the few calls that we need."""

from abc import ABC, abstractmethod
from typing import Any
from urllib.parse import quote

import msgspec

from interleave.engines.base import Failure
from interleave.engines.elastic.body import Body
from interleave.engines.server import Server
from interleave.errors import missing_extra

_POOL_SIZE = 256  # connections kept open to a server, at most; they open as they are needed
# Servers 8 and 9 both speak version 8. Left alone, client 9 asks for its own, which 8 refuses.
_MEDIA_TYPE = "application/vnd.elasticsearch+{}; compatible-with=8"


class Client(ABC):
    _client: Any

    def msearch(self, lines: bytes) -> Any:
        return self._request("POST", "/_msearch", "x-ndjson", lines)

    def render(self, template: str, params: Body) -> Any:
        return self._request(
            "POST", "/_render/template", "json", {"id": template, "params": params}
        )

    def script(self, name: str) -> Any:
        return self._request("GET", f"/_scripts/{quote(name, safe='')}", "json", None)

    def setting(self, index: str, name: str) -> Any:
        path = f"/{quote(index, safe=',*')}/_settings/{name}?flat_settings=true"
        return self._request("GET", path, "json", None)

    def close(self) -> None:
        self._client.close()

    @abstractmethod
    def _request(self, method: str, path: str, form: str, body: Any) -> Any:
        """`form` is json or x-ndjson. Raises Failure for a reply with an error."""


class ElasticsearchClient(Client):
    def __init__(self, server: Server) -> None:
        import elasticsearch

        class Json(elasticsearch.JsonSerializer):
            def json_loads(self, data: bytes) -> Any:
                return msgspec.json.decode(data)

        self._server, self._library = server, elasticsearch
        trust: Body = {"ca_certs": server.ca_file} if server.ca_file else {}
        self._client = elasticsearch.Elasticsearch(
            server.url,
            headers=server.headers,
            request_timeout=server.seconds,
            max_retries=0,
            connections_per_node=_POOL_SIZE,
            serializer=Json(),
            **(trust if server.url.startswith("https") else {}),
        )

    def _request(self, method: str, path: str, form: str, body: Any) -> Any:
        headers = {"accept": _MEDIA_TYPE.format("json"), "content-type": _MEDIA_TYPE.format(form)}
        try:
            return self._client.perform_request(method, path, headers=headers, body=body).body
        except self._library.UnsupportedProductError:
            raise Failure('the server is not Elasticsearch; try kind = "opensearch"') from None
        except self._library.ApiError as error:
            status = error.meta.status
            hint = 'for OpenSearch, set kind = "opensearch"' if status == 406 else ""
            raise self._server.refusal(status, hint or root_cause(error.body)) from None


class OpenSearchClient(Client):
    def __init__(self, server: Server) -> None:
        try:
            import opensearchpy
        except ImportError:
            raise missing_extra('kind = "opensearch"', "opensearch") from None

        class Json(opensearchpy.JSONSerializer):
            def loads(self, s: str) -> Any:
                return msgspec.json.decode(s)

        self._server, self._library = server, opensearchpy
        self._client = opensearchpy.OpenSearch(
            server.url,
            headers=server.headers,
            timeout=server.seconds,
            max_retries=0,
            pool_maxsize=_POOL_SIZE,
            serializer=Json(),
            ca_certs=server.ca_file,
        )

    def _request(self, method: str, path: str, form: str, body: Any) -> Any:
        headers = {"content-type": f"application/{form}"}
        try:
            return self._client.transport.perform_request(method, path, body=body, headers=headers)
        except self._library.TransportError as error:
            if not isinstance(error.status_code, int):  # there was no reply
                raise
            raise self._server.refusal(error.status_code, root_cause(error.info)) from None


def root_cause(reply: Any) -> str:
    error = reply.get("error") if isinstance(reply, dict) else None
    if not isinstance(error, dict):
        return error if isinstance(error, str) else ""
    cause = (error.get("root_cause") or [error])[0]
    return f"{cause.get('type')}: {cause.get('reason')}"
