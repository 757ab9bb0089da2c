"""Scores a search of any kind: counts it, sifts its feedback, and hands on what is sound."""

from collections.abc import Sequence
from datetime import timedelta

from interleave.evidence.events import Feedback, FollowUp, NextPage, Search
from interleave.evidence.kind import PageScore, counted_name
from interleave.evidence.registry import kind_of
from interleave.statistics.tallies import Counts, Key


def score_search(search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
    """All that one search adds to the tallies, but for its voter's votes."""
    if search.degraded:
        failed: Counts = {_of_ranker("failed", search, name): 1 for name in search.degraded}
        return PageScore({_overall("degraded"): 1, **failed}, {}, {})
    sound, counts = _sift(search, follow_ups) if follow_ups else ([], {})
    score = kind_of(search.rules.feedback).score(search, sound)
    counts[_overall("searches")] = counts["searches", "", "", "", search.segment] = 1
    for name in search.rankers:
        counts[_of_ranker("searches", search, name)] = 1
    for name in search.short:
        counts[_of_ranker("short", search, name)] = 1
    score.counts.update(counts)
    return score


def _sift(search: Search, follow_ups: Sequence[FollowUp]) -> tuple[list[FollowUp], Counts]:
    """Sets late and stray feedback aside, and counts each kind."""
    docs = set(search.docs).union(*(page.docs for page in follow_ups if isinstance(page, NextPage)))
    window = timedelta(hours=search.rules.attribution_hours)
    sound: list[FollowUp] = []
    placed, late, strays = set(), set(), set()
    for event in follow_ups:
        if not isinstance(event, Feedback):
            sound.append(event)
        elif _is_stray(event, search, docs):
            strays.add(event.identity())
        elif search.time and event.time and event.time - search.time > window:
            late.add(event.identity())
        else:
            placed.add(event.identity())
            sound.append(event)
    return sound, {
        _overall("feedback"): len(placed),
        _overall("answered"): int(bool(placed)),
        _overall("late"): len(late - placed),
        _overall("strays"): len(strays),
    }


def _is_stray(event: FollowUp, search: Search, docs: set[str]) -> bool:
    doc = event.result()
    return bool(event.fault(search.rules)) or (doc is not None and doc not in docs)


def _overall(statistic: str) -> Key:
    return statistic, "", "", "", ""


def _of_ranker(statistic: str, search: Search, name: str) -> Key:
    return statistic, counted_name(search, name), "", "", ""
