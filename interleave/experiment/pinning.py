"""Results that the caller pins to positions, outside the contest.

They leave every list before the merge, which then fills the other positions. To take them out
afterwards would take their credit from a block, and so favour the ranker that did not list them.
"""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs

from interleave.evidence.events import Assignment, NextPage, Search, SearchEvent, Setup
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker, logged_credit, shown_so_far
from interleave.experiment.requests import SearchRequest
from interleave.merging.page import Page


def changes_the_contest(
    request: SearchRequest, events: Sequence[SearchEvent], lists: Lists
) -> bool:
    """Whether a repeat pins or frees a result that a ranker lists. A result keeps its first
    credit, so that must be a new search."""
    pages = _pages(events)
    now, ever = set(map(str, (request.pinned or {}).values())), _pinned_on(pages)
    changed = (now - ever) | (_pinned_on(pages[:1]) - now)
    listed = [*lists.fetched.rankings.values(), _contested(pages)]
    return any(str(doc) in changed for ids in listed for doc in ids)


def has_pins(events: Sequence[SearchEvent]) -> bool:
    return any(page.pinned for page in _pages(events))


class PinningPageMaker(PageMaker):
    """Has its base class make the page as if the pinned positions did not exist."""

    def __init__(
        self,
        setup: Setup,
        control: str,
        request: SearchRequest,
        lists: Lists,
        events: Sequence[SearchEvent] = (),
    ) -> None:
        """`events` are those of the search that the request continues or repeats."""
        super().__init__(setup, control)
        pages = _pages(events)
        self._window = window = range(request.offset, request.offset + request.k)
        elsewhere = {at: doc for at, doc in shown_so_far(events).items() if at not in window}
        self._pins = _free_pins(_wanted(request, pages), elsewhere, _contested(pages))
        pinned = _pinned_on(pages).union(map(str, self._pins.values()))
        taken = sorted({*self._pins, *(at for at, doc in elsewhere.items() if doc in pinned)})

        def place(position: int) -> int:
            return position - bisect_left(taken, position)

        self._shown = {place(at): doc for at, doc in elsewhere.items() if doc not in pinned}
        offset, self._room = place(window.start), place(window.stop) - place(window.start)
        self._request = structs.replace(request, offset=offset, k=max(self._room, 1))
        self._lists = _Unpinned(self._request, lists, pinned, window.stop)
        lists.spare = len(pinned)

    def first(
        self, search: str, request: SearchRequest, lists: Lists, assignment: Assignment | Search
    ) -> tuple[Page, Search]:
        page, event = super().first(search, self._request, self._lists, assignment)
        page = self._with_pins(page)
        return page, structs.replace(event, **self._logged(page))

    def later(
        self,
        earlier: Search,
        shown: dict[int, str],
        request: SearchRequest,
        lists: Lists,
        names: Sequence[str],
    ) -> tuple[Page, NextPage]:
        page, event = super().later(earlier, self._shown, self._request, self._lists, names)
        page = self._with_pins(page)
        return page, structs.replace(event, **self._logged(page))

    def alone(self, ranker: str, request: SearchRequest, lists: Lists) -> Page:
        return self._with_pins(super().alone(ranker, self._request, self._lists))

    def _with_pins(self, page: Page) -> Page:
        """Where the results end above a pinned position, its result follows the last one."""
        window, nothing = self._window, [0] * len(page.rankers)
        here = sorted((at - window.start, doc) for at, doc in self._pins.items() if at in window)

        def spread(values: list[Any], filler: object, is_docs: bool = False) -> list[Any]:
            values = values[: self._room]
            for slot, doc in here:
                values.insert(slot, doc if is_docs else filler)
            return values

        return structs.replace(
            page,
            docs=spread(page.docs, None, is_docs=True),
            teams=spread(page.teams, None),
            weights=spread(page.weights, 0.0),
            credit=spread(page.credit, nothing) if page.credit else None,
            coverage=spread(page.coverage, nothing) if page.coverage else None,
        )

    def _logged(self, page: Page) -> dict[str, Any]:
        return {
            "offset": self._window.start,
            "docs": list(map(str, page.docs)),
            "teams": page.teams,
            "weights": page.weights,
            "credit": logged_credit(page),
            "coverage": page.coverage,
            "pinned": {at: str(doc) for at, doc in self._pins.items()},
        }


class _Unpinned(Lists):
    """The lists without the pinned results. One of `full` results may well have had more."""

    def __init__(self, request: SearchRequest, whole: Lists, pinned: set[str], full: int) -> None:
        super().__init__(request, whole.among, None)
        self._whole, self._pinned, self._full, self._needed = whole, pinned, full, self.depth
        self._follow()

    def of(self, names: Sequence[str], may_shed: bool = False) -> dict[str, list[Any]]:
        """Listing a pinned result must not make a ranker's list the shorter one."""
        whole = self._whole.of(names, may_shed)
        self._follow()
        lists = {name: self.fetched.rankings[name] for name in whole}
        robbed = [n for n, ids in whole.items() if len(lists[n]) < len(ids) >= self._full]
        if robbed:
            length = max(self._needed, min(len(lists[name]) for name in robbed))
            lists = {name: ids[:length] for name, ids in lists.items()}
            longest = max(lists.values(), key=len)
            for name in robbed:  # the rival's last results say least about either
                own = set(map(str, lists[name]))
                spare = [doc for doc in reversed(longest) if str(doc) not in own]
                lists[name] = lists[name] + spare[: length - len(lists[name])][::-1]
            self.fetched.rankings |= lists
        return lists

    def any_of(self, preferred: Sequence[str]) -> str | None:
        name = self._whole.any_of(preferred)
        self._follow()
        return name

    def _follow(self) -> None:
        fetched, pinned = self._whole.fetched, self._pinned
        for doc in pinned:  # its fields would show that a ranker listed it
            fetched.fields.pop(doc, None)
        rankings = {
            name: [doc for doc in ids if str(doc) not in pinned]
            for name, ids in fetched.rankings.items()
        }
        self.fetched = replace(fetched, rankings=rankings)


def _wanted(request: SearchRequest, pages: Sequence[Search | NextPage]) -> Mapping[int, Any]:
    """A later page that names no pins has those of the one before."""
    if request.pinned is None and pages and (request.offset or request.search):
        return pages[-1].pinned
    return request.pinned or {}


def _free_pins(
    wanted: Mapping[int, Any], elsewhere: Mapping[int, str], contested: Collection[str]
) -> dict[int, Any]:
    """What the search has already shown stays where it was."""
    places = {doc: at for at, doc in elsewhere.items()}
    return {
        at: doc
        for at, doc in wanted.items()
        if str(doc) not in contested
        and places.get(str(doc), at) == at
        and elsewhere.get(at, str(doc)) == str(doc)
    }


def _pages(events: Sequence[SearchEvent]) -> list[Search | NextPage]:
    return [event for event in events if isinstance(event, Search | NextPage)]


def _pinned_on(pages: Sequence[Search | NextPage]) -> set[str]:
    return {doc for page in pages for doc in page.pinned.values()}


def _contested(pages: Sequence[Search | NextPage]) -> set[str]:
    return {doc for page in pages for doc in page.docs} - _pinned_on(pages)
