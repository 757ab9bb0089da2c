"""What an experiment asks of a search engine."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from interleave.engines.breakers import Breakers
from interleave.errors import UnavailableError


class Setting(NamedTuple):
    """A tuned ranker with a value for each of its knobs."""

    ranker: str
    knobs: Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Request:
    """What a ranker is asked. It answers with its best `k` results, from the top."""

    query: str
    user: str | None = None
    k: int = 10
    params: Mapping[str, Any] = field(default_factory=dict)
    sort: Any = None
    context: Mapping[str, Any] = field(default_factory=dict)  # may differ between repeats
    knobs: Mapping[str, float] = field(default_factory=dict)  # if the ranker is tuned
    # Only for `Rankers.fetch`, by the name of a list. Any other name is a ranker without knobs.
    settings: Mapping[str, Setting] = field(default_factory=dict, repr=False)

    def ranker_of(self, name: str) -> str:
        return self.settings[name].ranker if name in self.settings else name

    def put_to(self, name: str) -> tuple[str, "Request"]:
        """The ranker behind a list, and the request as that one gets it."""
        if not self.settings:
            return name, self
        ranker, knobs = self.settings.get(name, (name, {}))
        asked = self.query, self.user, self.k, self.params, self.sort, self.context
        return ranker, Request(*asked, dict(knobs))


@dataclass(slots=True)
class Fetched:
    rankings: dict[str, list[Any]] = field(default_factory=dict)  # ids, per ranker that answered
    failures: dict[str, str] = field(default_factory=dict)  # the reason, free of secrets
    fields: dict[str, dict[str, Any]] = field(default_factory=dict)  # per id; they show no team
    total: int = 0  # the largest among the rankers asked for
    aggregations: dict[str, Any] = field(default_factory=dict)  # the control's, as a rule
    milliseconds: dict[str, int] = field(default_factory=dict)  # per ranker that answered


def milliseconds_since(started: float) -> int:
    """`started` is by time.monotonic."""
    return round((time.monotonic() - started) * 1000)


class Failure(Exception):
    """Why a ranker has no list, in words that are safe to log."""

    def __init__(self, reason: str, status: int | None = None, is_outage: bool = False) -> None:
        super().__init__(reason)
        self.status = status
        self.is_outage = is_outage or status in (429, 502, 503, 504)  # whatever the search


class UnreadableIndexError(UnavailableError):
    """The server is of the kind that was named, but cannot search this index."""


class Rankers(Protocol):
    """The rankers of one experiment. Safe to call from many threads."""

    # `fetch` tells them how each call went, but asks a ranker whether or not it is cut off.
    breakers: Breakers

    @property
    def probe(self) -> Callable[[Request, str], None] | None:
        """Asks one ranker in the background, for its breaker's sake. None if that cannot be."""

    @property
    def fingerprints(self) -> Mapping[str, str]:
        """Per ranker, a short digest of all that decides its order; no secret, no address."""

    def sources(self) -> Mapping[str, str]:
        """Per ranker, a short digest of what decides its order but is not in its fingerprint:
        an HTTP ranker's scheme, host and port, or a stored template as the server has it now.

        A ranker is left out if it has none, or if that cannot be learnt within the engine's
        timeout. It never raises.
        """

    def fetch(self, request: Request, names: Sequence[str]) -> Fetched:
        """Asks the named rankers or settings together, within the engine's deadline.

        A ranker that errs, times out or answers in part goes into `failures`. Only a request
        that is itself at fault raises, with InputError.
        """


class Engine(Protocol):
    """One catalogue or cluster, shared by the experiments that name it."""

    def rankers(self, table: Mapping[str, Any], where: str, control: str | None) -> Rankers:
        """An experiment's rankers, from its keys `rankers`, `filter` and `aggs`.

        `where` is the table's dotted path, for messages. With no `control`, the first ranker is.
        """

    def sample(self, count: int) -> list[dict[str, Any]]:
        """The fields of some documents, or none if the engine cannot list any.

        Raises UnavailableError if the engine fails.
        """

    def close(self) -> None: ...
