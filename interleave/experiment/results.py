"""What an experiment has found: its tallies brought up to date, and the report on them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from interleave.errors import InputError, UnavailableError
from interleave.evidence.events import Clock, Event, FollowUp, search_of
from interleave.evidence.kind import counted_name
from interleave.evidence.registry import kind_of
from interleave.evidence.scoring import score_search
from interleave.experiment.decisions import Decisions
from interleave.experiment.runs import Runs
from interleave.statistics.calendar import to_time
from interleave.statistics.tallies import (
    QUERIES_SHOWN,
    UNIT,
    QueryTally,
    Snapshot,
    Tallies,
    versioned,
)
from interleave.stores import checkpoints, maintenance
from interleave.stores.follower import Follower
from interleave.stores.state import State
from interleave.stores.store import Store

if TYPE_CHECKING:
    from interleave.reporting.report import Report


class Results:
    def __init__(self, store: Store, follower: Follower, runs: Runs, decisions: Decisions) -> None:
        self._store = store
        self._follower = follower
        self._runs = runs
        self._decisions = decisions

    def tallies(self, state: State) -> Tallies:
        setup = self._runs.setup(state)
        return self._follower.catch_up(setup).tallies(setup.fingerprints)

    def report(self, state: State) -> "Report":
        from interleave.reporting.report import Run, build_report

        setup = self._runs.setup(state)
        checkpoint = self._follower.catch_up(setup)
        state = self._decisions.review(checkpoint, state)
        run = Run.of(setup)
        if state.run == setup.run:
            run = run._replace(
                decisions=state.decisions, standing=state.standing(setup.fingerprints)
            )
        with self._store.reading() as repository:
            queries = [
                QueryTally(name, query, searches, margin / UNIT)
                for name, fingerprint in setup.fingerprints.items()
                for query, searches, margin in repository.margins.extremes(
                    (setup.run, versioned(name, fingerprint), setup.rules.goal), QUERIES_SHOWN
                )
            ]
        tallies = checkpoint.tallies(setup.fingerprints)
        return build_report(self._store.experiment, tallies, setup.rules, run, queries)

    def history(self, state: State) -> list[Snapshot]:
        setup = self._runs.setup(state)
        self._follower.catch_up(setup)
        waits = kind_of(setup.rules.feedback).waits(setup.rules.goal)
        with self._store.reading() as repository:
            return [
                Snapshot(time, Tallies.current(totals, setup.fingerprints))
                for time, totals in checkpoints.snapshots(repository, setup.run, closed=waits)
            ]

    def export(self, state: State) -> Iterator[bytes]:
        """The log, and then what else it takes to give the present report."""
        setup, name = self._runs.setup(state), self._store.experiment
        ending: list[Event] = []
        if state.setup and not self._runs.is_logged(state):
            ending.append(replace(setup, experiment=name))
        with suppress(UnavailableError):  # a store that is full must still give up its log
            checkpoint = self._follower.catch_up(setup)
            self._decisions.review(checkpoint, state)
            if checkpoint.closed_until:
                time = to_time(checkpoint.closed_until + setup.rules.window)
                ending.append(Clock(time=time, experiment=name, run=setup.run))
        yield from maintenance.export(self._store)
        yield from (msgspec.json.encode(event) + b"\n" for event in ending)

    def explain(self, search: str) -> dict[str, Any]:
        with self._store.reading() as repository:
            events = repository.events_of([search])[search]
            if (found := search_of(events)) and found.repeats:
                events = repository.events_of([found.repeats])[found.repeats]
        if (found := search_of(events)) is None:
            raise InputError(f"no search with the id {search[:100]!r} was logged")
        follow_ups = [event for event in events if isinstance(event, FollowUp)]
        margins = score_search(found, follow_ups).margins
        return {
            "search": msgspec.to_builtins(found),
            "feedback": msgspec.to_builtins(follow_ups),
            "margins": {n: margins.get(counted_name(found, n), 0) / UNIT for n in found.rankers},
        }
