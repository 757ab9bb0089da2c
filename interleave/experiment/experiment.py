"""The public face of an experiment."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec
from msgspec import Struct, structs

from interleave.engines.base import Fetched, Rankers, Request
from interleave.errors import InputError, UnavailableError, unknown
from interleave.evidence.events import FollowUp, search_of
from interleave.evidence.kind import counted_name
from interleave.evidence.registry import SentEvent, kind_of
from interleave.evidence.scoring import score_search
from interleave.experiment.assignment import Chooser
from interleave.experiment.lists import FunctionRankers, Lists, RankerFunction
from interleave.experiment.pipeline import Server
from interleave.experiment.requests import MAX_BATCH, Ask, AskBody, Selection, ServedPage
from interleave.experiment.settings import Settings, Share, check_name
from interleave.experiment.ticket import Ticket
from interleave.statistics.rules import Level
from interleave.statistics.tallies import UNIT, Snapshot, Tallies
from interleave.stores import maintenance, repository
from interleave.stores.batch import Look, Record
from interleave.stores.sqlite import MEMORY
from interleave.stores.state import State
from interleave.stores.store import Store
from interleave.stores.writer import Journal
from interleave.validation import convert

if TYPE_CHECKING:
    from interleave.reporting.report import Report

T = TypeVar("T")

_PATIENCE = 5.0  # seconds that anything but a search waits for the store


class Status(Struct):
    """Whom an experiment serves."""

    status: str  # running, paused or promoted
    run: int
    paused: bool
    promoted: str | None
    traffic: float


class Experiment:
    """Compares rankers on live traffic. Threads may share one, and processes may share its store.

    `rankers` maps names to functions `f(request) -> ids`, or lists the names of rankers whose
    lists the caller brings. Other keywords are the config's keys. Bad input raises InputError.
    """

    def __init__(
        self,
        name: str,
        rankers: Mapping[str, RankerFunction] | Sequence[str] | Rankers,
        *,
        store: str | PathLike[str] | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        check_name("experiment", name)
        self._source, definitions = _read_rankers(rankers)
        checked = convert(settings, Settings)
        checked.check(list(definitions))
        self.name = name
        self.rankers = tuple(sorted(definitions))
        self.control = checked.control or next(iter(definitions))
        self.rules = checked.rules
        self.method = checked.method
        self.policy = checked.policy or kind_of(checked.feedback).default_policy
        self._configured_traffic = checked.traffic
        fingerprints = checked.fingerprints(definitions)
        self._chooser = Chooser(name, self.rankers, checked)
        self._store = Store(MEMORY if store is None else fspath(store), name)
        self._journal = Journal(self._store, name, self.rules, fingerprints)
        self._server = Server(self._journal, self._chooser, checked, self.control, fingerprints)
        try:
            self.state()
        except UnavailableError as error:
            logging.getLogger("interleave").warning("%s; nothing counts until it is back", error)
        if seed is not None:
            self._chooser.reseed(seed, self._journal.state.events)

    @property
    def has_engine(self) -> bool:
        return self._source is not None

    def search(self, query: str, user: object = None, **options: Any) -> ServedPage:
        """Asks the chosen rankers and merges their lists.

        `options` are `k`, `params`, `segment`, `sort`, and `offset` with `search` for paging.
        """
        return self.answer(_ask(query, user, options))

    def select(self, query: str, user: object = None, **options: Any) -> Selection:
        """Names the rankers whose lists `interleave` needs."""
        return self.choose(_ask(query, user, options))

    def interleave(
        self,
        query: str,
        rankings: Mapping[str, Iterable[Any] | None],
        user: object = None,
        *,
        selection: Selection | str | None = None,
        **options: Any,
    ) -> ServedPage:
        """Merges the lists that `select` named, or picks among those given. None is a failure."""
        token = selection.selection if isinstance(selection, Selection) else selection
        return self.merge(_ask(query, user, options), rankings, token)

    def answer(self, ask: Ask) -> ServedPage:
        """`search`, for a request that is already checked; so too `choose` and `merge`."""
        return self._server.serve(ask, Lists(ask, self.rankers, self._engine()))

    def choose(self, ask: Ask) -> Selection:
        return self._server.select(ask)

    def merge(self, ask: Ask, rankings: Mapping[str, Any], token: str | None) -> ServedPage:
        lists = Lists.given(ask, rankings, self.rankers)
        ticket = None if token is None else Ticket.read(token)
        for name in ticket.assignment.rankers if ticket else ():
            if name not in rankings:
                raise InputError(
                    f"rankings: the selection needs the list of {name!r}, or null if it failed"
                )
        return self._server.serve(ask, lists, ticket)

    def preview(self, query: str, rankers: Sequence[str], **options: Any) -> Fetched:
        """Each ranker's own list. Nothing is recorded."""
        ask = _ask(query, None, options)
        request = Request(ask.query, None, ask.k, ask.params)
        return self._engine().fetch(request, [self._known(name) for name in dict.fromkeys(rankers)])

    def click(self, search: str, doc: object, action: str = "click") -> None:
        self.record([{"type": "click", "search": search, "doc": _text(doc), "action": action}])

    def rate(self, search: str, score: Level, doc: object = None) -> None:
        """Rates the page as a whole or, with `doc`, one result."""
        event = {"type": "rating", "search": search, "score": _plain(score), "doc": _text(doc)}
        self.record([event])

    def reward(self, search: str, value: float) -> None:
        value = _plain(value)
        value = float(value) if isinstance(value, bool) else value
        self.record([{"type": "reward", "search": search, "value": value}])

    def record(self, events: Iterable[FollowUp | Mapping[str, Any]] | Mapping[str, Any]) -> int:
        """Logs feedback, all or none, and returns how many events are now on disk.

        A repeat is harmless. UnavailableError means that the caller should try again.
        """
        events = [events] if isinstance(events, Mapping) else list(events)
        if len(events) > MAX_BATCH:
            raise InputError(f"send at most {MAX_BATCH} events at a time, not {len(events)}")
        checked = [self._checked(event) for event in events]
        # Pages outside the experiment were never logged, so their feedback has nowhere to go.
        logged = [event for event in checked if not self._chooser.unlogged_ranker(event.search)]
        accepted: int = self._journal.submit(Record(logged), _PATIENCE) if logged else 0
        return accepted + len(checked) - len(logged)

    def report(self) -> "Report":
        from interleave.reporting.report import build_report

        tallies, queries = self._journal.read()
        return build_report(self.name, tallies, self.rules, control=self.control, queries=queries)

    def tallies(self) -> Tallies:
        return self._journal.read()[0]

    def history(self) -> list[Snapshot]:
        return self._journal.history()

    def explain(self, search: str) -> dict[str, Any]:
        """A logged search, its feedback, and each ranker's margin for the goal."""
        with self._store.reading() as transaction:
            thread = repository.threads_of(transaction, [search])[search]
        if (found := search_of(thread)) is None:
            raise InputError(f"no search with the id {search[:100]!r} was logged")
        follow_ups = [event for event in thread if isinstance(event, FollowUp)]
        margins = score_search(found, follow_ups).margins
        return {
            "search": msgspec.to_builtins(found),
            "feedback": msgspec.to_builtins(follow_ups),
            "margins": {n: margins.get(counted_name(found, n), 0) / UNIT for n in found.rankers},
        }

    def export(self) -> Iterator[bytes]:
        """The log of every run, as JSON lines."""
        return repository.log_lines(self._store)

    def forget(self, user: object) -> int:
        """Removes a user's id and queries, and returns how many searches they had."""
        return maintenance.forget(self._store, str(user))

    def rebuild(self) -> bool:
        """Recomputes the tallies from the log, and returns whether they were right before."""
        return maintenance.rebuild(self._store)

    def state(self, patience: float = _PATIENCE) -> Status:
        return self._status(self._journal.submit(Look(), patience).state)

    def pause(self) -> Status:
        """Serves the control to everyone. Clicks on earlier pages still count."""
        return self._change(paused=True)

    def resume(self) -> Status:
        """Ends a pause or a promotion."""
        return self._change(paused=False, promoted=None)

    def promote(self, ranker: str) -> Status:
        """Serves one ranker to everyone."""
        return self._change(paused=False, promoted=self._known(ranker))

    def set_traffic(self, share: float) -> Status:
        """Enrols this share of users, until the config's `traffic` is changed."""
        return self._change(traffic=(convert(share, Share, "traffic"), self._configured_traffic))

    def restart(self) -> Status:
        """Starts the count afresh and ends a promotion, but not a pause. The log keeps all runs."""
        return self._status(self._journal.change_state(State.restarted))

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Experiment({self.name!r}, rankers={list(self.rankers)}, policy={self.policy!r})"

    def _change(self, **fields: Any) -> Status:
        return self._status(self._journal.change_state(lambda old: structs.replace(old, **fields)))

    def _status(self, state: State) -> Status:
        status = "paused" if state.paused else "promoted" if state.promoted else "running"
        return Status(status, state.run, state.paused, state.promoted, self._server.share(state))

    def _engine(self) -> Rankers:
        if self._source is None:
            raise InputError(
                f"experiment {self.name!r} has no engine: fetch the lists and call interleave"
            )
        return self._source

    def _known(self, ranker: str) -> str:
        if ranker not in self.rankers:
            raise unknown("ranker", ranker, self.rankers)
        return ranker

    def _checked(self, given: FollowUp | Mapping[str, Any]) -> FollowUp:
        event: FollowUp = given if isinstance(given, FollowUp) else _convert_text(given, SentEvent)
        if fault := event.fault(self.rules):
            raise InputError(fault)
        return event if (doc := event.result()) is None else structs.replace(event, doc=doc)


def _read_rankers(rankers: Any) -> tuple[Rankers | None, Mapping[str, str]]:
    source = FunctionRankers(rankers) if isinstance(rankers, Mapping) else rankers
    if hasattr(source, "fetch"):
        return source, source.fingerprints
    names = convert(rankers, list[str], "rankers")
    if len(set(names)) < len(names):
        raise InputError(f"rankers: {max(names, key=names.count)!r} is there twice")
    return None, dict.fromkeys(names, "")


def _ask(query: str, user: object, options: dict[str, Any]) -> Ask:
    known = None if isinstance(user, float) and math.isnan(user) else _text(user)  # a pandas gap
    options = {key: _plain(value) for key, value in options.items()}
    body: AskBody = _convert_text({"query": query, "user": known, **options}, AskBody)
    return body.checked()


def _convert_text(fields: Mapping[str, Any], kind: Any) -> Any:
    """Python text may hold half a surrogate pair, which no store can; JSON bodies never do."""
    value = convert(fields, kind)
    for key, text in fields.items():
        if isinstance(text, str) and not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError:
                raise InputError(f"{key}: not valid Unicode") from None
    return value


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _plain(value: T) -> T:
    """A numpy scalar as Python's own."""
    return value.item() if hasattr(value, "item") else value
