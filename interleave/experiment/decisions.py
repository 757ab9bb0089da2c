"""Puts on record the end of a tuning, a verdict that is final, and one that is overturned."""

import logging
from collections.abc import Callable
from datetime import datetime

from interleave.evidence.events import Decision, Event
from interleave.evidence.guardrails import find_breaches
from interleave.evidence.judging import UNDECIDED, days_spanned, judge
from interleave.experiment.knobs import due_freeze
from interleave.experiment.runs import Runs
from interleave.statistics.calendar import WRONG_CLOCK, microseconds
from interleave.stores.admission import Steer
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.state import State
from interleave.stores.writer import Writer

_TIMEOUT = 5.0


class Decisions:
    def __init__(
        self, name: str, writer: Writer, runs: Runs, clock: Callable[[], datetime]
    ) -> None:
        self._name = name
        self._writer = writer
        self._runs = runs
        self._clock = clock
        self.on_fold: Callable[[], None] = lambda: None

    def after_fold(self, checkpoint: Checkpoint) -> None:
        self.on_fold()
        self._runs.look_at_sources()
        self.review(checkpoint, self._writer.state)

    def review(self, checkpoint: Checkpoint, state: State) -> State:
        """Only a server with the log's latest setup may decide."""
        setup, future = self._runs.setup(state), microseconds(self._clock()) + WRONG_CLOCK
        if (
            checkpoint.run != state.run
            or (checkpoint.closed_until or 0) > future - setup.rules.window
        ):
            return state
        if (freeze := due_freeze(setup, state, checkpoint)) and self._runs.is_logged(state):
            return self._log(freeze, state)
        # A clock that was far ahead closed windows too soon, so what it decided is decided again.
        standing = state.standing(setup.fingerprints)
        is_premature = bool(standing and standing.winners and microseconds(standing.time) > future)
        if not (checkpoint.closed.searches or is_premature) or not self._runs.is_logged(state):
            return state
        tallies = checkpoint.tallies(setup.fingerprints)
        if days_spanned(tallies) < setup.rules.min_days and not is_premature:
            return state
        breaches = find_breaches(tallies, setup.guardrails, setup.control)
        judgement = judge(tallies, setup.rules, None if is_premature else standing, breaches)
        if not (judgement.is_news or is_premature):
            return state
        decision = Decision(
            run=state.run,
            status=judgement.status if judgement.final else UNDECIDED,
            winners=judgement.winners if judgement.final else [],
            fingerprints=setup.fingerprints,
            suspended=list(judgement.tallies.suspended),
        )
        state = self._log(decision, state)
        if decision.time:
            is_reversal = len(state.decisions) > 1
            logging.getLogger("interleave").log(
                logging.WARNING if is_reversal else logging.INFO,
                "%s: the final verdict is %s%s %s",
                *(self._name, "now " * is_reversal, decision.status, decision.winners),
            )
        return state

    def _log(self, event: Event, state: State) -> State:
        """Another server may have come to the same end first."""
        job = Steer(lambda latest: [event] * (latest.revision == state.revision))
        return self._writer.submit(job, _TIMEOUT)
