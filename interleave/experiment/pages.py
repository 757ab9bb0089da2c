"""Makes a page from the lists in hand, and the event that logs it."""

import logging
from collections.abc import Mapping, Sequence

from msgspec import structs

from interleave.errors import UnavailableError
from interleave.evidence.events import LOG_VERSION, NextPage, Search, SearchEvent
from interleave.evidence.registry import kind_of
from interleave.experiment.lists import Lists, top
from interleave.experiment.paging import shown_so_far, slots_for
from interleave.experiment.requests import Ask, ServedPage
from interleave.experiment.settings import Settings
from interleave.merging.competitive_pairs import HORIZON
from interleave.merging.methods import METHODS
from interleave.merging.page import Page
from interleave.stores.state import Assignment


class PageMaker:
    def __init__(self, settings: Settings, control: str, fingerprints: Mapping[str, str]) -> None:
        self._method = settings.method
        self._rules = settings.rules
        self._control = control
        self._fingerprints = fingerprints

    def first(
        self, search: str, ask: Ask, lists: Lists, assignment: Assignment
    ) -> tuple[Page, Search]:
        names, method = assignment.rankers, self._method
        page = self._merge(lists, names, method, assignment.seed)
        if ask.offset:
            page = _cut(page, range(ask.offset, len(page.docs)))
        depth = max(lists.depth, HORIZON)  # weights look this far down, however short the page
        rankings = lists.fetched.rankings
        return page, Search(
            id=search,
            version=LOG_VERSION,
            user=ask.user,
            query=loggable(ask.query),
            segment=ask.segment,
            method=method,
            rankers=list(names),
            docs=list(map(str, page.docs)),
            teams=page.teams,
            weights=page.weights,
            offset=ask.offset,
            rankings={n: list(map(str, rankings[n][:depth])) for n in names if n in rankings},
            chance=assignment.chance,
            chances=assignment.chances,
            baseline=assignment.baseline,
            fingerprints={
                n: mark for n in assignment.chances or names if (mark := self._fingerprints.get(n))
            },
            degraded=[name for name in names if name not in rankings],
            short=list(page.short),
            seed=assignment.seed,
            rules=self._rules,
        )

    def later(
        self,
        earlier: Search,
        thread: Sequence[SearchEvent],
        ask: Ask,
        lists: Lists,
        names: Sequence[str],
    ) -> tuple[Page, NextPage]:
        """A further page of a search. It credits nobody unless the same rankers made it."""
        shown = shown_so_far(thread)
        lists.depth = max(lists.depth, max(shown, default=0) + 1)
        page = self._merge(lists, names, earlier.method, earlier.seed or 0)
        page = _cut(page, slots_for(page.docs, shown, ask.offset, ask.k))
        if list(page.rankers) != earlier.rankers:
            page = _uncredited(page)
        docs = list(map(str, page.docs))
        return page, NextPage(
            search=earlier.id, offset=ask.offset, docs=docs, teams=page.teams, weights=page.weights
        )

    def alone(self, ranker: str, ask: Ask, lists: Lists) -> Page:
        """That ranker's page, unless only others' lists are already in hand."""
        in_hand = lists.fetched.rankings
        choices = (name for name in (ranker, self._control, *in_hand) if name in in_hand)
        page = self._merge(lists, [next(choices, ranker)], "", 0)
        return _uncredited(_cut(page, range(ask.offset, len(page.docs))))

    def _merge(self, lists: Lists, names: Sequence[str], method: str, seed: int) -> Page:
        """The page down to the lists' depth. It credits nobody unless all of `names` answered."""
        rankings = lists.of(names)
        if len(rankings) == len(names) > 1:
            return METHODS[method](rankings, lists.depth, seed)
        ranker = lists.any_of([*rankings, self._control])
        docs = top(ranker, lists.fetched.rankings[ranker], lists.depth) if ranker else []
        alone = ranker if rankings and not kind_of(self._rules.feedback).interleaves else None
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
    )


def loggable(query: str) -> str:
    return query.replace("\0", " ")  # PostgreSQL text cannot hold it


def _cut(page: Page, slots: Sequence[int]) -> Page:
    return structs.replace(
        page,
        docs=[page.docs[slot] for slot in slots],
        teams=[page.teams[slot] for slot in slots],
        weights=[page.weights[slot] for slot in slots],
    )


def _uncredited(page: Page) -> Page:
    return structs.replace(page, teams=[None] * len(page.docs), weights=[0.0] * len(page.docs))
