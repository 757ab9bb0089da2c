"""What an experiment has found: its tallies brought up to date, and the report on them."""

from typing import TYPE_CHECKING, Any

import msgspec

from interleave.errors import InputError
from interleave.evidence.events import FollowUp, search_of
from interleave.evidence.kind import counted_name
from interleave.evidence.scoring import score_search
from interleave.experiment.runs import Runs
from interleave.statistics.tallies import (
    QUERIES_SHOWN,
    UNIT,
    QueryTally,
    Snapshot,
    Tallies,
    versioned,
)
from interleave.stores import checkpoints
from interleave.stores.follower import Follower
from interleave.stores.state import State
from interleave.stores.store import Store

if TYPE_CHECKING:
    from interleave.reporting.report import Report


class Results:
    def __init__(self, store: Store, follower: Follower, runs: Runs) -> None:
        self._store = store
        self._follower = follower
        self._runs = runs

    def tallies(self, state: State) -> Tallies:
        setup = self._runs.setup(state)
        found = self._follower.catch_up(setup.run)
        return Tallies.current(found.counts, setup.rankers, found.started, found.latest)

    def report(self, state: State) -> "Report":
        from interleave.reporting.report import build_report

        setup, tallies = self._runs.setup(state), self.tallies(state)
        with self._store.reading() as repository:
            queries = [
                QueryTally(name, query, searches, margin / UNIT)
                for name, fingerprint in setup.rankers.items()
                for query, searches, margin in repository.extreme_queries(
                    (setup.run, versioned(name, fingerprint), setup.rules.goal), QUERIES_SHOWN
                )
            ]
        name = self._store.experiment
        return build_report(name, tallies, setup.rules, control=setup.control, queries=queries)

    def history(self, state: State) -> list[Snapshot]:
        setup = self._runs.setup(state)
        self._follower.catch_up(setup.run)
        with self._store.reading() as repository:
            return [
                Snapshot(time, Tallies.current(counts, setup.rankers))
                for time, counts in checkpoints.snapshots(repository, setup.run)
            ]

    def explain(self, search: str) -> dict[str, Any]:
        with self._store.reading() as repository:
            events = repository.events_of([search])[search]
        if (found := search_of(events)) is None:
            raise InputError(f"no search with the id {search[:100]!r} was logged")
        follow_ups = [event for event in events if isinstance(event, FollowUp)]
        margins = score_search(found, follow_ups).margins
        return {
            "search": msgspec.to_builtins(found),
            "feedback": msgspec.to_builtins(follow_ups),
            "margins": {n: margins.get(counted_name(found, n), 0) / UNIT for n in found.rankers},
        }
