import json
import os
import tomllib
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from interleave.engines.base import Request
from interleave.engines.registry import open_engine
from interleave.errors import InputError
from testbed import engine_servers
from tests.engines import configs
from tests.support import unavailable
from webdemo.catalogue import FILMS

PATIENT = {"timeout_ms": 60_000}


def _server(name):
    variable = f"INTERLEAVE_TEST_{name}"
    return os.environ.get(variable) or unavailable(f"needs {variable}: see .ci/servers")


@pytest.fixture(scope="session")
def opensearch_server():
    return {"kind": "opensearch", "url": _server("OPENSEARCH"), **PATIENT}


@pytest.fixture(scope="session")
def solr_server():
    return {"kind": "solr", "url": _server("SOLR"), **PATIENT}


@pytest.fixture(scope="session")
def opensearch(opensearch_server):
    """Like each fixture named for a kind: the config table of an engine that holds the films."""
    with engine_servers.opensearch_films(opensearch_server["url"]) as index:
        yield {**opensearch_server, "index": index}


@pytest.fixture(scope="session")
def proxy(opensearch_server):
    with engine_servers.as_elasticsearch(opensearch_server["url"]) as server:
        yield server


@pytest.fixture(scope="session")
def elasticsearch(opensearch, proxy):
    return {**opensearch, "kind": "elasticsearch", "url": proxy.url}


@pytest.fixture(scope="session")
def solr(solr_server):
    with engine_servers.solr_films(solr_server["url"]) as index:
        yield {**solr_server, "index": index}


@pytest.fixture
def store_template(opensearch_server):
    """Stores a search template, each time under the same name, and gives that."""
    name = f"test-{uuid.uuid4().hex}"
    url = f"{opensearch_server['url']}/_scripts/{name}"

    def store(source):
        engine_servers.call("PUT", url, {"script": {"lang": "mustache", "source": source}})
        return name

    yield store
    engine_servers.call("DELETE", url)


@pytest.fixture(scope="session")
def embedded():
    return {"kind": "embedded", "path": str(FILMS)}


@pytest.fixture(scope="session")
def embedded_engine(embedded):
    return open_engine(embedded, "engines.films", Path())


@pytest.fixture(scope="session")
def http(embedded_engine):
    """A team's own search service, which has the embedded engine behind it."""
    table = tomllib.loads(configs.experiment("embedded"))
    rankers = embedded_engine.rankers(table, "behind", None)

    def respond(request):
        asked = json.loads(request.body)
        name = asked.pop("ranker")
        try:
            fetched = rankers.fetch(Request(**asked), [name])
        except InputError:
            return request.reply({}, 400)
        results = [{"id": key, "by": name, **fetched.fields[key]} for key in fetched.rankings[name]]
        reply = {"results": results, "total": fetched.total, "facets": fetched.aggregations}
        return request.reply(reply)

    with engine_servers.serving(respond) as server:
        fields = [*engine_servers.TEXT, *engine_servers.LABELS, *engine_servers.NUMBERS]
        yield {
            "kind": "http",
            "url": server.url,
            "aggregations": "facets",
            "fields": fields,
            **PATIENT,
        }


@pytest.fixture
def open_rankers(tmp_path, request):
    """Opens the rankers that some TOML describes, on an engine with some settings changed."""
    with ExitStack() as stack:

        def opened(table, text, control=None, **settings):
            if table.get("path") == str(FILMS) and not settings:
                engine = request.getfixturevalue("embedded_engine")
            else:
                engine = open_engine({**table, **settings}, "engines.main", tmp_path)
                stack.enter_context(closing(engine))
            return engine.rankers(tomllib.loads(text), "experiments.home", control)

        yield opened
