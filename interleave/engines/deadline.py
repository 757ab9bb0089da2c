"""Runs calls side by side, so that a search can stop waiting whatever they are stuck on.

A socket's timeout is no deadline: it covers neither a name look-up nor a reply that trickles in.
"""

import math
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from interleave.engines.base import Failure
from interleave.engines.forks import renew_now_and_after_forks

MAX_OVERDUE = 16  # abandoned calls that one target may hold before it takes no more
_IDLE_SECONDS = 60.0

Reply = tuple[Any, Any]  # a call's target, and what it returned or raised
Replies = SimpleQueue[Reply]


class Recipient(Protocol):
    def put(self, reply: Reply, /) -> None: ...


_Job = tuple[Hashable, Callable[[], object], Recipient]


class Calls:
    """The calls under way to each target. One that is stuck cannot hold up another.

    They run on daemon threads, which are reused. An executor's would not do: Python waits for
    those before it exits, and after a fork the executor counts on threads that are gone.
    """

    def __init__(self) -> None:
        renew_now_and_after_forks(self)

    def renew(self) -> None:
        # A thread is known by its inbox. Each change to these is one atomic step.
        self._idle: list[SimpleQueue[_Job]] = []
        self._soonest = math.inf  # no call under way is overdue before then
        self._busy: dict[SimpleQueue[_Job], tuple[Hashable, float]] = {}

    def start(
        self, target: Hashable, deadline: float, call: Callable[[], object], replies: Recipient
    ) -> None:
        """`deadline` is when the caller will stop waiting, by time.monotonic."""
        if len(self._busy) >= MAX_OVERDUE and self._overdue(target) >= MAX_OVERDUE:
            reason = "not asked: too many earlier calls are still stuck"
            return replies.put((target, Failure(reason, is_outage=True)))
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            try:
                threading.Thread(
                    None, self._work, "interleave-engine", [inbox], daemon=True
                ).start()
            except RuntimeError:
                reason = "not asked: the process cannot start another thread"
                return replies.put((target, Failure(reason, is_outage=True)))
        self._busy[inbox] = target, deadline
        self._soonest = min(self._soonest, deadline)
        return inbox.put((target, call, replies))

    def _overdue(self, target: Hashable) -> int:
        now = time.monotonic()
        if now < self._soonest:
            return 0
        busy = self._busy.copy().values()
        self._soonest = min((end for _, end in busy), default=math.inf)
        return sum(end < now and own == target for own, end in busy)

    def _work(self, inbox: SimpleQueue[_Job]) -> None:
        while True:
            try:
                self._run(inbox, *inbox.get(timeout=_IDLE_SECONDS))
            except Empty:
                with suppress(ValueError):  # a caller has just taken this thread
                    return self._idle.remove(inbox)

    def _run(
        self, inbox: SimpleQueue[_Job], target: Hashable, call: Callable[[], object], to: Recipient
    ) -> None:
        try:
            outcome = call()
        except BaseException as error:  # even for SystemExit, the caller must get a reply
            outcome = error
        del self._busy[inbox]
        self._idle.append(inbox)
        to.put((target, outcome))


def next_reply(replies: Replies, until: float) -> Reply | None:
    try:
        return replies.get(timeout=max(0.0, until - time.monotonic()))
    except Empty:
        return None
