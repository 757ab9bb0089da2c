"""Sends simulated searchers to an experiment, over the same HTTP API as the page."""

import threading
import time
from functools import cache
from random import Random
from secrets import token_hex
from typing import Any

import urllib3

from interleave.engines.embedded.catalogue import read_catalogue
from webdemo.catalogue import FILMS
from webdemo.searchers import KINDS, Film, Searchers

MOST_SEARCHES = 5000
_ROUND = 50  # searches between two looks at the report
_ROUND_SECONDS = 0.2  # at least, so that a visitor can watch the standings move


class Simulation:
    """One crowd at a time, which searches until a verdict. `api` is the experiment's URL."""

    def __init__(self, api: str) -> None:
        self._api = api
        self._http = urllib3.PoolManager(timeout=30, retries=False)
        self._switching = threading.Lock()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._searches = 0
        self._ending = ""

    def progress(self) -> dict[str, Any]:
        running = self._thread is not None and self._thread.is_alive()
        return {"running": running, "searches": self._searches, "ending": self._ending}

    def send(self, kind: str | None) -> None:
        """Stops the present crowd and, given a kind, starts another."""
        with self._switching:
            if self._thread:
                self._stopping.set()
                self._thread.join()
                self._stopping.clear()
            self._thread, self._searches, self._ending = None, 0, ""
            if kind:
                self._thread = threading.Thread(target=self._run, args=(kind,), daemon=True)
                self._thread.start()

    def _run(self, kind: str) -> None:
        try:
            self._ending = self._search_until_done(kind)
        except urllib3.exceptions.HTTPError as error:
            self._ending = f"They stopped on an error: {error}"

    def _search_until_done(self, kind: str) -> str:
        searchers = Searchers(KINDS[kind], _films(), Random())
        segment = f"simulated {KINDS[kind].label.lower()}"
        report = self._call("report")
        while self._searches < MOST_SEARCHES:
            events, due = [], time.monotonic() + _ROUND_SECONDS
            for _ in range(_ROUND):
                wish = searchers.wish()
                asked = {"query": wish.query, "user": token_hex(8), "segment": segment}
                page = self._call("search", asked)
                reactions = searchers.react(wish, page["results"], report["feedback"])
                events += [event | {"search": page["id"]} for event in reactions]
                self._searches += 1
            if events:
                self._call("events", events)
            earlier, report = report, self._call("report")
            if report["verdict"]["status"] != "undecided":
                return "They stopped at the verdict."
            # A count that has not grown means a pause, a promotion or a restart.
            counted = report["searches"] > earlier["searches"]
            if not counted or self._stopping.wait(due - time.monotonic()):
                return "They were stopped."
        return "No ranker has proved better for them."

    def _call(self, path: str, body: object = None) -> Any:
        reply = self._http.request("POST" if body else "GET", f"{self._api}/{path}", json=body)
        if reply.status != 200:
            raise urllib3.exceptions.HTTPError(f"{path} answered with status {reply.status}")
        return reply.json()


@cache
def _films() -> list[Film]:
    return list(read_catalogue(FILMS, "id").values())
