"""Scores a search of any kind: counts it, sifts its feedback, and hands on what is sound."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from importlib import import_module

from interleave.evidence.events import FollowUp, NextPage, Opinion, Rating, Reward, Search
from interleave.evidence.kind import PageScore, Scoring, counted_name
from interleave.evidence.threads import identity
from interleave.statistics.tallies import Counts, Key

_SCORINGS = {"clicks": "clicks", "ratings": "ratings", "reward": "rewards"}


def score_search(search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
    """All that one search adds to the tallies, but for its voter's votes."""
    if search.degraded:
        failed: Counts = {_of_ranker("failed", search, name): 1 for name in search.degraded}
        return PageScore({_overall("degraded"): 1, **failed}, {}, {})
    sound, counts = _sift(search, follow_ups) if follow_ups else ([], {})
    score = scoring(search.rules.feedback).page(search, sound)
    counts[_overall("searches")] = counts["searches", "", "", "", search.segment] = 1
    for name in search.rankers:
        counts[_of_ranker("searches", search, name)] = 1
    for name in search.short:
        counts[_of_ranker("short", search, name)] = 1
    score.counts.update(counts)
    return score


@cache
def scoring(feedback: str) -> Scoring:
    found: Scoring = import_module(f"interleave.evidence.{_SCORINGS[feedback]}").SCORING
    return found


def _sift(search: Search, follow_ups: Sequence[FollowUp]) -> tuple[list[FollowUp], Counts]:
    """Sets late and stray feedback aside, and counts each kind."""
    docs = set(search.docs).union(*(page.docs for page in follow_ups if isinstance(page, NextPage)))
    window = timedelta(hours=search.rules.attribution_hours)
    sound: list[FollowUp] = []
    placed, late, strays = set(), set(), set()
    for event in follow_ups:
        if not isinstance(event, Opinion):
            sound.append(event)
        elif _is_stray(event, search, docs):
            strays.add(identity(event))
        elif search.time and event.time and event.time - search.time > window:
            late.add(identity(event))
        else:
            placed.add(identity(event))
            sound.append(event)
    return sound, {
        _overall("feedback"): len(placed),
        _overall("answered"): int(bool(placed)),
        _overall("late"): len(late - placed),
        _overall("strays"): len(strays),
    }


def _is_stray(event: FollowUp, search: Search, docs: set[str]) -> bool:
    if isinstance(event, Reward):
        low, high = search.rules.reward_range
        return not low <= event.value <= high
    if isinstance(event, Rating) and event.score not in search.rules.scale:
        return True
    doc = getattr(event, "doc", None)
    return doc is not None and str(doc) not in docs


def _overall(statistic: str) -> Key:
    return statistic, "", "", "", ""


def _of_ranker(statistic: str, search: Search, name: str) -> Key:
    return statistic, counted_name(search, name), "", "", ""
