"""The notices that an experiment's webhook has yet to deliver. All of its servers share them."""

import random
from collections.abc import Callable, Mapping
from typing import TypeVar

import msgspec
from msgspec import Struct

from interleave.statistics.calendar import DAY
from interleave.stores.repository import Repository
from interleave.stores.store import Store

T = TypeVar("T")

FIRST_WAIT, LONGEST_WAIT = 1.0, 3600.0  # seconds between two attempts
MOST_ATTEMPTS = 84  # about three days of them
LEASE = 45.0  # seconds after which a server that took a notice is thought to have died
QUIET = DAY  # that a finding must have been gone for, before its return is news

_KEY = "outbox"


class Notice(Struct):
    id: str
    type: str
    body: bytes
    attempts: int = 0
    due: float = 0.0  # by the machine's clock, as an experiment's own may stand still


class Outbox(Struct):
    position: int = 0  # the log's decisions up to here have had their notices
    findings: dict[str, int | None] = {}  # those told of, and since when each has been gone
    waiting: list[Notice] = []

    def add_decisions(self, notices: Mapping[int, Notice], end: int, first: int) -> None:
        """They come by position. A new outbox leaves out those before `first`."""
        after = self.position or first - 1
        self.waiting += [notice for position, notice in notices.items() if position > after]
        self.position = max(self.position, end)

    def add_findings(self, present: Mapping[str, Notice], now: int) -> None:
        known = {
            finding: gone or now
            for finding, gone in self.findings.items()
            if gone is None or now - gone < QUIET
        }
        self.waiting += [notice for finding, notice in present.items() if finding not in known]
        self.findings = {**known, **dict.fromkeys(present)}

    def take(self, now: float) -> Notice | None:
        """The oldest notice that is due, which no other server will now take."""
        for notice in self.waiting:
            if not now < notice.due < now + 2 * LONGEST_WAIT:  # or the clock has been set back
                notice.attempts, notice.due = notice.attempts + 1, now + LEASE
                return notice
        return None

    def put_off(self, failed: Notice, now: float, least: float) -> None:
        wait = max(FIRST_WAIT * 2 ** (failed.attempts - 1), least)
        for notice in self.waiting:
            if notice.id == failed.id:
                notice.due = now + min(wait, LONGEST_WAIT) * random.uniform(1, 1.1)

    def remove(self, done: Notice) -> None:
        self.waiting = [notice for notice in self.waiting if notice.id != done.id]


def revise_outbox(store: Store, change: Callable[[Outbox], T]) -> T:
    """Takes the writers' lock only if there is something to write, so `change` may run twice."""
    with store.reading() as repository:
        result, changed = _try(repository, change)
    if changed:
        with store.appending() as repository:
            result, changed = _try(repository, change)
            repository.apart(_KEY).put(changed)
    return result


def _try(repository: Repository, change: Callable[[Outbox], T]) -> tuple[T, dict[str, bytes]]:
    stored = repository.apart(_KEY).get(_KEY).get(_KEY) or msgspec.msgpack.encode(Outbox())
    outbox = msgspec.msgpack.decode(stored, type=Outbox)
    result = change(outbox)
    revised = msgspec.msgpack.encode(outbox)
    return result, {} if revised == stored else {_KEY: revised}
