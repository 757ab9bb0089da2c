"""Evidence from interleaved pages: clicks and ratings of results become margins, then votes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from interleave.evidence.events import Feedback, FollowUp, Id, NextPage, Search, Shown
from interleave.evidence.kind import Ballot, Crowd, Kind, PageScore, Subject, counted_name
from interleave.evidence.ratings import Rating
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Action, Level, Rules
from interleave.statistics.tallies import (
    COINS,
    MARGIN_LIMIT,
    RATING,
    SHOWN,
    UNIT,
    VOTE_SEARCHES,
    Counts,
    Tallies,
)

_LIMIT = round(MARGIN_LIMIT * UNIT)

Credit = dict[str, tuple[str | None, float]]  # document -> its team and weight


class Click(Feedback, tag="click", kw_only=True):
    doc: Id | int
    action: Action = "click"

    def identity(self) -> tuple[object, ...]:
        return Click, str(self.doc), self.action

    def fault(self, rules: Rules) -> str | None:
        return (
            'action: send a rating as an event of type "rating"' if self.action == RATING else None
        )


class Clicks(Kind):
    name = noun = "clicks"
    event: type[Feedback] = Click
    interleaves = True
    policies = "dueling"
    default_policy = "auto"
    ballots_per_vote = VOTE_SEARCHES

    def score(self, search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
        return score_page(search, follow_ups)

    def count_vote(self, subject: Subject, ballots: Sequence[Ballot], cast: int) -> Counts:
        return count_vote(subject, ballots, cast)

    def compare(
        self, tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str = ""
    ) -> list[Pair]:
        return [
            Pair.from_sums(
                a,
                b,
                tallies.count("searches", a, b, "", segment),
                tallies.count("voters", a, b, "", segment),
                tallies.sums(a, b, rules.goal, segment),
                tallies,
                rules,
            )
            for a, b in pairs
        ]

    def largest_crowd(self, tallies: Tallies, pairs: Sequence[Pair]) -> Crowd:
        busiest = max(pairs, key=lambda pair: pair.searches, default=None)
        return Crowd.of(tallies, busiest.a, busiest.b) if busiest else Crowd()

    def judged_by(self, goal: str) -> str:
        return f"{'clicks' if goal == 'click' else f'“{goal}”'} on interleaved pages"

    def word_win(self, winner: str, rivals: str, share: str, against: str) -> str:
        return f"Users prefer {winner} to {rivals}: it earns {share} of the credit{against}"

    def example(self, goal: str, scale: Sequence[Level]) -> dict[str, object]:
        action = {} if goal == "click" else {"action": goal}
        return {"type": "click", "search": "ID", "doc": "a", **action}


def score_page(search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
    credit = _credit(search) if follow_ups else {}
    displayed: set[str] = set()
    acted: dict[str, set[str]] = {}
    levels: dict[str, int] = {}
    for event in follow_ups:
        if isinstance(event, Click):
            acted.setdefault(event.action, set()).add(str(event.doc))
        elif isinstance(event, Rating) and event.doc is not None:
            levels[str(event.doc)] = search.rules.scale.index(event.score)
        elif isinstance(event, Shown):
            displayed.update(map(str, event.docs))
        elif isinstance(event, NextPage):
            credit = _credit(event) | credit

    points = {action: _points(credit, docs) for action, docs in acted.items()}
    on_show = search.teams
    if displayed := displayed.intersection(search.docs):
        on_show = [credit[doc][0] for doc in displayed]
    counts: Counts = {}
    ballots: dict[Subject, Ballot] = {}
    margins: dict[str, int] = defaultdict(int)
    for a, b in combinations(sorted(search.rankers), 2):
        ballot = {action: _clip(earned[a] - earned[b]) for action, earned in points.items()}
        if levels and (margin := _rating_margin(credit, levels, a, b)) is not None:
            ballot[RATING] = margin
        pair = counted_name(search, a), counted_name(search, b)
        if decisive := ballot.get(search.rules.goal):
            margins[pair[0]] += decisive
            margins[pair[1]] -= decisive
        for team in search.teams:
            if team in (a, b):
                ballot[COINS] = UNIT if team == a else -UNIT
                ballot[SHOWN] = _clip(UNIT * (on_show.count(a) - on_show.count(b)))
                break
        ballots[pair] = [search.segment, ballot]
        for segment in {"", search.segment}:
            counts["searches", *pair, "", segment] = 1
    for ranker in search.short:
        own = set(search.rankings.get(ranker, ()))
        surplus = [doc for doc in acted.get("click", ()) if doc not in own and not credit[doc][0]]
        counts["surplus_clicks", counted_name(search, ranker), "", "", ""] = len(surplus)
    return PageScore(counts, ballots, margins)


def count_vote(pair: Subject, ballots: Sequence[Ballot], cast: int) -> Counts:
    """A vote belongs to the segment of its first search."""
    segment, first = ballots[0]
    margins = dict(first)
    for _, later in ballots[1:]:
        for goal, margin in later.items():
            # Repeats of a query share their coins, so only the first page tests fairness.
            if goal not in (COINS, SHOWN):
                margins[goal] = margins.get(goal, 0) + margin
    a, b = pair
    counts: Counts = {
        ("voters", a, b, "", ""): 1,
        ("voters", a, b, "", segment): 1,
        ("spent", a, b, "", ""): cast - len(ballots),
        ("crowding", a, b, "", ""): cast * cast,
    }
    for goal, margin in margins.items():
        vote = _clip(margin)
        for part in {"", segment} if goal not in (COINS, SHOWN) else ("",):
            counts["clicked", a, b, goal, part] = 1
            if vote:
                counts["wins" if vote > 0 else "losses", a, b, goal, part] = 1
                counts["total", a, b, goal, part] = vote
                counts["squares", a, b, goal, part] = vote * vote
                counts["magnitude", a, b, goal, part] = abs(vote)
    return counts


def _credit(page: Search | NextPage) -> Credit:
    weights = page.weights or [1.0] * len(page.docs)
    return dict(zip(page.docs, zip(page.teams, weights, strict=True), strict=True))


def _points(credit: Credit, docs: Iterable[str]) -> dict[str | None, int]:
    points: dict[str | None, int] = defaultdict(int)
    for doc in docs:
        team, weight = credit[doc]
        points[team] += round(weight * UNIT)
    return points


def _rating_margin(credit: Credit, levels: dict[str, int], a: str, b: str) -> int | None:
    """The mean sign over every rated result of one team against every one of the other."""
    ours = [level for doc, level in levels.items() if credit[doc][0] == a]
    theirs = [level for doc, level in levels.items() if credit[doc][0] == b]
    signs = [(x > y) - (x < y) for x in ours for y in theirs]
    return int(UNIT * sum(signs) / len(signs)) if signs else None


def _clip(margin: int) -> int:
    return max(-_LIMIT, min(_LIMIT, margin))


KIND = Clicks()
