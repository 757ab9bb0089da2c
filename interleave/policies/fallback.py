"""A live policy, kept up to date, and overruled where it would starve the experiment."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations

from interleave.evidence.health import check_health, withholds_verdict
from interleave.evidence.judging import judging
from interleave.evidence.registry import kind_of
from interleave.evidence.value_losses import find_value_loss
from interleave.evidence.weighing import find_early_win, weigh
from interleave.policies.base import Choice, Policy, PolicySetup
from interleave.policies.registry import make_policy
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies

STALL = 30  # pages in a row that counted for nothing
_DETOUR = 9  # pages


class FallbackPolicy:
    """Picks evenly in the policy's place, in three cases.

    The few pages that are left after an automatic promotion must not go to the winner alone.

    Some dueling policies serve their winner alone, and so starve the checks that could unseat it.
    While a check voids or holds back the verdict, or the winner loses value or has won by it too
    early, every page is picked evenly.

    Any policy may keep asking for a pick that teaches it nothing. Such a pick is served, which
    shows when it has recovered, and a detour of even pages follows. So who picks a page is settled
    before its draw, and the logged chances stay exact.
    """

    def __init__(self, name: str | None, setup: PolicySetup) -> None:
        self._setup = setup
        self._duels = kind_of(setup.rules.feedback).interleaves
        self._policy = make_policy(name, setup)
        self._tallies: Tallies | None = None
        self._has_favourite = False  # the checks cost time, and matter only from then on
        self._doubted = False
        self._stalls = StallWatch()
        self._detour = 0
        self._baseline = 0.0

    def choose(
        self, tallies: Tallies, seed: int, segment: str, must_compare: bool = False
    ) -> Choice:
        if tallies is not self._tallies:
            self._tallies = tallies
            self._doubted = self._has_favourite and self._is_doubted(tallies)
            self._policy.update(_for_policy(tallies, self._setup.rules))
        if self._doubted or self._detour:
            self._detour = max(self._detour - 1, 0)
            return self._choose_evenly(seed, segment)
        choice = self._policy.choose(seed, segment)
        if must_compare and len(choice.rankers) == 1:
            self._baseline = choice.baseline
            even = self._choose_evenly(seed, segment)
            return even._replace(chance=None) if self._duels else even
        if self._stalls.is_stalled(tallies, choice.rankers):
            self._detour, self._baseline = _DETOUR, choice.baseline
        if self._duels and len(choice.rankers) == 1 and not self._has_favourite:
            self._has_favourite, self._tallies = True, None
        return choice

    def _choose_evenly(self, seed: int, segment: str) -> Choice:
        if self._duels:
            return self._even_pairs.choose(seed, segment)
        names = self._setup.rankers
        chances = dict.fromkeys(names, 1 / len(names))
        name = names[seed % len(names)]
        return Choice((name,), chances[name], chances, self._baseline)

    @cached_property
    def _even_pairs(self) -> Policy:
        """Pairs even where a page may merge more, as one failing ranker spoils the whole page."""
        policy = make_policy("uniform", PolicySetup(self._setup.rankers, self._setup.rules))
        policy.update(Tallies(self._setup.rankers))
        return policy

    def _is_doubted(self, tallies: Tallies) -> bool:
        rules = self._setup.rules
        evidence = weigh(tallies, rules)
        if find_value_loss(tallies, rules, evidence.winners) or find_early_win(evidence, rules):
            return True
        return withholds_verdict(check_health(tallies, rules, evidence))


def _for_policy(tallies: Tallies, rules: Rules) -> Tallies:
    """Votes on a goal that follows the click must not steer while they are pending, either."""
    counted = judging(tallies, rules, rules.goal)
    if counted is tallies:
        return tallies
    counts = {}
    for source in (tallies, counted):
        for (statistic, a, b, topic, segment), value in source.counts.items():
            if (topic == rules.topic) == (source is counted):
                counts[statistic, a, b, topic, segment] = value
    return replace(tallies, counts=counts)


class StallWatch:
    """Notices rankers and pairs whose pages have stopped adding to the votes.

    It reads only the tallies, so tallies that lag are not mistaken for a stall.
    """

    def __init__(self) -> None:
        # By ranker or pair: its useful pages, and its wasted ones when it first had that many.
        self._marks: dict[tuple[str, ...], tuple[int, int]] = {}

    def is_stalled(self, tallies: Tallies, rankers: tuple[str, ...]) -> bool:
        """Whether one of the rankers keeps failing, or all their voters have had their say."""
        for name in rankers:
            failed = tallies.count("failed", name)
            if failed and self._is_stuck((name,), tallies.count("searches", name), failed):
                return True
        for pair in combinations(rankers, 2):
            searches, spent = tallies.count("searches", *pair), tallies.count("spent", *pair)
            if not (spent and self._is_stuck(pair, searches - spent, spent)):
                return False
        return len(rankers) > 1

    def _is_stuck(self, subject: tuple[str, ...], useful: int, wasted: int) -> bool:
        mark = self._marks.get(subject)
        if mark is None or useful != mark[0] or wasted < mark[1]:
            mark = self._marks[subject] = useful, wasted
        return wasted - mark[1] >= STALL
