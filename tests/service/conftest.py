import socket
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from testbed.commands import bearer, running


def write_config(folder, store):
    config = folder / "experiments.toml"
    config.write_text(f'store = "{store}"\n[experiments.home]\nrankers = ["a", "b"]\n')
    return config


@pytest.fixture
def config_for(tmp_path):
    return lambda store: write_config(tmp_path, store)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One real server under default settings, for the tests that leave it as they found it."""
    config = write_config(tmp_path_factory.mktemp("service"), "store.db")
    config.write_text('allowed_origins = ["https://shop.example"]\n' + config.read_text())
    log = config.with_name("log")
    with log.open("w") as stderr, running("serve", config, stderr=stderr) as (url, _):
        home = f"{url}/v1/experiments/home"
        yield SimpleNamespace(url=url, home=home, config=config, log=log, bearer=bearer(config))


@pytest.fixture
def begin_upload():
    """Sends a request's head and the start of its body, and gives the socket."""
    sockets = []

    def begin_upload(url, wrap=lambda plain: plain, head="Content-Length: 99", body=b"{"):
        parts = urlsplit(url)
        sockets.append(wrap(socket.create_connection((parts.hostname, parts.port), timeout=30)))
        request = f"POST {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\n{head}\r\n\r\n"
        with suppress(ConnectionError):  # the server may answer and hang up before the last byte
            sockets[-1].sendall(request.encode() + body)
        return sockets[-1]

    yield begin_upload
    for each in sockets:
        each.close()
