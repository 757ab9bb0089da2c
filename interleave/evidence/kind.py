"""What every kind of feedback provides, so that one ledger can keep them all."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from interleave.evidence.events import FollowUp, Search
from interleave.statistics.tallies import Counts, versioned

Subject = tuple[str, str]  # what a vote is about: a pair, (ranker, ""), or ("", "")
EVERY_RANKER: Subject = ("", "")  # for one vote, whichever rankers the voter was served
Ballot = Any  # one page's part in a vote, as JSON values


class PageScore(NamedTuple):
    counts: Counts  # what the page adds to the tallies, whoever saw it
    ballots: dict[Subject, Ballot]  # later feedback may add or change a ballot, never remove it
    margins: dict[str, int]  # per ranker, for the deciding goal: feeds the tallies by query


class Scoring(NamedTuple):
    """Pure functions. The ledger adds the difference that each new event makes to their results.

    `page` gets a sound search and its follow-ups in time order, without late or stray ones.
    `vote` gets a voter's earliest `ballots_per_vote` ballots on a subject, in order, and the
    number that they cast in all.
    """

    page: Callable[[Search, Sequence[FollowUp]], PageScore]
    vote: Callable[[Subject, Sequence[Ballot], int], Counts]
    ballots_per_vote: int


def counted_name(search: Search, ranker: str) -> str:
    """The ranker's name in the tallies."""
    return versioned(ranker, search.fingerprints.get(ranker, ""))
