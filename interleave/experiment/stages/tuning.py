"""The stage that tunes one ranker: each page merges its lists under several settings."""

from collections.abc import Collection

from interleave.evidence.events import Assignment, Search
from interleave.experiment.availability import OutageError
from interleave.experiment.enrolment import Enrolment, is_unchanged
from interleave.experiment.knobs import Knobs
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker
from interleave.experiment.requests import SearchRequest
from interleave.experiment.stages.comparing import Comparing
from interleave.merging.page import Page
from interleave.stores.admission import View
from interleave.stores.state import State


class Tuning(Comparing):
    """Its lists go by the names of the settings. They are all one ranker's to the breakers."""

    def __init__(self, enrolment: Enrolment, knobs: Knobs) -> None:
        super().__init__(enrolment)
        self._knobs = knobs
        self._ranker = knobs.tune.ranker

    def candidates(self, among: Collection[str], state: State) -> Collection[str]:
        super().candidates([self._ranker], state)
        return self._knobs.names

    def repeats(self, earlier: Search | Assignment, among: Collection[str], state: State) -> bool:
        return not state.testing and self._still_serves(earlier, state)

    def assign(self, request: SearchRequest, among: Collection[str], state: State) -> Assignment:
        setup, seed = self._runs.setup(state), self._assigner.coins()
        self._availability.picked([self._ranker])
        return Assignment(
            run=setup.run,
            rankers=self._knobs.names,
            seed=seed,
            fingerprints={self._ranker: setup.fingerprints[self._ranker]},
            trial=self._knobs.propose(setup, self._assigner.coins()),
        )

    def first_page(
        self,
        pages: PageMaker,
        search: str,
        request: SearchRequest,
        lists: Lists,
        assignment: Assignment | Search,
        view: View,
    ) -> tuple[Page, Search]:
        """An outage says nothing of the settings, and uses up none of the searches."""
        page, event = pages.first(search, request, lists, assignment)
        if event.degraded and (
            not page.rankers or self._ranker in self._availability.breakers.outages()
        ):
            raise OutageError
        event.milliseconds = {}
        return page, event

    def continuers(self, earlier: Search, state: State) -> list[str]:
        names = earlier.rankers if self._still_serves(earlier, state) else []
        return [name for name in names if name not in earlier.degraded]

    def _still_serves(self, earlier: Search | Assignment, state: State) -> bool:
        setup = self._runs.setup(state)
        is_suspended = self._ranker in self._enrolment.suspended(setup)
        return is_unchanged(self._ranker, earlier, setup) and not is_suspended
