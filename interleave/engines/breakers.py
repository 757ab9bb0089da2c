"""A circuit breaker for each ranker: it opens when the ranker hangs or keeps failing."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from interleave.engines.forks import renew_now_and_after_forks

FAILURES_IN_A_ROW = 5  # each for another searcher, so that no one's odd queries cut a ranker off
# A ranker hangs once so many calls have waited so many seconds while none was answered.
STUCK = ((3, 0.5), (16, 0.1))
_SLOWDOWN = 4  # ... and this many times as long as it usually takes
LATE = 1.0  # seconds; an answer that also took ten times the usual shows no recovery
_FIRST_PAUSE = 0.125  # seconds between probes; it doubles with each

_log = logging.getLogger("interleave")


@dataclass
class Outage:
    """The time for which one ranker is cut off."""

    reason: str
    hangs: bool  # whether asking it would keep a searcher waiting
    began: datetime | None = None  # by the experiment's clock
    searches: int = 0  # that the experiment has had since
    next_turn: int = 1  # the search at which the policy may pick it again
    turns: int = 0  # that it was picked for, and whose failure is yet to be logged
    is_on_trial: bool = False  # whether a search that picked it is about to probe it
    probed: float = field(default_factory=time.monotonic)
    pause: float = 0.0

    def is_probe_due(self) -> bool:
        return time.monotonic() >= self.probed + self.pause

    def take_probe(self, longest_pause: float) -> bool:
        if is_due := self.is_probe_due():
            self.probed = time.monotonic()
            self.pause = min(max(2 * self.pause, _FIRST_PAUSE), longest_pause)
        return is_due


class Breakers:
    """Is told of every call to an experiment's rankers. Times are by time.monotonic.

    It takes no lock: a race can only move a cut-off or a return by one call.
    """

    def __init__(self, least_stuck: float = 0.0, is_awaited: bool = False) -> None:
        """No call counts as stuck before `least_stuck` seconds."""
        self.is_awaited = is_awaited  # so that waiting uses up none of a server's few threads
        self.tuned: Mapping[str, str] = {}  # by a setting's name, the ranker that it is of
        self._least_stuck = least_stuck
        self._outages: dict[str, Outage] = {}
        self._failed: dict[str, set[str]] = {}  # the searchers, since the ranker last answered
        self._usual: dict[str, float] = {}  # seconds, of the rankers that have ever answered
        self._slowed: dict[str, float] = {}
        renew_now_and_after_forks(self)

    def renew(self) -> None:
        # The starts of the calls that searchers wait for, made since the ranker last answered.
        self._waiting: dict[str, list[float]] = {}

    def outages(self) -> dict[str, Outage]:
        """The rankers that are cut off now."""
        for name, waiting in self._waiting.copy().items() if self._waiting else ():
            if len(waiting) >= STUCK[0][0] and name not in self._outages:
                starts, now = waiting.copy(), time.monotonic()
                least = max(self.patience(name), self._least_stuck)
                if any(len(starts) >= n and now - starts[0] > max(s, least) for n, s in STUCK):
                    self._cut_off(name, "its calls are stuck", hangs=True)
        return self._outages.copy()

    def patience(self, name: str) -> float:
        """The seconds up to which a wait for this ranker is nothing unusual."""
        return _SLOWDOWN * self._usual.get(self.tuned.get(name, name), 0.0)

    def waiting(self, name: str) -> int:
        return len(self._waiting.get(name, ()))

    def asked(self, name: str, started: float) -> None:
        self._waiting.setdefault(self.tuned.get(name, name), []).append(started)

    def left(self, name: str, started: float) -> None:
        """The searcher waits no longer."""
        if waiting := self._waiting.get(self.tuned.get(name, name)):
            with suppress(ValueError):
                waiting.remove(started)

    def answered(self, name: str, started: float = 0.0, seconds: float = 0.0) -> None:
        name = self.tuned.get(name, name)
        usual = self._usual.get(name, seconds)
        if seconds > LATE and seconds > 10 * usual:
            # A ranker may stay slower for good, but the calls of one stall count once.
            if started > self._slowed.get(name, 0.0):
                self._usual[name], self._slowed[name] = 2 * usual + 0.02, time.monotonic()
            self._note_failure(name, started, hangs=True)
            return
        self._usual[name] = usual + (seconds - usual) / 8
        self._waiting.pop(name, None)
        if self._failed:
            self._failed.pop(name, None)
        if self._outages.pop(name, None) is not None:
            _log.warning("ranker %r answers again, and is let back", name)

    def failed(
        self,
        name: str,
        searcher: str,
        reason: str,
        is_outage: bool,
        seconds: float = 0.0,
        hangs: bool = False,
    ) -> None:
        """A ranker that is there but has never answered is broken, which the guardrails see to."""
        hangs = hangs or seconds > STUCK[0][1]
        if name in self.tuned and not (is_outage or hangs):
            return  # the fault may be that setting's alone, and the tuner moves away from it
        name = self.tuned.get(name, name)
        if name in self._outages:
            self._note_failure(name, time.monotonic() - seconds, hangs)
        elif is_outage or hangs or name in self._usual:
            searchers = self._failed.setdefault(name, set())
            searchers.add(searcher)
            if len(searchers) >= FAILURES_IN_A_ROW:
                self._cut_off(name, reason, hangs)

    def _note_failure(self, name: str, started: float, hangs: bool) -> None:
        if outage := self._outages.get(name):
            outage.hangs = hangs
            if hangs and started >= outage.probed:  # the pause runs from the end of a probe
                outage.probed = time.monotonic()

    def _cut_off(self, name: str, reason: str, hangs: bool) -> None:
        outage = Outage(reason, hangs)
        if self._outages.setdefault(name, outage) is outage:
            _log.warning("ranker %r is cut off until it answers again: %s", name, reason)
