"""Sends simulated searchers to an experiment, over the same HTTP API as the page."""

import threading
import time
from collections.abc import Callable, Mapping
from functools import cache
from random import Random
from secrets import token_hex
from typing import Any

import urllib3

from interleave import UnavailableError
from interleave.engines.embedded.catalogue import read_catalogue
from webdemo.catalogue import FILMS
from webdemo.searchers import Event, Film, Kind, Searchers, as_rentals

MOST_SEARCHES = 5000
MOST_RENTING_SEARCHES = 30_000  # few searches end in a rental, and an A/B test needs many
_ROUND = 50  # searches between two looks at the report
_ROUND_SECONDS = 0.2  # at least, so that a visitor can watch the standings move
_WAIT_SECONDS = 0.5


class Simulation:
    """One crowd at a time, which searches until a verdict. `api` is the experiment's URL.

    With `record_rentals` they also rent films, and stay on until a ranker is promoted.
    """

    def __init__(
        self,
        api: str,
        kinds: Mapping[str, Kind],
        record_rentals: Callable[[list[Event]], object] | None = None,
    ) -> None:
        self.kinds = kinds
        self._api = api
        self._record_rentals = record_rentals
        self._http = urllib3.PoolManager(timeout=30, retries=False)
        self._switching = threading.Lock()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._kind: str | None = None
        self._searches = 0
        self._ending = ""

    def progress(self) -> dict[str, Any]:
        """While they are running, `ending` says what they wait for, if anything."""
        running = self._thread is not None and self._thread.is_alive()
        return {
            "running": running,
            "kind": self._kind,
            "searches": self._searches,
            "ending": self._ending,
        }

    def send(self, kind: str | None) -> None:
        """Stops the present crowd and, given a kind, starts another."""
        with self._switching:
            if self._thread:
                self._stopping.set()
                self._thread.join()
                self._stopping.clear()
            self._thread, self._searches, self._ending = None, 0, ""
            if kind:
                self._kind = kind
                self._thread = threading.Thread(target=self._run, args=(kind,), daemon=True)
                self._thread.start()

    def _run(self, kind: str) -> None:
        try:
            self._ending = self._search_until_done(kind)
        except (urllib3.exceptions.HTTPError, UnavailableError) as error:
            self._ending = f"They stopped on an error: {error}"

    def _search_until_done(self, kind: str) -> str:
        searchers = Searchers(self.kinds[kind], _films(), Random())
        segment = f"simulated {self.kinds[kind].label.lower()}"
        rents, run = bool(self._record_rentals), self._call("state")["run"]
        while self._searches < (MOST_RENTING_SEARCHES if rents else MOST_SEARCHES):
            due = time.monotonic() + _ROUND_SECONDS
            state, report = self._call("state"), self._call("report")
            if state["status"] in ("paused", "promoted") or state["run"] != run:
                return "They were stopped."
            result = (state["confirming"] and report["confirmation"]) or report["verdict"]
            if not (result["final"] if rents else result["status"] != "undecided"):
                self._ending = ""
                self._search(searchers, segment, report["feedback"])
            elif rents:
                stage = "A/B test" if state["confirming"] else "comparison"
                self._ending = f"The {stage} is final. They wait for your step on the dashboard."
                due += _WAIT_SECONDS
            else:
                return "They stopped at the first sign of a verdict."
            if self._stopping.wait(due - time.monotonic()):
                return "They were stopped."
        return "No ranker has proved better for them."

    def _search(self, searchers: Searchers, segment: str, feedback: str) -> None:
        events, rentals = [], []
        for _ in range(_ROUND):
            wish, user = searchers.wish(), token_hex(8)
            page = self._call("search", {"query": wish.query, "user": user, "segment": segment})
            reactions = searchers.react(wish, page["results"], feedback)
            if self._record_rentals:
                reactions, rented = as_rentals(reactions, page["results"])
                rentals += [rental | {"user": user} for rental in rented]
            events += [event | {"search": page["id"]} for event in reactions]
            self._searches += 1
        if events:
            self._call("events", events)
        # Not by POST /v1/conversions, which would hand them to the demo's other experiments too.
        if self._record_rentals and rentals:
            self._record_rentals(rentals)

    def _call(self, path: str, body: object = None) -> Any:
        reply = self._http.request("POST" if body else "GET", f"{self._api}/{path}", json=body)
        if reply.status != 200:
            raise urllib3.exceptions.HTTPError(f"{path} answered with status {reply.status}")
        return reply.json()


@cache
def _films() -> list[Film]:
    return list(read_catalogue(FILMS, "id").values())
