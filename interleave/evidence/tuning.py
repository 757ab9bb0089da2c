"""What a page of several settings of one ranker adds to the tallies. No verdict reads any of it."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from interleave.evidence import credit
from interleave.evidence.clicks import Click
from interleave.evidence.events import FollowUp, NextPage, Search
from interleave.evidence.kind import PageScore, counted_name
from interleave.statistics import slopes
from interleave.statistics.calendar import DAY, microseconds
from interleave.statistics.tallies import VOTE_SEARCHES, Counts, Key, add_counts

SEARCHES, ANSWERED, FAILED, EMPTY = "tuned", "tuned_answered", "tuned_failed", "tuned_empty"

_Ballot = tuple[str, int, slopes.Ballot | None]  # with the ranker's counted name and the day
# Under a ranker's name its ballots, and under (name, day) the number of that day's searches.
_Vote = dict[str | tuple[str, int], list[slopes.Ballot] | int]


@lru_cache(maxsize=256)
def setting_names(ranker: str, settings: int) -> list[str]:
    """The names of a page's lists, which sort in this order.

    >>> setting_names("boosted", 2)
    ['boosted#1', 'boosted#2']
    """
    return [f"{ranker}#{number:0{len(str(settings))}}" for number in range(1, settings + 1)]


def searches_tuned(counts: Counts, ranker: str) -> int:
    return counts.get(_key(SEARCHES, ranker), 0)


def score_trial(search: Search, trial: slopes.Trial, follow_ups: Sequence[FollowUp]) -> PageScore:
    """Gets the follow-ups in time order, without late or stray ones."""
    ranker, names = counted_name(search, next(iter(search.fingerprints))), search.rankers
    acted = {
        str(event.doc)
        for event in follow_ups
        if isinstance(event, Click) and event.action == search.rules.goal
    }
    earned = None
    if acted:
        pages: list[credit.Served] = [search, *(e for e in follow_ups if isinstance(e, NextPage))]
        rows = {
            doc: credit.earned_at(page, place, names)
            for page in reversed(pages)
            for place, doc in enumerate(page.docs)
            if doc in acted
        }
        earned = list(map(sum, zip(*rows.values(), strict=True)))
    empty = [name for name, ids in search.rankings.items() if ids == []]
    blank = [name in search.degraded or name in empty for name in names]
    ballot = slopes.ballot(trial, earned, blank)
    happened = {ANSWERED: acted, FAILED: search.degraded, EMPTY: empty}
    counts = {_key(statistic, ranker): 1 for statistic, did in happened.items() if did}
    return PageScore(counts, (ranker, microseconds(search.time) // DAY, ballot), {})


class TuningVotes:
    """A voter has one vote on each definition of the ranker, apart from those on pairs.

    They use up only a few of the tuning's searches a day. So no bot can end it, and yet a site
    with few users gets to its end.
    """

    name = "tuning"
    vote: Any = _Vote

    def cast(self, vote: Any, order: int, ballot: _Ballot, earlier: _Ballot | None) -> None:
        ranker, day, own = ballot
        if earlier is None:
            vote[ranker, day] = min(vote.get((ranker, day), 0) + 1, VOTE_SEARCHES)
        if own:
            slopes.cast(vote.setdefault(ranker, []), order, own, earlier[2] if earlier else None)

    def count_votes(self, votes: Sequence[Any]) -> Counts:
        by_ranker = defaultdict(list)
        counts: Counts = {}
        for vote in votes:
            for key, part in vote.items():
                if isinstance(key, str):
                    by_ranker[key].append(part)
                else:
                    add_counts(counts, {_key(SEARCHES, key[0]): part})
        for ranker, own in by_ranker.items():
            add_counts(counts, slopes.count_votes(own, ranker))
        return counts


TUNING = TuningVotes()


def _key(statistic: str, ranker: str) -> Key:
    return statistic, ranker, "", "", ""
