"""Scores pages that come from one ranker and earn a number. `statistics.rewards` reads the sums."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from operator import add
from typing import NamedTuple

from interleave.evidence.events import Click, FollowUp, Reward, Search
from interleave.evidence.kind import (
    EVERY_RANKER,
    Ballot,
    PageScore,
    Scoring,
    Subject,
    counted_name,
)
from interleave.statistics.rewards import FINE, GAIN_UNIT, MIN_CHANCE, PLAYER, fraction, page_terms
from interleave.statistics.tallies import VOTE_SEARCHES, Counts


class _Page(NamedTuple):
    """A ballot. Rewards are fractions of the range."""

    segment: str
    ranker: str
    reward: float
    baseline: float
    size: float  # how far the reward is from that of a page with no feedback
    rivals: tuple[tuple[str, float], ...]  # each one's share of its chance plus the ranker's


def score_page(search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
    rules, (served, *_) = search.rules, search.rankers
    value = 0.0
    rewarded = False
    for event in follow_ups:
        if isinstance(event, Reward):
            value, rewarded = event.value, True
        elif isinstance(event, Click) and event.action == rules.goal and not rewarded:
            value = 1.0
    reward = fraction(value, rules)
    ranker = counted_name(search, served)
    chance = search.chances.get(served, search.chance) or 0.0
    player = (ranker, "", PLAYER, search.segment)
    counts: Counts = {("pages", *player): 1}
    if reward:
        counts["reward", *player] = round(reward * FINE)
        counts["gain", *player] = round(reward / max(chance or 1.0, MIN_CHANCE) * GAIN_UNIT)
    rivals = {
        counted_name(search, rival): other / (chance + other)
        for rival, other in search.chances.items()
        if rival != served and chance > 0 and other > 0
    }
    baseline = min(max(search.baseline, 0.0), 1.0)
    size = abs(reward - fraction(0.0, rules))
    ballot = [search.segment, ranker, reward, baseline, size, rivals]
    return PageScore(counts, {EVERY_RANKER: ballot}, {})


def count_vote(subject: Subject, ballots: Sequence[Ballot], cast: int) -> Counts:
    pages = tuple([_Page._make((*ballot[:-1], tuple(ballot[-1].items()))) for ballot in ballots])
    counts = dict(_count_pages(pages))
    for ranker in {page.ranker for page in pages}:
        # For the health checks: the voter's later pages are taken to have gone the same way.
        counted = counts["counted", ranker, "", "", ""]
        served = cast * counted // len(pages)
        counts["spent", ranker, "", "", ""] = served - counted
        counts["crowding", ranker, "", "", ""] = served * served
    return counts


@lru_cache(maxsize=512)  # each event scores its vote as it was, and new voters' pages are alike
def _count_pages(pages: tuple[_Page, ...]) -> Counts:
    """A vote counts once for all traffic, and its part in each segment once there."""
    overall = _sums(pages)
    counts: Counts = {(*key, "", ""): value for key, value in overall.items()}
    for segment in {page.segment for page in pages}:
        part = [page for page in pages if page.segment == segment]
        for key, value in (overall if len(part) == len(pages) else _sums(part)).items():
            counts[*key, PLAYER, segment] = value
    for ranker, own in _by_ranker(pages).items():
        counts["counted", ranker, "", "", ""] = len(own)
        counts["counted_squares", ranker, "", "", ""] = len(own) ** 2
        if earned := sum(page.reward for page in own):
            counts["earned", ranker, "", "", ""] = round(earned * FINE)
            counts["earned_squares", ranker, "", "", ""] = round(earned * earned * FINE)
            counts["earned_by_counted", ranker, "", "", ""] = round(earned * len(own) * FINE)
    return counts


def _by_ranker(pages: Sequence[_Page]) -> dict[str, list[_Page]]:
    served: dict[str, list[_Page]] = defaultdict(list)
    for page in pages:
        served[page.ranker].append(page)
    return served


def _sums(pages: Sequence[_Page]) -> dict[tuple[str, str, str], int]:
    counts: dict[tuple[str, str, str], int] = {}
    pairs: dict[Subject, list[float]] = {}
    for ranker, own in _by_ranker(pages).items():
        counts["voters", ranker, ""] = 1
        if any(page.size for page in own):
            counts["rewarded", ranker, ""] = 1
        for rival, (margin, swing, magnitude, exposure) in _against_rivals(own).items():
            sums = pairs.setdefault((min(ranker, rival), max(ranker, rival)), [0.0] * 4)
            sums[0] += margin if ranker < rival else -margin
            # A repeated query keeps its ranker, so a voter's pages of one ranker may be one draw.
            sums[1] += swing * swing
            sums[2] += magnitude
            sums[3] += exposure
    for (a, b), (margin, spread, magnitude, exposure) in pairs.items():
        counts["total", a, b] = round(margin * FINE)
        counts["squares", a, b] = round(margin * margin * FINE)
        counts["spread", a, b] = round(spread * FINE)
        counts["exposure", a, b] = round(exposure * FINE)
        if magnitude:
            counts["magnitude", a, b] = round(magnitude * FINE)
    return counts


def _against_rivals(pages: Sequence[_Page]) -> dict[str, tuple[float, ...]]:
    sums: dict[str, tuple[float, ...]] = {}
    for page in pages:
        for rival, share in page.rivals:
            terms = (*page_terms(page.reward - page.baseline, page.size, share), share)
            sums[rival] = tuple(map(add, sums[rival], terms)) if rival in sums else terms
    return sums


SCORING = Scoring(score_page, count_vote, VOTE_SEARCHES)
