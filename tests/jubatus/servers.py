"""Runs jubabandit, and talks to it."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import msgpack

from testbed.commands import free_port

COMMAND = [sys.executable, "-m", "interleave.jubatus"]


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.replies = msgpack.Unpacker(unicode_errors="surrogateescape")

    def read(self):
        """The next reply, or None once the server has hung up."""
        while (reply := next(self.replies, None)) is None:
            if not (received := self.socket.recv(1 << 16)):
                return None
            self.replies.feed(received)
        return reply

    def call(self, method, *arguments):
        request = [0, 7, method, ["name", *arguments]]
        self.socket.sendall(msgpack.packb(request, unicode_errors="surrogateescape"))
        kind, call_id, error, result = self.read()
        assert (kind, call_id) == (1, 7)
        return error, result


@contextmanager
def jubabandit(*flags, command=COMMAND, **options):
    """Runs the server on loopback, and yields its port."""
    port = free_port()
    command = [*command, "-p", str(port), *map(str, flags)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            assert any(line.startswith("listening on 127.0.0.1") for line in process.stderr)
            yield port
        finally:
            process.terminate()
        assert process.wait(30) == 0
        assert "Traceback" not in process.stderr.read()


def write_config(folder, method="ucb1", assume_unrewarded=False, **own):
    path = folder / "config.json"
    parameter = {"assume_unrewarded": assume_unrewarded, **own}
    path.write_text(json.dumps({"method": method, "parameter": parameter}, indent=2))
    return path
