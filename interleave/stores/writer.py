"""An experiment's door to its store: batched writes, and a nearly current copy of the tallies."""

from collections.abc import Callable, Mapping
from typing import Any

from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Counts, QueryTally, Snapshot, Tallies
from interleave.stores import repository
from interleave.stores.batch import Batch, Job, Look
from interleave.stores.group_commit import GroupCommit
from interleave.stores.state import State
from interleave.stores.store import Store
from interleave.stores.transaction import Transaction


class Journal:
    def __init__(self, store: Store, name: str, rules: Rules, fingerprints: Mapping[str, str]):
        self._store = store
        self._name = name
        self._rules = rules
        self._fingerprints = fingerprints
        self._commits = GroupCommit(self._work, inline=store.in_memory)
        # What the latest batch saw. Requests read these two without a lock: they are only swapped.
        self.state = State()
        self.recent = Tallies.current({}, fingerprints)
        self._counts: Counts = {}
        self._counted = (0, -1)  # the run and the number of events that `_counts` reflects

    def submit(self, job: Job, patience: float) -> Any:
        return self._commits.submit(job, patience)

    def change_state(self, change: Callable[[State], State]) -> State:
        with self._store.writing() as transaction:
            state = change(repository.state_in(transaction.get([repository.STATE])))
            state.revision += 1
            transaction.put({repository.STATE: repository.as_json(state)})
        self.state = state
        return state

    def read(self) -> tuple[Tallies, list[QueryTally]]:
        """The tallies as of the latest commit on any server."""
        with self._store.reading() as transaction:
            state = repository.state_in(transaction.get([repository.STATE]))
            counts = repository.read_counts(transaction, state.run)
            queries = repository.read_queries(
                transaction, state.run, self._fingerprints, self._rules.goal
            )
        return Tallies.current(counts, self._fingerprints, state.started, state.latest), queries

    def history(self) -> list[Snapshot]:
        with self._store.reading() as transaction:
            state = repository.state_in(transaction.get([repository.STATE]))
            return [
                Snapshot(time, Tallies.current(counts, self._fingerprints))
                for time, counts in repository.read_history(transaction, state.run)
            ]

    def _work(self, jobs: list[Job], latecomers: Callable[[], list[Job]] = list) -> list[object]:
        only_looks = all(isinstance(job, Look) for job in jobs)
        with self._store.reading() if only_looks else self._store.writing() as transaction:
            jobs = jobs if only_looks else jobs + latecomers()
            batch = Batch(transaction, self._name, self._rules, jobs)
            results: list[object] = [batch.run(job) for job in jobs]
            batch.save()
            changes = self._changed_counts(transaction, batch.state)
        self.state = state = batch.state
        if changes is not None:
            self._counts = self._counts | changes if self._counted[0] == state.run else changes
            self._counted = state.run, state.events
            self.recent = Tallies.current(self._counts, self._fingerprints)
        return results

    def _changed_counts(self, transaction: Transaction, state: State) -> Counts | None:
        """None while the copy is good enough: a policy loses little by lagging 1% of the events."""
        run, events = self._counted
        if run != state.run:
            return repository.read_counts(transaction, state.run)
        lag = max(1, min(state.searches // 100, 1000), len(self._counts) // 50)
        if state.events - events < lag:
            return None
        return repository.read_counts(transaction, run, events)
