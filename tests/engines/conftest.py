import json
import os
import tomllib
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
def opensearch():
    """Like each fixture named for a kind: the config table of an engine that holds the films."""
    url = _server("OPENSEARCH")
    with engine_servers.opensearch_films(url) as index:
        yield {"kind": "opensearch", "url": url, "index": index, **PATIENT}


@pytest.fixture(scope="session")
def proxy(opensearch):
    with engine_servers.as_elasticsearch(opensearch["url"]) as server:
        yield server


@pytest.fixture(scope="session")
def elasticsearch(opensearch, proxy):
    return {**opensearch, "kind": "elasticsearch", "url": proxy.url}


@pytest.fixture(scope="session")
def solr():
    url = _server("SOLR")
    with engine_servers.solr_films(url) as index:
        yield {"kind": "solr", "url": url, "index": index, **PATIENT}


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
