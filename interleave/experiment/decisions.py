"""Puts on record the end of a tuning, and a verdict or A/B result that is final or overturned."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from interleave.evidence.ab_tests.definition import ABTest
from interleave.evidence.ab_tests.result import judge_test
from interleave.evidence.deciding import UNDECIDED, Ruling
from interleave.evidence.events import Decision, Event, Setup
from interleave.evidence.guardrails import find_breaches
from interleave.evidence.judging import days_spanned, judge
from interleave.experiment.knobs import due_freeze
from interleave.experiment.runs import STORE_TIMEOUT, Runs
from interleave.statistics.calendar import WRONG_CLOCK, microseconds
from interleave.statistics.tallies import Tallies
from interleave.stores.admission import Steer
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.state import State
from interleave.stores.writer import Writer

_FAR_BEHIND = 5000  # events
_FIGURES = "ranker", "control", "metric", "metrics", "users", "text"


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
            or self._is_behind(checkpoint, setup)
            or (checkpoint.closed_until or 0) > future - setup.rules.window
        ):
            return state
        if (freeze := due_freeze(setup, state, checkpoint)) and self._runs.is_logged(state):
            return self._log([freeze], state)
        standing = state.standing(setup.fingerprints)
        tests = [test for test in state.tests if test.run == state.run]
        is_redone = any(_is_premature(d, future) for d in (standing, *(t.standing for t in tests)))
        if not (checkpoint.closed.searches or is_redone) or not self._runs.is_logged(state):
            return state
        tallies = checkpoint.tallies(setup.fingerprints)
        due = list(_due_verdict(setup, tallies, standing, future))
        due += [each for test in tests for each in _due_result(test, setup, tallies, future)]
        if not due:
            return state
        before, state = state, self._log(due, state)
        for decision in (each for each in due if each.time):
            earlier = tests[decision.test - 1].decisions if decision.test else before.decisions
            subject = f"result of A/B test {decision.test}" if decision.test else "verdict"
            news = f"is {'now ' * bool(earlier)}{decision.status}: {', '.join(decision.winners)}"
            logging.getLogger("interleave").log(
                logging.WARNING if earlier else logging.INFO,
                "%s: the final %s %s",
                *(self._name, subject, news if decision.winners else "is withdrawn"),
            )
        return state

    def _is_behind(self, checkpoint: Checkpoint, setup: Setup) -> bool:
        """In the midst of an import or a rebuild, the tallies may favour an earlier leader."""
        overdue = checkpoint.horizon(setup.rules, microseconds(self._clock())) - WRONG_CLOCK
        unfolded = self._writer.position - checkpoint.position
        return unfolded > _FAR_BEHIND or checkpoint.has_open_days(overdue)

    def _log(self, events: Sequence[Event], state: State) -> State:
        """Another server may have come to the same end first."""
        job = Steer(lambda latest: [*events] * (latest.revision == state.revision))
        return self._writer.submit(job, STORE_TIMEOUT)


def _is_premature(standing: Decision | None, future: int) -> bool:
    """A clock that was far ahead closed windows too soon, so what it decided is decided again."""
    return bool(standing and standing.winners and microseconds(standing.time) > future)


def _due_verdict(
    setup: Setup, tallies: Tallies, standing: Decision | None, future: int
) -> Iterator[Decision]:
    # Nothing can become final this early, but what already is may fall.
    if days_spanned(tallies) < setup.rules.min_days and not (standing and standing.winners):
        return
    is_premature = _is_premature(standing, future)
    breaches = find_breaches(tallies, setup.guardrails, setup.control)
    found = judge(tallies, setup.rules, None if is_premature else standing, breaches)
    if found.is_news or is_premature:
        decision = _decision(setup, Ruling(found.status, found.winners, found.waiting_for))
        yield replace(decision, suspended=list(found.tallies.suspended))


def _due_result(test: ABTest, setup: Setup, tallies: Tallies, future: int) -> Iterator[Decision]:
    if is_premature := _is_premature(test.standing, future):
        test = replace(test, decisions=())
    found = judge_test(test, tallies, setup.rules, setup.guardrails)
    if found.is_news or is_premature:
        from interleave.reporting.confirmation import build_confirmation

        report = msgspec.to_builtins(
            build_confirmation(test, tallies, setup.rules, setup.guardrails)
        )
        yield replace(
            _decision(setup, Ruling(found.status, found.winners, found.waiting_for)),
            fingerprints=dict(zip((test.ranker, test.control), test.fingerprints, strict=True)),
            test=test.number,
            figures={key: report[key] for key in _FIGURES},
        )


def _decision(setup: Setup, ruling: Ruling) -> Decision:
    status, winners = (UNDECIDED, []) if ruling.waiting_for else (ruling.status, ruling.winners)
    return Decision(run=setup.run, status=status, winners=winners, fingerprints=setup.fingerprints)
