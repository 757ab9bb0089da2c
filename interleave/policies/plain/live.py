"""The policies of `feedback = "reward"`, for live traffic. Each segment is a player.

A segment's chances are worked out now and then, and a choice is one draw from them. That keeps a
choice cheap, and makes the logged chances exact, even for Thompson sampling.
"""

from functools import partial
from itertools import combinations
from typing import NamedTuple

from interleave.evidence.rewards import FINE, GAIN_UNIT, PLAYER, compare_for_player, compare_pairs
from interleave.evidence.weighing import rule_on
from interleave.policies.adapter import Reseeder
from interleave.policies.base import Choice, PolicyFactory, PolicySetup
from interleave.policies.exploration import steer
from interleave.policies.kernel import pick
from interleave.policies.plain.method import EVERY_ARM, BanditMethod
from interleave.policies.plain.methods import METHODS
from interleave.policies.plain.planning import has_moved, read_parameters
from interleave.statistics.tallies import Tallies

# A segment that has its own verdict explores this much less, for the sake of the overall one.
_SETTLED_EXPLORING = 0.2


class _Plan(NamedTuple):
    update: int  # the latest that it was held against, by its number
    made_at: tuple[int, int]  # the segment's pages and reward
    chances: list[float]
    choices: list[Choice]


class RewardPolicy:
    """A `Policy`."""

    def __init__(self, method: BanditMethod, setup: PolicySetup) -> None:
        self._method = method
        self._parameter, self._explore = read_parameters(method, setup.parameters)
        self._rankers = setup.rankers
        self._k = len(setup.rankers)
        self._rules = setup.rules
        self._pairs = list(combinations(setup.rankers, 2))
        self._reseeder = Reseeder()
        self._tallies = Tallies(setup.rankers)
        self._overall = rule_on(self._k, compare_pairs(self._tallies, self._rules, self._pairs))
        self._judged_at = (0, 0)
        self._updates = 0
        self._plans: dict[str, _Plan] = {}

    def update(self, tallies: Tallies) -> None:
        self._tallies = tallies
        self._updates += 1
        now = tallies.count("searches"), sum(self._row("earned", "", ""))
        if self._explore and has_moved(*now, *self._judged_at):
            self._judged_at = now
            overall = rule_on(self._k, compare_pairs(tallies, self._rules, self._pairs))
            if overall != self._overall:
                self._overall = overall
                self._plans.clear()

    def choose(self, seed: int, segment: str) -> Choice:
        plan = self._plans.get(segment)
        if plan is None or plan.update != self._updates:
            plan = self._plans[segment] = self._current_plan(segment, plan)
        return plan.choices[pick(plan.chances, self._reseeder.seeded(seed).random())]

    def _current_plan(self, segment: str, old: _Plan | None) -> _Plan:
        trials, rewards = self._row("pages", PLAYER, segment), self._row("reward", PLAYER, segment)
        pages, reward = now = sum(trials), sum(rewards)
        if old and not has_moved(*now, *old.made_at):
            return _Plan(self._updates, *old[1:])
        chances = self._chances(segment, trials, rewards)
        named = dict(zip(self._rankers, chances, strict=True))
        baseline = reward / FINE / pages if pages else 0.0
        choices = [Choice((name,), chance, named, baseline) for name, chance in named.items()]
        return _Plan(self._updates, now, chances, choices)

    def _chances(self, segment: str, trials: list[int], rewards: list[int]) -> list[float]:
        if not self._explore:
            return self._bandit_chances(segment, trials, rewards)
        pairs = compare_for_player(self._tallies, self._rules, self._pairs, segment)
        own = rule_on(self._k, pairs)
        explore = 0.0 if any(self._overall.winners) else self._explore
        if any(own.winners):
            chances = [wins / sum(own.winners) for wins in own.winners]
            explore *= _SETTLED_EXPLORING
        else:
            chances = self._bandit_chances(segment, trials, rewards)
        # The overall winner is not imposed: each segment is served what is best for it.
        nobody = [0] * self._k
        steer(chances, self._overall.states, nobody, self._tallies.count("searches"), explore)
        return chances

    def _bandit_chances(self, segment: str, trials: list[int], rewards: list[int]) -> list[float]:
        method, parameter, k = self._method, self._parameter, self._k
        weights = [
            method.weigh(reward / FINE, gain / GAIN_UNIT, parameter, k)
            for reward, gain in zip(rewards, self._row("gain", PLAYER, segment), strict=True)
        ]
        scores, chances, total = [0.0] * k, [0.0] * k, sum(trials)
        method.rescore(trials, weights, scores, EVERY_ARM, parameter)
        method.chances(trials, scores, total, parameter, self._reseeder.seeded(total), chances)
        return chances

    def _row(self, statistic: str, topic: str, segment: str) -> list[int]:
        count = self._tallies.counts.get
        return [count((statistic, name, "", topic, segment), 0) for name in self._rankers]


POLICIES: dict[str, PolicyFactory] = {
    name: partial(RewardPolicy, method) for name, method in METHODS.items()
}
