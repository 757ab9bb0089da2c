"""Questions and answers between the main process and a worker, over a pipe."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from interleave.errors import UnavailableError


class ClosedError(UnavailableError):
    """The other process has ended."""


class Channel:
    """Either end may ask. Threads do the reading and writing, so a stopped peer blocks no asker."""

    def __init__(self, pipe: Connection, **answers: Callable[..., Any]) -> None:
        self.is_closed = False
        self._pipe = pipe
        self._answers = answers
        self._numbers = count()
        self._lock = threading.Lock()
        self._asked: dict[int, Future[Any]] = {}
        self._outbox: SimpleQueue[tuple[str, int, Any] | None] = SimpleQueue()
        for work in (self._read, self._write):
            threading.Thread(target=work, name="interleave-channel", daemon=True).start()

    def ask(self, question: str, *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            if self.is_closed:
                future.set_exception(ClosedError("the other process has ended"))
            else:
                self._asked[number := next(self._numbers)] = future
                self._outbox.put((question, number, arguments))
        return future

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                kind, number, content = self._pipe.recv()
                if kind == "result":
                    self._asked.pop(number).set_result(content)
                elif kind == "error":
                    self._asked.pop(number).set_exception(UnavailableError(content))
                else:
                    question = kind, number, content
                    threading.Thread(target=self._answer, args=question, daemon=True).start()
        with self._lock:
            self.is_closed = True
        self._outbox.put(None)
        for future in self._asked.values():
            future.set_exception(ClosedError("the other process has ended"))

    def _answer(self, question: str, number: int, arguments: Any) -> None:
        try:
            self._outbox.put(("result", number, self._answers[question](*arguments)))
        except Exception as error:
            self._outbox.put(("error", number, str(error)))

    def _write(self) -> None:
        with self._pipe:
            while message := self._outbox.get():
                with suppress(OSError):
                    self._pipe.send(message)
