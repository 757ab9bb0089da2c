"""What the pipeline asks of each way to pick and make a page."""

from collections.abc import Collection, Sequence
from typing import Protocol

from interleave.evidence.events import Assignment, NextPage, Search
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker
from interleave.experiment.requests import SearchRequest
from interleave.merging.page import Page
from interleave.stores.admission import View
from interleave.stores.state import State


class Stage(Protocol):
    """The state says which stage a new search is in. Its repeats and later pages stay there."""

    draws: bool  # whether it leaves anything to chance, so that a selection must be logged

    def admits(self, request: SearchRequest, among: Collection[str], state: State) -> bool:
        """Whether this request can take part."""

    def candidates(self, among: Collection[str], state: State) -> Collection[str]:
        """The lists that a new page may have. Raises OutageError if those are too few."""

    def repeats(self, earlier: Search | Assignment, among: Collection[str], state: State) -> bool:
        """Whether what the same request got a moment ago can be served again."""

    def assign(self, request: SearchRequest, among: Collection[str], state: State) -> Assignment:
        """Picks among the candidates."""

    def first_page(
        self,
        pages: PageMaker,
        search: str,
        request: SearchRequest,
        lists: Lists,
        assignment: Assignment | Search,
        view: View,
    ) -> tuple[Page, Search]:
        """Raises OutageError if the page is to stay out of the log."""

    def continuers(self, earlier: Search, state: State) -> list[str]:
        """Those of a search's lists that its next page may still have."""

    def later_page(
        self,
        pages: PageMaker,
        earlier: Search,
        shown: dict[int, str],
        request: SearchRequest,
        lists: Lists,
        names: Sequence[str],
    ) -> tuple[Page, NextPage, bool]:
        """Also tells whether all of the search's lists were there."""
