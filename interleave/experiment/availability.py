"""Which rankers a search may wait for: none that is cut off, and no rival that has too many."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import datetime, timedelta

from interleave.engines.base import Fetched, Rankers, Request
from interleave.engines.breakers import Breakers, Outage
from interleave.engines.forks import renew_now_and_after_forks

MAX_WAITING = 32  # searches, on the rivals of one experiment
LAST_RESORTS = 8  # searches that may wait for a ranker that is cut off, when no other answers
# An outage is brief up to either of these. Then every page that wants the ranker logs a failure.
BRIEF, BRIEF_SEARCHES = timedelta(minutes=1), 10_000
_MOST_PASSED = 500  # searches between two turns of a ranker that is cut off
_PROBE_PAUSE = 1.0  # seconds at most, in the background
_TRIAL_PAUSE = 4.0  # the same, where a searcher has to wait for the probe
CUT_OFF = "not asked, as it is cut off: "


class BusyError(Exception):
    """Too many searches are waiting for the rivals."""


class OutageError(Exception):
    """Rankers that the page needs are cut off or suspended."""


class Availability:
    """The policy picks among the rankers that are not cut off.

    One that is gets a turn at ever longer intervals, and only the failures of those turns are
    logged. So a brief outage shows in the report, but weighs too little to pass a guardrail.
    """

    def __init__(
        self,
        source: Rankers | None,
        names: Collection[str],
        clock: Callable[[], datetime],
        tuned: Mapping[str, str] = {},
    ) -> None:
        """`tuned` gives the ranker for the name of each setting."""
        self.breakers = source.breakers if source else Breakers()
        self.breakers.tuned = tuned
        self._source = source
        self._heard = frozenset(() if source else (*names, *tuned))
        self._probe = source.probe if source else None
        self._clock = clock
        renew_now_and_after_forks(self)

    def renew(self) -> None:
        self._waiting: set[object] = set()

    def passed_over(self) -> Collection[str]:
        """The rankers that the next search must do without."""
        outages = self.breakers.outages()
        return outages and [name for name, each in outages.items() if not self._has_turn(each)]

    def picked(self, names: Collection[str]) -> None:
        for name, outage in self.breakers.outages().items():
            if name in names:
                outage.turns += 1
                outage.next_turn = outage.searches + min(outage.searches, _MOST_PASSED)
                if not self._probe and outage.take_probe(_TRIAL_PAUSE):
                    outage.is_on_trial = True

    def is_excused(self, failed: Collection[str]) -> bool:
        """Whether a page that these rankers failed stays out of the log."""
        outages = [each for name, each in self.breakers.outages().items() if name in failed]
        with_turn = [outage for outage in outages if outage.turns > 0]
        for outage in with_turn:
            outage.turns -= 1
        return bool(outages and not with_turn)

    def hear(self, given: Fetched, searcher: str) -> None:
        """Learns from the lists that a caller fetched, where we never ask the rankers."""
        for name in given.rankings:
            if name in self._heard:
                self.breakers.answered(name)
        for name, reason in given.failures.items():
            if name in self._heard:
                self.breakers.failed(name, searcher, reason, is_outage=False)

    def fetch(self, request: Request, names: Sequence[str], may_shed: bool) -> Fetched:
        refused: dict[str, str] = {}
        for name, outage in self.breakers.outages().items():
            if self._probe and outage.take_probe(_PROBE_PAUSE):
                self._probe(request, name)
            own = [each for each in names if request.ranker_of(each) == name]
            if own and not self._may_try(outage):
                refused |= dict.fromkeys(own, CUT_OFF + outage.reason)
        asked = [name for name in names if name not in refused] if refused else names
        try:
            if may_shed and not self.breakers.is_awaited:
                self._waiting.add(id(request))
                if len(self._waiting) > MAX_WAITING:
                    raise BusyError
            fetched = self._source.fetch(request, asked) if self._source and asked else Fetched()
        finally:
            self._waiting.discard(id(request))
        fetched.failures |= refused
        return fetched

    def insist(self, request: Request, name: str) -> Fetched:
        """Asks a ranker although it is cut off, as the searcher would otherwise get nothing."""
        if self._source and self.breakers.waiting(name) < LAST_RESORTS:
            return self._source.fetch(request, [name])
        return Fetched()

    def _has_turn(self, outage: Outage) -> bool:
        now = self._clock()
        outage.began = outage.began or now
        outage.searches += 1
        is_long = now - outage.began > BRIEF or outage.searches > BRIEF_SEARCHES
        needs_a_page = not self._probe and outage.is_probe_due()
        return is_long or needs_a_page or outage.searches >= outage.next_turn

    def _may_try(self, outage: Outage) -> bool:
        """A function runs in its caller's thread, so only a search can probe it."""
        if self._probe:
            return False
        is_on_trial, outage.is_on_trial = outage.is_on_trial, False
        return is_on_trial or not outage.hangs or outage.take_probe(_TRIAL_PAUSE)
