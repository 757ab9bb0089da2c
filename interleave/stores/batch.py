"""One commit's worth of work: admits events to the log and keeps the sums in step."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from interleave.errors import InputError
from interleave.evidence.clicks import Click
from interleave.evidence.events import FollowUp, Search, SearchEvent, Shown, search_of
from interleave.evidence.fold import Thread
from interleave.statistics.rules import Rules
from interleave.stores import repository
from interleave.stores.state import Assignment, State
from interleave.stores.transaction import Transaction

STICKY_SECONDS = 1800
MAX_ACTIONS = 20
MAX_ORPHANS = 100_000  # per run
MAX_FOLLOW_UPS = 500  # per search
ASSIGNMENT_PREFIX = "assignment/"

_USUAL_ACTIONS = ("click", "add_to_cart", "purchase")
_TICK = timedelta(microseconds=1)
_read_assignment = msgspec.json.Decoder(Assignment).decode


class Look(NamedTuple):
    """Asks for the state, the assignment under `key` and the events of `search`."""

    key: str | None = None
    search: str | None = None


class Serve(NamedTuple):
    """Keeps an assignment and logs its search, unless either rests on an outdated view."""

    key: str | None
    assignment: Assignment
    among: Collection[str]
    revision: int
    search: Search | None


class Record(NamedTuple):
    events: Sequence[FollowUp]


class View(NamedTuple):
    state: State
    assignment: Assignment | None = None
    thread: Sequence[SearchEvent] = ()

    def assignment_among(self, names: Collection[str]) -> Assignment | None:
        found = self.assignment
        return found if found and all(name in names for name in found.rankers) else None


Job = Look | Serve | Record


def now() -> datetime:
    return datetime.now(UTC)


class Batch:
    def __init__(self, transaction: Transaction, experiment: str, rules: Rules, jobs: list[Job]):
        self._transaction = transaction
        self._experiment = experiment
        self._rules = rules
        self._now = now()
        self._seconds = self._now.timestamp()
        self._period = int(self._seconds // STICKY_SECONDS)
        keys, ids = [repository.STATE], []
        for job in jobs:
            if isinstance(job, Record):
                ids += [event.search for event in job.events]
            elif job.key:
                keys += self._places(job.key)
            if isinstance(job, Look) and job.search:
                ids.append(job.search)
        self._records = transaction.get(keys)
        self.state = repository.state_in(self._records)
        self._before = repository.threads_of(transaction, ids)
        self._after: dict[str, list[SearchEvent]] = {}
        self._admitted: list[SearchEvent] = []
        self._to_put: dict[str, str] = {}

    def run(self, job: Job) -> View | int | InputError | None:
        if isinstance(job, Serve):
            return self._serve(job)
        if isinstance(job, Record):
            return self._record(job.events)
        return View(self.state, self._recall(job.key), self._before.get(job.search or "", ()))

    def save(self) -> None:
        transaction, state = self._transaction, self.state
        if not (self._admitted or self._to_put):
            return
        repository.append(transaction, self._admitted)
        threads = [Thread(self._before.get(name, ()), after) for name, after in self._after.items()]
        self._to_put |= repository.post(transaction, threads, state.events)
        if state.searches >= state.next_snapshot:
            self._to_put |= repository.snapshot(transaction, state, self._rules)
        self._sweep()
        transaction.put({**self._to_put, repository.STATE: repository.as_json(state)})

    def _serve(self, job: Serve) -> View | None:
        view = View(self.state, self._recall(job.key))
        kept = view.assignment_among(job.among)
        if job.revision != self.state.revision or (kept and kept.seed != job.assignment.seed):
            return view
        if job.key:
            assignment = kept or job.assignment
            if not kept:
                assignment.run, assignment.expires = self.state.run, self._seconds + STICKY_SECONDS
            if job.search:
                assignment.search = job.search.id
            place = self._places(job.key)[0]
            self._records[place] = self._to_put[place] = repository.as_json(assignment)
        if job.search:
            self._admit_search(job.search)
        return None

    def _admit_search(self, search: Search) -> None:
        state = self.state
        search.segment = state.segment_for(search.segment)
        if search.segment and search.segment not in state.segments:
            state.segments.append(search.segment)
        self._admit(search, search.id, state.run)
        state.searches += 1
        state.started, state.latest = state.started or state.clock, state.clock

    def _record(self, events: Sequence[FollowUp]) -> int | InputError:
        """How many events are now in the log, having been there before or not."""
        actions = {
            event.action
            for event in events
            if isinstance(event, Click) and search_of(self._before[event.search])
        }.difference(self.state.actions, _USUAL_ACTIONS, [self._rules.goal])
        if len(self.state.actions) + len(actions) > MAX_ACTIONS:
            return InputError(
                f"action: {min(actions)!r} is one too many; an experiment counts at most "
                f"{MAX_ACTIONS} actions besides its goal and {', '.join(_USUAL_ACTIONS)}"
            )
        self.state.actions += sorted(actions)
        return sum(map(self._admit_follow_up, events))

    def _admit_follow_up(self, event: FollowUp) -> bool:
        thread = self._after.get(event.search) or self._before[event.search]
        search = search_of(thread)
        if isinstance(event, Shown):
            if search is None:
                return False
            displayed = set(map(str, event.docs))
            event.docs = [doc for doc in search.docs if doc in displayed]
            # A page is taken to be shown whole, so most of these need no room in the log.
            is_first = not any(isinstance(earlier, Shown) for earlier in thread)
            if not event.docs or (is_first and event.docs == search.docs):
                return True
        if _repeats(event, thread):
            return True
        if len(thread) > MAX_FOLLOW_UPS or (search is None and self.state.orphans >= MAX_ORPHANS):
            return False
        self.state.orphans += search is None
        self._admit(event, event.search, search.run if search else self.state.run)
        return True

    def _admit(self, event: SearchEvent, search: str, run: int) -> None:
        state = self.state
        # Times never repeat or go back, so they alone give the order, whatever the servers' clocks.
        state.clock = max(self._now, state.clock + _TICK) if state.clock else self._now
        state.events += 1
        event.time, event.experiment, event.run = state.clock, self._experiment, run
        self._admitted.append(event)
        self._after.setdefault(search, list(self._before.get(search, ()))).append(event)

    def _recall(self, key: str | None) -> Assignment | None:
        for place in self._places(key) if key else ():
            if place in self._records:
                found = _read_assignment(self._records[place])
                is_live = found.run == self.state.run and found.expires > self._seconds
                return found if is_live else None
        return None

    def _places(self, key: str) -> tuple[str, str]:
        """Filing by period keeps the live assignments together, and the expired ones too."""
        return _filed(self._period) + key, _filed(self._period - 1) + key

    def _sweep(self) -> None:
        """Deletes expired assignments, a few per commit so that no request waits for them all."""
        oldest = self._period - 1
        if self.state.swept < oldest:
            limit = 100 + 2 * len(self._to_put)
            expired = self._transaction.between(ASSIGNMENT_PREFIX, _filed(oldest), limit)
            self._transaction.delete(expired)
            if len(expired) < limit:
                self.state.swept = oldest


def _filed(period: int) -> str:
    return f"{ASSIGNMENT_PREFIX}{period:08}/"


def _repeats(event: FollowUp, thread: Sequence[SearchEvent]) -> bool:
    """Whether the event says just what the latest one of its identity said."""
    wanted = event.identity()
    for earlier in reversed(thread):
        if isinstance(earlier, FollowUp) and earlier.identity() == wanted:
            return _content(earlier) == _content(event)
    return False


def _content(event: FollowUp) -> object:
    return getattr(event, event.content, None)
