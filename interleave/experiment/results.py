"""What an experiment has found: its tallies brought up to date, and the report on them."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from interleave.errors import InputError
from interleave.evidence.events import FollowUp, search_of
from interleave.evidence.kind import counted_name
from interleave.evidence.scoring import score_search
from interleave.experiment.decisions import Decisions
from interleave.experiment.notifying.webhook import Webhook
from interleave.experiment.requests import as_plain
from interleave.experiment.runs import Runs
from interleave.statistics.tallies import UNIT, Snapshot, Tallies
from interleave.stores.follower import Follower, despite_outage
from interleave.stores.people import People
from interleave.stores.state import State
from interleave.stores.store import Store
from interleave.validation import convert

if TYPE_CHECKING:
    from interleave.experiment.archive import Archive
    from interleave.experiment.notifying.notifier import Notifier
    from interleave.reporting.report import Report
    from interleave.reporting.runs import RunRecord


class Results:
    def __init__(self, store: Store, follower: Follower, runs: Runs, decisions: Decisions) -> None:
        self._store = store
        self._follower = follower
        self._runs = runs
        self._decisions = decisions
        self._notifier: Notifier | None = None

    def tallies(self, state: State) -> Tallies:
        setup = self._runs.setup(state)
        return self._follower.catch_up(setup).tallies(setup.fingerprints)

    def report(self, state: State, run: int | None = None) -> "Report":
        if self._is_past(run, state):
            return self._archive.report(run)
        setup = self._runs.setup(state)
        checkpoint = self._follower.catch_up(setup)
        state = self._decisions.review(checkpoint, state)
        return self._archive.report_on(setup, state, checkpoint)

    def history(self, state: State, run: int | None = None) -> list[Snapshot]:
        if self._is_past(run, state):
            return self._archive.history(run)
        return self._archive.history_of(self._runs.setup(state))

    def runs(self, state: State) -> list["RunRecord"]:
        setup = self._runs.setup(state)
        state = self._decisions.review(self._follower.catch_up(setup), state)
        return self._archive.runs([setup] * (self._runs.as_if_joined(state) is not state))

    def export(self, state: State) -> Iterator[bytes]:
        setup = self._runs.setup(state)
        with despite_outage():
            self._decisions.review(self._follower.catch_up(setup), state)
        yield from self._archive.export(
            [setup] * bool(state.setup and not self._runs.is_logged(state))
        )

    def explain(self, search: str) -> dict[str, Any]:
        """Its orders are those that the fold has come to."""
        with self._store.reading() as repository:
            events = repository.events_of([search])[search]
            if (found := search_of(events)) and found.repeats:
                events = repository.events_of([found.repeats])[found.repeats]
            [counted] = People(repository).all_as_counted([events])
        if (found := search_of(events)) is None:
            raise InputError(f"no search with the id {search[:100]!r} was logged")
        follow_ups = [event for event in counted if isinstance(event, FollowUp)]
        margins = score_search(found, follow_ups).margins
        return {
            "search": msgspec.to_builtins(found),
            "feedback": msgspec.to_builtins(follow_ups),
            "margins": {n: margins.get(counted_name(found, n), 0) / UNIT for n in found.rankers},
        }

    def notify(self, webhook: Webhook, clock: Callable[[], datetime], first_run: int) -> None:
        """Sends the news to the webhook from now on."""
        from interleave.experiment.notifying.notifier import Notifier

        parts = self._store, self._follower, self._runs, self._decisions
        self._notifier = Notifier(webhook, *parts, clock, first_run)
        self._decisions.on_fold = self._notifier.keep_going

    def close(self) -> None:
        if self._notifier:
            self._notifier.close()

    @cached_property
    def _archive(self) -> "Archive":
        """Loaded on first use, as a program that only serves searches needs no reports."""
        from interleave.experiment.archive import Archive

        return Archive(self._store, self._follower)

    def _is_past(self, run: int | None, state: State) -> bool:
        """Whether only the log can tell of that run."""
        if run is None:
            return False
        return convert(as_plain(run), int, "run") != self._runs.setup(state).run or run < state.run
