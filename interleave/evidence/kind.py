"""What a kind of evidence provides. Nothing outside its own module branches on the kind."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Protocol

from interleave.evidence.events import Feedback, FollowUp, Search
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Level, Rules
from interleave.statistics.tallies import RATING, Counts, Tallies, versioned

Ballot = Any  # one search's part in a vote
Vote = Any  # what a kind keeps of one voter's ballots: a msgspec struct, or a list of them


class PageScore(NamedTuple):
    counts: Counts  # what the page adds to the tallies, whoever saw it
    ballot: Ballot | None  # later feedback may bring one or change it, never take it back
    margins: dict[str, int]  # per ranker, for the deciding goal: feeds the tallies by query


class Crowd(NamedTuple):
    """Who searched on one pair or, where a page comes from one ranker, on that ranker."""

    searches: int = 0
    voters: int = 0
    spent: int = 0  # searches that came after their voter's last counted one
    crowding: int = 0  # the sum over voters of their searches squared

    @classmethod
    def of(cls, tallies: Tallies, *subject: str) -> "Crowd":
        return cls(*(tallies.count(statistic, *subject) for statistic in cls._fields))


class Voting(Hashable, Protocol):
    """The part of a `Kind` that makes votes of ballots."""

    name: str
    vote: Any

    def cast(self, vote: Vote, order: int, ballot: Ballot, earlier: Ballot | None) -> None: ...

    def count_votes(self, votes: Sequence[Vote]) -> Counts: ...


class Kind(ABC):
    """Its methods are pure functions. The fold adds the difference that each event makes."""

    name: str  # as the key `feedback` gives it
    noun: str  # its feedback, in the plural
    event: type[Feedback]
    interleaves: bool  # whether a page merges several rankers' lists
    counts_wins = True  # whether a vote is a win or a loss, and not an amount
    policies: str  # the package under `policies` that can learn from it
    default_policy: str
    vote: Any  # the type of a vote; called with nothing, it gives an empty one

    @abstractmethod
    def score(self, search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
        """Gets a sound search and its follow-ups in time order, without late or stray ones."""

    @abstractmethod
    def cast(self, vote: Vote, order: int, ballot: Ballot, earlier: Ballot | None) -> None:
        """Puts a search's ballot into its voter's vote, in the place of its `earlier` one.

        Ballots come in any order; `order` is that of their searches.
        """

    @abstractmethod
    def count_votes(self, votes: Sequence[Vote]) -> Counts:
        """What the votes add to the tallies."""

    @abstractmethod
    def compare(
        self, tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str = ""
    ) -> list[Pair]:
        """The evidence on each of `pairs`, whose first name sorts before its second."""

    @abstractmethod
    def largest_crowd(self, tallies: Tallies, pairs: Sequence[Pair]) -> Crowd:
        """For the health checks on users."""

    @abstractmethod
    def judged_by(self, goal: str) -> str:
        """Ends the sentence "The rankers are judged by"."""

    @abstractmethod
    def word_win(self, winner: str, rivals: str, share: str, against: str) -> str:
        """Says that the winner beats `rivals`. It has `share` `against` the closest of them."""

    @abstractmethod
    def example(self, goal: str, scale: Sequence[Level]) -> dict[str, object]:
        """An event that counts, for a newcomer to copy."""

    def count_search(self, search: Search) -> Counts:
        """What follows from a sound search's rankers and segment alone."""
        return {}

    def deciding(self, goal: str) -> set[str]:
        """The feedback that makes votes: actions, and other types of event after a colon."""
        return {goal, f":{goal}", f":{self.event.__struct_config__.tag}"}

    def waits(self, goal: str) -> bool:
        """Whether the goal follows the click, so that only closed windows may judge it.

        Until then, the ranker whose users act sooner would seem the better.
        """
        return goal not in ("click", RATING)

    def meaning(self, rules: Rules) -> object:
        """The rules without which a ranker's tallies cannot be read; part of its fingerprint."""
        return None

    def levels(self, rules: Rules) -> list[Level]:
        """The scale that the report shows."""
        return []

    def figures(self, tallies: Tallies, rules: Rules, ranker: str) -> dict[str, Any]:
        """Fields of its own in the ranker's row of the report."""
        return {}


def counted_name(search: Search, ranker: str) -> str:
    """The ranker's name in the tallies."""
    return versioned(ranker, search.fingerprints.get(ranker, ""))
