"""Two sites for the same visitors: one runs an `Experiment`, the other all of it but the store."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import count
from random import Random
from typing import NamedTuple

from interleave import Experiment
from interleave.evidence.clicks import Click
from interleave.evidence.deciding import UNDECIDED
from interleave.evidence.events import LOG_VERSION, Decision, Search
from interleave.evidence.fold import Change, Fold
from interleave.evidence.judging import Judgement, judge
from interleave.evidence.ratings import Rating
from interleave.evidence.rewards import Reward
from interleave.merging.methods import DEFAULT_METHOD, METHODS
from interleave.merging.page import Page
from interleave.policies.base import PolicySetup
from interleave.policies.fallback import FallbackPolicy
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies
from interleave.stores.admission import REPEAT_SECONDS

START = datetime(2027, 1, 4, 12, tzinfo=UTC)
K = 4
_EVENTS = {"click": Click, "rating": Rating, "reward": Reward}
_REPEAT = timedelta(seconds=REPEAT_SECONDS)


def lists_of(*rankers: str) -> dict[str, list[str]]:
    """Lists with nothing in common; a ranker's results bear its name."""
    return {name: [f"{name}{rank}" for rank in range(K)] for name in rankers}


LISTS = lists_of("new", "old")


class Site:
    """Has a clock of its own, and holds feedback back until it is due."""

    def __init__(self, seed: int) -> None:
        self.now = START
        self.random = Random(seed)  # the visitors' own
        self.visitors = 0
        self._due: list[tuple[datetime, int, str, dict[str, object]]] = []
        self._sent = count()

    def search(self, query: str, user: str | None, lists: Mapping[str, list[str]] = LISTS):
        """Gives a page with an `id`, `docs` and `rankers`."""
        raise NotImplementedError

    def send(self, page, kind: str, hours: float = 0, **fields: object) -> None:
        fields["search"] = page.id
        if hours:
            due = self.now + timedelta(hours=hours)
            heapq.heappush(self._due, (due, next(self._sent), kind, fields))
        else:
            self._record(kind, fields)

    def wait(self, days: float) -> None:
        until = self.now + timedelta(days)
        while self._due and self._due[0][0] <= until:
            self.now, _, kind, fields = heapq.heappop(self._due)
            self._record(kind, fields)
        self.now = until

    def receive(self, visit: "Visit", visitors: int, days: float) -> None:
        """So many visitors come, evenly spread over the days."""
        for _ in range(visitors):
            visit(self, f"u{self.visitors}")
            self.visitors += 1
            self.wait(days / visitors)

    def _record(self, kind: str, fields: dict[str, object]) -> None:
        raise NotImplementedError


Visit = Callable[[Site, str], None]  # what one visitor does


class LiveSite(Site):
    def __init__(self, rankers=tuple(LISTS), seed: int = 0, **settings: object) -> None:
        super().__init__(seed)
        self._settings = {
            "rankers": rankers if isinstance(rankers, dict) else list(rankers),
            "seed": seed,
            **settings,
        }
        self.experiment = self.open()
        self.pages = []

    def open(self, **changes: object) -> Experiment:
        """One more server, on the same clock."""
        return Experiment("home", clock=lambda: self.now, **self._settings | changes)

    def reopen(self, **changes: object) -> None:
        self.experiment.close()
        self.experiment = self.open(**changes)

    def search(self, query, user, lists=LISTS):
        self.pages.append(self.experiment.interleave(query, lists, user, k=K))
        return self.pages[-1]

    def _record(self, kind, fields):
        self.experiment.record({"type": kind, **fields})


class Look(NamedTuple):
    progress: float  # the share of all visitors that have come
    judgement: Judgement


class FoldedSite(Site):
    """The real policy, merge, fold and `judge`, with events folded in a batch before each look.

    It stands in for the store in three things: a user's repeat of a query is the same search,
    windows close, and a decision is kept.
    """

    def __init__(self, seed: int, **rules: object) -> None:
        super().__init__(seed)
        self._rules = Rules(**rules)
        self._coins = Random(f"coins {seed}")
        self._policy = FallbackPolicy(None, PolicySetup(tuple(LISTS), self._rules))
        self._tallies = Tallies(tuple(LISTS))
        self._so_far, self._closed = Fold(), Fold(closed=True)
        self._events: list[list] = []  # by search
        self._unfolded: dict[int, int] = {}  # by search, how many of its events are folded
        self._first_open = 0
        self._latest: dict[tuple[str | None, str], Search] = {}
        self._standing: Decision | None = None

    def search(self, query, user, lists=LISTS):
        earlier = self._latest.get((user, query))
        if user and earlier and self.now - earlier.time < _REPEAT:
            return earlier
        choice = self._policy.choose(self._tallies, self._coins.getrandbits(64), "")
        rankings = {name: lists[name] for name in choice.rankers}
        if len(rankings) > 1:
            page = METHODS[DEFAULT_METHOD](rankings, K, self._coins.getrandbits(48))
        else:
            page = Page(*rankings.values(), [*rankings] * K, [0.0] * K, choice.rankers)
        number = len(self._events)
        search = self._latest[user, query] = Search(
            id=str(number),
            time=self.now,
            version=LOG_VERSION,
            user=user,
            rankers=list(choice.rankers),
            docs=page.docs,
            teams=page.teams,
            weights=page.weights,
            short=list(page.short),
            rankings=rankings,
            chance=choice.chance,
            chances=choice.chances,
            baseline=choice.baseline,
            rules=self._rules,
        )
        self._events.append([search])
        self._unfolded[number] = 0
        return search

    def look(self) -> Judgement:
        events, horizon = self._events, self.now - timedelta(microseconds=self._rules.window)
        self._so_far.add(Change(events[n][:old], events[n], n) for n, old in self._unfolded.items())
        self._unfolded.clear()
        first = self._first_open
        while self._first_open < len(events) and events[self._first_open][0].time <= horizon:
            self._first_open += 1
        self._closed.add(Change((), events[n], n) for n in range(first, self._first_open))
        self._tallies = Tallies.current(
            self._so_far.totals[1], dict.fromkeys(LISTS, ""), self._closed.totals[1]
        )
        judgement = judge(self._tallies, self._rules, self._standing)
        if judgement.is_news:
            status, winners = judgement.status, judgement.winners
            if not judgement.final:
                status, winners = UNDECIDED, []
            self._standing = Decision(status=status, winners=winners, fingerprints={})
        return judgement

    def looks(self, visit: Visit, visitors: int, days: float, growth: float) -> Iterator[Look]:
        """A look whenever the visitors have grown by that share, and one once all has closed."""
        while self.visitors < visitors:
            more = min(max(round(growth * self.visitors), 5), visitors - self.visitors)
            self.receive(visit, more, days * more / visitors)
            yield Look(self.visitors / visitors, self.look())
        self.wait(self._rules.attribution_hours / 24)
        yield Look(1.0, self.look())

    def _record(self, kind, fields):
        number = int(fields["search"])
        self._unfolded.setdefault(number, len(self._events[number]))
        self._events[number].append(_EVENTS[kind](time=self.now, **fields))
