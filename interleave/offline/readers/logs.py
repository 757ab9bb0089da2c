"""What every format of log provides, and which part of a log to look at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

from interleave.errors import InputError
from interleave.evidence.events import Event, Search
from interleave.offline.database import Database
from interleave.offline.readers.times import to_micros

MAX_SETUPS = 100_000
ORPHAN = "no search has this event's id"
STRANGER = "a result's team is not among its search's rankers"

# Feedback that is no click goes by these goals. No action may start with a colon.
RATED, REWARDED = ":rating", ":reward"

SIDE = "CASE team WHEN a THEN 1 WHEN b THEN -1 ELSE 0 END"


@dataclass(frozen=True)
class Scope:
    experiment: str | None = None
    run: int | None = None
    since: str | date | None = None
    until: str | date | None = None
    segment: str | None = None
    rules: Mapping[str, object] = field(default_factory=dict)  # these replace the logged ones
    as_of: str | date | None = None  # the log holds all feedback up to this time

    def refuse_runs(self) -> None:
        if self.experiment is not None or self.run is not None:
            raise InputError("--experiment and --run are for logs of events, which name them")

    def conditions(self, db: Database) -> list[str]:
        """What a search must satisfy, as SQL."""
        found = []
        if self.since is not None:
            found.append(f"micros >= {to_micros(self.since, '--since')}")
        if self.until is not None:
            found.append(f"micros < {to_micros(self.until, '--until')}")
        if self.segment is not None:
            found.append(f"segment = {db.text(self.segment)}")
        return found


class InterleavedLog(Protocol):
    """Opens the relation `logged`: id, seq, micros, who, query, segment and code of each search.

    Searches with one code share a setup: their rankers, rules and all else but the page itself.
    The methods give SQL, which may use the relations that `tally` opens: `searches` (`logged`
    with `chosen` and `sound`) and `matches` (each code's pairs).
    """

    name: str
    run: int
    setups: dict[int, Search]  # of this run, by code
    steering: Sequence[Event]  # the setups, decisions and clocks of every run, in order
    goals: set[str]  # at least RATED and REWARDED, if the log has such feedback
    other_setups: Mapping[int, Search]  # of other runs, A/B tests and tuning, by code
    tested: Mapping[int, Search]  # those of them that are of this run
    orders: Sequence[str]  # SQL for the versions of orders that it holds

    def duels(self) -> str:
        """Each sound search, once per pair: seq, micros, who, segment, code, pair, coin, shown."""

    def lengths(self) -> str:
        """Each search's `id`, and the `length` of its page."""

    def listings(self, asked: str) -> str:
        """The `turn` and `id` of each row whose search has its `doc`, and if that was `on_show`."""

    def of_people(self, rows: str) -> str:
        """The rows with a person's own id as their `who`, less those of the excluded."""

    def placements(self, events: str = "") -> str:
        """Each feedback event, or each of `events`, beside its search: null for an orphan.

        Of the event: id, goal, doc, score, run, moment, turn. Of the search: seq, code, micros,
        who, sound. Of the result: held, team, points.
        """


def in_time_order(micros: str, seq: str) -> str:
    """One number that orders rows by time, and then by their place in the log."""
    return f"CAST(coalesce({micros}, 0) AS DECIMAL(20)) * 1000000000000000 + {seq}"


def balance(order: str, side: str = SIDE) -> str:
    """Aggregates over a page's results: who has the first credited one, and how many more."""
    return f"""CAST(min(if({side} = 0, NULL, ({order}) * 2 + if({side} > 0, 1, 0))) % 2 * 2 - 1
        AS INT) AS coin, CAST(sum({side}) AS INT) AS shown"""
