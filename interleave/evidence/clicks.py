"""Evidence from interleaved pages: clicks and ratings of results become margins, then votes."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from interleave.evidence import credit, pair_votes
from interleave.evidence.credit import Place, Served
from interleave.evidence.events import Feedback, FollowUp, Id, NextPage, Search, Shown
from interleave.evidence.kind import Ballot, Crowd, Kind, PageScore, Vote, counted_name
from interleave.evidence.pair_votes import Margins, Meeting, PairBallot
from interleave.evidence.ratings import Rating
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Action, Level, Rules
from interleave.statistics.tallies import RATING, UNIT, Counts, Tallies
from interleave.statistics.values import VALUED, value_margin

Places = dict[str, Place]  # by document


class Click(Feedback, tag="click", kw_only=True):
    doc: Id | int
    action: Action = "click"

    def identity(self) -> tuple[object, ...]:
        return Click, str(self.doc), self.action

    def fault(self, rules: Rules) -> str | None:
        return (
            'action: send a rating as an event of type "rating"' if self.action == RATING else None
        )


class Credited(Click, tag="credited", kw_only=True):
    """An order among the events of the search that earned it. It is never logged."""

    value: float | None = None
    was_clicked: bool = False


class Clicks(Kind):
    name = noun = "clicks"
    event: type[Feedback] = Click
    interleaves = True
    policies = "dueling"
    default_policy = "auto"
    vote = list[Meeting]

    def count_search(self, search: Search) -> Counts:
        if len(search.rankers) == 1:
            return {("alone", "", "", "", ""): 1}
        pairs = combinations(_counted_names(search), 2)
        return {("searches", a, b, "", part): 1 for a, b in pairs for part in {"", search.segment}}

    def score(self, search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
        return score_page(search, follow_ups)

    def cast(self, vote: Vote, order: int, ballot: Ballot, earlier: Ballot | None) -> None:
        pair_votes.cast(vote, order, ballot, earlier)

    def count_votes(self, votes: Sequence[Vote]) -> Counts:
        return pair_votes.count_votes(votes)

    def compare(
        self, tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str = ""
    ) -> list[Pair]:
        def test(a: str, b: str, shrinks_lead: bool = False) -> Pair:
            searches, voters = (tallies.count(n, a, b, "", segment) for n in ("searches", "voters"))
            sums = tallies.sums(a, b, rules.topic, segment, shrinks_lead)
            return Pair.from_sums(a, b, searches, voters, sums, tallies, rules)

        if rules.weigh_by == "value":
            return [test(a, b).with_lead_of(test(a, b, shrinks_lead=True)) for a, b in pairs]
        return [test(a, b) for a, b in pairs]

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
    names = sorted(search.rankers)
    if len(names) < 2:
        return PageScore({}, None, {})
    places: Places = _places(search) if follow_ups else {}
    displayed: set[str] = set()
    acted: dict[str, set[str]] = {}
    levels: dict[str, int] = {}
    values: dict[str, list[tuple[str, float]]] = {}
    for event in follow_ups:
        if isinstance(event, Click):
            acted.setdefault(event.action, set()).add(str(event.doc))
            if type(event) is Credited and event.value is not None:
                values.setdefault(event.action, []).append((str(event.doc), event.value))
        elif isinstance(event, Rating) and event.doc is not None:
            levels[str(event.doc)] = search.rules.scale.index(event.score)
        elif isinstance(event, Shown):
            displayed.update(map(str, event.docs))
        elif isinstance(event, NextPage):
            places = _places(event) | places

    counted = _counted_names(search)
    coins = credit.coins(search, names)
    shown = credit.room(search, names, displayed and displayed.intersection(search.docs))
    ballot = PairBallot(counted, search.segment, search.rules.goal, coins, shown, {})
    counts: Counts = {}
    for action, docs in acted.items():
        ballot.margins[counted, action] = credit.margins(
            search, names, map(places.__getitem__, docs)
        )
    for action, orders in values.items():
        rows = [credit.margins(search, names, [places[doc]]).points for doc, _ in orders]
        amounts = [value for _, value in orders]
        ballot.margins[counted, action + VALUED] = Margins(
            [
                value_margin(zip(pair, amounts, strict=True), UNIT)
                for pair in zip(*rows, strict=True)
            ]
        )
    if "click" in acted:
        counts = _count_coverage(search, names, places, acted["click"])
    for a, b in combinations(names, 2) if levels else ():
        if (margin := _rating_margin(places, levels, a, b)) is not None:
            pair = counted_name(search, a), counted_name(search, b)
            ballot.margins[pair, RATING] = Margins([margin])
    return PageScore(counts, ballot, _by_ranker(ballot) if ballot.margins else {})


def _counted_names(search: Search) -> tuple[str, ...]:
    names = sorted(search.rankers)
    return tuple([counted_name(search, name) for name in names] if search.fingerprints else names)


def _places(page: Served) -> Places:
    return {doc: (page, place) for place, doc in enumerate(page.docs)}


def _count_coverage(search: Search, names: list[str], places: Places, clicked: set[str]) -> Counts:
    counts: Counts = {}
    for doc in clicked:
        page, _ = places[doc]
        sides = credit.suppliers(search, names, places[doc]) if page.short or page.coverage else ()
        for statistic, side in zip(("coverage_clicks", "surplus_clicks"), sides, strict=False):
            for name in side:
                key = statistic, counted_name(search, name), "", "", ""
                counts[key] = counts.get(key, 0) + 1
    return counts


def _rating_margin(places: Places, levels: dict[str, int], a: str, b: str) -> int | None:
    """The mean sign over every rated result of one team against every one of the other."""
    teams = {doc: page.teams[place] for doc, (page, place) in places.items()}
    ours = [level for doc, level in levels.items() if teams[doc] == a]
    theirs = [level for doc, level in levels.items() if teams[doc] == b]
    signs = [(x > y) - (x < y) for x in ours for y in theirs]
    return int(UNIT * sum(signs) / len(signs)) if signs else None


def _by_ranker(ballot: PairBallot) -> dict[str, int]:
    sums: dict[str, int] = defaultdict(int)
    for (rankers, goal), margins in ballot.margins.items():
        if goal == ballot.goal:
            for (a, b), margin in zip(combinations(rankers, 2), margins.points, strict=True):
                sums[a] += margin
                sums[b] -= margin
    return sums


KIND = Clicks()
