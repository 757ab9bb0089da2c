"""Evidence from pages that come from one ranker and earn a number.

Counters, with rewards as fractions of `reward_range` in units of 1 / FINE:

- per ranker and player, over all pages: `pages`, `reward`, and `gain`, the sum of reward / chance;
- per ranker, over the pages in votes: `counted` and `earned`, and their squares and product by
  voter; `voters` and `rewarded`, the voters with any feedback, also per player;
- per pair, overall and per player: `total`, `squares`, `magnitude`; `spread`, the squares to be
  expected if the rankers were equal; and `exposure`, the sum of the weights p_b / (p_a + p_b).
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from interleave.evidence.clicks import Click
from interleave.evidence.events import Feedback, FollowUp, NextPage, Search
from interleave.evidence.kind import Crowd, Kind, PageScore, counted_name
from interleave.statistics import sequential
from interleave.statistics.pair import Pair
from interleave.statistics.rewards import fair_squares, fraction, page_terms
from interleave.statistics.rules import Level, Rules
from interleave.statistics.sequential import EQUIVALENT, OPEN, WON
from interleave.statistics.tallies import VOTE_SEARCHES, Counts, Sums, Tallies

VOTE_PAGES = 100  # with room for a search per keystroke; at most VOTE_SEARCHES of them rewarded

FINE = 10**9
GAIN_UNIT = 10**6
MIN_CHANCE = 2e-5

PLAYER = ":player"  # the topic of one segment's own counters, where "" is a segment like any other


class Mean(NamedTuple):
    """A ranker's mean reward, with bounds that hold however often anyone looks."""

    mean: float | None
    low: float
    high: float


class Reward(Feedback, tag="reward", kw_only=True):
    content = "value"
    needs_token = True

    value: float

    def fault(self, rules: Rules) -> str | None:
        low, high = rules.reward_range
        if low <= self.value <= high:
            return None
        return f"value: {self.value} is outside reward_range [{low:g}, {high:g}]"


class _Served(Struct, array_like=True, gc=False):
    """Sums over a voter's pages of one ranker in one segment. A ballot is one page's."""

    ranker: str
    segment: str
    pages: int = 0
    rewarded: int = 0
    earned: int = 0
    rivals: dict[str, list[int]] = {}  # the margin, swing, magnitude and exposure against each

    def add(self, other: "_Served", sign: int) -> None:
        self.pages += sign * other.pages
        self.rewarded += sign * other.rewarded
        self.earned += sign * other.earned
        for rival, terms in other.rivals.items():
            own = self.rivals.get(rival, (0, 0, 0, 0))
            self.rivals[rival] = [x + sign * y for x, y in zip(own, terms, strict=True)]


class Rewards(Kind):
    name = "reward"
    noun = "rewards"
    event = Reward
    interleaves = counts_wins = False
    policies = "plain"
    default_policy = "ts"
    vote = list[_Served]

    def score(self, search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
        return _score_page(search, follow_ups)

    def cast(
        self, vote: list[_Served], order: int, ballot: _Served, earlier: _Served | None
    ) -> None:
        place = ballot.ranker, ballot.segment
        sums = next((each for each in vote if (each.ranker, each.segment) == place), None)
        if sums is None:
            vote.append(sums := _Served(*place))
        sums.add(ballot, 1)
        if earlier:
            sums.add(earlier, -1)

    def count_votes(self, votes: Sequence[list[_Served]]) -> Counts:
        counts: Counts = Counter()
        for vote in votes:
            _count_vote(counts, vote)
        return counts

    def compare(
        self, tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str = ""
    ) -> list[Pair]:
        return compare_pairs(tallies, rules, pairs, segment)

    def largest_crowd(self, tallies: Tallies, pairs: Sequence[Pair]) -> Crowd:
        # One vote covers all rankers, and its counters are spread over them.
        crowds = (Crowd.of(tallies, name) for name in tallies.rankers)
        searches, voters, spent, crowding = zip(Crowd(), *crowds, strict=True)
        return Crowd(sum(searches), max(voters), sum(spent), sum(crowding))

    def judged_by(self, goal: str) -> str:
        return "the reward that each page earns"

    def word_win(self, winner: str, rivals: str, share: str, against: str) -> str:
        return f"{winner} earns more reward than {rivals}"

    def example(self, goal: str, scale: Sequence[Level]) -> dict[str, object]:
        return {"type": "reward", "search": "ID", "value": 1}

    def meaning(self, rules: Rules) -> object:
        return rules.reward_range, rules.goal

    def figures(self, tallies: Tallies, rules: Rules, ranker: str) -> dict[str, Any]:
        return {"reward": mean_reward(tallies, rules, ranker)._asdict()}


def click_reward(rules: Rules) -> float:
    """What the goal's click earns a page that has no reward. Anyone can send one, so no money."""
    return 1.0 if rules.reward_range == (0, 1) else 0.0


def _score_page(search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
    rules, (served, *_) = search.rules, search.rankers
    value = 0.0
    rewarded = False
    for event in follow_ups:
        if isinstance(event, Reward):
            value, rewarded = event.value, True
        elif isinstance(event, Click) and event.action == rules.goal and not rewarded:
            value = click_reward(rules) if _is_earned(event, search, follow_ups) else value
    reward = fraction(value, rules)
    ranker = counted_name(search, served)
    chance = search.chances.get(served, search.chance) or 0.0
    player = (ranker, "", PLAYER, search.segment)
    counts: Counts = {("pages", *player): 1}
    if reward:
        counts["reward", *player] = round(reward * FINE)
        counts["gain", *player] = round(reward / max(chance or 1.0, MIN_CHANCE) * GAIN_UNIT)
    surprise = reward - min(max(search.baseline, 0.0), 1.0)
    size = abs(reward - fraction(0.0, rules))  # how far it is from a page without feedback
    ballot = _Served(ranker, search.segment, 1, size > 0, round(reward * FINE))
    for rival, other in search.chances.items():
        if rival != served and chance > 0 and other > 0:
            share = other / (chance + other)
            terms = (*page_terms(surprise, size, share), share)
            ballot.rivals[counted_name(search, rival)] = [round(term * FINE) for term in terms]
    return PageScore(counts, ballot, {})


def _is_earned(click: Click, search: Search, follow_ups: Sequence[FollowUp]) -> bool:
    """A pinned result is not the ranker's. Other logs than ours may name no teams at all."""
    doc = str(click.doc)
    for page in (search, *follow_ups) if search.version >= 2 else ():
        if isinstance(page, Search | NextPage) and doc in page.docs:
            return page.teams[page.docs.index(doc)] is not None
    return True


def _count_vote(counts: Counts, vote: list[_Served]) -> None:
    """A vote counts once for all traffic, and its part in each segment once there.

    All of a voter's pages are in it, but past a limit they share the weight of so many.
    """
    pages, rewarded = sum(each.pages for each in vote), sum(each.rewarded for each in vote)
    say = min(1.0, VOTE_PAGES / pages, VOTE_SEARCHES / max(rewarded, 1))
    weight = min(1.0, VOTE_SEARCHES / pages)  # in a mean; one that saw the rewards would bias it
    overall = vote if len(vote) == 1 else _by_ranker(vote)
    _count_pairs(counts, overall, say, "", "")
    for segment in {each.segment for each in vote}:
        _count_pairs(
            counts, [each for each in vote if each.segment == segment], say, PLAYER, segment
        )
    for own in overall:
        counted, earned = weight * own.pages, weight * own.earned / FINE
        for statistic, amount in (
            ("counted", counted * FINE),
            ("counted_squares", counted * counted * FINE),
            ("earned", earned * FINE),
            ("earned_squares", earned * earned * FINE),
            ("earned_by_counted", earned * counted * FINE),
            ("spent", own.pages * (1 - say)),
            ("crowding", own.pages * own.pages),
        ):
            counts[statistic, own.ranker, "", "", ""] += round(amount)


def _by_ranker(vote: list[_Served]) -> list[_Served]:
    sums = {each.ranker: _Served(each.ranker, "") for each in vote}
    for each in vote:
        sums[each.ranker].add(each, 1)
    return list(sums.values())


def _count_pairs(
    counts: Counts, served: list[_Served], say: float, topic: str, segment: str
) -> None:
    margins: dict[tuple[str, str], int] = {}
    for own in served:
        ranker = own.ranker
        counts["voters", ranker, "", topic, segment] += 1
        counts["rewarded", ranker, "", topic, segment] += own.rewarded > 0
        for rival, (margin, swing, magnitude, exposure) in own.rivals.items():
            a, b = (ranker, rival) if ranker < rival else (rival, ranker)
            margins[a, b] = margins.get((a, b), 0) + (margin if ranker == a else -margin)
            # Another system may have kept the voter on one ranker, so their pages may be one draw.
            counts["spread", a, b, topic, segment] += round((say * swing) ** 2 / FINE)
            counts["magnitude", a, b, topic, segment] += round(say * magnitude)
            counts["exposure", a, b, topic, segment] += round(say * exposure)
    for (a, b), margin in margins.items():
        counts["total", a, b, topic, segment] += round(say * margin)
        counts["squares", a, b, topic, segment] += round((say * margin) ** 2 / FINE)


def compare_pairs(
    tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str = ""
) -> list[Pair]:
    """The evidence on each a < b. A preference is a's share of what equal traffic would earn."""
    if segment:
        return compare_for_player(tallies, rules, pairs, segment)
    found = [_compare(tallies, rules, a, b, "", "") for a, b in pairs]
    if all(pair.state == OPEN for pair in found):
        return found
    traffic = _traffic(tallies)
    return [
        pair
        if pair.state == OPEN or _traffic_agrees(tallies, rules, pair, traffic)
        else pair._replace(
            state=OPEN, strict=OPEN, low=min(pair.low, 0.5), high=max(pair.high, 0.5)
        )
        for pair in found
    ]


def compare_for_player(
    tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str
) -> list[Pair]:
    """The same within one segment, where "" is the traffic that has none."""
    return [_compare(tallies, rules, a, b, PLAYER, segment) for a, b in pairs]


def _compare(tallies: Tallies, rules: Rules, a: str, b: str, topic: str, segment: str) -> Pair:
    count = tallies.counts.get
    total, squares, spread, magnitude = [
        count((statistic, a, b, topic, segment), 0) / FINE
        for statistic in ("total", "squares", "spread", "magnitude")
    ]
    pages, voters, rewarded = [
        (count((statistic, a, "", topic, segment), 0), count((statistic, b, "", topic, segment), 0))
        for statistic in ("pages" if topic else "searches", "voters", "rewarded")
    ]
    # No allowance per clicked vote: a favourite's votes say little about a rival never served.
    sums = Sums(0, *rewarded, total, fair_squares(squares, spread), magnitude)
    pair = Pair.from_sums(a, b, sum(pages), sum(voters), sums, tallies, rules)
    if pair.preference is None:
        return pair._replace(win_rate=0.5)
    share, low, high = [min(max(x, 0.0), 1.0) for x in (pair.preference, pair.low, pair.high)]
    return pair._replace(preference=share, low=low, high=high, win_rate=share)


def _traffic(tallies: Tallies) -> Counter[str]:
    """The voters of each segment."""
    voters: Counter[str] = Counter()
    for (statistic, _, _, topic, segment), count in tallies.counts.items():
        if statistic == "voters" and topic == PLAYER:
            voters[segment] += count
    return voters


def _traffic_agrees(tallies: Tallies, rules: Rules, pair: Pair, traffic: Counter[str]) -> bool:
    """The test hears most from the segments whose split is most even, which are not the largest.

    So where segments disagree, it may lean away from what a ranker would earn on all traffic. Its
    finding stands only if the segments, each weighed by its size, point the same way.
    """
    if len(traffic) < 2:
        return True
    lead = magnitude = 0.0
    for segment, voters in traffic.items():
        where = (pair.a, pair.b, PLAYER, segment)
        weight = voters / (tallies.count("exposure", *where) + FINE)
        lead += weight * tallies.count("total", *where)
        magnitude += weight * tallies.count("magnitude", *where)
    if pair.state == EQUIVALENT:
        return abs(lead) < rules.min_effect * magnitude
    return (lead > 0) == (pair.state == WON)


def mean_reward(tallies: Tallies, rules: Rules, ranker: str) -> Mean:
    """The mean reward of the ranker's pages in votes. The bounds hold for all rankers at once."""
    lowest, highest = rules.reward_range
    pages = tallies.count("counted", ranker) / FINE
    if not pages:
        return Mean(None, lowest, highest)
    mean = tallies.count("earned", ranker) / FINE / pages
    page_squares = tallies.count("counted_squares", ranker) / FINE
    squares = max(
        tallies.count("earned_squares", ranker) / FINE
        - 2 * mean * tallies.count("earned_by_counted", ranker) / FINE
        + mean * mean * page_squares,
        0.0,
    )
    evidence = sequential.threshold(2 * tallies.rankers_ever, rules.alpha)
    # Where rewards are rare, a true mean further off also has a larger variance than was seen.
    reach = 0.0
    for _ in range(12):
        reach = sequential.radius(squares + reach * page_squares / pages, evidence)
    shares = mean, max(mean - reach / pages, 0.0), min(mean + reach / pages, 1.0)
    centre, low, high = (lowest + share * (highest - lowest) for share in shares)
    return Mean(centre, low, high)


KIND = Rewards()
