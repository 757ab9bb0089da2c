"""What the log has said so far about how to serve. Every server reads it with each write."""

from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from interleave.evidence.ab_tests.definition import ABTest, Tests, tests_after
from interleave.evidence.events import Control, Decision, Event, Setup
from interleave.evidence.serving import Serving

MAX_SEGMENTS = 50
OTHER_SEGMENT = "(other)"


class State(Struct, frozen=True, kw_only=True):
    run: int = 1
    setup: Setup | None = None
    paused: bool = False
    promoted: str | None = None
    traffic: tuple[float, float] | None = None  # the share in force, and the config's it replaced
    decisions: tuple[Decision, ...] = ()  # of this run
    overruled: bool = False  # whether someone has ended the promotion that the latest one brought
    tests: Tests = ()  # of every run, as conversions may still come for an earlier one
    freezes: tuple[Control, ...] = ()  # since the last restart; a change of rules keeps them
    revision: int = 0  # goes up with each change to the above

    # What this run has used of its limits:
    segments: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    public_actions: tuple[str, ...] = ()
    orphans: int = 0

    def after(self, event: Event) -> "State":
        """The state that a setup, a control or a decision leads to."""
        tests = tests_after(self.tests, event, self.setup)
        state = replace(self, revision=self.revision + 1, tests=tests)
        if event.run > self.run:
            state = replace(
                state,
                run=event.run,
                decisions=(),
                segments=(),
                actions=(),
                public_actions=(),
                orphans=0,
            )
        match event:
            case Setup():
                return replace(state, setup=event)
            case Decision(test=int()):
                return state
            case Decision():
                return replace(state, decisions=(*state.decisions, event), overruled=False)
            case Control(action="resume") if (self.winner or self.testing) and not self.paused:
                return replace(state, promoted=None, overruled=True)
            case Control(action="pause"):
                return replace(state, paused=True)
            case Control(action="resume" | "promote"):
                return replace(state, paused=False, promoted=event.ranker)
            case Control(action="confirm"):
                return replace(state, paused=False, promoted=None)
            case Control(action="restart"):
                return replace(state, promoted=None, freezes=())
            case Control(action="freeze"):
                return replace(state, freezes=(*state.freezes, event))
            case Control(action="traffic", traffic=float(share), configured=float(configured)):
                return replace(state, traffic=(share, configured))
        return self

    def standing(self, fingerprints: Mapping[str, str]) -> Decision | None:
        """The latest decision, unless a ranker was added or changed since, or a winner left."""
        for decision in self.decisions[-1:]:
            is_among = fingerprints.items() <= decision.fingerprints.items()
            if is_among and fingerprints.keys() >= set(decision.winners):
                return decision
        return None

    def freeze_of(self, setup: Setup) -> Control | None:
        """The control that froze the knobs of the setup's tuned ranker, as it is defined now."""
        ranker = setup.tune.ranker if setup.tune else ""
        for freeze in self.freezes:
            if (freeze.ranker, freeze.fingerprint) == (ranker, setup.fingerprints.get(ranker)):
                return freeze
        return None

    def frozen_knobs(self, setup: Setup) -> dict[str, float] | None:
        if setup.tune and not setup.tune.searches:
            return {name: knob.start for name, knob in setup.tune.knobs.items()}
        freeze = self.freeze_of(setup)
        return freeze.knobs if freeze else None

    @property
    def testing(self) -> ABTest | None:
        """The A/B test under way, though it may be paused."""
        return self.tests[-1] if self.tests and not self.tests[-1].ended else None

    def tests_under(self, setup: Setup) -> Tests:
        """Those of the setup's run. One that the setup would end counts as ended."""
        return tuple(test for test in tests_after(self.tests, setup, None) if test.run == setup.run)

    @property
    def winner(self) -> str | None:
        """The ranker that a final verdict has promoted."""
        setup = self.setup
        if not setup or setup.on_verdict != "promote" or self.overruled or self.testing:
            return None
        decision = self.standing(setup.fingerprints)
        return decision.winners[0] if decision and decision.status == "winner" else None

    def share(self, configured: float) -> float:
        """A share of traffic set by hand holds until the config's own is changed."""
        return self.traffic[0] if self.traffic and self.traffic[1] == configured else configured

    def serving(self, setup: Setup) -> Serving:
        """Whom a server with this setup serves."""
        promoted = self.promoted or self.winner
        # Where the promoted ranker has left the config, everyone gets the control, as in a pause.
        has_left = promoted is not None and promoted not in setup.fingerprints
        promoted = None if has_left else promoted
        share = self.share(1.0 if setup.traffic is None else setup.traffic)
        return Serving(
            self.paused or has_left, promoted, bool(promoted and not self.promoted), share
        )

    def segment_for(self, label: str) -> str:
        """Labels past the limit share one segment, so a site's mistake cannot swell the tallies."""
        if not label or label in self.segments or len(self.segments) < MAX_SEGMENTS:
            return label
        return OTHER_SEGMENT


def tests_in(steering: Iterable[Event], run: int) -> Tests:
    """The run's A/B tests, as the whole log leaves them: the next run may have ended one."""
    tests = reduce(State.after, steering, State()).tests
    return tuple(test for test in tests if test.run == run)


def freeze_in(steering: Iterable[Event], setup: Setup) -> Control | None:
    """The one that holds in the setup's run, which an earlier run may have logged."""
    so_far = (event for event in steering if event.run <= setup.run)
    return reduce(State.after, so_far, State()).freeze_of(setup)


def serving_in(steering: Iterable[Event], setup: Setup | None) -> Serving | None:
    """As the whole log leaves it, since a pause outlasts its run."""
    if setup is None or setup.version < 2:  # such a log holds no controls
        return None
    return reduce(State.after, steering, State()).serving(setup)


@lru_cache(maxsize=64)
def read_state(stored: bytes | None) -> State:
    return msgspec.json.decode(stored, type=State) if stored else State()
