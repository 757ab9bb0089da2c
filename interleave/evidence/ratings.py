"""Evidence from pages that come from one ranker and get a rating.

In the pair (a, b), a voter's first rated page of either ranker counts. Later ones do not: if one
ranker is rated more often, its rival's ratings would otherwise come more from regulars.

Had traffic moved to one ranker just as ratings rose, that ranker would look the better. So a rating
of a weighs p_b / (p_a + p_b), where p is a ranker's logged chance. Either side then expects the
same weight from every page, whenever it was served.
"""

from bisect import insort
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from interleave.evidence.events import Feedback, FollowUp, Id, Search
from interleave.evidence.kind import Crowd, Kind, PageScore, counted_name
from interleave.statistics.pair import Pair
from interleave.statistics.ratings import EVEN_WEIGHT, as_sums, duel_all
from interleave.statistics.rules import Level, Rules
from interleave.statistics.tallies import Counts, Sums, Tallies

WEIGHT_UNIT = 10**9  # weights and their squares are counted in these parts
EVEN = round(EVEN_WEIGHT * WEIGHT_UNIT)


class Rating(Feedback, tag="rating", kw_only=True):
    """A score for one result or, without `doc`, for the page."""

    content = "score"

    score: Level
    doc: Id | int | None = None

    def fault(self, rules: Rules) -> str | None:
        if self.score in rules.scale:
            return None
        return f"score: {self.score!r:.60} is not on the scale {list(rules.scale)}"


class _Rated(Struct, array_like=True, gc=False):
    """A ballot."""

    ranker: str
    level: str
    segment: str
    weights: dict[str, int] | None  # by rival; None if the log gives no chances
    order: int = 0

    @property
    def contest(self) -> object:
        """A page that could have gone to a new rival is a first one again."""
        return self.ranker, None if self.weights is None else self.weights.keys()


class _Vote(Struct, array_like=True, gc=False):
    firsts: list[_Rated] = []  # in order
    pages: dict[str, int] = {}  # the rated ones, by ranker


class Ratings(Kind):
    name = noun = "ratings"
    event = Rating
    interleaves = False
    policies = "ordinal"
    default_policy = "thompson-condorcet"
    vote = _Vote

    def count_search(self, search: Search) -> Counts:
        names = search.rankers if len(search.rankers) == 1 else ()
        return {("searches", counted_name(search, n), "", "", search.segment): 1 for n in names}

    def score(self, search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
        scores = [
            each.score for each in follow_ups if isinstance(each, Rating) and each.doc is None
        ]
        if len(search.rankers) != 1 or not scores:
            return PageScore({}, None, {})
        ranker = counted_name(search, search.rankers[0])
        level = str(search.rules.scale.index(scores[-1]))
        return PageScore({}, _Rated(ranker, level, search.segment, _weights(search)), {})

    def cast(self, vote: _Vote, order: int, ballot: _Rated, earlier: _Rated | None) -> None:
        vote.pages[ballot.ranker] = vote.pages.get(ballot.ranker, 0) + (earlier is None)
        alike = [each for each in vote.firsts if each.contest == ballot.contest]
        if not alike or order <= alike[0].order:
            vote.firsts = [each for each in vote.firsts if each not in alike]
            insort(vote.firsts, replace(ballot, order=order), key=attrgetter("order"))

    def count_votes(self, votes: Sequence[_Vote]) -> Counts:
        counts: Counts = Counter()
        for vote in votes:
            _count_vote(counts, vote)
        return counts

    def deciding(self, goal: str) -> set[str]:
        return super().deciding(goal) - {goal}

    def waits(self, goal: str) -> bool:
        return False

    def compare(
        self, tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str = ""
    ) -> list[Pair]:
        return compare_pairs(tallies, rules, pairs, segment)

    def largest_crowd(self, tallies: Tallies, pairs: Sequence[Pair]) -> Crowd:
        crowds = (Crowd.of(tallies, name) for name in tallies.rankers)
        # Only rated pages use up a vote.
        return max(
            (one._replace(searches=one.voters + one.spent) for one in crowds), default=Crowd()
        )

    def judged_by(self, goal: str) -> str:
        return "ratings of whole pages"

    def word_win(self, winner: str, rivals: str, share: str, against: str) -> str:
        return f"Users rate {winner} above {rivals}: it wins {share} of comparisons{against}"

    def example(self, goal: str, scale: Sequence[Level]) -> dict[str, object]:
        return {"type": "rating", "search": "ID", "score": scale[-1]}

    def meaning(self, rules: Rules) -> object:
        return rules.scale

    def levels(self, rules: Rules) -> list[Level]:
        return list(rules.scale)

    def figures(self, tallies: Tallies, rules: Rules, ranker: str) -> dict[str, Any]:
        return {"ratings": count_ratings(tallies, rules, ranker)}


def _weights(search: Search) -> dict[str, int] | None:
    if not (search.chances or search.version):
        return None
    own = search.chances.get(search.rankers[0], 0.0)
    return {
        counted_name(search, name): round(WEIGHT_UNIT * chance / (own + chance))
        for name, chance in search.chances.items()
        if name != search.rankers[0] and chance > 0
    }


def _count_vote(counts: Counts, vote: _Vote) -> None:
    for ranker, pages in vote.pages.items():
        counts["voters", ranker, "", "", ""] += 1
        counts["spent", ranker, "", "", ""] += pages - 1
        counts["crowding", ranker, "", "", ""] += pages * pages
    rated: set[str] = set()
    judged: set[tuple[str, str]] = set()
    for first in vote.firsts:
        ranker, level, parts = first.ranker, first.level, {"", first.segment}
        for part in parts if ranker not in rated else ():
            counts["ratings", ranker, "", level, part] += 1
            counts["unweighted", ranker, "", level, part] += first.weights is None
        # Without chances a rating counts against everyone, so it is taken back where it is second.
        weights = first.weights
        if weights is None:
            weights = dict.fromkeys(rated if ranker not in rated else (), -EVEN)
        for rival, weight in weights.items():
            side, pair = ("a", (ranker, rival)) if ranker < rival else ("b", (rival, ranker))
            for part in parts if pair not in judged else ():
                counts[f"weight_{side}", *pair, level, part] += weight
                counts[f"square_{side}", *pair, level, part] += weight * abs(weight) // WEIGHT_UNIT
            judged.add(pair)
        rated.add(ranker)


def compare_pairs(
    tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str = ""
) -> list[Pair]:
    """The evidence on each of `pairs`, whose first name sorts before its second."""
    table = _Table(tallies, rules, segment)
    names = {name for pair in pairs for name in pair}
    ratings = {name: table.row("ratings", name) for name in names}
    unweighted = {name: table.row("unweighted", name) for name in names}
    found = []
    for a, b in pairs:
        ours, our_squares = table.side("a", a, b, unweighted[a])
        theirs, their_squares = table.side("b", a, b, unweighted[b])
        our_pulls, their_pulls = [0.0] * len(ours), [0.0] * len(ours)
        duels, above, below = duel_all(ours, theirs, our_pulls, their_pulls)
        total, squares, magnitude = as_sums(
            duels, above, below, our_pulls, their_pulls, our_squares, their_squares
        )
        if not duels:  # pages that were not drawn by lot still have a place in the standings
            _, above, below = duel_all(ratings[a], ratings[b], our_pulls, their_pulls)
        voters = min(sum(ratings[a]), sum(ratings[b]))
        wins = round(voters * above)
        losses = min(round(voters * below), voters - wins)
        searches = sum(tallies.count("searches", name, segment=segment) for name in (a, b))
        sums = Sums(round(duels), wins, losses, total, squares, magnitude)
        pair = Pair.from_sums(a, b, searches, voters, sums, tallies, rules)
        found.append(pair._replace(win_rate=0.5 + round(above - below, 12) / 2))
    return found


def count_ratings(tallies: Tallies, rules: Rules, ranker: str) -> list[int]:
    """The counted ratings at each level, lowest first."""
    return _Table(tallies, rules, "").row("ratings", ranker)


class _Table:
    """Reads the counters of one segment as rows by level."""

    def __init__(self, tallies: Tallies, rules: Rules, segment: str) -> None:
        self._get = tallies.counts.get
        self._levels = [str(level) for level in range(len(rules.scale))]
        self._segment = segment

    def row(self, statistic: str, a: str, b: str = "") -> list[int]:
        get, segment = self._get, self._segment
        return [get((statistic, a, b, level, segment), 0) for level in self._levels]

    def side(
        self, side: str, a: str, b: str, unweighted: list[int]
    ) -> tuple[list[float], list[float]]:
        """The weights of one side of a pair, and their squares."""
        weights = zip(self.row(f"weight_{side}", a, b), unweighted, strict=True)
        squares = zip(self.row(f"square_{side}", a, b), unweighted, strict=True)
        return (
            [weight / WEIGHT_UNIT + plain * EVEN_WEIGHT for weight, plain in weights],
            [square / WEIGHT_UNIT + plain * EVEN_WEIGHT**2 for square, plain in squares],
        )


KIND = Ratings()
