"""Fills the real servers with films, and runs small servers of our own beside them."""

import json
import re
import threading
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

from interleave.engines.embedded.catalogue import read_catalogue
from webdemo.catalogue import FILMS

TEXT = ("title", "cast", "directors")
LABELS = ("genres", "countries")
NUMBERS = ("year", "minutes", "critics_percent", "reviews", "oscars")


@cache
def films():
    return read_catalogue(FILMS, "id")


def call(method, url, body=None, headers=None):
    """A list of strings goes as JSON lines."""
    if isinstance(body, list) and isinstance(body[0], str):
        options = {"body": "\n".join(body) + "\n", "headers": {"content-type": "application/json"}}
    else:
        options = {"json": body, "headers": headers}
    reply = urllib3.request(method, url, timeout=180, retries=False, **options)
    assert reply.status < 300, reply.data[:2000]
    return reply.json()


@contextmanager
def opensearch_index(url, documents, properties=None, shards=1):
    name = f"test-{uuid.uuid4().hex[:12]}"
    settings = {"number_of_shards": shards, "number_of_replicas": 0}
    call(
        "PUT", f"{url}/{name}", {"settings": settings, "mappings": {"properties": properties or {}}}
    )
    try:
        lines = [
            json.dumps(x) for key, doc in documents.items() for x in ({"index": {"_id": key}}, doc)
        ]
        assert not call("POST", f"{url}/{name}/_bulk?refresh=true&filter_path=errors", lines)[
            "errors"
        ]
        yield name
    finally:
        call("DELETE", f"{url}/{name}")


def opensearch_films(url):
    kinds = {"text": TEXT, "keyword": LABELS, "integer": NUMBERS}
    properties = {name: {"type": kind} for kind, names in kinds.items() for name in names}
    return opensearch_index(url, films(), properties, shards=2)


def wait_until_idle(opensearch):
    """A search that we gave up on still holds one of the node's few search threads."""
    call("GET", f"{opensearch}/_tasks?actions=*search*&wait_for_completion=true&timeout=60s")


def is_solrcloud(url):
    return call("GET", f"{url}/admin/info/system")["mode"] == "solrcloud"


@contextmanager
def solr_index(url, documents, fields, shards=1):
    """A collection, or a core if Solr runs alone. `fields` maps names to their definitions."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    if is_solrcloud(url):
        create = f"collections?action=CREATE&name={name}&numShards={shards}"
        delete = f"collections?action=DELETE&name={name}"
    else:
        create = f"cores?action=CREATE&name={name}&configSet=_default"
        delete = f"cores?action=UNLOAD&core={name}&deleteInstanceDir=true"
    call("GET", f"{url}/admin/{create}")
    try:
        # Cores share their configset's schema, so an earlier run may have added the fields.
        known = {field["name"] for field in call("GET", f"{url}/{name}/schema/fields")["fields"]}
        if new := [{"name": field, **fields[field]} for field in fields if field not in known]:
            call("POST", f"{url}/{name}/schema", {"add-field": new})
        documents = [{"id": key, **document} for key, document in documents.items()]
        call("POST", f"{url}/{name}/update?commit=true", documents)
        yield name
    finally:
        call("GET", f"{url}/admin/{delete}")


def solr_films(url):
    kinds = {"text_general": TEXT, "string": LABELS, "pint": NUMBERS}
    fields = {
        field: {"type": kind, "multiValued": field not in ("title", *NUMBERS)}
        for kind, names in kinds.items()
        for field in names
    }
    return solr_index(url, films(), fields)


def add_ltr_model(url, index, model, features):
    """A linear model on SolrCloud. `features` maps the query of each to its weight."""
    named = {f"f{place}": feature for place, feature in enumerate(features)}
    kind = "org.apache.solr.ltr.feature.SolrFeature"
    store = [
        {"store": model, "name": name, "class": kind, "params": {"q": query}}
        for name, query in named.items()
    ]
    linear = {
        "store": model,
        "name": model,
        "class": "org.apache.solr.ltr.model.LinearModel",
        "features": [{"name": name} for name in named],
        "params": {"weights": {name: float(features[query]) for name, query in named.items()}},
    }
    parser = {"name": "ltr", "class": "org.apache.solr.ltr.search.LTRQParserPlugin"}
    call("POST", f"{url}/{index}/config", {"add-queryparser": parser})
    for path, content in (("feature-store", store), ("model-store", linear)):
        call("PUT", f"{url}/{index}/schema/{path}", content)
        call("GET", f"{url}/admin/collections?action=RELOAD&name={index}")  # for the other shards


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, self.headers, self.body))
        with suppress(ConnectionError):
            self.server.respond(self)

    do_GET = do_POST

    def reply(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        usual = {"content-type": "application/json", "x-elastic-product": "Elasticsearch"}
        for name, value in {**usual, "content-length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def serving(respond, tls=None):
    """A server on loopback, with its `url`, the requests `seen`, and the event `closing`."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.respond, server.seen, server.closing = respond, [], threading.Event()
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def as_elasticsearch(opensearch):
    """A proxy that lets the Elasticsearch client talk to OpenSearch: it makes the client's media
    types plain, and adds the product header that the client insists on."""

    def forward(request):
        kind = re.sub(r"vnd\.elasticsearch\+|;.*", "", request.headers["content-type"])
        reply = urllib3.request(
            request.command,
            opensearch + request.path,
            body=request.body,
            headers={"content-type": kind},
            timeout=60,
            retries=False,
        )
        request.reply(reply.data, reply.status, **{"content-type": request.headers["accept"]})

    return serving(forward)
