"""The thread that looks for news, and delivers the outbox. No request ever waits for it."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial

from interleave.errors import UnavailableError
from interleave.evidence.events import Decision
from interleave.experiment.archive import Archive
from interleave.experiment.decisions import Decisions
from interleave.experiment.notifying import notices
from interleave.experiment.notifying.webhook import Webhook
from interleave.experiment.runs import Runs
from interleave.statistics.calendar import microseconds
from interleave.stores import checkpoints
from interleave.stores.follower import Follower
from interleave.stores.outbox import MOST_ATTEMPTS, Notice, Outbox, revise_outbox
from interleave.stores.state import State, read_state
from interleave.stores.store import Store

TICK = 1.0  # seconds
REST = 200  # times as long as the last look at the tallies took, as that is taken from searches
_LONGEST_REST = 60.0
_CLOSE_SECONDS = 2.0

_log = logging.getLogger("interleave")


class Notifier:
    def __init__(
        self,
        webhook: Webhook,
        store: Store,
        follower: Follower,
        runs: Runs,
        decisions: Decisions,
        clock: Callable[[], datetime],
        first_run: int,
    ) -> None:
        """A webhook that is new to the store hears nothing of the runs before `first_run`."""
        self._webhook = webhook
        self._store = store
        self._follower = follower
        self._runs = runs
        self._decisions = decisions
        self._clock = clock
        self._first_run = first_run
        self._position = self._revision = 0
        self._judged: object = None
        self._rested = 0.0
        self._start()

    def keep_going(self) -> None:
        """A thread does not survive a fork."""
        if not (self._thread.is_alive() or self._closing.is_set()):
            self._start()

    def close(self) -> None:
        """Looks and sends once more, briefly. What is left waits in the store."""
        self._closing.set()
        self._thread.join(_CLOSE_SECONDS)

    def _start(self) -> None:
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="interleave-notify", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        self._round(is_last=False)
        while not self._closing.wait(TICK):
            self._round(is_last=False)
        self._round(is_last=True)

    def _round(self, is_last: bool) -> None:
        for step in (partial(self._look_at_report, is_last), self._look_at_log, self._deliver):
            try:
                step()
            except UnavailableError as error:
                _log.debug("the webhook will try again: %s", error)
            except Exception:
                _log.exception(
                    "the webhook of %s failed, and will try again", self._store.experiment
                )

    def _look_at_report(self, is_last: bool) -> None:
        """Also logs a decision that has come due without traffic, as windows closed."""
        if time.monotonic() < self._rested and not is_last:
            return
        began = time.thread_time()
        position, state = self._head()
        is_idle, self._position = position == self._position or is_last, position
        if not self._runs.is_logged(state):
            return
        setup = self._runs.setup(state)
        if is_idle:
            checkpoint = self._follower.catch_up(setup)
        else:  # the traffic keeps the fold going
            with self._store.reading() as repository:
                checkpoint = checkpoints.load(repository, setup.run)
        judged = checkpoint.position, checkpoint.closed_until, state.revision
        if judged != self._judged:
            state, now = self._decisions.review(checkpoint, state), self._clock()
            report = Archive(self._store, self._follower).report_on(setup, state, checkpoint)
            findings = notices.of_report(report, setup.fingerprints, now)
            revise_outbox(
                self._store, lambda outbox: outbox.add_findings(findings, microseconds(now))
            )
            self._judged = judged
        self._rested = time.monotonic() + min(REST * (time.thread_time() - began), _LONGEST_REST)

    def _look_at_log(self) -> None:
        """From the log, so that none is missed that another process made."""
        _, state = self._head()
        if state.revision == self._revision:
            return
        with self._store.reading() as repository:
            steering = repository.steering()
        found = {
            at: notices.of_decision(e) for at, e in steering.items() if isinstance(e, Decision)
        }
        first = min(at for at, event in steering.items() if event.run >= self._first_run)
        revise_outbox(self._store, lambda outbox: outbox.add_decisions(found, max(steering), first))
        self._revision = state.revision

    def _deliver(self) -> None:
        while notice := revise_outbox(self._store, lambda outbox: outbox.take(time.time())):
            self._attempt(notice)

    def _attempt(self, notice: Notice) -> None:
        fault, retry_after, is_gone = self._webhook.post(notice.id, notice.body)
        is_over = not fault or is_gone or notice.attempts >= MOST_ATTEMPTS
        if is_over:
            revise_outbox(self._store, partial(Outbox.remove, done=notice))
        else:
            revise_outbox(self._store, lambda box: box.put_off(notice, time.time(), retry_after))
        if fault:
            _log.warning(
                "%s: attempt %d of the webhook %s (%s) failed with %s; %s",
                *(self._store.experiment, notice.attempts, notice.id, notice.type, fault),
                "it is dropped" if is_over else "it will be tried again",
            )

    def _head(self) -> tuple[int, State]:
        with self._store.reading() as repository:
            head = repository.head()
        return head.position, read_state(head.state)
