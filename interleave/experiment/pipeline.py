"""From a request to a page. Whatever fails, the searcher gets results while any ranker answers."""

import logging
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from msgspec import structs

from interleave.errors import InputError
from interleave.evidence.events import Search, search_of
from interleave.experiment.assignment import Chooser
from interleave.experiment.lists import Lists
from interleave.experiment.pages import PageMaker, loggable, reply
from interleave.experiment.requests import Ask, Selection, ServedPage
from interleave.experiment.settings import Settings
from interleave.experiment.ticket import Ticket
from interleave.stores.batch import Look, Record, Serve, View
from interleave.stores.state import Assignment, State
from interleave.stores.writer import Journal

PATIENCE = 1.0  # seconds that a search waits for the store before it goes ahead unlogged
_ATTEMPTS = 4

_log = logging.getLogger("interleave")


class _StoreDownError(Exception):
    pass


class Server:
    def __init__(
        self,
        journal: Journal,
        chooser: Chooser,
        settings: Settings,
        control: str,
        fingerprints: Mapping[str, str],
    ) -> None:
        self._journal = journal
        self._chooser = chooser
        self._settings = settings
        self._pages = PageMaker(settings, control, fingerprints)
        self._control = control
        self._fingerprints = fingerprints
        self._quiet_until = 0.0

    def share(self, state: State) -> float:
        """A share set by hand holds until the config's own is changed."""
        configured = self._settings.traffic
        return state.traffic[0] if state.traffic and state.traffic[1] == configured else configured

    def select(self, ask: Ask) -> Selection:
        try:
            ticket = self._select(ask)
        except _StoreDownError:
            ticket = Ticket(ask.key, Assignment((self._default(self._journal.state),), 0), False)
        return Selection(list(ticket.assignment.rankers), ticket.token())

    def serve(self, ask: Ask, lists: Lists, ticket: Ticket | None = None) -> ServedPage:
        try:
            return self._serve(ask, lists, ticket)
        except _StoreDownError:
            return self._unlogged(ask, lists, self._default(self._journal.state), "unlogged")

    def _select(self, ask: Ask) -> Ticket:
        everyone = self._fingerprints.keys()
        view = self._look(ask)
        for _ in range(_ATTEMPTS):
            if earlier := search_of(view.thread):
                return Ticket(ask.key, Assignment(self._continuers(earlier, view.state), 0), True)
            if ranker := self._bypass(ask, view.state, None):
                return Ticket(ask.key, Assignment((ranker,), 0), False)
            kept = view.assignment_among(everyone)
            assignment = kept or self._assign(ask, everyone, view.state)
            job = Serve(ask.key, assignment, everyone, view.state.revision, None)
            if kept or ask.key is None or (view := self._submit(job)) is None:
                return Ticket(ask.key, assignment, True)
        raise _StoreDownError

    def _serve(self, ask: Ask, lists: Lists, ticket: Ticket | None) -> ServedPage:
        view = View(self._journal.state)
        among = ticket.assignment.rankers if ticket else lists.among
        # The commit checks the view of a logged page and has it made again if that was outdated.
        # So look first only if the page may go unlogged, or a second try might need other lists.
        may_refetch = ask.key and len(among) > 2 and not lists.fetched.rankings
        if may_refetch or ask.offset or ask.search or ask.sort or not self._is_open(view.state):
            view = self._look(ask)
        for _ in range(_ATTEMPTS):
            if earlier := search_of(view.thread):
                return self._next_page(ask, lists, earlier, view)
            if ranker := self._bypass(ask, view.state, ticket):
                return self._unlogged(ask, lists, ranker, "bypassed")
            assignment = view.assignment_among(among) or (
                self._redeem(ticket, ask.key) if ticket else self._assign(ask, among, view.state)
            )
            page, search = self._pages.first(self._chooser.search_id(), ask, lists, assignment)
            view = self._submit(Serve(ask.key, assignment, among, view.state.revision, search))
            if view is None:
                outcome = "degraded" if search.degraded else "counted"
                return reply(search.id, page, lists, outcome)
        raise _StoreDownError

    def _look(self, ask: Ask) -> View:
        if ask.search and self._chooser.unlogged_ranker(ask.search):
            return View(self._journal.state)
        if ask.sort:  # a sorted page continues no earlier one
            return View(self._submit(Look()).state)
        view: View = self._submit(Look(ask.key, ask.search))
        if ask.search:
            earlier = search_of(view.thread)
            if earlier is None:
                raise InputError(f"search: no earlier reply had the id {ask.search!r}")
            if earlier.query not in ("", loggable(ask.query)):
                raise InputError("search: that id belongs to another query; leave it out")
        elif ask.offset and view.assignment and view.assignment.search:
            view = self._submit(Look(ask.key, view.assignment.search))
        return view

    def _submit(self, job: Look | Serve | Record) -> Any:
        try:
            return self._journal.submit(job, PATIENCE)
        except Exception as error:  # whatever went wrong, the search comes first
            if time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + 10
                _log.warning("searches are being served but not counted: %s", error)
            raise _StoreDownError from None

    def _is_open(self, state: State) -> bool:
        return not (state.paused or state.promoted) and self.share(state) >= 1

    def _default(self, state: State) -> str:
        """The ranker of a page outside the experiment."""
        promoted = None if state.paused else state.promoted
        return promoted if promoted and promoted in self._fingerprints else self._control

    def _bypass(self, ask: Ask, state: State, ticket: Ticket | None) -> str | None:
        """The ranker to serve outside the experiment, if this request takes no part."""
        if ask.search and (ranker := self._chooser.unlogged_ranker(ask.search)):
            return ranker
        if ticket and not ticket.enrolled:
            return ticket.assignment.rankers[0]
        if ask.sort or state.paused or state.promoted:
            return self._default(state)
        return (
            None if ticket or self._chooser.enrols(ask.user, self.share(state)) else self._control
        )

    def _assign(self, ask: Ask, among: Collection[str], state: State) -> Assignment:
        return self._chooser.assign(among, state.segment_for(ask.segment), self._journal.recent)

    def _redeem(self, ticket: Ticket, key: str | None) -> Assignment:
        """A token that a caller reuses for other searches must not repeat its coins."""
        own = key is not None and key == ticket.key
        return (
            ticket.assignment
            if own
            else structs.replace(ticket.assignment, seed=self._chooser.coins())
        )

    def _continuers(self, earlier: Search, state: State) -> tuple[str, ...]:
        """The rankers of a search's next page: its own, as far as they still serve."""
        stopped = state.paused or state.promoted
        names = tuple(
            name
            for name in earlier.rankers
            if name not in earlier.degraded
            and self._fingerprints.get(name) == earlier.fingerprints.get(name, "")
        )
        return names if names and not stopped else (self._default(state),)

    def _next_page(self, ask: Ask, lists: Lists, earlier: Search, view: View) -> ServedPage:
        names = self._continuers(earlier, view.state)
        page, event = self._pages.later(earlier, view.thread, ask, lists, names)
        whole = list(page.rankers) == earlier.rankers
        served = reply(earlier.id, page, lists, "counted" if whole else "degraded")
        # Unlogged, its clicks earn nothing; but the page in hand still continues the search best.
        with suppress(_StoreDownError):
            self._submit(Record([event]))
        return served

    def _unlogged(self, ask: Ask, lists: Lists, ranker: str, outcome: str) -> ServedPage:
        page = self._pages.alone(ranker, ask, lists)
        return reply(
            self._chooser.unlogged_id(min(page.rankers, default=ranker)), page, lists, outcome
        )
