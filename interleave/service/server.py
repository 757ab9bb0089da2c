"""Runs a WSGI application on granian, keeps its workers alive, and reloads them on SIGHUP."""

import logging
import multiprocessing
import os
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server import MPServer

from interleave.errors import InputError, UnavailableError
from interleave.service import worker
from interleave.service.access import TOKEN_VARIABLE, is_loopback
from interleave.service.bulkheads import threads_for
from interleave.service.channel import Channel, ClosedError
from interleave.service.metrics import Counts
from interleave.service.worker import OpenApp

# Checks the config, and gives the app to open. It is left without an error once that is served.
Reload = Callable[[], AbstractContextManager[OpenApp]]

_TICK = 1.0  # seconds between two readings of the workers' counts, or two starts of one worker
_PREPARE_SECONDS = 300.0
_STOP_SECONDS = 10.0

_log = logging.getLogger("interleave")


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
    open_app: OpenApp,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    engines: int = 0,
    reload: Reload | None = None,
    announce: Callable[[], None] = lambda: None,
) -> None:
    """Serves until SIGINT or SIGTERM, then finishes the requests under way.

    `engines` is the number of experiments that have one. `announce` is called as the workers start.
    """
    server = _Supervisor(
        open_app,
        reload,
        address=check_address(host, port),
        port=port,
        interface=Interfaces.WSGI,
        websockets=False,
        workers=workers,
        blocking_threads=threads_for(engines),
        backpressure=4096,
        log_level=LogLevels.error,
    )
    server.on_startup(announce)
    worker.log_to_stderr()
    # Or glibc gives a worker's threads heaps of their own, each of which keeps its peak size.
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")
    server.serve()


class _Channels:
    """The channels to the workers, and what each last said of its counts."""

    def __init__(self) -> None:
        self.any_started = threading.Event()
        self._counts: dict[Channel, Counts] = {}
        self._of_ended: Counter[Any] = Counter()
        self._reading: dict[Channel, Future[Counts]] = {}
        self._lock = threading.RLock()

    def add(self, pipe: Connection) -> None:
        with self._lock:
            self._counts[Channel(pipe, counts=self.sum_counts, started=self.any_started.set)] = {}

    def ask(self, question: str, *arguments: Any) -> list[Future[Any]]:
        with self._lock:
            return [channel.ask(question, *arguments) for channel in self._counts]

    def read_counts(self) -> list[Future[Counts]]:
        """Takes in the answers that have come, and asks those workers again."""
        with self._lock:
            self._take_counts()
            for channel in self._counts.keys() - self._reading.keys():
                self._reading[channel] = channel.ask("counts")
            return list(self._reading.values())

    def sum_counts(self) -> Counts:
        """A worker that has died or is stuck stands at its last reading, so that no sum falls."""
        wait(self.read_counts(), _TICK)
        with self._lock:
            self._take_counts()
            total = self._of_ended.copy()
            for counts in self._counts.values():
                total.update(counts)
            return dict(total)

    def _take_counts(self) -> None:
        for channel in [channel for channel, answer in self._reading.items() if answer.done()]:
            if not (answer := self._reading.pop(channel)).exception():
                self._counts[channel] = answer.result()
            elif channel.is_closed:
                self._of_ended.update(self._counts.pop(channel))


class _Supervisor(MPServer):
    """Granian's own loop exits if a new worker soon dies, and drops connections as it reloads."""

    def __init__(self, open_app: OpenApp, reload: Reload | None, **options: Any) -> None:
        super().__init__("interleave", **options)
        self._open_app = open_app
        self._check_config = reload
        self._channels = _Channels()
        self._lent_pipes: list[Connection] = []

    def _init_shared_socket(self) -> None:
        super()._init_shared_socket()  # type: ignore[no-untyped-call]
        # While a lone worker starts or is replaced, connections queue here and are not refused.
        spec: Any = self._ssp
        if self.workers == 1 and spec:
            self._ssp, self._shd = None, spec.build()
            self._sso = socket.socket(fileno=self._shd.get_fd())
            self._sso.listen(self.backlog)

    def _spawn_worker(self, idx: int, target: Any, callback_loader: Any) -> Any:  # type: ignore[override]
        ours, theirs = multiprocessing.Pipe()
        self._channels.add(ours)
        self._lent_pipes.append(theirs)
        return super()._spawn_worker(idx, target, partial(worker.start, self._open_app, theirs))

    def _serve_loop(self, spawn_target: Any, target_loader: Any) -> None:
        while not self.interrupt_signal:
            while self._lent_pipes:
                self._lent_pipes.pop().close()
            self.main_loop_interrupt.wait(_TICK)
            self.main_loop_interrupt.clear()
            self._channels.read_counts()
            if self.interrupt_children and not self._channels.any_started.is_set():
                return  # the service never came up
            if self.reload_signal:
                self.reload_signal = False
                self._take_up_config()
            for index in list(self.interrupt_children):
                if time.monotonic() > self.wrks[index].birth + _TICK and not self.interrupt_signal:
                    self._replace(index, spawn_target)
        self.interrupt_children.clear()  # or granian would take the stop for a failure

    def _stop_workers(self) -> None:
        """Asks again and again: a signal that reaches another thread does not wake the main one."""
        for each in self.wrks:
            each.interrupt_by_parent = True
        deadline = time.monotonic() + _STOP_SECONDS
        while alive := [each.inner for each in self.wrks if each.inner.is_alive()]:
            for process in alive:
                (process.terminate if time.monotonic() < deadline else process.kill)()
            alive[0].join(0.2)

    def _replace(self, index: int, spawn_target: Any) -> None:
        self.interrupt_children.remove(index)
        try:
            replacement = self._spawn_worker(index, spawn_target, None)
            replacement.start()
            self.wrks[index] = replacement
        except OSError as error:
            _log.error("cannot start a worker, and will try again: %s", error)
            self.interrupt_children.append(index)

    def _take_up_config(self) -> None:
        """No worker serves the new config until all of them have opened it."""
        if self._check_config is None:
            return
        try:
            with self._check_config() as open_app:
                self._await(self._channels.ask("prepare", open_app))
        except Exception as error:
            self._channels.ask("settle", False)
            _log.error("the config was not reloaded, and nothing has changed: %s", error)
        else:
            self._open_app = open_app
            wait(self._channels.ask("settle", True), _TICK)
            _log.info("the config was reloaded")

    def _await(self, answers: list[Future[Any]]) -> None:
        deadline = time.monotonic() + _PREPARE_SECONDS
        while wait(answers, _TICK).not_done:
            if self.interrupt_signal or time.monotonic() > deadline:
                raise UnavailableError("a worker did not open it in time")
        for error in filter(None, map(Future.exception, answers)):
            if not isinstance(error, ClosedError):  # its replacement will open it
                raise error
