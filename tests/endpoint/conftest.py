import json
import threading
from contextlib import ExitStack, contextmanager

import pytest
from werkzeug.serving import WSGIRequestHandler, make_server

from interleave.experiment.opening import open_experiments
from interleave.service.app import create_app
from testbed import products
from tests.engines.conftest import _server

TOKEN = "s3cret"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="session")
def opensearch():
    url = _server("OPENSEARCH")
    with products.in_opensearch(url) as index:
        yield {"kind": "opensearch", "url": url, "index": index, "timeout_ms": 60_000}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass

    def make_environ(self):
        """This server would wait for a body that never comes."""
        return {"CONTENT_LENGTH": "0", **super().make_environ()}


class Endpoint:
    """One experiment behind the service's app."""

    def __init__(self, experiment, stack):
        self.experiment, self._stack = experiment, stack
        self.app = create_app({"home": experiment}, TOKEN)

    def open(self, path, user=None, method="POST", headers=BEARER, **options):
        headers = headers | ({"X-Interleave-User": user} if user else {})
        address = f"/v1/experiments/home/engine/{path}"
        return self.app.test_client().open(address, method=method, headers=headers, **options)

    def listen(self):
        """The base URL for a real client."""
        server = make_server("127.0.0.1", 0, self.app, threaded=True, request_handler=_Quiet)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.port}/v1/experiments/home/engine"

    def logged(self, reply):
        return self.experiment.explain(reply["interleave"]["id"])["search"]

    @property
    def searches(self):
        return self.experiment.report().searches


def write_config(folder, engine, rankers):
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in engine.items())
    config = folder / "experiments.toml"
    head = f'store = ":memory:"\n[engines.shop]\n{table}[experiments.home]\nengine = "shop"\n'
    config.write_text(head + rankers)
    return config


@contextmanager
def endpoints_in(folder):
    """Gives what opens an Endpoint, from an engine's table and the TOML of its rankers."""
    with ExitStack() as stack:

        def opened(engine, rankers, store=None):
            config = write_config(folder, engine, rankers)
            return Endpoint(stack.enter_context(open_experiments(config, store))["home"], stack)

        yield opened


@pytest.fixture
def endpoint(tmp_path):
    with endpoints_in(tmp_path) as opened:
        yield opened
