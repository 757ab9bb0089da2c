"""From a request to a page. Whatever fails, the searcher gets results while any ranker answers."""

import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import structs

from interleave.errors import InputError
from interleave.evidence.ab_test import ABTest
from interleave.evidence.events import Assignment, Search, SearchEvent, Setup
from interleave.experiment import arm_pages
from interleave.experiment.assignment import Assigner
from interleave.experiment.availability import Availability, BusyError
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker, loggable, reply, shown_so_far
from interleave.experiment.pinning import PinningPageMaker, changes_the_contest, has_pins
from interleave.experiment.requests import SearchRequest, Selection, SelectionToken, ServedPage
from interleave.experiment.runs import Runs
from interleave.stores.admission import Job, Look, Record, Serve, T, View
from interleave.stores.follower import Follower
from interleave.stores.state import State
from interleave.stores.writer import Writer

TIMEOUT = 1.0  # seconds that a search waits for the store before it goes ahead unlogged
_ATTEMPTS = 4

_log = logging.getLogger("interleave")


class _StoreDownError(Exception):
    pass


class _OutageError(Exception):
    """Rankers that the page needs are cut off or suspended."""


class Pipeline:
    """Makes the page from what this server last saw of the log, and has the commit check that.

    Only if another server has since paused the experiment, or served the same request, is the
    page made again.
    """

    def __init__(
        self,
        writer: Writer,
        follower: Follower,
        runs: Runs,
        assigner: Assigner,
        availability: Availability,
        control: str,
        traffic: float,
    ) -> None:
        self._writer = writer
        self._follower = follower
        self._runs = runs
        self._assigner = assigner
        self._availability = availability
        self._control = control
        self._traffic = traffic
        self._quiet_until = 0.0

    def share(self, state: State) -> float:
        """A share set by hand holds until the config's own is changed."""
        return (
            state.traffic[0]
            if state.traffic and state.traffic[1] == self._traffic
            else self._traffic
        )

    def select(self, request: SearchRequest) -> Selection:
        try:
            assignment, enrolled = self._select(request)
        except (_StoreDownError, _OutageError):
            assignment, enrolled = Assignment(rankers=[self._stand_in()]), False
        token = SelectionToken(request.key, assignment, enrolled)
        return Selection(list(assignment.rankers), token.encode())

    def serve(
        self, request: SearchRequest, lists: Lists, token: SelectionToken | None = None
    ) -> ServedPage:
        try:
            return self._serve(request, lists, token)
        except (_StoreDownError, _OutageError, BusyError):
            return self._unlogged(request, lists, self._stand_in(), "unlogged")

    def notice(self) -> None:
        """Tells the follower of what has just been written."""
        writer = self._writer
        self._follower.notice(writer.position, writer.time, self._runs.setup(writer.state), TIMEOUT)

    def _select(self, request: SearchRequest) -> tuple[Assignment, bool]:
        self._join()
        view = self._look(request)
        for _ in range(_ATTEMPTS):
            setup = self._runs.setup(view.state)
            if isinstance(view.earlier, Search) and (request.offset or request.search):
                return Assignment(rankers=self._continuers(view.earlier, view.state)), True
            if ranker := self._bypass(request, view.state, None, setup.fingerprints):
                return Assignment(rankers=[ranker]), False
            if test := view.state.testing:
                return self._both_arms(test, setup), True
            among = self._candidates(setup.fingerprints, setup)
            if earlier := _repeated(view, setup, among):
                drawn = set(Assignment.__struct_fields__) - {"time", "experiment"}
                return Assignment(**{key: getattr(earlier, key) for key in drawn}), True
            assignment = self._assign(request, among, view.state)
            job = Serve(request.key, structs.replace(assignment), view)
            if request.key is None or (newer := self._submit(job)) is None:
                return assignment, True
            view = newer
        raise _StoreDownError

    def _serve(
        self, request: SearchRequest, lists: Lists, token: SelectionToken | None
    ) -> ServedPage:
        self._join()
        view = View(self._writer.state)
        among = token.assignment.rankers if token else lists.among
        candidates: Collection[str]
        continues = request.offset or request.search
        # Look first only if the page may go unlogged, or a second try might need other lists.
        may_refetch = request.key and len(among) > 2 and not lists.fetched.rankings
        is_behind = token and token.assignment.run != view.state.run
        if (
            may_refetch
            or is_behind
            or continues
            or not request.enrol
            or not self._is_open(view.state)
            or (view.state.testing and self._bypass(request, view.state, token, among))
        ):
            view = self._look(request)
        for _ in range(_ATTEMPTS):
            setup = self._runs.setup(view.state)
            if isinstance(view.earlier, Search) and continues:
                return self._next_page(request, lists, view.earlier, view)
            if ranker := self._bypass(request, view.state, token, among):
                return self._unlogged(request, lists, ranker, "bypassed")
            lists.suspended = self._suspended(setup)
            if test := view.state.testing:
                candidates = test.rankers if token else self._both_arms(test, setup).rankers
            else:
                candidates = among if token else self._candidates(among, setup)
            earlier = _repeated(view, setup, candidates)
            if isinstance(earlier, Search) and self._is_repinned(request, lists, earlier, view):
                earlier = structs.replace(earlier, seed=self._assigner.coins())
            # A repeat is the same search, unless that one failed and this one can count.
            elif isinstance(earlier, Search) and not (
                earlier.degraded
                and len(self._fetch(lists, earlier.rankers)) == len(earlier.rankers)
            ):
                return self._next_page(request, lists, earlier, view)
            new_id = self._assigner.search_id()
            if test:
                self._fetch(lists, test.rankers)
                pages = self._page_maker(setup, request, lists)
                page, search = arm_pages.first_page(test, view.arm, pages, new_id, request, lists)
            else:
                assignment = earlier or (
                    self._redeem(token, request)
                    if token
                    else self._assign(request, candidates, view.state)
                )
                self._fetch(lists, assignment.rankers)
                pages = self._page_maker(setup, request, lists)
                page, search = pages.first(new_id, request, lists, assignment)
            # Its log line could not tell an outage of all rankers from a failure of its own one.
            if not page.rankers and len(search.rankers) == 1 < len(setup.fingerprints):
                return reply(search.id, page, lists, "unlogged")
            if search.degraded and self._availability.is_excused(search.degraded):
                raise _OutageError
            job = Serve(request.key, search, view, request.abandoned, request.shared_key)
            if (newer := self._submit(job)) is None:
                return reply(search.id, page, lists, "degraded" if search.degraded else "counted")
            view = newer
        raise _StoreDownError

    def _look(self, request: SearchRequest) -> View:
        if request.search and self._assigner.unlogged_ranker(request.search):
            return View(self._writer.state)
        if not request.enrol:  # such a page continues no earlier one
            return self._submit(Look())
        shared_key = request.shared_key if request.offset else None
        view = self._submit(Look(request.key, request.search, shared_key))
        if request.search:
            if not isinstance(view.earlier, Search):
                raise InputError(f"search: no earlier reply had the id {request.search!r}")
            if view.earlier.query not in ("", loggable(request.query)):
                raise InputError("search: that id belongs to another query; leave it out")
        return view

    def _join(self) -> None:
        if not self._runs.has_joined:
            try:
                self._runs.steer(lambda _: [], TIMEOUT)
            except Exception as error:
                raise self._store_down(error) from None

    def _submit(self, job: Job[T]) -> T:
        try:
            result = self._writer.submit(job, TIMEOUT)
            self.notice()
        except Exception as error:  # whatever went wrong, the search comes first
            raise self._store_down(error) from None
        return result

    def _store_down(self, error: Exception) -> _StoreDownError:
        if time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 10
            _log.warning("searches are being served but not counted: %s", error)
        return _StoreDownError()

    def _is_open(self, state: State) -> bool:
        return not (state.paused or state.promoted or state.winner) and self.share(state) >= 1

    def _default(self, state: State) -> str:
        """The ranker of a page outside the experiment."""
        promoted = None if state.paused else state.promoted or state.winner
        if promoted and not state.promoted and promoted in self._suspended(self._runs.setup(state)):
            return self._control  # the fold is about to withdraw that verdict
        is_here = promoted and promoted in self._runs.setup(state).fingerprints
        return promoted if promoted and is_here else self._control

    def _stand_in(self) -> str:
        """The default ranker or, while that one is cut off, another."""
        state, outages = self._writer.state, self._availability.breakers.outages()
        setup = self._runs.setup(state)
        others = sorted(setup.fingerprints, key=self._suspended(setup).__contains__)
        names = self._default(state), self._control, *others
        return next((name for name in names if name not in outages), names[0])

    def _bypass(
        self,
        request: SearchRequest,
        state: State,
        token: SelectionToken | None,
        among: Collection[str],
    ) -> str | None:
        """The ranker to serve outside the experiment, if this request takes no part."""
        if request.search and (ranker := self._assigner.unlogged_ranker(request.search)):
            return ranker
        if token and not token.enrolled:
            return token.assignment.rankers[0]
        if not request.enrol or state.paused or state.promoted:
            return self._default(state)
        if (test := state.testing) and not (
            request.user and test.fits(self._runs.setup(state)) and set(test.rankers) <= set(among)
        ):
            return self._default(state)
        if token:
            return (
                None if _fits(token.assignment, self._runs.setup(state)) else self._default(state)
            )
        is_enrolled = self._assigner.enrols(request.user, self.share(state))
        if is_enrolled and state.winner:
            is_enrolled = self._assigner.still_compares(request.key)
        return None if is_enrolled else self._default(state)

    def _assign(self, request: SearchRequest, among: Collection[str], state: State) -> Assignment:
        segment = request.segment and state.segment_for(request.segment)
        setup, recent = self._runs.setup(state), self._follower.recent
        assignment = self._assigner.assign(among, segment, setup, recent, bool(state.winner))
        self._availability.picked(assignment.rankers)
        return assignment

    def _both_arms(self, test: ABTest, setup: Setup) -> Assignment:
        """While either ranker is out, nobody's search takes part, whatever their arm."""
        if len(self._candidates(test.rankers, setup)) < 2:
            raise _OutageError
        self._availability.picked(test.rankers)
        defined = {name: setup.fingerprints[name] for name in test.rankers}
        return Assignment(run=test.run, rankers=test.rankers, fingerprints=defined)

    def _candidates(self, among: Collection[str], setup: Setup) -> Collection[str]:
        """The rankers that a new page may have."""
        if suspended := self._suspended(setup):
            among = [name for name in among if name not in suspended]
            if not among:  # the caller brought no other list
                raise _OutageError
        if passed_over := self._availability.passed_over():
            left = [name for name in among if name not in passed_over]
            if len(left) < min(len(among), 2):
                raise _OutageError
            among = left
        return among

    def _suspended(self, setup: Setup) -> Collection[str]:
        return self._assigner.suspended(setup, self._follower.recent)

    def _fetch(self, lists: Lists, names: Sequence[str]) -> Collection[str]:
        """Those of the rankers that answered. A search that would wait in a long queue is shed."""
        return lists.of(names, may_shed=len(names) > 1 or names[0] != self._control)

    def _redeem(self, token: SelectionToken, request: SearchRequest) -> Assignment:
        """A token that a caller reuses for other searches must not repeat its coins."""
        assignment = token.assignment
        is_own = request.key and request.key == token.key and assignment.seed is not None
        return assignment if is_own else structs.replace(assignment, seed=self._assigner.coins())

    def _continuers(self, earlier: Search, state: State) -> list[str]:
        """The rankers of a search's next page: its own, as far as they still serve."""
        setup = self._runs.setup(state)
        if earlier.arm:
            goes_on = _is_of_the_test(earlier, state) and not state.paused
            return earlier.rankers if goes_on else [self._default(state)]
        names = [
            name
            for name in earlier.rankers
            if name not in (*earlier.degraded, *self._suspended(setup))
            and _is_unchanged(name, earlier, setup)
        ]
        return names if names and not (state.paused or state.promoted) else [self._default(state)]

    def _page_maker(
        self, setup: Setup, request: SearchRequest, lists: Lists, events: Sequence[SearchEvent] = ()
    ) -> PageMaker:
        if request.pinned or (events and has_pins(events)):
            return PinningPageMaker(setup, self._control, request, lists, events)
        return PageMaker(setup, self._control)

    def _is_repinned(
        self, request: SearchRequest, lists: Lists, earlier: Search, view: View
    ) -> bool:
        if not (request.pinned or earlier.pinned):
            return False
        lists.spare = max(lists.spare, len(earlier.pinned))
        self._fetch(lists, earlier.rankers)
        return changes_the_contest(request, view.events, lists)

    def _next_page(
        self, request: SearchRequest, lists: Lists, earlier: Search, view: View
    ) -> ServedPage:
        pages = self._page_maker(self._runs.setup(view.state), request, lists, view.events)
        shown = shown_so_far(view.events)
        names = self._continuers(earlier, view.state)
        try:
            self._fetch(lists, names)
        except BusyError:  # the page must still go on from what was shown
            names = [self._stand_in()]
        if earlier.arm and names == earlier.rankers:
            page, event = arm_pages.later_page(earlier.arm, pages, earlier, shown, request, lists)
            whole = lists.fetched.rankings.keys() >= set(names)
        else:
            page, event = pages.later(earlier, shown, request, lists, names)
            whole = list(page.rankers) == earlier.rankers
        served = reply(earlier.id, page, lists, "counted" if whole else "degraded")
        is_new = any(shown.get(place) != doc for place, doc in enumerate(event.docs, event.offset))
        if is_new or arm_pages.first_differs(event, view.events):
            # Unlogged, its clicks earn nothing; but this page still continues the search best.
            with suppress(_StoreDownError):
                self._submit(Record([event]))
        return served

    def _unlogged(
        self, request: SearchRequest, lists: Lists, ranker: str, outcome: str
    ) -> ServedPage:
        setup = self._runs.setup(self._writer.state)
        page = self._page_maker(setup, request, lists).alone(ranker, request, lists)
        served = min(page.rankers, default=ranker)
        search = self._assigner.unlogged_id(
            served if served in setup.fingerprints else self._control
        )
        return reply(search, page, lists, outcome)


def _repeated(view: View, setup: Setup, among: Collection[str]) -> Search | Assignment | None:
    """What the same request got a moment ago, if its rankers can serve it again."""
    earlier = view.earlier
    if view.state.testing or (isinstance(earlier, Search) and earlier.arm):
        return (
            earlier
            if isinstance(earlier, Search) and _is_of_the_test(earlier, view.state)
            else None
        )
    if earlier and all(n in among and _is_unchanged(n, earlier, setup) for n in earlier.rankers):
        return earlier
    return None


def _is_of_the_test(search: Search, state: State) -> bool:
    return bool(state.testing and state.testing.served(search))


def _fits(assignment: Assignment, setup: Setup) -> bool:
    """Whether a selection was made in this run, among rankers that this server has too."""
    for name in assignment.chances or assignment.rankers:
        if not _is_unchanged(name, assignment, setup):
            return False
    return assignment.run == setup.run


def _is_unchanged(ranker: str, earlier: Search | Assignment, setup: Setup) -> bool:
    return setup.fingerprints.get(ranker) == earlier.fingerprints.get(ranker, "")
