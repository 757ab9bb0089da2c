"""Evidence from pages that come from one ranker and earn a number.

Counters, with rewards as fractions of `reward_range` in units of 1 / FINE:

- per ranker and player, over all pages: `pages`, `reward`, and `gain`, the sum of reward / chance;
- per ranker, over the pages in votes: `counted` and `earned`, and their squares and product by
  voter; `voters` and `rewarded`, the voters with any feedback, also per player;
- per pair, overall and per player: `total`, `squares`, `magnitude`; `spread`, the squares to be
  expected if the rankers were equal; and `exposure`, the sum of the weights p_b / (p_a + p_b).
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from operator import add
from typing import Any, NamedTuple

from interleave.evidence.clicks import KIND as CLICKS
from interleave.evidence.clicks import Click
from interleave.evidence.events import Feedback, FollowUp, Search
from interleave.evidence.kind import (
    EVERY_RANKER,
    Ballot,
    Crowd,
    Kind,
    PageScore,
    Subject,
    counted_name,
)
from interleave.statistics import sequential
from interleave.statistics.pair import Pair
from interleave.statistics.rewards import fair_squares, fraction, page_terms
from interleave.statistics.rules import Level, Rules
from interleave.statistics.sequential import EQUIVALENT, OPEN, WON
from interleave.statistics.tallies import VOTE_SEARCHES, Counts, Sums, Tallies

# No counter grows by more than 5e10 a page, so 100 million pages fit 63 bits.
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


class Rewards(Kind):
    name = "reward"
    noun = "rewards"
    event = Reward
    interleaves = counts_wins = False
    policies = "plain"
    default_policy = "ts"
    ballots_per_vote = VOTE_SEARCHES

    def score(self, search: Search, follow_ups: Sequence[FollowUp]) -> PageScore:
        return score_page(search, follow_ups)

    def count_vote(self, subject: Subject, ballots: Sequence[Ballot], cast: int) -> Counts:
        return count_vote(subject, ballots, cast)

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
        return CLICKS.example(goal, scale)

    def meaning(self, rules: Rules) -> object:
        return rules.reward_range, rules.goal

    def figures(self, tallies: Tallies, rules: Rules, ranker: str) -> dict[str, Any]:
        return {"reward": mean_reward(tallies, rules, ranker)._asdict()}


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
        else pair._replace(state=OPEN, firm=OPEN, low=min(pair.low, 0.5), high=max(pair.high, 0.5))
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
    pages = tallies.count("counted", ranker)
    if not pages:
        return Mean(None, lowest, highest)
    mean = tallies.count("earned", ranker) / FINE / pages
    page_squares = tallies.count("counted_squares", ranker)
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
