"""A worker process. It takes up a new config in place, so that no connection is dropped."""

import atexit
import gc
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from multiprocessing.connection import Connection
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from interleave.garbage import collect_seldom
from interleave.service import metrics
from interleave.service.channel import Channel

# Runs in each worker, so it must be picklable.
OpenApp = Callable[[], AbstractContextManager[WSGIApplication]]

_RETIRE_SECONDS = 60.0  # for the requests that a replaced app still has under way


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("interleave").addHandler(handler)
    logging.getLogger("interleave").setLevel(logging.INFO)


def start(open_app: OpenApp, pipe: Connection) -> WSGIApplication:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # it is meant for the main process
    log_to_stderr()
    collect_seldom()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Runs last, once the stores are closed. Python's own teardown would kill granian's idle
    # threads inside Rust code, which aborts the process.
    atexit.register(os._exit, 0)
    worker = _Worker(open_app)
    atexit.register(worker.close)
    channel = Channel(pipe, counts=metrics.own_counts, prepare=worker.prepare, settle=worker.settle)
    metrics.sum_with(lambda timeout: channel.ask("counts").result(timeout))
    channel.ask("started")
    gc.freeze()
    return worker.answer


class _Worker:
    def __init__(self, open_app: OpenApp) -> None:
        self._app, self._resources = _open(open_app)
        self._prepared: tuple[WSGIApplication, ExitStack] | None = None
        self._changing = threading.Lock()

    def answer(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        return self._app(environ, start)

    def prepare(self, open_app: OpenApp) -> None:
        with self._changing:
            self._prepared = _open(open_app)

    def settle(self, is_accepted: bool) -> None:
        """Serves the prepared app from now on, or drops it."""
        with self._changing:
            if self._prepared is None:
                return
            (app, unused), self._prepared = self._prepared, None
            if is_accepted:
                self._app, self._resources, unused = app, unused, self._resources
        timer = threading.Timer(_RETIRE_SECONDS * is_accepted, _retire, [unused])
        timer.daemon = True
        timer.start()

    def close(self) -> None:
        self._resources.close()


def _open(open_app: OpenApp) -> tuple[WSGIApplication, ExitStack]:
    resources = ExitStack()
    return resources.enter_context(open_app()), resources


def _retire(resources: ExitStack) -> None:
    resources.close()
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def _end_with_parent() -> None:
    """After a `kill -9` of the main process, no worker may keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)
