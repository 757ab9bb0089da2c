"""Scores pages that come from one ranker and get a rating. `statistics.ratings` reads the sums.

A voter's first rated page of each ranker counts. Had traffic moved to one ranker just as ratings
rose, that ranker would look the better. So in the pair (a, b), a rating of a weighs
q_b / (q_a + q_b), where q_r is the chance that this very page was to be the voter's first of
ranker r. Either side then expects the same weight from every page, whenever it was served and
however often its voter returns.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from interleave.evidence.events import FollowUp, Rating, Search
from interleave.evidence.kind import (
    EVERY_RANKER,
    Ballot,
    PageScore,
    Scoring,
    Subject,
    counted_name,
)
from interleave.statistics.ratings import EVEN_WEIGHT, WEIGHT_UNIT
from interleave.statistics.tallies import Counts

VOTE_PAGES = 30  # how many of a voter's rated pages are searched for the first of each ranker


class _First(NamedTuple):
    """A voter's first rated page of one ranker."""

    ranker: str
    level: str
    segment: str
    weights: dict[str, float] | None  # by rival; None if the log gives no chances


def score_page(search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
    if len(search.rankers) != 1:
        return PageScore({}, {}, {})
    ranker = counted_name(search, search.rankers[0])
    counts: Counts = {("searches", ranker, "", "", search.segment): 1}
    scores = [each.score for each in follow_ups if isinstance(each, Rating) and each.doc is None]
    if not scores:
        return PageScore(counts, {}, {})
    level = str(search.rules.scale.index(scores[-1]))
    chances = {counted_name(search, name): chance for name, chance in search.chances.items()}
    if search.version and not chances:  # the caller brought one list, so no lot was drawn
        chances = {ranker: 1.0}
    ballots: dict[Subject, Ballot] = {
        (ranker, ""): [level, search.segment],
        EVERY_RANKER: [ranker, level, search.segment, chances, search.seed],
    }
    return PageScore(counts, ballots, {})


def count_vote(subject: Subject, ballots: Sequence[Ballot], cast: int) -> Counts:
    if subject == EVERY_RANKER:
        return _weigh(list(_firsts(ballots)))
    ranker, (level, segment) = subject[0], ballots[0]
    return {
        ("ratings", ranker, "", level, ""): 1,
        ("ratings", ranker, "", level, segment): 1,
        ("voters", ranker, "", "", ""): 1,
        ("spent", ranker, "", "", ""): cast - 1,
        ("crowding", ranker, "", "", ""): cast * cast,
    }


def _firsts(ballots: Sequence[Ballot]) -> Iterator[_First]:
    rated: set[str] = set()
    seeds: set[int | None] = set()
    missed: dict[str, float] = {}  # the chance that no earlier page went to the ranker
    for ranker, level, segment, chances, seed in ballots:
        if ranker in rated and seed is not None and seed in seeds:
            continue  # a repeated query keeps its ranker: it is no new draw
        seeds.add(seed)
        due = {name: chance * missed.get(name, 1.0) for name, chance in chances.items()}
        if ranker not in rated:
            rated.add(ranker)
            own = due.get(ranker, 0.0)
            rivals = {name: q / (own + q) for name, q in due.items() if name != ranker and q > 0}
            yield _First(ranker, level, segment, rivals if chances else None)
        for name, chance in due.items():
            missed[name] = missed.get(name, 1.0) - chance


def _weigh(firsts: list[_First]) -> Counts:
    counts: Counts = {}
    for ranker, level, segment, weights in firsts:
        for part in {"", segment}:
            if weights is None:
                counts["unweighted", ranker, "", level, part] = 1
                continue
            for rival, weight in weights.items():
                side, a, b = ("a", ranker, rival) if ranker < rival else ("b", rival, ranker)
                counts[f"weight_{side}", a, b, level, part] = round(weight * WEIGHT_UNIT)
                counts[f"square_{side}", a, b, level, part] = round(weight**2 * WEIGHT_UNIT)
    for ours, theirs in combinations(sorted(firsts), 2):
        a, b = ours.ranker, theirs.ranker
        product = round(_weight(ours, b) * _weight(theirs, a) * WEIGHT_UNIT)
        for part in {"", ours.segment} & {"", theirs.segment}:
            counts["rated_both", a, b, "", part] = 1
            counts[f"product_{ours.level}", a, b, theirs.level, part] = product
    return counts


def _weight(first: _First, rival: str) -> float:
    return EVEN_WEIGHT if first.weights is None else first.weights.get(rival, 0.0)


SCORING = Scoring(score_page, count_vote, VOTE_PAGES)
