"""What the results of a logged page earn its rankers, and whether the page favoured one.

Lists of figures are by ranker, sorted by name, or by pair, as `itertools.combinations` gives them.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import combinations
from operator import add, sub

from interleave.evidence.events import NextPage, Search
from interleave.evidence.pair_votes import Margins, clip_all
from interleave.merging.methods import BLOCKS
from interleave.statistics.tallies import UNIT

Served = Search | NextPage
Place = tuple[Served, int]  # where a result first appeared


def margins(search: Search, names: list[str], results: Iterable[Place]) -> Margins:
    """What clicks on these results say of each pair."""
    earned, plain = [0] * len(names), None
    covered: dict[tuple[str, str], int] = {}
    for page, place in results:
        earned = list(map(add, earned, earned_at(page, place, names)))
        if page.short or page.coverage:
            for pair, points in _coverage(search, names, page, place):
                covered[pair] = covered.get(pair, 0) + points
    total = _by_pair(earned)
    if covered:
        extra = [covered.get(pair, 0) for pair in combinations(names, 2)]
        if search.method == BLOCKS:  # whose credit holds it already
            plain = clip_all(list(map(sub, total, extra)))
        else:
            total, plain = list(map(add, total, extra)), clip_all(total)
    return Margins(clip_all(total), plain)


def suppliers(search: Search, names: list[str], result: Place) -> tuple[set[str], set[str]]:
    """The rankers that earn from a result because they are longer, and those that lacked it."""
    sides = [pair[:: 1 if points > 0 else -1] for pair, points in _coverage(search, names, *result)]
    return {longer for longer, _ in sides}, {shorter for _, shorter in sides}


def coins(search: Search, names: list[str]) -> list[int]:
    """For each pair, 1 or -1 for the ranker that came first; on fair pages both are as likely."""
    if search.method == BLOCKS:
        return search.coins or []
    teams = search.teams
    first = [teams.index(name) if name in teams else len(teams) for name in names]
    return [(a < b) - (b < a) for a, b in combinations(first, 2)]


def room(search: Search, names: list[str], displayed: Collection[str]) -> list[int]:
    """For each pair, how many more results one had on show, up to the 2 that no draft gives."""
    if search.method != BLOCKS:
        teams = search.teams
        if displayed:
            teams = [team for doc, team in zip(search.docs, teams, strict=True) if doc in displayed]
        return [max(-2, min(2, gap)) for gap in _by_pair([teams.count(name) for name in names])]
    if not displayed:
        return []
    lost = [0] * len(names)
    for place, doc in enumerate(search.docs):
        if doc not in displayed:
            lost = list(map(add, lost, earned_at(search, place, names)))
            lost = list(map(sub, lost, search.coverage[place])) if search.coverage else lost
    # Blocks give no side a fixed number of results, but what a fair site drops is worth nothing
    # on average. Rounding that by lot makes either sign as likely.
    lot = (search.seed or 0) % UNIT
    return [2 * ((gap < -lot) - (gap > lot)) for gap in _by_pair(lost)]


def _by_pair(figures: Iterable[int]) -> list[int]:
    return [a - b for a, b in combinations(figures, 2)]


def earned_at(page: Served, place: int, names: list[str]) -> list[int]:
    if page.credit:
        return page.credit[place]
    team, points = page.teams[place], round(page.weights[place] * UNIT) if page.weights else UNIT
    return [points * (name == team) for name in names]


def _coverage(
    search: Search, names: list[str], page: Served, place: int
) -> Iterator[tuple[tuple[str, str], int]]:
    """The pairs in which a list had run out by this result, and what the first of them gains.

    A result that is missing gets no click, in an A/B test too.
    """
    if search.method == BLOCKS:
        gaps = _by_pair(page.coverage[place]) if page.coverage else []
        yield from (each for each in zip(combinations(names, 2), gaps, strict=False) if each[1])
    elif page.teams[place] is None:
        doc = page.docs[place]
        for short in page.short:
            own = page.rankings.get(short, [])
            for name, ids in page.rankings.items():
                if len(ids) > len(own) and doc in ids and doc not in own:
                    yield ((name, short), UNIT) if name < short else ((short, name), -UNIT)
