"""Folds a whole log at once, in memory: what the running tallies and the SQL must both give."""

from collections import defaultdict
from collections.abc import Iterable

from interleave.evidence.events import Event, FollowUp, Search, search_id
from interleave.evidence.fold import Change, Fold
from interleave.evidence.log_1 import with_repeats_joined
from interleave.statistics.calendar import microseconds
from interleave.statistics.tallies import Tallies


def tally_log(log: Iterable[Event], closed_until: int | None = None) -> Tallies:
    """The tallies of the latest run, with each ranker as it was last defined."""
    by_search, searches = defaultdict(list), []
    for event in with_repeats_joined(sorted(log, key=lambda event: microseconds(event.time))):
        if isinstance(event, Search | FollowUp):
            by_search[search_id(event)].append(event)
        if isinstance(event, Search):
            searches.append(event)
    firsts = {search.id: (order, search) for order, search in reversed(list(enumerate(searches)))}
    run = max((search.run for search in searches), default=1)
    fingerprints = {
        name: search.fingerprints.get(name, "")
        for search in searches
        if search.run == run
        for name in search.rankers
    }
    so_far, closed = Fold(), Fold(closed=True)
    so_far.add(Change((), own, firsts.get(name, [0])[0]) for name, own in by_search.items())
    if closed_until is None:
        return Tallies.current(so_far.totals[run], fingerprints)
    closed.add(
        Change((), by_search[name], order)
        for name, (order, search) in firsts.items()
        if microseconds(search.time) <= closed_until
    )
    return Tallies.current(so_far.totals[run], fingerprints, closed.totals[run])
