"""Times jubabandit beside a server that does nothing, and weighs a million players.

python -m benchmarks.speed.jubabandit            # the timings
python -m benchmarks.speed.jubabandit memory     # a million players, saved and loaded
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgpack

from benchmarks.measure import Timing, print_timings
from benchmarks.speed.bandits import config
from testbed.commands import free_port

ARMS = [f"arm{i}" for i in range(10)]
CALLS = 6000

# The least that an asyncio server can do: read each request and answer it with nil.
IDLE_SERVER = """
import asyncio, sys, msgpack

class Idle(asyncio.BufferedProtocol):
    inbox = memoryview(bytearray(1 << 16))

    def connection_made(self, transport):
        self.transport = transport
        self.reader, self.pack = msgpack.Unpacker(), msgpack.Packer().pack

    def get_buffer(self, hint):
        return self.inbox

    def buffer_updated(self, size):
        self.reader.feed(self.inbox[:size])
        replies = [self.pack((1, call[1], None, None)) for call in self.reader]
        self.transport.write(b"".join(replies))

async def run():
    server = await asyncio.get_running_loop().create_server(Idle, "127.0.0.1", int(sys.argv[-1]))
    print("listening", file=sys.stderr, flush=True)
    await server.serve_forever()

asyncio.run(run())
"""


class Server:
    def __init__(self, process: subprocess.Popen, connection: socket.socket) -> None:
        self._folder = Path(f"/proc/{process.pid}")
        self._connection = connection
        self._replies = msgpack.Unpacker()

    def send(self, calls: list[tuple]) -> None:
        """Sends the calls together, and waits for every reply."""
        requests = [msgpack.packb((0, 0, method, ("", *rest))) for method, *rest in calls]
        self._connection.sendall(b"".join(requests))
        waiting = len(calls)
        while waiting:
            self._replies.feed(self._connection.recv(1 << 16))
            for _, _, error, _ in self._replies:
                assert error is None, error
                waiting -= 1

    def cpu_seconds(self) -> float:
        return int((self._folder / "schedstat").read_text().split()[0]) / 1e9

    def peak_megabytes(self) -> float:
        status = (self._folder / "status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def running(*arguments: str) -> Iterator[Server]:
    port = free_port()
    command = [sys.executable, *arguments, "-p", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            process.stderr.readline()
            with socket.create_connection(("127.0.0.1", port)) as connection:
                server = Server(process, connection)
                server.send([("register_arm", arm) for arm in ARMS])
                yield server
        finally:
            process.terminate()


@contextmanager
def jubabandit(method: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.json")
        path.write_text(json.dumps(config(method)))
        with running(
            "-m", "interleave.jubatus", "-f", str(path), "-d", folder, "-t", "0"
        ) as server:
            yield server


def timings() -> Iterator[Timing]:
    """The server's CPU time for a call, half of them selections and half rewards."""
    calls = []
    for turn in range(CALLS // 2):
        player = f"player{turn % 70}"
        reward = ("register_reward", player, ARMS[turn // 70 % 10], float(turn % 3 == 0))
        calls += [("select_arm", player), reward]
    with ExitStack() as stack:
        servers = [
            stack.enter_context(server)
            for server in (jubabandit("ucb1"), running("-c", IDLE_SERVER))
        ]
        for together, size in ((1, "one call at a time"), (100, "100 calls in flight")):
            best = [float("inf")] * 2
            for _ in range(3):
                for place, server in enumerate(servers):
                    began = server.cpu_seconds()
                    for first in range(0, CALLS, together):
                        server.send(calls[first : first + together])
                    best[place] = min(best[place], (server.cpu_seconds() - began) / CALLS)
            yield Timing(
                "`jubabandit`", "RPC", size, best[0], "a server that does nothing", best[1]
            )


def weigh_players(count: int = 1_000_000) -> None:
    """Every player has a reward from each of the ten arms, which is the most that one can hold."""
    with jubabandit("ucb1") as server:
        for first in range(0, count, 100):
            players = (f"player-{number:09}" for number in range(first, first + 100))
            server.send([("register_reward", name, arm, 0.3) for name in players for arm in ARMS])
        print(f"{count:,} players: {server.peak_megabytes():.0f} MB")
        for method in ("save", "load"):
            began, clock = server.cpu_seconds(), time.monotonic()
            server.send([(method, "model")])
            print(
                f"{method}: {server.cpu_seconds() - began:.1f} CPU s, "
                f"{time.monotonic() - clock:.1f} s, peak {server.peak_megabytes():.0f} MB"
            )


if __name__ == "__main__":
    weigh_players() if sys.argv[1:] == ["memory"] else print_timings(timings())
