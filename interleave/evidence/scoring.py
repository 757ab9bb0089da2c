"""Scores a search of any kind: counts it, sifts its feedback, and hands on what is sound."""

from collections.abc import Sequence
from datetime import timedelta

from interleave.evidence.clicks import Click, Credited
from interleave.evidence.conversions import count_credited
from interleave.evidence.events import Feedback, FollowUp, NextPage, Search
from interleave.evidence.kind import PageScore, counted_name
from interleave.evidence.registry import kind_of
from interleave.evidence.tuning import score_trial
from interleave.statistics.tallies import Counts, Key

FOR_GOAL: Key = ("for_goal", "", "", "", "")


def count_search(search: Search) -> Counts:
    """What follows from a search's `shape` alone."""
    if search.degraded:
        failed: Counts = {_of_ranker("failed", search, name): 1 for name in search.degraded}
        if len(search.degraded) >= len(search.rankers) > 1:
            failed |= {_of_ranker("all_failed", search, name): 1 for name in search.degraded}
        return {_overall("degraded"): 1, **failed}
    counts = kind_of(search.rules.feedback).count_search(search)
    counts[_overall("searches")] = counts["searches", "", "", "", search.segment] = 1
    for statistic, names in (("searches", search.rankers), ("short", search.short)):
        for name in names:
            counts[_of_ranker(statistic, search, name)] = 1
    return counts


def shape(search: Search) -> tuple[object, ...]:
    """Few shapes make up most traffic, so each is counted once."""
    names = *search.rankers, None, *search.degraded, None, *search.short
    return search.run, search.rules.feedback, search.segment, names, *search.fingerprints.items()


def score_search(search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
    """All else that one search adds to the tallies, but for its voter's vote."""
    if search.arm:
        return PageScore(_count_credited(follow_ups), None, {})
    if search.trial:
        counted = _sift(search, follow_ups)[0] if follow_ups and not search.degraded else ()
        score = score_trial(search, search.trial, counted)
        score.counts.update(_count_credited(follow_ups))
        return score
    if search.degraded:
        return PageScore({}, None, {})
    sound, counts = _sift(search, follow_ups) if follow_ups else (follow_ups, {})
    score = kind_of(search.rules.feedback).score(search, sound)
    score.counts.update(counts)
    if search.short or not search.docs:
        for name in search.rankers:
            if search.rankings.get(name) == []:
                score.counts[_of_ranker("empty", search, name)] = 1
    return score


def _sift(search: Search, follow_ups: Sequence[FollowUp]) -> tuple[list[FollowUp], Counts]:
    """Sets late and stray feedback aside, and counts each kind."""
    docs = set(search.docs).union(*(page.docs for page in follow_ups if isinstance(page, NextPage)))
    window = timedelta(microseconds=search.rules.window)
    deciding = kind_of(search.rules.feedback).deciding(search.rules.goal)
    sound: list[FollowUp] = []
    placed, for_goal, late, strays = set(), set(), set(), set()
    counts: Counts = {}
    for event in follow_ups:
        if not isinstance(event, Feedback):
            sound.append(event)
        elif _is_stray(event, search, docs):
            strays.add(event.identity())
        elif search.time and event.time and abs(event.time - search.time) > window:
            late.add(event.identity())
        else:
            placed.add(identity := event.identity())
            sound.append(event)
            if _is_for_goal(event, deciding, search.rules.weigh_by):
                for_goal.add(identity)
            if type(event) is Credited:
                count_credited(counts, event.action, event.value, event.was_clicked)
    return sound, counts | {
        FOR_GOAL: len(for_goal),
        _overall("feedback"): len(placed),
        _overall("answered"): int(bool(placed)),
        _overall("anonymous"): int(bool(placed) and search.user is None),
        _overall("late"): len(late - placed),
        _overall("strays"): len(strays),
    }


def _count_credited(follow_ups: Sequence[FollowUp]) -> Counts:
    """So that the orders of a page that compares no rankers do not seem to be lost."""
    counts: Counts = {}
    for event in follow_ups:
        if type(event) is Credited:
            count_credited(counts, event.action, event.value, event.was_clicked)
    return counts


def _is_for_goal(event: Feedback, deciding: set[str], weigh_by: str) -> bool:
    if weigh_by == "value" and not (type(event) is Credited and event.value is not None):
        return False
    name = event.action if isinstance(event, Click) else f":{event.__struct_config__.tag}"
    return name in deciding


def _is_stray(event: FollowUp, search: Search, docs: set[str]) -> bool:
    doc = event.result()
    return bool(event.fault(search.rules)) or (doc is not None and doc not in docs)


def _overall(statistic: str) -> Key:
    return statistic, "", "", "", ""


def _of_ranker(statistic: str, search: Search, name: str) -> Key:
    return statistic, counted_name(search, name), "", "", ""
