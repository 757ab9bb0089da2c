"""Runs the product's commands, as a user would."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3


def free_port():
    """A closed connection lingers on it, so for a minute the system gives it to nobody else."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()
        return probe.getsockname()[1]


def bearer(config):
    """The header with the token that `serve` made beside this config, or beside its store."""
    [path] = config.parent.glob("*.token")
    return {"Authorization": f"Bearer {path.read_text().strip()}"}


def command_line(*arguments):
    return [sys.executable, "-m", "interleave", *map(str, arguments)]


def run_command(*arguments, **options):
    return subprocess.run(command_line(*arguments), capture_output=True, text=True, **options)


@contextmanager
def running(*arguments, port=None, **options):
    """Runs `interleave serve` or `interleave demo` on loopback; yields its URL and process."""
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"
    process = subprocess.Popen(
        command_line(*arguments, "--port", port), start_new_session=True, **options
    )
    try:
        wait_until_up(url, process)
        yield url, process
    finally:
        process.terminate()
        process.wait(30)


def workers_of(server):
    """Their process ids, on Linux."""
    workers = []
    for child in Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split():
        with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes():
                workers.append(int(child))
    return workers


def wait_until_up(url, process):
    deadline = time.monotonic() + 90
    while process.poll() is None and time.monotonic() < deadline:
        try:
            urllib3.request("GET", f"{url}/healthz", retries=False, timeout=30)
            return
        except urllib3.exceptions.HTTPError:
            time.sleep(0.05)
    raise RuntimeError(f"the server did not start (exit status {process.poll()})")
