"""From a request to a page. Whatever fails, the searcher gets results while any ranker answers."""

import logging
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import cast

from msgspec import structs

from interleave.errors import InputError
from interleave.evidence.ab_tests.outcomes import first_exposure
from interleave.evidence.events import Assignment, Search, SearchEvent, Setup
from interleave.experiment.availability import BusyError, OutageError
from interleave.experiment.enrolment import Enrolment
from interleave.experiment.knobs import Knobs
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker, loggable, reply, shown_so_far
from interleave.experiment.pinning import PinningPageMaker, changes_the_contest, has_pins
from interleave.experiment.requests import SearchRequest, Selection, SelectionToken, ServedPage
from interleave.experiment.stages.comparing import Comparing
from interleave.experiment.stages.confirming import Confirming
from interleave.experiment.stages.stage import Stage
from interleave.experiment.stages.tuning import Tuning
from interleave.stores.admission import Job, Look, Record, Serve, T, View
from interleave.stores.state import State
from interleave.stores.writer import Writer

TIMEOUT = 1.0  # seconds that a search waits for the store before it goes ahead unlogged
_ATTEMPTS = 4

_log = logging.getLogger("interleave")


class _StoreDownError(Exception):
    pass


class Pipeline:
    """Makes the page from what this server last saw of the log, and has the commit check that.

    Only if another server has since paused the experiment, or served the same request, is the
    page made again.
    """

    def __init__(self, writer: Writer, enrolment: Enrolment, knobs: Knobs | None) -> None:
        self._writer = writer
        self._enrolment = enrolment
        self._knobs = knobs
        self._runs, self._follower = enrolment.runs, enrolment.follower
        self._assigner, self._control = enrolment.assigner, enrolment.control
        self._comparing: Stage = Comparing(enrolment)
        self.confirming = Confirming(enrolment)
        self._tuning = Tuning(enrolment, knobs) if knobs else self._comparing
        self._quiet_until = 0.0

    def select(self, request: SearchRequest) -> Selection:
        try:
            assignment, enrolled = self._select(request)
        except (_StoreDownError, OutageError):
            assignment, enrolled = Assignment(rankers=[self._stand_in()]), False
        names, token = list(assignment.rankers), SelectionToken(request.key, assignment, enrolled)
        settings = self._knobs.settings(self._writer.state, assignment.trial) if self._knobs else {}
        knobs = {name: dict(each.knobs) for name, each in settings.items() if name in names}
        return Selection(names, token.encode(), knobs)

    def serve(
        self, request: SearchRequest, lists: Lists, token: SelectionToken | None = None
    ) -> ServedPage:
        try:
            return self._serve(request, lists, token)
        except (_StoreDownError, OutageError, BusyError):
            return self._unlogged(request, lists, self._stand_in(), "unlogged")

    def notice(self) -> None:
        """Tells the follower of what has just been written."""
        writer = self._writer
        self._follower.notice(writer.position, writer.time, self._runs.setup(writer.state), TIMEOUT)

    def _select(self, request: SearchRequest) -> tuple[Assignment, bool]:
        self._join()
        view = self._look(request)
        for _ in range(_ATTEMPTS):
            state, earlier = view.state, view.earlier
            if isinstance(earlier, Search) and (request.offset or request.search):
                return self._continuation(earlier, state), True
            stage = self._stage(state, None)
            among: Collection[str] = self._runs.setup(state).fingerprints
            is_admitted = stage.admits(request, among, state)
            if ranker := self._enrolment.bypass(request, view, None, is_admitted):
                return Assignment(rankers=[ranker]), False
            among = stage.candidates(among, state)
            if stage.draws and earlier and self._stage_of(earlier).repeats(earlier, among, state):
                drawn = set(Assignment.__struct_fields__) - {"time", "experiment"}
                return Assignment(**{key: getattr(earlier, key) for key in drawn}), True
            assignment = stage.assign(request, among, state)
            job = Serve(request.key, structs.replace(assignment), view)
            if not (stage.draws and request.key) or (newer := self._submit(job)) is None:
                return assignment, True
            view = newer
        raise _StoreDownError

    def _serve(
        self, request: SearchRequest, lists: Lists, token: SelectionToken | None
    ) -> ServedPage:
        self._join()
        view, enrolment = View(self._writer.state), self._enrolment
        among = token.assignment.rankers if token else lists.among
        continues = request.offset or request.search
        # Look first only if the page may go unlogged, or a second try might need other lists.
        has_choice = len(among) > 2 or (self._knobs and self._knobs.are_tuned(view.state))
        if (
            (request.key and has_choice and not lists.fetched.rankings)
            or (token and token.assignment.run != view.state.run)
            or continues
            or not (request.enrol and enrolment.is_open(view.state))
            or (view.state.testing and not self.confirming.admits(request, among, view.state))
        ):
            view = self._look(request)
        for _ in range(_ATTEMPTS):
            state, earlier = view.state, view.earlier
            if isinstance(earlier, Search) and continues:
                return self._next_page(request, lists, earlier, view)
            setup, stage = self._runs.setup(state), self._stage(state, token)
            is_admitted = stage.admits(request, among, state)
            if ranker := enrolment.bypass(request, view, token, is_admitted):
                return self._unlogged(request, lists, ranker, "bypassed")
            lists.suspended = enrolment.suspended(setup)
            candidates = among if token else stage.candidates(among, state)
            assignment: Assignment | Search | None
            if earlier and self._is_repeat(earlier, candidates, state, token):
                stage = self._stage_of(earlier)
                if (assignment := self._afresh(request, lists, earlier, view)) is None:
                    return self._next_page(request, lists, cast(Search, earlier), view)
            elif token:
                assignment = self._redeem(token, request)
            else:
                assignment = stage.assign(request, candidates, state)
            self._fetch(lists, assignment, state)
            pages, new_id = self._page_maker(setup, request, lists), self._assigner.search_id()
            page, search = stage.first_page(pages, new_id, request, lists, assignment, view)
            # Its log line could not tell an outage of all rankers from a failure of its own one.
            if not page.rankers and len(search.rankers) == 1 < len(setup.fingerprints):
                return reply(search.id, page, lists, "unlogged")
            job = Serve(request.key, search, view, request.abandoned, request.shared_key)
            if (newer := self._submit(job)) is None:
                return reply(search.id, page, lists, "degraded" if search.degraded else "counted")
            view = newer
        raise _StoreDownError

    def _stage(self, state: State, token: SelectionToken | None) -> Stage:
        """That of a new search."""
        if state.testing:
            return self.confirming
        if token:
            return self._stage_of(token.assignment)
        return self._tuning if self._knobs and self._knobs.are_tuned(state) else self._comparing

    def _stage_of(self, made: Search | Assignment) -> Stage:
        if isinstance(made, Search) and made.arm:
            return self.confirming
        return self._tuning if made.trial else self._comparing

    def _is_repeat(
        self,
        earlier: Search | Assignment,
        among: Collection[str],
        state: State,
        token: SelectionToken | None,
    ) -> bool:
        has_its_lists = not token or token.assignment.trial == earlier.trial
        return has_its_lists and self._stage_of(earlier).repeats(earlier, among, state)

    def _afresh(
        self, request: SearchRequest, lists: Lists, earlier: Search | Assignment, view: View
    ) -> Search | Assignment | None:
        """What a repeat's new search is made from. It is the same search, and so needs none,
        unless its pins change the contest, or that one failed and this one can count."""
        if isinstance(earlier, Assignment):
            return earlier
        if request.pinned or earlier.pinned:
            lists.spare = max(lists.spare, len(earlier.pinned))
            self._fetch(lists, earlier, view.state)
            if changes_the_contest(request, view.events, lists):
                return structs.replace(earlier, seed=self._assigner.coins())
        answered = self._fetch(lists, earlier, view.state) if earlier.degraded else ()
        return earlier if len(answered) == len(earlier.rankers) else None

    def _look(self, request: SearchRequest) -> View:
        if request.search and self._assigner.unlogged_ranker(request.search):
            return View(self._writer.state)
        if not request.enrol:  # such a page continues no earlier one
            return self._submit(Look())
        shared_key = request.shared_key if request.offset else None
        user = None if self._enrolment.is_open(self._writer.state) else request.user
        view = self._submit(Look(request.key, request.search, shared_key, user))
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

    def _stand_in(self) -> str:
        return self._enrolment.stand_in(self._writer.state)

    def _fetch(self, lists: Lists, made: Search | Assignment, state: State) -> Collection[str]:
        """Those of its lists that came. A search that would wait in a long queue is shed."""
        if self._knobs:
            lists.set_knobs(self._knobs.settings(state, made.trial))
        names = made.rankers
        return lists.of(names, may_shed=len(names) > 1 or names[0] != self._control)

    def _redeem(self, token: SelectionToken, request: SearchRequest) -> Assignment:
        """A token that a caller reuses for other searches must not repeat its coins."""
        assignment = token.assignment
        is_own = request.key and request.key == token.key and assignment.seed is not None
        return assignment if is_own else structs.replace(assignment, seed=self._assigner.coins())

    def _continuation(self, earlier: Search, state: State) -> Assignment:
        """The lists of a search's next page: its own, as far as they still serve."""
        names = self._stage_of(earlier).continuers(earlier, state)
        if names and not (state.paused or state.promoted):
            return Assignment(rankers=names, trial=earlier.trial)
        return Assignment(rankers=[self._enrolment.default(state)])

    def _page_maker(
        self, setup: Setup, request: SearchRequest, lists: Lists, events: Sequence[SearchEvent] = ()
    ) -> PageMaker:
        if request.pinned or (events and has_pins(events)):
            return PinningPageMaker(setup, self._control, request, lists, events)
        return PageMaker(setup, self._control)

    def _next_page(
        self, request: SearchRequest, lists: Lists, earlier: Search, view: View
    ) -> ServedPage:
        pages = self._page_maker(self._runs.setup(view.state), request, lists, view.events)
        shown, going_on = shown_so_far(view.events), self._continuation(earlier, view.state)
        try:
            self._fetch(lists, going_on, view.state)
        except BusyError:  # the page must still go on from what was shown
            going_on.rankers = [self._stand_in()]
        stage, names = self._stage_of(earlier), going_on.rankers
        page, event, whole = stage.later_page(pages, earlier, shown, request, lists, names)
        served = reply(earlier.id, page, lists, "counted" if whole else "degraded")
        is_new = any(shown.get(place) != doc for place, doc in enumerate(event.docs, event.offset))
        # Where an A/B test's pages first differ, both arms must be exposed, with news or without.
        if is_new or (event.differs and not first_exposure(view.events)):
            # Unlogged, its clicks earn nothing; but this page still continues the search best.
            with suppress(_StoreDownError):
                self._submit(Record([event]))
        return served

    def _unlogged(
        self, request: SearchRequest, lists: Lists, ranker: str, outcome: str
    ) -> ServedPage:
        setup = self._runs.setup(self._writer.state)
        if self._knobs:
            lists.set_knobs(self._knobs.settings(self._writer.state))
        page = self._page_maker(setup, request, lists).alone(ranker, request, lists)
        served = min(page.rankers, default=ranker)
        search = self._assigner.unlogged_id(
            served if served in setup.fingerprints else self._control
        )
        return reply(search, page, lists, outcome)
