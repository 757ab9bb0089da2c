"""Evidence from pages that come from one ranker and get a rating.

A voter's first rated page of each ranker counts. Had traffic moved to one ranker just as ratings
rose, that ranker would look the better. So in the pair (a, b), a rating of a weighs
q_b / (q_a + q_b), where q_r is the chance that this very page was to be the voter's first of
ranker r. Either side then expects the same weight from every page, whenever it was served and
however often its voter returns.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from interleave.evidence.events import Feedback, FollowUp, Id, Search
from interleave.evidence.kind import (
    EVERY_RANKER,
    Ballot,
    Crowd,
    Kind,
    PageScore,
    Subject,
    counted_name,
)
from interleave.statistics.pair import Pair
from interleave.statistics.ratings import EVEN_WEIGHT, as_sums, duel_all
from interleave.statistics.rules import Level, Rules
from interleave.statistics.tallies import Counts, Sums, Tallies

WEIGHT_UNIT = 10**9  # weights and their products are counted in these parts
VOTE_PAGES = 30  # how many of a voter's rated pages are searched for the first of each ranker


class Rating(Feedback, tag="rating", kw_only=True):
    """A score for one result or, without `doc`, for the page."""

    content = "score"

    score: Level
    doc: Id | int | None = None

    def fault(self, rules: Rules) -> str | None:
        if self.score in rules.scale:
            return None
        return f"score: {self.score!r:.60} is not on the scale {list(rules.scale)}"


class Ratings(Kind):
    name = noun = "ratings"
    event = Rating
    interleaves = False
    policies = "ordinal"
    default_policy = "thompson-condorcet"
    ballots_per_vote = VOTE_PAGES

    def score(self, search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
        return score_page(search, follow_ups)

    def count_vote(self, subject: Subject, ballots: Sequence[Ballot], cast: int) -> Counts:
        return count_vote(subject, ballots, cast)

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
        squares = max(squares + 2 * table.covariance(a, b, our_pulls, their_pulls), 0.0)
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

    def covariance(self, a: str, b: str, our_pulls: list[float], their_pulls: list[float]) -> float:
        """What voters who rated both add: less noise if they are lenient, more if partisan."""
        if not self._get(("rated_both", a, b, "", self._segment)):
            return 0.0
        return sum(
            product / WEIGHT_UNIT * ours * theirs
            for level, ours in zip(self._levels, our_pulls, strict=True)
            for product, theirs in zip(self.row(f"product_{level}", a, b), their_pulls, strict=True)
        )


KIND = Ratings()
