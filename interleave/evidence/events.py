"""The lines of the event log. Each kind of evidence adds its own feedback."""

import re
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta, Struct, field

from interleave.statistics.knobs import MAX_KNOBS, Knob
from interleave.statistics.rules import Rules
from interleave.statistics.slopes import Trial

LOG_VERSION = 2
USER_BYTES = 8  # of a user's digest
MAX_RESULTS = 1000  # of a page, and the deepest position that paging reaches
MAX_VALUE = 1e12  # of a conversion
PURCHASE = "purchase"  # the action of a conversion that names none

SearchId = Annotated[str, Meta(min_length=1, max_length=256)]
Id = Annotated[str, Meta(max_length=2048)]

# What programs write where they have no id, in lower case. 0 is not here, as ids may count from it.
STAND_INS = frozenset(
    {"", "-", "-1", "null", "(null)", "<null>", "\\n", "none", "(none)", "nil", "<nil>"}
    | {"nan", "na", "n/a", "#n/a", "<na>", "undefined", "[object object]", "(not set)"}
    | {"unknown", "anonymous", "anonymoususer", "anon", "guest"}
    | {"00000000-0000-0000-0000-000000000000"}
)


def known_id(given: str | None) -> str | None:
    """The id of a user or search, or None if it only stands in for one."""
    return None if given is None or given.strip(" ").lower() in STAND_INS else given


def user_digest(user: str) -> bytes:
    """Starts the key of everything stored about a user, so that forgetting finds it all."""
    return blake2b(user.encode(), digest_size=USER_BYTES).digest()


Credit = list[list[int]]  # by position and then by sorted ranker, in thousandths of a point


class Event(Struct, tag_field="type", kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    time: datetime | None = None  # the store stamps it
    experiment: str = ""
    run: int = 1  # goes up with each restart


class Arm(Struct, frozen=True, forbid_unknown_fields=True):
    """A user's place in an A/B test."""

    test: int  # its number in the run
    ranker: str


class Search(Event, tag="search", kw_only=True):
    """A page as it was served. It carries all that is needed to score it."""

    id: str
    version: int = 0
    user: str | None = None
    query: str = ""
    segment: str = ""
    method: str = ""
    rankers: list[str]
    docs: list[str]
    teams: list[str | None]
    weights: list[float] | None = None  # per position; without it a click is one point
    credit: Credit | None = None  # in the place of teams and weights, for over two rankers
    coverage: Credit | None = None  # the part of the credit owed to a list's greater length
    coins: list[int] | None = None  # per pair, 1 or -1 for whom the first shuffle favoured
    offset: int = 0
    rankings: dict[str, list[str]] = {}
    chance: float | None = None  # that the policy would pick these rankers
    chances: dict[str, float] = {}  # of every ranker, where a page comes from one
    baseline: float = 0.0  # the policy's guess at the page's feedback, made before it chose
    fingerprints: dict[str, str] = {}
    degraded: list[str] = []  # the rankers that failed; such a page counts for nothing
    short: list[str] = []  # the rankers that ran out while a rival had more for the page
    seed: int | None = None  # of the coins
    milliseconds: dict[str, int] = {}  # that each ranker took to answer, where we asked it
    pinned: dict[int, str] = {}  # by position, also of later pages; they credit nobody
    arm: Arm | None = None  # on a page of an A/B test, which counts for nothing else
    differs: bool = False  # whether the other arm's page would have been another
    trial: Trial | None = None  # on a page that tunes a ranker: `rankers` then names its settings
    repeats: str | None = None  # the search that this one of format 1 only showed again
    rules: Rules = field(default_factory=lambda: Rules())  # so that they are never left out


class Assignment(Event, tag="assignment", kw_only=True):
    """The rankers and coins of a page. Logged by `select`, so that a repeat gets the same."""

    rankers: list[str]
    seed: int | None = None
    chance: float | None = None
    chances: dict[str, float] = {}
    baseline: float = 0.0
    fingerprints: dict[str, str] = {}
    trial: Trial | None = None


class Guardrails(Struct, frozen=True, forbid_unknown_fields=True):
    """A ranker past one of these is suspended."""

    failure_rate: Annotated[float, Meta(gt=0, le=1)] = 0.05
    p95_ms: Annotated[float, Meta(gt=0)] | None = None


class Tune(Struct, frozen=True, forbid_unknown_fields=True):
    """A ranker whose knobs are tuned on so many searches, before it is compared."""

    ranker: str
    knobs: dict[str, Knob]
    searches: Annotated[int, Meta(ge=0)] = 10_000
    settings_per_page: Annotated[int, Meta(ge=2, le=16)] = 4

    def __post_init__(self) -> None:
        if not 1 <= len(self.knobs) <= MAX_KNOBS:
            raise ValueError(f"give 1 to {MAX_KNOBS} knobs, not {len(self.knobs)}")
        for name in self.knobs:
            if not re.fullmatch(r"[\w.-]{1,64}", name):
                raise ValueError(
                    f"a knob's name is up to 64 letters, digits, _, - and dots, not {name!r:.80}"
                )


class Setup(Event, tag="setup", kw_only=True):
    """What the servers run with from here on. Every run begins with one."""

    version: int
    rules: Rules
    method: str
    fingerprints: dict[str, str]  # of every ranker
    rankers_per_page: int | None = None  # without it, what is usual for the method
    control: str | None = None
    policy: str | None = None
    policy_parameters: dict[str, float] = {}
    traffic: float | None = None
    on_verdict: Literal["hold", "promote"] = "hold"
    guardrails: Guardrails = field(default_factory=lambda: Guardrails())
    retention_days: float | None = None
    tune: Tune | None = None
    reason: str = ""  # the change of rules that began the run
    # Per ranker that has one: its fingerprint by the config alone, and a digest of its source.
    sources: dict[str, tuple[str, str]] = {}


class Decision(Event, tag="decision", kw_only=True):
    """A verdict became final or, with the status `undecided`, the last one was withdrawn."""

    status: str
    winners: list[str]
    fingerprints: dict[str, str]  # of the rankers that it was reached among
    suspended: list[str] = []  # those of them that took no part
    test: int | None = None  # the number of the A/B test, if this is its result and no verdict
    figures: dict[str, Any] = {}  # of that test's report at the time


class Clock(Event, tag="clock", kw_only=True):
    """Ends an export, to say that it holds all feedback up to this time."""


class Control(Event, tag="control", kw_only=True):
    """A control that someone used. `trim` opens an export that lacks some of a run's events."""

    action: Literal[
        "pause",
        "resume",
        "promote",
        "confirm",
        "traffic",
        "restart",
        "forget",
        "exclude",
        "trim",
        "freeze",
    ]
    ranker: str | None = None  # the one promoted, to confirm, or frozen
    fingerprint: str | None = None  # of the one frozen
    knobs: dict[str, float] | None = None  # the values that it keeps
    share: float | None = None  # of the users, who get the one to confirm
    seed: int | None = None  # of that split
    user: str | None = None  # the one excluded
    traffic: float | None = None  # the share to enrol
    configured: float | None = None  # the config's share at the time


class Conversion(Event, tag="conversion", kw_only=True):
    """What a user did with a product. It names no search: the fold finds the one that earned it."""

    user: str
    doc: str
    action: str = PURCHASE
    value: float | None = None
    id: str | None = None  # a later one with the same id replaces it
    happened: datetime | None = None  # if that is not when it was logged


class Identity(Event, tag="identity", kw_only=True):
    """Says which customer a visitor is."""

    anonymous: str
    user: str


class FollowUp(Event, kw_only=True):
    """Something that happened to a search afterwards."""

    content: ClassVar[str] = ""  # the field that a later event of the same identity replaces
    needs_token: ClassVar[bool] = False  # whether only the team's own servers may send it

    search: SearchId

    def identity(self) -> tuple[object, ...]:
        """Events of one search with the same identity repeat or replace each other."""
        return type(self), self.result()

    def result(self) -> str | None:
        """The id of the one result that it is about."""
        doc = getattr(self, "doc", None)
        return None if doc is None else str(doc)

    def fault(self, rules: Rules) -> str | None:
        """Why these rules do not allow it."""
        return None


class NextPage(FollowUp, tag="page", kw_only=True):
    """More results of a search. A document keeps the credit of its first appearance."""

    content = "docs"

    offset: int
    docs: list[str]
    teams: list[str | None]
    weights: list[float]
    credit: Credit | None = None
    coverage: Credit | None = None
    short: list[str] = []
    rankings: dict[str, list[str]] = {}  # only if a ranker is short
    pinned: dict[int, str] = {}
    differs: bool = False

    def identity(self) -> tuple[object, ...]:
        return NextPage, self.offset


class Shown(FollowUp, tag="shown", kw_only=True):
    """The results that the site really displayed, for the balance check."""

    docs: Annotated[list[Id | int], Meta(max_length=MAX_RESULTS)]

    def identity(self) -> tuple[object, ...]:
        return Shown, *self.docs


class Feedback(FollowUp, kw_only=True):
    """What a user made of a page or, if it has a `doc`, of one result."""


SearchEvent = Search | FollowUp


def search_id(event: SearchEvent) -> str:
    return event.id if isinstance(event, Search) else event.search


def search_of(events: Sequence[SearchEvent]) -> Search | None:
    """The search among the events that share its id."""
    for event in events:
        if isinstance(event, Search):
            return event
    return None
