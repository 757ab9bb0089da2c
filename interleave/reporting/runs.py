"""The record of a run: its rules, its decisions and who was promoted when."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from interleave.evidence.events import Control, Decision, Event, Setup
from interleave.evidence.registry import kind_of
from interleave.reporting.confirmation import Confirmation
from interleave.reporting.decisions import DecisionRow, iso
from interleave.reporting.sentences import counted, listed
from interleave.reporting.terminal import printable
from interleave.statistics.rules import Rules


class PromotionRow(Struct):
    ranker: str
    time: str | None
    until: str | None  # None while it lasts, which may be beyond its run
    automatic: bool  # whether a final verdict made it, and not a person


class Entry(Struct, frozen=True):
    time: str | None
    type: str  # `setup`, `decision`, or the action of a control
    text: str


class RunRecord(Struct, kw_only=True):
    """Rules, method, rankers and control are those that the run had last."""

    run: int
    started: str | None = None
    ended: str | None = None
    reason: str = ""  # the change of rules that began it
    rules: Rules | None = None  # None for a run of format 1 that had no search
    method: str | None = None
    rankers: list[str] = []
    control: str | None = None
    searches: int = 0
    decisions: list[DecisionRow] = []
    confirmations: list[Confirmation] = []
    promotions: list[PromotionRow] = []
    timeline: list[Entry] = []

    def __str__(self) -> str:
        lines = [f"Run {self.run}, {self.span}: {counted(self.searches, 'search', 'searches')}"]
        if self.rules:
            settings = ", ".join(f"{key} = {value}" for key, value in self.settings.items())
            lines += [f"  Rankers: {', '.join(self.rankers)}", f"  Rules: {settings}"]
        lines += [f"  {minute(entry.time)}  {entry.text}" for entry in self.timeline]
        lines += [f"  A/B test {each.number}: {each.text}" for each in self.confirmations]
        return "\n".join(map(printable, lines))

    @property
    def span(self) -> str:
        if self.started is None:
            return "no start on record" if self.ended else "not yet begun"
        begin = minute(self.started)
        return f"{begin} to {minute(self.ended)}" if self.ended else f"since {begin}"

    @property
    def settings(self) -> dict[str, object]:
        """The rules to show. Those of the other kinds of feedback would only confuse."""
        if self.rules is None:
            return {}
        usual = asdict(Rules())
        shown = {
            key: value
            for key, value in asdict(self.rules).items()
            if value != usual[key] or not isinstance(value, tuple)
        }
        return shown | ({"method": self.method} if kind_of(self.rules.feedback).interleaves else {})


def minute(time: str | None) -> str:
    return f"{datetime.fromisoformat(time):%Y-%m-%d %H:%M} UTC" if time else ""


def end_of(run: int, steering: Iterable[Event]) -> str | None:
    """When the next run began."""
    later = (
        event.time for event in steering if isinstance(event, Setup | Control) and event.run > run
    )
    return iso(min(filter(None, later), default=None))


def word_decision(decision: Decision) -> str:
    if decision.test:
        fate = "became final" if decision.winners else "was withdrawn"
        return f"The result of A/B test {decision.test} {fate}. {decision.figures['text']}"
    if not decision.winners:
        return "The final verdict was withdrawn."
    return {
        "winner": "The verdict became final: {} won.",
        "equivalent": "The verdict became final: {} do not differ enough to matter.",
        "cycle": "The verdict became final: no ranker beats all the others; {} lost to the fewest.",
    }[decision.status].format(listed(decision.winners))


def word_control(control: Control) -> str:
    """Empty for one that changes nothing of how the experiment serves."""
    knobs = ", ".join(f"{name} = {value:g}" for name, value in (control.knobs or {}).items())
    return {
        "pause": "The experiment was paused.",
        "resume": "The experiment was resumed.",
        "promote": f"{control.ranker} was promoted by hand.",
        "confirm": f"{control.ranker} went into an A/B test on {control.share or 0:.0%} of users.",
        "traffic": f"The share of users enrolled was set to {100 * (control.traffic or 0):g}%.",
        "freeze": f"The knobs of {control.ranker} were frozen: {knobs}.",
        "restart": "The experiment was restarted.",
    }.get(control.action, "")


def word_setup(setup: Setup, earlier: Setup | None) -> str:
    """What it changed, if anything."""
    if earlier is None or earlier.run != setup.run:
        because = f", because {setup.reason}" if setup.reason else ""
        # Format 1 names a ranker only from its first page on.
        among = f" with {listed(sorted(setup.fingerprints))}" if setup.version > 1 else ""
        return f"The run began{among}{because}."
    old, new = earlier.fingerprints, setup.fingerprints
    changes = [
        _happened([name for name in new if old.get(name, new[name]) != new[name]], "redefined"),
        _happened([name for name in old if name not in new], "removed"),
    ]
    before, after = asdict(earlier.rules), asdict(setup.rules)
    if earlier.version > 1:  # format 1 kept no more than the rules and the rankers that served
        changes.append(_happened([name for name in new if name not in old], "added"))
        before, after = before | _serving(earlier), after | _serving(setup)
    changes += [
        f"`{key}` changed from {before[key]!r} to {value!r}."
        for key, value in after.items()
        if value != before[key]
    ]
    return " ".join(filter(None, changes))


def _happened(rankers: Sequence[str], verb: str) -> str:
    return f"{listed(rankers)} {'were' if rankers[1:] else 'was'} {verb}." if rankers else ""


def _serving(setup: Setup) -> dict[str, object]:
    keys = "control", "policy", "policy_parameters", "rankers_per_page", "traffic", "on_verdict"
    return {key: getattr(setup, key) for key in (*keys, "retention_days")} | asdict(
        setup.guardrails
    )
