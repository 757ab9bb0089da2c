"""The usual stage: the policy picks rankers, and their lists are merged."""

from collections.abc import Collection, Sequence

from interleave.evidence.events import Assignment, NextPage, Search
from interleave.experiment.availability import OutageError
from interleave.experiment.enrolment import Enrolment, is_unchanged
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker
from interleave.experiment.requests import SearchRequest
from interleave.merging.page import Page
from interleave.stores.admission import View
from interleave.stores.state import State


class Comparing:
    draws = True

    def __init__(self, enrolment: Enrolment) -> None:
        self._enrolment = enrolment
        self._runs, self._follower = enrolment.runs, enrolment.follower
        self._assigner, self._availability = enrolment.assigner, enrolment.availability

    def admits(self, request: SearchRequest, among: Collection[str], state: State) -> bool:
        return True

    def candidates(self, among: Collection[str], state: State) -> Collection[str]:
        return self._enrolment.available(among, self._runs.setup(state))

    def repeats(self, earlier: Search | Assignment, among: Collection[str], state: State) -> bool:
        setup = self._runs.setup(state)
        return not state.testing and all(
            name in among and is_unchanged(name, earlier, setup) for name in earlier.rankers
        )

    def assign(self, request: SearchRequest, among: Collection[str], state: State) -> Assignment:
        segment = request.segment and state.segment_for(request.segment)
        setup, recent = self._runs.setup(state), self._follower.recent
        assignment = self._assigner.assign(among, segment, setup, recent, bool(state.winner))
        self._availability.picked(assignment.rankers)
        return assignment

    def first_page(
        self,
        pages: PageMaker,
        search: str,
        request: SearchRequest,
        lists: Lists,
        assignment: Assignment | Search,
        view: View,
    ) -> tuple[Page, Search]:
        page, event = pages.first(search, request, lists, assignment)
        if event.degraded and self._availability.is_excused(event.degraded):
            raise OutageError
        return page, event

    def continuers(self, earlier: Search, state: State) -> list[str]:
        setup = self._runs.setup(state)
        out = *earlier.degraded, *self._enrolment.suspended(setup)
        return [n for n in earlier.rankers if n not in out and is_unchanged(n, earlier, setup)]

    def later_page(
        self,
        pages: PageMaker,
        earlier: Search,
        shown: dict[int, str],
        request: SearchRequest,
        lists: Lists,
        names: Sequence[str],
    ) -> tuple[Page, NextPage, bool]:
        page, event = pages.later(earlier, shown, request, lists, names)
        return page, event, list(page.rankers) == earlier.rankers
