"""Makes a page from the lists in hand, and the event that logs it."""

import logging
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from interleave.errors import UnavailableError
from interleave.evidence.events import LOG_VERSION, Assignment, NextPage, Search, SearchEvent, Setup
from interleave.evidence.registry import kind_of
from interleave.experiment.lists import Lists
from interleave.experiment.requests import SearchRequest, ServedPage
from interleave.merging.competitive_blocks import first_coins, list_depth
from interleave.merging.methods import BLOCKS, METHODS
from interleave.merging.page import Page
from interleave.merging.team_draft import top


class PageMaker:
    def __init__(self, setup: Setup, control: str) -> None:
        self._setup = setup
        self._control = control

    def first(
        self, search: str, request: SearchRequest, lists: Lists, assignment: Assignment | Search
    ) -> tuple[Page, Search]:
        names, method = assignment.rankers, BLOCKS if assignment.trial else self._setup.method
        page = self._merge(lists, names, method, assignment.seed or 0)
        if request.offset:
            page = _cut(page, range(request.offset, len(page.docs)))
        # On a page that starts further down, the first block may be cut, so it tests no coin.
        coins = (
            first_coins(page.credit, page.coverage) if page.credit and not request.offset else None
        )
        credit, times = logged_credit(page), lists.fetched.milliseconds
        # A wide page's lists would be a third of its bytes, and its credit tells what they said.
        rankings = _logged_lists(lists, names) if page.short or not credit else {}
        return page, Search(
            id=search,
            run=self._setup.run,
            version=LOG_VERSION,
            user=request.user,
            query=loggable(request.query),
            segment=request.segment,
            method=method,
            rankers=list(names),
            docs=list(map(str, page.docs)),
            teams=page.teams,
            weights=page.weights,
            credit=credit,
            coverage=page.coverage,
            coins=coins,
            offset=request.offset,
            rankings=rankings,
            chance=assignment.chance,
            chances=assignment.chances,
            baseline=assignment.baseline,
            fingerprints=assignment.fingerprints,
            degraded=[name for name in names if name not in lists.fetched.rankings],
            short=list(page.short),
            seed=assignment.seed,
            trial=assignment.trial,
            milliseconds={name: times[name] for name in names if name in times} if times else {},
            rules=self._setup.rules,
        )

    def later(
        self,
        earlier: Search,
        shown: dict[int, str],
        request: SearchRequest,
        lists: Lists,
        names: Sequence[str],
    ) -> tuple[Page, NextPage]:
        """A further page of a search. It credits nobody unless the same rankers made it."""
        lists.depth = max(lists.depth, max(shown, default=0) + 1)
        page = self._merge(lists, names, earlier.method, earlier.seed or 0)
        page = _cut(page, _slots_for(page.docs, shown, request.offset, request.k))
        if list(page.rankers) != earlier.rankers:
            page = _uncredited(page)
        docs = list(map(str, page.docs))
        return page, NextPage(
            search=earlier.id,
            offset=request.offset,
            docs=docs,
            teams=page.teams,
            weights=page.weights,
            credit=logged_credit(page),
            coverage=page.coverage,
            short=list(page.short),
            rankings=_logged_lists(lists, names) if page.short else {},
        )

    def alone(self, ranker: str, request: SearchRequest, lists: Lists) -> Page:
        """That ranker's page, unless only others' lists are already in hand."""
        in_hand = lists.fetched.rankings
        choices = (name for name in (ranker, self._control, *in_hand) if name in in_hand)
        page = self._merge(lists, [next(choices, ranker)], "", 0)
        return _uncredited(_cut(page, range(request.offset, len(page.docs))))

    def _merge(self, lists: Lists, names: Sequence[str], method: str, seed: int) -> Page:
        """The page down to the lists' depth. It credits nobody unless all of `names` answered."""
        rankings = lists.of(names)
        if len(rankings) == len(names) > 1:
            return METHODS[method](rankings, lists.depth, seed)
        ranker = lists.any_of([*rankings, self._control])
        docs = top(ranker, lists.fetched.rankings[ranker], lists.depth) if ranker else []
        interleaves = kind_of(self._setup.rules.feedback).interleaves
        alone = ranker if ranker in names and not interleaves else None
        return Page(docs, [alone] * len(docs), [0.0] * len(docs), (ranker,) if ranker else ())


def reply(search: str, page: Page, lists: Lists, outcome: str) -> ServedPage:
    fetched = lists.fetched
    if not page.rankers:
        # The reasons may quote an engine, so they go to the operator's log alone.
        logging.getLogger("interleave").error("no ranker answered: %s", fetched.failures)
        raise UnavailableError("no ranker answered; the log has their errors")
    return ServedPage(
        search,
        page.docs,
        page.teams,
        list(page.rankers),
        fetched.fields,
        fetched.total,
        fetched.aggregations,
        outcome,
        fetched.failures,
        fetched.milliseconds,
    )


def loggable(query: str) -> str:
    return query.replace("\0", " ")  # PostgreSQL text cannot hold it


def logged_credit(page: Page) -> list[list[int]] | None:
    """Between two rankers, the teams and weights say the same."""
    return page.credit if len(page.rankers) > 2 else None


def _logged_lists(lists: Lists, names: Sequence[str]) -> dict[str, list[str]]:
    depth = list_depth(lists.depth)  # credit looks this far down, however short the page
    rankings = lists.fetched.rankings
    return {name: list(map(str, rankings[name][:depth])) for name in names if name in rankings}


def _cut(page: Page, slots: Sequence[int]) -> Page:
    return structs.replace(
        page,
        docs=[page.docs[slot] for slot in slots],
        teams=[page.teams[slot] for slot in slots],
        weights=[page.weights[slot] for slot in slots],
        credit=page.credit and [page.credit[slot] for slot in slots],
        coverage=page.coverage and [page.coverage[slot] for slot in slots],
    )


def _uncredited(page: Page) -> Page:
    return Page(page.docs, [None] * len(page.docs), [0.0] * len(page.docs), page.rankers)


def shown_so_far(events: Sequence[SearchEvent]) -> dict[int, str]:
    """The document at each position that a search has served."""
    return {
        position: doc
        for page in events
        if isinstance(page, Search | NextPage)
        for position, doc in enumerate(page.docs, page.offset)
    }


def _slots_for(docs: Sequence[Any], shown: dict[int, str], offset: int, k: int) -> list[int]:
    """Which of the merged `docs` make the page.

    What other pages showed stays on them, even if the index has changed since. The rest fill
    the open positions in order, so pages may be asked for in any order.
    """
    elsewhere = {doc for position, doc in shown.items() if not offset <= position < offset + k}
    open_above = offset - sum(position < offset for position in shown)
    free = [slot for slot, doc in enumerate(docs) if str(doc) not in elsewhere]
    return free[open_above : open_above + k]
