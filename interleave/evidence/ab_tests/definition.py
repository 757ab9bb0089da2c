"""An A/B test of one ranker against the control: its split, and when it served."""

from hashlib import blake2b

from msgspec import Struct
from msgspec.structs import replace

from interleave.evidence.events import Control, Decision, Event, Search, Setup
from interleave.statistics.calendar import microseconds


class ABTest(Struct, frozen=True, array_like=True):
    run: int
    number: int  # from 1 in each run
    ranker: str
    control: str
    share: float  # of the users, who get the ranker
    seed: int
    fingerprints: tuple[str, str]  # of the ranker and the control
    window: int  # the run's attribution window
    spans: tuple[tuple[int, int | None], ...]  # in which it served; the last may be open
    ended: str = ""  # the control that ended it, or "setup"
    decisions: tuple[Decision, ...] = ()  # on its result; more may come after its end

    @property
    def standing(self) -> Decision | None:
        return self.decisions[-1] if self.decisions else None

    @property
    def rankers(self) -> list[str]:
        """Sorted, so that nobody can tell a user's arm from the order."""
        return sorted((self.ranker, self.control))

    def arm_of(self, user: str) -> str:
        """The user's ranker, by a hash that no other test and no enrolment shares."""
        key = f"{self.run}/{self.number}/{self.seed}".encode()
        draw = blake2b(user.encode(), key=key, digest_size=8).digest()
        return self.ranker if int.from_bytes(draw) < self.share * 2**64 else self.control

    def fits(self, setup: Setup) -> bool:
        """Whether a server with this setup serves what the test compares."""
        defined = setup.fingerprints.get(self.ranker), setup.fingerprints.get(self.control)
        return (setup.run, setup.control, defined) == (self.run, self.control, self.fingerprints)

    def served(self, search: Search) -> bool:
        return bool(search.arm and (search.run, search.arm.test) == (self.run, self.number))

    def covers(self, time: int) -> bool:
        """Whether what users did then counts. Long after the arms were last apart, it cannot."""
        return any(
            start <= time and (end is None or time <= end + self.window)
            for start, end in self.spans
        )

    def _stopped(self, event: Event, ended: str = "") -> "ABTest":
        *earlier, (start, end) = self.spans
        end = microseconds(event.time) if end is None and event.time else end
        return replace(self, spans=(*earlier, (start, end)), ended=ended)

    def _decided(self, decision: Decision) -> "ABTest":
        if (decision.run, decision.test) != (self.run, self.number):
            return self
        # Every write reads the tests, so the figures stay in the log alone.
        return replace(self, decisions=(*self.decisions, replace(decision, figures={})))

    def _resumed(self, event: Event) -> "ABTest":
        if self.spans[-1][1] is None:
            return self
        return replace(self, spans=(*self.spans, (microseconds(event.time), None)))


Tests = tuple[ABTest, ...]  # oldest first


def tests_after(tests: Tests, event: Event, setup: Setup | None) -> Tests:
    """What a setup, a control or a decision makes of the tests. `setup` is the one in force."""
    if isinstance(event, Decision):
        return tuple(test._decided(event) for test in tests)
    tests = tuple(test if test.ended else _steered(test, event) for test in tests)
    match event, setup:
        case (
            Control(action="confirm", ranker=str(ranker), share=float(share), seed=seed),
            Setup(control=str(control), fingerprints=defined, rules=rules),
        ) if all(test.ended for test in tests):
            number = 1 + sum(each.run == event.run for each in tests)
            marks = defined.get(ranker, ""), defined.get(control, "")
            spans = ((microseconds(event.time), None),)
            new = event.run, number, ranker, control, share
            return *tests, ABTest(*new, seed or 0, marks, rules.window, spans)
    return tests


def _steered(test: ABTest, event: Event) -> ABTest:
    match event:
        case Setup() if event.run >= test.run and not test.fits(event):
            return test._stopped(event, "setup")
        case Control(action="pause"):
            return test._stopped(event)
        case Control(action="resume") if test.spans[-1][1] is not None:
            return test._resumed(event)
        case Control(action="confirm") if (event.ranker, event.share) == (test.ranker, test.share):
            return test._resumed(event)
        case Control(action="confirm" | "resume" | "promote" | "restart"):
            return test._stopped(event, event.action)
    return test
