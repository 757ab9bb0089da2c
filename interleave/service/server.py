"""Runs a WSGI application on granian."""

import atexit
import gc
import logging
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import Server

from interleave.errors import InputError
from interleave.service.access import TOKEN_VARIABLE, is_loopback

THREADS = 64  # per worker; they mostly wait for the engine or the disk


def check_address(host: str, port: int) -> str:
    """The IP address to listen on, if that is safe and the port is free."""
    if not is_loopback(host) and not os.getenv(TOKEN_VARIABLE):
        raise InputError(
            f"--host {host} is reachable from other machines: set {TOKEN_VARIABLE} to a long secret"
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        # Granian shares ports, so it would start beside another server and split its traffic.
        with socket.create_server((host, port), family=family) as probe:
            return str(probe.getsockname()[0])
    except (OSError, OverflowError) as error:
        reason = str(error).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}:{port}: {reason}; try another --port") from None


def serve(
    make_app: Callable[[], Any], *, host: str = "127.0.0.1", port: int = 8000, workers: int = 1
) -> None:
    """Serves until SIGINT or SIGTERM, then finishes the requests under way.

    `make_app` runs in each worker, so it must be picklable.
    """
    server = Server(
        "interleave",
        address=check_address(host, port),
        port=port,
        interface=Interfaces.WSGI,
        websockets=False,
        workers=workers,
        blocking_threads=THREADS,
        backpressure=4096,
        log_level=LogLevels.error,
        respawn_failed_workers=True,
        workers_kill_timeout=10,
    )
    with tempfile.TemporaryDirectory(prefix="interleave-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        server.serve(target_loader=partial(_start_worker, make_app), wrap_loader=False)


def _start_worker(make_app: Callable[[], Any]) -> Any:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("interleave").addHandler(handler)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Runs last, once the stores are closed. Python's own teardown would kill granian's idle
    # threads inside Rust code, which aborts the process.
    atexit.register(os._exit, 0)
    app = make_app()
    # Requests make many objects but hardly any cycles, and a full collection stalls them all.
    gc.freeze()
    gc.set_threshold(50_000)
    return app


def _end_with_parent() -> None:
    """After a `kill -9` of the main process, no worker may keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)
