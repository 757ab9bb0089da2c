"""Draws what is left to chance: search ids, enrolment, rankers and coins."""

import os
import re
import threading
import time
from collections.abc import Collection
from functools import lru_cache
from hashlib import blake2b
from itertools import count

from interleave.evidence.events import Assignment, Setup
from interleave.evidence.guardrails import find_breaches, without_suspended
from interleave.evidence.registry import kind_of
from interleave.experiment.settings import WIDE_POLICIES
from interleave.merging.methods import page_width
from interleave.policies.base import Choice, PolicySetup
from interleave.policies.fallback import FallbackPolicy
from interleave.statistics.tallies import Tallies
from interleave.stores.checkpoints import Checkpoint

STILL_COMPARED = 0.07  # so that a reversal shows; 5% is promised, whatever the luck

_UNLOGGED = re.compile(r"u(\d{1,3})-[0-9a-f]{24}")


class _Stream:
    """Random bytes from a keyed hash: os.urandom would hand the GIL away on every request."""

    def __init__(self, seed: str | None) -> None:
        self._seed = seed
        self._maker = os.getpid()
        self._start()

    def _start(self) -> None:
        self._process = os.getpid()
        # Forked workers must not all toss the same coins.
        seeded = self._seed is not None and self._process == self._maker
        self._key = blake2b(str(self._seed).encode()).digest() if seeded else os.urandom(32)
        self._counter = count()

    def take(self, size: int) -> bytes:
        if self._process != os.getpid():
            self._start()
        return blake2b(b"%d" % next(self._counter), key=self._key, digest_size=size).digest()


class Assigner:
    def __init__(self, name: str, configured: Setup) -> None:
        self._name = name
        self._rankers = rankers = tuple(sorted(configured.fingerprints))
        self._configured = configured
        self._interleaves = kind_of(configured.rules.feedback).interleaves
        self._ids = _Stream(None)
        self._draws = _Stream(None)
        self._turn = threading.Lock()
        self._checkpoint: Checkpoint | None = None
        self._setup: Setup | None = None
        self._tallies = Tallies(rankers)
        # These policies never serve one ranker alone, so between two they have nothing to choose.
        self._always_duels = self._interleaves and configured.policy in WIDE_POLICIES
        self._policy_among = lru_cache(maxsize=256)(self._new_policy)
        # A bad policy or parameter is refused at once, even while one ranker needs none.
        self._policy_among(rankers if len(rankers) > 1 else ("", *rankers), 2)

    def reseed(self, seed: int, events: int) -> None:
        """A process that reopens a store with the same seed must not repeat its coins."""
        self._draws = _Stream(f"{seed}/{events}")

    def search_id(self) -> str:
        """The time keeps new ids together in the store's index; 96 random bits defy guessing."""
        return f"{time.time_ns() // 1_000_000:011x}{self._ids.take(12).hex()}"

    def unlogged_id(self, ranker: str) -> str:
        """The id of a page outside the experiment. It names the ranker, for the next page."""
        return f"u{self._rankers.index(ranker)}-{self._ids.take(12).hex()}"

    def unlogged_ranker(self, search: str) -> str | None:
        match = _UNLOGGED.fullmatch(search)
        return self._rankers[int(match[1]) % len(self._rankers)] if match else None

    def enrols(self, user: object, share: float) -> bool:
        """A user who is in stays in when the share grows."""
        if share >= 1:
            return True
        if user is None:
            draw = self._draws.take(8)
        else:
            draw = blake2b(f"{self._name}\n{user}".encode(), digest_size=8).digest()
        return int.from_bytes(draw) < share * 2**64

    def still_compares(self, request: bytes | None) -> bool:
        """Whether a search stays in the experiment after a verdict has promoted its winner."""
        # An even draw of one ranker may fall on the winner too.
        return self.enrols(request, STILL_COMPARED if self._interleaves else 2 * STILL_COMPARED)

    def coins(self) -> int:
        return int.from_bytes(self._draws.take(6))  # small enough for any JSON reader

    def suspended(self, setup: Setup, recent: Checkpoint) -> tuple[str, ...]:
        if recent is not self._checkpoint or setup is not self._setup:
            with self._turn:
                self._follow(setup, recent)
        return self._tallies.suspended

    def assign(
        self,
        among: Collection[str],
        segment: str,
        setup: Setup,
        recent: Checkpoint,
        must_compare: bool,
    ) -> Assignment:
        choice = Choice(tuple(among), None)
        if len(among) == 2 and self._always_duels:
            choice = Choice(tuple(sorted(among)), 1.0)
        elif len(among) > 1:
            seed = int.from_bytes(self._draws.take(8))
            with self._turn:
                self._follow(setup, recent)
                width = page_width(setup.method, len(among), setup.rankers_per_page)
                policy = self._policy_among(tuple(sorted(among)), width)
                choice = policy.choose(self._tallies, seed, segment, must_compare)
        named = choice.chances or choice.rankers
        return Assignment(
            run=setup.run,
            rankers=list(choice.rankers),
            seed=self.coins(),
            chance=choice.chance,
            chances=dict(choice.chances),
            baseline=choice.baseline,
            fingerprints={name: mark for name in named if (mark := setup.fingerprints[name])},
        )

    def _follow(self, setup: Setup, recent: Checkpoint) -> None:
        if recent is not self._checkpoint or setup is not self._setup:
            own = recent if recent.run == setup.run else Checkpoint(setup.run)
            tallies = own.tallies(setup.fingerprints)
            breaches = find_breaches(tallies, setup.guardrails, setup.control)
            self._tallies = without_suspended(tallies, breaches)
            self._checkpoint, self._setup = recent, setup

    def _new_policy(self, among: tuple[str, ...], width: int) -> FallbackPolicy:
        own = self._configured
        setup = PolicySetup(among, own.rules, width, own.policy_parameters)
        return FallbackPolicy(own.policy, setup)
