from contextlib import ExitStack

import pytest

from tests.jubatus.servers import Client


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def connect(port):
            client = Client(port)
            stack.enter_context(client.socket)
            return client

        yield connect
