"""Turns events into changes of the tallies, whatever their order.

When a search gains an event it is scored as it was and as it is, and the difference is added: so
late, repeated and orphaned feedback need no special cases.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any, NamedTuple

from interleave.evidence.events import (
    Event,
    Feedback,
    FollowUp,
    Search,
    SearchEvent,
    search_id,
    search_of,
)
from interleave.evidence.kind import PageScore, Subject
from interleave.evidence.registry import kind_of
from interleave.evidence.scoring import score_search
from interleave.statistics.tallies import QUERY_LENGTH, Counts, Tallies

USER_BYTES = 8
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NOTHING = PageScore({}, {}, {})

Vote = list[Any]  # [ballots cast, the orders of the earliest ones, those ballots]


class Change(NamedTuple):
    """The events of one search id, in time order, without and with the newest ones."""

    before: Sequence[SearchEvent]
    after: Sequence[SearchEvent]
    order: int | None = None  # among searches; by default the time, which a store keeps unique


class Fold:
    """Collects what some new events change: tallies per run, votes, and tallies by query."""

    def __init__(self) -> None:
        self.counts: dict[int, Counts] = defaultdict(dict)
        self.votes: dict[bytes, Vote] = {}
        # (run, ranker, goal, query) -> [searches, margin]
        self.queries: dict[tuple[int, str, str, str], list[int]] = defaultdict(lambda: [0, 0])

    def add(
        self,
        changes: Iterable[Change],
        stored_votes: Callable[[set[bytes]], Mapping[bytes, Vote]] = lambda _: {},
    ) -> None:
        casts = [cast for change in changes for cast in self._add_page(change)]
        self.votes.update(stored_votes({cast[0] for cast in casts} - self.votes.keys()))
        for cast in casts:
            self._add_ballot(*cast)

    def add_queries(self, search: Search, margins: Mapping[str, int], sign: int) -> None:
        for ranker, margin in margins.items():
            if margin and search.query:
                key = search.run, ranker, search.rules.goal, search.query[:QUERY_LENGTH]
                self.queries[key][0] += sign
                self.queries[key][1] += sign * margin

    def _add_page(self, change: Change) -> list[tuple[bytes, Search, Subject, int, Any, bool]]:
        """Adds all that does not depend on the voter, and returns the ballots that do."""
        old = self._add_score(change.before, -1) if change.before else _NOTHING
        new = self._add_score(change.after, 1)
        search = search_of(change.after)
        if search is None:
            return []
        vote, counts = kind_of(search.rules.feedback).count_vote, self.counts[search.run]
        casts = []
        for subject, ballot in new.ballots.items():
            is_new = subject not in old.ballots
            if not is_new and old.ballots[subject] == ballot:
                continue
            if search.user is not None:
                order = microseconds(search.time) if change.order is None else change.order
                casts.append((_vote_key(search, subject), search, subject, order, ballot, is_new))
                continue
            if not is_new:
                _add(counts, vote(subject, [old.ballots[subject]], 1), -1)
            _add(counts, vote(subject, [ballot], 1), 1)
        return casts

    def _add_score(self, events: Sequence[SearchEvent], sign: int) -> PageScore:
        search = search_of(events)
        follow_ups = [event for event in events if isinstance(event, FollowUp)]
        if search is None:
            runs = {
                event.identity(): event.run for event in follow_ups if isinstance(event, Feedback)
            }
            for run in runs.values():
                _add(self.counts[run], {("orphans", "", "", "", ""): 1}, sign)
            return _NOTHING
        score = score_search(search, follow_ups)
        _add(self.counts[search.run], score.counts, sign)
        self.add_queries(search, score.margins, sign)
        return score

    def _add_ballot(
        self, key: bytes, search: Search, subject: Subject, order: int, ballot: Any, is_new: bool
    ) -> None:
        rule, counts = kind_of(search.rules.feedback), self.counts[search.run]
        cast, orders, ballots = self.votes.get(key) or [0, [], []]
        if cast:
            _add(counts, rule.count_vote(subject, ballots, cast), -1)
        place = bisect_left(orders, order)
        if is_new:
            cast += 1
            orders.insert(place, order)
            ballots.insert(place, ballot)
            del orders[rule.ballots_per_vote :], ballots[rule.ballots_per_vote :]
        elif order in orders:
            ballots[place] = ballot
        _add(counts, rule.count_vote(subject, ballots, cast), 1)
        self.votes[key] = [cast, orders, ballots]


def tally_log(log: Iterable[Event]) -> Tallies:
    """The tallies of one experiment's log: its latest run, and each ranker as last defined."""
    by_search: dict[str, list[SearchEvent]] = defaultdict(list)
    searches = []
    events = [event for event in log if isinstance(event, Search | FollowUp)]
    for event in sorted(events, key=lambda event: microseconds(event.time)):
        by_search[search_id(event)].append(event)
        if isinstance(event, Search):
            searches.append(event)
    orders = {search.id: order for order, search in reversed(list(enumerate(searches)))}
    fold = Fold()
    fold.add(Change((), own, orders.get(name)) for name, own in by_search.items())
    run = max((search.run for search in searches), default=1)
    searches = [search for search in searches if search.run == run]
    fingerprints = {
        name: search.fingerprints.get(name, "") for search in searches for name in search.rankers
    }
    span = [search.time for search in searches[:1] + searches[-1:]]
    return Tallies.current(fold.counts[run], fingerprints, *span)


def user_digest(user: str) -> bytes:
    """Starts the key of everything stored about a user, so that forgetting finds it all."""
    return blake2b(user.encode(), digest_size=USER_BYTES).digest()


def _vote_key(search: Search, subject: Subject) -> bytes:
    daily = search.rules.voter == "user-day"
    day = microseconds(search.time) // 86_400_000_000 if daily else ""
    about = f"{search.run}\n{day}\n{subject[0]}\n{subject[1]}\n{search.rules.feedback}"
    return user_digest(search.user or "") + blake2b(about.encode(), digest_size=6).digest()


def microseconds(time: datetime | None) -> int:
    return (time - _EPOCH) // _MICROSECOND if time else 0


def _add(counts: Counts, change: Counts, sign: int) -> None:
    for key, amount in change.items():
        counts[key] = counts.get(key, 0) + sign * amount
