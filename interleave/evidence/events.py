"""The lines of the event log."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from interleave.statistics.rules import Action, Level, Rules

LOG_VERSION = 1
MAX_RESULTS = 1000  # of a page, and the deepest position that paging reaches

SearchId = Annotated[str, Meta(min_length=1, max_length=256)]
Id = Annotated[str, Meta(max_length=2048)]


class Event(Struct, tag_field="type", kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    time: datetime | None = None  # the store stamps it
    experiment: str = ""
    run: int = 1  # goes up with each restart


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
    offset: int = 0
    rankings: dict[str, list[str]] = {}
    chance: float | None = None  # that the policy would pick these rankers
    chances: dict[str, float] = {}  # of every ranker, where a page comes from one
    baseline: float = 0.0  # the policy's guess at the page's feedback, made before it chose
    fingerprints: dict[str, str] = {}
    degraded: list[str] = []  # the rankers that failed; such a page counts for nothing
    short: list[str] = []  # the rankers that ran out while a rival had more for the page
    seed: int | None = None  # of the coins
    rules: Rules = Rules()


class FollowUp(Event, kw_only=True):
    """Something that happened to a search afterwards."""

    search: SearchId


class NextPage(FollowUp, tag="page", kw_only=True):
    """More results of a search. A document keeps the credit of its first appearance."""

    offset: int
    docs: list[str]
    teams: list[str | None]
    weights: list[float]


class Click(FollowUp, tag="click", kw_only=True):
    doc: Id | int
    action: Action = "click"


class Rating(FollowUp, tag="rating", kw_only=True):
    """A score for one result or, without `doc`, for the page."""

    score: Level
    doc: Id | int | None = None


class Reward(FollowUp, tag="reward", kw_only=True):
    value: float


class Shown(FollowUp, tag="shown", kw_only=True):
    """The results that the site really displayed, for the balance check."""

    docs: Annotated[list[Id | int], Meta(max_length=MAX_RESULTS)]


Opinion = Click | Rating | Reward
Feedback = Opinion | Shown
LogEvent = Search | NextPage | Feedback
