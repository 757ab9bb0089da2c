"""What a store holds of an experiment. Reading it takes no config, and logs nothing."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from interleave.errors import InputError, unknown
from interleave.evidence.events import Clock, Event, Setup
from interleave.evidence.registry import kind_of
from interleave.experiment.history import record_runs, state_of
from interleave.reporting.confirmation import build_confirmation
from interleave.reporting.report import Report, Run, build_report
from interleave.reporting.runs import RunRecord, end_of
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
from interleave.stores.checkpoints import Checkpoint
from interleave.stores.follower import Follower, despite_outage
from interleave.stores.state import State, tests_in
from interleave.stores.store import MEMORY, Store, is_url


class Archive:
    """Its `runs`, `report`, `history` and `export` are those of `Experiment`."""

    def __init__(self, store: Store, follower: Follower) -> None:
        self.name = store.experiment
        self._store = store
        self._follower = follower

    def runs(self, unlogged: Sequence[Setup] = ()) -> list[RunRecord]:
        """`unlogged` is a setup that the log will get with the next search."""
        steering = [*self._steering(), *unlogged]
        records = record_runs(steering)
        for setup in _last_setups(steering):
            tallies = self._follower.catch_up(setup).tallies(setup.fingerprints)
            record = records[setup.run - 1]
            record.searches = tallies.count("searches")
            record.confirmations = [
                build_confirmation(test, tallies, setup.rules, setup.guardrails)
                for test in tests_in(steering, setup.run)
            ]
        return records

    def report(self, run: int | None = None) -> Report:
        steering = self._steering()
        setup, state = _find_run(run, steering)
        checkpoint = self._follower.catch_up(setup)
        state = replace(state, tests=tests_in(steering, setup.run))
        return self.report_on(setup, state, checkpoint, end_of(setup.run, steering))

    def report_on(
        self, setup: Setup, state: State, checkpoint: Checkpoint, ended: str | None = None
    ) -> Report:
        run = Run.of(setup)._replace(ended=ended, tests=state.tests_under(setup))
        run = run._replace(freeze=state.freeze_of(setup))
        run = run._replace(serving=replace(state, setup=setup).serving(setup))
        if state.run == setup.run:
            run = run._replace(
                decisions=state.decisions, standing=state.standing(setup.fingerprints)
            )
        with self._store.reading() as repository:
            queries = [
                QueryTally(name, query, searches, margin / UNIT)
                for name, fingerprint in setup.fingerprints.items()
                for query, searches, margin in repository.query_sums.extremes(
                    (setup.run, versioned(name, fingerprint), setup.rules.goal), QUERIES_SHOWN
                )
            ]
        tallies = checkpoint.tallies(setup.fingerprints)
        return build_report(self.name, tallies, setup.rules, run, queries)

    def history(self, run: int | None = None) -> list[Snapshot]:
        setup, _ = _find_run(run, self._steering())
        return self.history_of(setup)

    def history_of(self, setup: Setup) -> list[Snapshot]:
        self._follower.catch_up(setup)
        waits = kind_of(setup.rules.feedback).waits(setup.rules.goal)
        with self._store.reading() as repository:
            return [
                Snapshot(time, Tallies.current(totals, setup.fingerprints))
                for time, totals in checkpoints.snapshots(repository, setup.run, closed=waits)
            ]

    def export(self, unlogged: Sequence[Setup] = ()) -> Iterator[bytes]:
        """The log, and then what else it takes to give each run's present report."""
        ending: list[Event] = [replace(setup, experiment=self.name) for setup in unlogged]
        with despite_outage():
            for setup in _last_setups([*self._steering(), *unlogged]):
                if closed_until := self._follower.catch_up(setup).closed_until:
                    time = to_time(closed_until + setup.rules.window)
                    ending.append(Clock(time=time, experiment=self.name, run=setup.run))
        yield from maintenance.export(self._store)
        yield from (msgspec.json.encode(event) + b"\n" for event in ending)

    def _steering(self) -> list[Event]:
        with self._store.reading() as repository:
            return list(repository.steering().values())


class UnknownExperimentError(InputError):
    """It is in neither the config nor the store."""


def open_archive(location: str, name: str, configured: Iterable[str] = ()) -> Archive:
    """Its connections close when its last reader lets go of it, as a streamed export does."""
    if name not in (stored := stored_experiments(location)):
        raise UnknownExperimentError(*unknown("experiment", name, {*configured, *stored}).args)
    store = Store(location, name, may_create=False)
    archive = Archive(store, Follower(store, partial(datetime.now, UTC), lambda _: None, False))
    weakref.finalize(archive, store.close)
    return archive


def stored_experiments(location: str) -> list[str]:
    if not (is_url(location) or (location != MEMORY and Path(location).exists())):
        return []
    with closing(Store(location, "", may_create=False)) as store, store.reading() as repository:
        return repository.experiments()


def _last_setups(steering: Sequence[Event]) -> list[Setup]:
    return list({event.run: event for event in steering if isinstance(event, Setup)}.values())


def _find_run(run: int | None, steering: Sequence[Event]) -> tuple[Setup, State]:
    """By default the latest that has a report."""
    last = max((event.run for event in steering), default=1)
    if run is None:
        run = max((setup.run for setup in _last_setups(steering)), default=last)
    if not 1 <= run <= last:
        known = f"the runs are 1 to {last}" if last > 1 else "there is only run 1"
        raise InputError(f"unknown run {run}; {known}")
    state = state_of(run, steering)
    if state.setup is None or state.setup.run != run:
        raise InputError(f"run {run} has no report: it had no searches, and left no rules")
    return state.setup, state
