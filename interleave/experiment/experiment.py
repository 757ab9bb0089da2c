"""The public face of an experiment."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Self

from msgspec import Struct
from msgspec.structs import replace

from interleave.engines.base import Fetched, Rankers, Request
from interleave.errors import InputError, UnavailableError, unknown
from interleave.evidence.events import Control, FollowUp
from interleave.experiment.assignment import Assigner
from interleave.experiment.availability import Availability
from interleave.experiment.conversions import (
    ConversionBody,
    IdentityBody,
    Intake,
    convert_in,
    identify_in,
    read_body,
    read_conversions,
)
from interleave.experiment.decisions import Decisions
from interleave.experiment.enrolment import Enrolment
from interleave.experiment.function_rankers import FunctionRankers, RankerFunction
from interleave.experiment.knobs import Knobs
from interleave.experiment.lists import Lists
from interleave.experiment.notifying.webhook import Webhook
from interleave.experiment.pipeline import Pipeline
from interleave.experiment.requests import (
    SearchRequest,
    Selection,
    SelectionToken,
    ServedPage,
    as_plain,
    as_text,
    check_feedback,
    check_search,
    check_users,
)
from interleave.experiment.results import Results
from interleave.experiment.runs import STORE_TIMEOUT, Runs
from interleave.experiment.settings import Share, Split, check_name, read_settings
from interleave.statistics.rules import Level
from interleave.statistics.tallies import Snapshot, Tallies
from interleave.stores import forgetting, maintenance
from interleave.stores.admission import Probe, Record
from interleave.stores.follower import Follower
from interleave.stores.state import State
from interleave.stores.store import MEMORY, Store
from interleave.stores.writer import Writer
from interleave.validation import convert

if TYPE_CHECKING:
    from interleave.engines.endpoint.patches import Patches
    from interleave.reporting.report import Report
    from interleave.reporting.runs import RunRecord

_USERS_AT_ONCE = 1000


class Status(Struct):
    """Whom an experiment serves."""

    status: str  # running, confirming, paused or promoted
    run: int
    paused: bool
    promoted: str | None
    traffic: float
    automatic: bool  # whether a final verdict made the promotion, so that some pages still compare
    confirming: str | None = None  # the ranker of the A/B test under way


class Experiment:
    """Compares rankers on live traffic. Threads may share one, and processes may share its store.

    `rankers` maps names to functions `f(request) -> ids`, or lists the names of rankers whose
    lists the caller brings. `clock()` gives the time, with a zone. Other keywords are the config's
    keys. Bad input raises InputError.
    """

    def __init__(
        self,
        name: str,
        rankers: Mapping[str, RankerFunction] | Sequence[str] | Rankers,
        *,
        store: str | PathLike[str] | None = None,
        seed: int | None = None,
        clock: Callable[[], datetime] | None = None,
        **settings: Any,
    ) -> None:
        check_name("experiment", name)
        self._source, definitions = _read_rankers(rankers)
        checked = read_settings(settings)
        checked.check(list(definitions))
        webhook = Webhook(checked.notify) if checked.notify else None
        self.name = name
        self.rankers = tuple(sorted(definitions))
        self.control = checked.control or next(iter(definitions))
        self.rules = checked.rules
        self._clock = _checked_clock(clock)
        setup = checked.setup(definitions, self.control)
        self.policy = setup.policy
        self._assigner = Assigner(name, setup)
        self._store = Store(MEMORY if store is None else fspath(store), name)
        self._writer = Writer(self._store, self._clock)
        self._runs = Runs(self._writer, setup, self._source.sources if self._source else dict)
        decisions = Decisions(name, self._writer, self._runs, self._clock)
        self._follower = Follower(self._store, self._clock, decisions.after_fold, seed is not None)
        self._results = Results(self._store, self._follower, self._runs, decisions)
        self._knobs = Knobs(checked.tune, self._runs, self._follower) if checked.tune else None
        tuned = dict.fromkeys(self._knobs.names, self._knobs.tune.ranker) if self._knobs else {}
        self._availability = Availability(self._source, self.rankers, self._clock, tuned)
        parts = self._runs, self._follower, self._assigner, self._availability
        self._enrolment = Enrolment(*parts, self.control, checked.traffic)
        self._pipeline = Pipeline(self._writer, self._enrolment, self._knobs)
        self.intake = Intake(self._writer, self._runs, self._clock, self._pipeline.notice)
        try:
            self._store.open()
            run = self.state().run
            if self._knobs:  # so that the first page already goes on from where the tuning is
                self._follower.read(run)
        except UnavailableError as error:
            logging.getLogger("interleave").warning("%s; nothing counts until it is back", error)
        if seed is not None:
            self._assigner.reseed(seed, self._writer.position)
        if webhook:
            self._results.notify(webhook, self._clock, self._writer.state.run)

    @property
    def method(self) -> str:
        return self._runs.setup(self._writer.state).method

    @property
    def has_engine(self) -> bool:
        return self._source is not None

    @property
    def patches(self) -> "Patches | None":
        """What reads a caller's own engine requests, where the rankers are patches on those."""
        return getattr(self._source, "patches", None)

    def ranker_of(self, name: str) -> str:
        """The ranker behind one of a page's lists, which may be a setting of the tuned one."""
        return self._availability.breakers.tuned.get(name, name)

    def search(self, query: str, user: object = None, **options: Any) -> ServedPage:
        """Asks the chosen rankers and merges their lists.

        `options` are `k`, `params`, `context`, `pinned`, `segment`, `sort`, `offset` with
        `search` for paging, and `enrol=False` for a page outside the experiment.
        """
        return self.answer(check_search(query, user, options))

    def select(self, query: str, user: object = None, **options: Any) -> Selection:
        """Names the rankers whose lists `interleave` needs."""
        return self.choose(check_search(query, user, options))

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
        return self.merge(check_search(query, user, options), rankings, selection)

    def answer(self, request: SearchRequest) -> ServedPage:
        """`search`, for a request that is already checked; so too `choose` and `merge`."""
        self._engine()
        return self._pipeline.serve(request, Lists(request, self.rankers, self._availability))

    def choose(self, request: SearchRequest) -> Selection:
        return self._pipeline.select(request)

    def merge(
        self, request: SearchRequest, rankings: Mapping[str, Any], selection: Selection | str | None
    ) -> ServedPage:
        text = selection.selection if isinstance(selection, Selection) else selection
        token = None if text is None else SelectionToken.decode(text)
        if self._knobs:
            self._knobs.check(request, token)
        # A server on another config may have made the selection.
        lists = Lists.given(request, rankings, None if token else self.rankers)
        for name in token.assignment.rankers if token else ():
            if name not in rankings:
                raise InputError(
                    f"rankings: the selection needs the list of {name!r}, or null if it failed"
                )
        self._availability.hear(lists.fetched, request.user or request.query)
        return self._pipeline.serve(request, lists, token)

    def preview(self, query: str, rankers: Sequence[str], **options: Any) -> Fetched:
        """Each ranker's own list. Nothing is recorded."""
        asked = check_search(query, None, options)
        parts = asked.query, None, asked.k, asked.params, asked.sort, asked.context
        settings = self._knobs.settings(self._state()) if self._knobs else {}
        request = Request(*parts, settings=settings)
        return self._engine().fetch(request, [self._known(name) for name in dict.fromkeys(rankers)])

    def click(self, search: str, doc: object, action: str = "click") -> None:
        self.record([{"type": "click", "search": search, "doc": as_text(doc), "action": action}])

    def rate(self, search: str, score: Level, doc: object = None) -> None:
        """Rates the page as a whole or, with `doc`, one result."""
        event = {"type": "rating", "search": search, "score": as_plain(score), "doc": as_text(doc)}
        self.record([event])

    def reward(self, search: str, value: float) -> None:
        value = as_plain(value)
        value = float(value) if isinstance(value, bool) else value
        self.record([{"type": "reward", "search": search, "value": value}])

    def record(
        self,
        events: Iterable[FollowUp | Mapping[str, Any]] | Mapping[str, Any],
        trusted: bool = True,
    ) -> int:
        """Logs feedback, all or none, and returns how many events are now on disk.

        A repeat is harmless. UnavailableError means that the caller should try again. Pass
        `trusted=False` for what a browser sent, which has tighter limits.
        """
        checked = check_feedback([events] if isinstance(events, Mapping) else events, self.rules)
        # Pages outside the experiment were never logged, so their feedback has nowhere to go.
        logged = [event for event in checked if not self._assigner.unlogged_ranker(event.search)]
        accepted = self._writer.submit(Record(logged, trusted), STORE_TIMEOUT) if logged else 0
        self._pipeline.notice()
        return accepted + len(checked) - len(logged)

    def convert(
        self,
        user: object,
        doc: object,
        action: str = "purchase",
        value: float | None = None,
        id: object = None,
        time: datetime | str | None = None,
    ) -> None:
        """Logs what a user did with a product, for the search that led to it.

        The same `id` again replaces it, and a `value` of 0 then refunds it.
        """
        fields = {"user": user, "doc": doc, "action": action, "value": value, "id": id}
        convert_in([self.intake], [read_body(fields | {"time": time}, ConversionBody)])

    def record_conversions(self, conversions: Iterable[Mapping[str, Any]]) -> int:
        """`convert` for many, each a dict of its arguments. If one is bad, none is logged."""
        return convert_in([self.intake], read_conversions(conversions))

    def identify(self, anonymous: object, user: object) -> None:
        """Says that a visitor is this customer: the two are one person, in the past too."""
        identify_in([self.intake], read_body({"anonymous": anonymous, "user": user}, IdentityBody))

    def report(self, run: int | None = None) -> "Report":
        """On the run under way, or on an earlier one under the rules that it had."""
        return self._results.report(self._state(), run)

    def runs(self) -> list["RunRecord"]:
        """Every run with its rules, its decisions and who was promoted when."""
        return self._results.runs(self._state())

    def tallies(self) -> Tallies:
        return self._results.tallies(self._state())

    def history(self, run: int | None = None) -> list[Snapshot]:
        return self._results.history(self._state(), run)

    def explain(self, search: str) -> dict[str, Any]:
        """A logged search, its feedback, and each ranker's margin for the goal."""
        return self._results.explain(search)

    def export(self) -> Iterator[bytes]:
        """The log of every run, as JSON lines."""
        return self._results.export(self._state())

    def forget(self, user: object) -> int:
        """Removes a user's id and queries, and returns how many searches they had."""
        return forgetting.forget(self._store, str(user), self._clock())

    def exclude(self, users: Iterable[object]) -> int:
        """Takes these users out of the tallies, now and in future. Returns how many were named."""
        names = check_users(users)
        for at in range(0, len(names), _USERS_AT_ONCE):
            some = names[at : at + _USERS_AT_ONCE]
            self._steer(*(Control(action="exclude", user=name) for name in some))
        return len(names)

    def probe(self, timeout: float = STORE_TIMEOUT) -> None:
        """Tries a real write, which leaves the log as it was. Raises UnavailableError."""
        self._writer.submit(Probe(), timeout)

    def rebuild(self) -> bool:
        """Recomputes the tallies from the log, and returns whether they were right before."""
        return maintenance.rebuild(self._store, self._state().run)

    def state(self, timeout: float = STORE_TIMEOUT) -> Status:
        return self._status(self._state(timeout))

    def pause(self) -> Status:
        """Serves the control to everyone. Clicks on earlier pages still count."""
        return self._steer(Control(action="pause"))

    def resume(self) -> Status:
        """Ends a pause or, without one, a promotion or an A/B test."""
        return self._steer(Control(action="resume"))

    def promote(self, ranker: str) -> Status:
        """Serves one ranker to everyone."""
        return self._steer(Control(action="promote", ranker=self._known(ranker)))

    def confirm(self, ranker: str, share: float = 0.5) -> Status:
        """Starts an A/B test of one ranker against the control, for this share of its users."""
        split = convert(as_plain(share), Split, "share")
        stage, state = self._pipeline.confirming, self._state()
        return self._steer(stage.start(self._known(ranker), split, state))

    def set_traffic(self, share: float) -> Status:
        """Enrols this share of users, until the config's `traffic` is changed."""
        traffic, configured = convert(as_plain(share), Share, "traffic"), self._enrolment.traffic
        return self._steer(Control(action="traffic", traffic=traffic, configured=configured))

    def restart(self) -> Status:
        """Starts the count afresh and ends a promotion, but not a pause. The log keeps all runs."""
        return self._status(self._runs.steer(self._runs.restarting))

    def leave_folding(self) -> None:
        """Relies on another process to fold the log, unless that one falls far behind."""
        self._follower.is_standby = True

    def close(self) -> None:
        self._results.close()
        self._follower.close(STORE_TIMEOUT)
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Experiment({self.name!r}, rankers={list(self.rankers)}, policy={self.policy!r})"

    def _state(self, timeout: float = STORE_TIMEOUT) -> State:
        return self._runs.state(timeout)

    def _steer(self, *controls: Control) -> Status:
        state = self._runs.steer(lambda state: [replace(each, run=state.run) for each in controls])
        return self._status(state)

    def _status(self, state: State) -> Status:
        state = self._runs.as_if_joined(state)
        now = state.serving(self._runs.setup(state))
        tested = state.testing.ranker if state.testing else None
        running = "confirming" if tested else "running"
        status = "paused" if now.paused else "promoted" if now.promoted else running
        serving = now.paused, now.promoted, now.traffic, now.automatic
        return Status(status, state.run, *serving, tested)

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


def _checked_clock(clock: Callable[[], datetime] | None) -> Callable[[], datetime]:
    if clock is None:
        return partial(datetime.now, UTC)
    if not (callable(clock) and isinstance(now := clock(), datetime) and now.tzinfo):
        raise InputError("clock: give a function that returns a datetime with a zone")
    return clock


def _read_rankers(rankers: Any) -> tuple[Rankers | None, Mapping[str, str]]:
    source = FunctionRankers(rankers) if isinstance(rankers, Mapping) else rankers
    if hasattr(source, "fetch"):
        return source, source.fingerprints
    names = convert(rankers, list[str], "rankers")
    if len(set(names)) < len(names):
        raise InputError(f"rankers: {max(names, key=names.count)!r} is there twice")
    return None, dict.fromkeys(names, "")
