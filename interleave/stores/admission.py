"""Decides what one commit appends to the log. It scores nothing: the fold does that later."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from interleave.errors import InputError
from interleave.evidence.events import (
    Assignment,
    Conversion,
    Event,
    FollowUp,
    Identity,
    Search,
    SearchEvent,
    Shown,
    search_of,
)
from interleave.statistics.calendar import microseconds, to_time
from interleave.stores import budget
from interleave.stores.identities import Arms, Customers
from interleave.stores.log import STATE
from interleave.stores.repository import Repository
from interleave.stores.rows import Entry, to_rows
from interleave.stores.state import State, read_state

REPEAT_SECONDS = 1800

_SKEW = 60_000_000  # microseconds by which the servers' clocks may differ

T = TypeVar("T")


class View(NamedTuple):
    """What the log holds that bears on one request."""

    state: State
    earlier: Search | Assignment | None = None  # what the request continues or repeats
    events: Sequence[SearchEvent] = ()  # those of that search
    arm: str | None = None  # the user's in the A/B test, if their own id gives the other
    customer: str | None = None  # who they are, if the `Look` named a user


class Job(Generic[T]):
    """What a request asks of the writer. `Batch.run` answers it with a T."""

    __slots__ = ()


@dataclass(slots=True)
class Look(Job[View]):
    request: bytes | None = None
    search: str | None = None
    shared_key: bytes | None = None
    user: str | None = None  # whose place in the A/B test is wanted


@dataclass(slots=True)
class Serve(Job[View | None]):
    """Logs a search or an assignment. If `view` is outdated, it gives a new one instead."""

    request: bytes | None
    event: Search | Assignment
    view: View
    abandoned: threading.Event | None = None  # once it is set, nothing is logged
    shared_key: bytes | None = None  # finds it for later pages, where `request` is None


@dataclass(slots=True)
class Record(Job[int]):
    """Gives how many of the events are now in the log, having been there before or not."""

    events: Sequence[FollowUp]
    trusted: bool = True


@dataclass(slots=True)
class Steer(Job[State]):
    """Logs the setups and controls that the latest state calls for."""

    events: Callable[[State], Iterable[Event]]


@dataclass(slots=True)
class Convert(Job[None]):
    events: Sequence[Conversion]


@dataclass(slots=True)
class Identify(Job[None]):
    event: Identity
    only_checks: bool = False


class Probe(Job[None]):
    """Tries a write, and logs nothing."""

    __slots__ = ()


class Batch:
    def __init__(
        self, repository: Repository, experiment: str, now: datetime, jobs: Sequence[Job[Any]]
    ) -> None:
        self._repository = repository
        self._experiment = experiment
        self.position, self._time, stored = repository.head()
        self.state = self._stored = read_state(stored)
        self._now = microseconds(now)
        requests, searches, shared = set(), set(), set()
        for job in jobs:
            if isinstance(job, Look | Serve) and job.request:
                requests.add(job.request)
            if isinstance(job, Look) and job.search:
                searches.add(job.search)
            elif isinstance(job, Look) and job.shared_key:
                shared.add(job.shared_key)
            if isinstance(job, Record):
                named = {event.search for event in job.events}
                if job.trusted or self._is_light(named):
                    searches |= named
        since = self._now - REPEAT_SECONDS * 1_000_000
        self._latest = repository.latest_of(requests, since)
        for key in shared:
            self._latest |= repository.latest_of_many(key, since)
        searches.update(each.id for each in self._latest.values() if isinstance(each, Search))
        self._events = repository.events_of(searches) if searches else {}
        self._first_of = {
            search.id: search.repeats
            for events in self._events.values()
            if (search := search_of(events)) and search.repeats
        }
        if self._first_of:
            self._events |= repository.events_of(self._first_of.values())
        self._entries: list[Entry] = []
        self._arms: dict[str, str] = {}
        if self.state.tests and (test := self.state.testing):
            served = (job.event for job in jobs if isinstance(job, Serve))
            users = {each.user for each in served if isinstance(each, Search) and each.user}
            self._arms = Arms(repository, test).arms_of(users)

    def run(self, job: Job[Any]) -> object:
        match job:
            case Serve():
                return self._serve(job)
            case Record():
                return self._record(job)
            case Look():
                view = self._look(job.request or job.shared_key, job.search)
                if job.user and (test := self.state.testing):
                    customer, arm = Arms(self._repository, test).place_of(job.user)
                    return view._replace(customer=customer, arm=arm)
                return view
            case Steer():
                return self._steer(job.events(self.state))
            case Convert():
                return self._convert(job)
            case Identify():
                return self._identify(job)
            case Probe():
                self._repository.try_appending()
                return None
        raise TypeError(job)

    def save(self) -> None:
        self._repository.append(to_rows(self._entries))
        if self.state is not self._stored:
            self._repository.put({STATE: msgspec.json.encode(self.state)})

    def _look(self, request: bytes | None, search: str | None = None) -> View:
        if search:
            search = self._first_of.get(search, search)
            return View(self.state, search_of(self._events[search]), self._events[search])
        earlier = self._latest.get(request or b"")
        if not isinstance(earlier, Search | Assignment) or earlier.run != self.state.run:
            return View(self.state)
        return (
            self._look(None, earlier.id)
            if isinstance(earlier, Search)
            else View(self.state, earlier)
        )

    def _serve(self, job: Serve) -> View | None:
        if job.abandoned and job.abandoned.is_set():
            return None
        event, view = job.event, self._look(job.request)
        is_selected = isinstance(view.earlier, Assignment) and view.earlier.seed == event.seed
        is_news = view.earlier not in (None, job.view.earlier) and not is_selected
        if is_news or job.view.state.revision != self.state.revision:
            return view
        if isinstance(event, Search):
            if event.arm and (arm := self._arms.get(event.user or "")) not in (
                None,
                event.arm.ranker,
            ):
                return view._replace(arm=arm)
            self._events[event.id] = [event]
            if event.segment and event.segment not in self.state.segments:
                event.segment = self.state.segment_for(event.segment)
                segments = dict.fromkeys([*self.state.segments, event.segment])
                self.state = replace(self.state, segments=tuple(segments))
        if job.request:
            self._latest[job.request] = event
        self._admit(event, job.request or job.shared_key)
        return None

    def _is_light(self, searches: set[str]) -> bool:
        if len(searches) * budget.PUBLIC_FOLLOW_UPS <= budget.rows_allowed(0):
            return True
        return self._repository.count_events(searches) <= budget.rows_allowed(len(searches))

    def _record(self, job: Record) -> int | InputError:
        if not all(event.search in self._events for event in job.events):
            return InputError("these searches have many events; send one search's at a time")
        if job.trusted:
            found = [(event, search_of(self._events[event.search])) for event in job.events]
            try:
                self.state = budget.with_actions(self.state, [(e, s) for e, s in found if s])
            except InputError as error:
                return error
        return sum(self._follow_up(event, job.trusted) for event in job.events)

    def _follow_up(self, event: FollowUp, trusted: bool) -> bool:
        event.search = self._first_of.get(event.search, event.search)
        known = self._events[event.search]
        search, state = search_of(known), self.state
        if not trusted:
            state, event = budget.with_public_action(state, event, known)
            event = event if search else budget.shortened(event)
        if isinstance(event, Shown):
            if search is None:
                return False
            displayed = set(map(str, event.docs))
            event.docs = [doc for doc in search.docs if doc in displayed]
            # A page is taken to be shown whole, so most of these need no room in the log.
            is_first = not any(isinstance(earlier, Shown) for earlier in known)
            if not event.docs or (is_first and event.docs == search.docs):
                return True
        if _repeats(event, known):
            return True
        if not budget.has_room(event, known, state, trusted):
            return False
        self.state = state if search else replace(state, orphans=state.orphans + 1)
        event.run = search.run if search else self.state.run
        known.append(event)
        self._admit(event)
        return True

    def _convert(self, job: Convert) -> InputError | None:
        try:
            self.state = budget.with_conversions(self.state, {each.action for each in job.events})
        except InputError as error:
            return error
        for event in job.events:
            event.run = self.state.run
            self._admit(event)
        return None

    def _identify(self, job: Identify) -> InputError | None:
        customers = Customers(self._repository)
        try:
            new = customers.check(job.event)
        except InputError as error:
            return error
        if new and not job.only_checks:
            customers.add(new)
            if test := self.state.testing:
                Arms(self._repository, test).join(new)
            new.run = self.state.run
            self._admit(new)
        return None

    def _steer(self, events: Iterable[Event]) -> State:
        for event in events:
            self._admit(event)
            self.state = self.state.after(event)
        return self.state

    def _admit(self, event: Event, request: bytes | None = None) -> None:
        # Times go up, so that they give the order. But a stamp from a clock that was far ahead
        # must not hold all later ones back.
        is_close = self._now <= self._time < self._now + _SKEW
        self._time = self._time + 1 if is_close else self._now
        self.position += 1
        event.time = to_time(self._time)
        event.experiment = self._experiment
        self._entries.append((self.position, event, request))


def _repeats(event: FollowUp, known: Sequence[SearchEvent]) -> bool:
    """Whether the event says just what the latest one of its identity said."""
    wanted = event.identity()
    for earlier in reversed(known):
        if isinstance(earlier, FollowUp) and earlier.identity() == wanted:
            return getattr(earlier, event.content, None) == getattr(event, event.content, None)
    return False
