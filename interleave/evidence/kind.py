"""What a kind of evidence provides. Nothing outside its own module branches on the kind."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from interleave.evidence.events import Feedback, FollowUp, Search
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Level, Rules
from interleave.statistics.tallies import Counts, Tallies, versioned

Subject = tuple[str, str]  # what a vote is about: a pair, (ranker, ""), or ("", "")
EVERY_RANKER: Subject = ("", "")  # for one vote, whichever rankers the voter was served
Ballot = Any  # one page's part in a vote, as JSON values


class PageScore(NamedTuple):
    counts: Counts  # what the page adds to the tallies, whoever saw it
    ballots: dict[Subject, Ballot]  # later feedback may add or change a ballot, never remove it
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


class Kind(ABC):
    """Its methods are pure functions. The fold adds the difference that each event makes."""

    name: str  # as the key `feedback` gives it
    noun: str  # its feedback, in the plural
    event: type[Feedback]
    interleaves: bool  # whether a page merges several rankers' lists
    counts_wins = True  # whether a vote is a win or a loss, and not an amount
    policies: str  # the package under `policies` that can learn from it
    default_policy: str
    ballots_per_vote: int

    @abstractmethod
    def score(self, search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
        """Gets a sound search and its follow-ups in time order, without late or stray ones."""

    @abstractmethod
    def count_vote(self, subject: Subject, ballots: Sequence[Ballot], cast: int) -> Counts:
        """Gets a voter's earliest ballots on a subject, and the number that they cast in all."""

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
