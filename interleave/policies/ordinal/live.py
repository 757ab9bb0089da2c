"""The policies of `feedback = "ratings"`, for live traffic."""

from functools import partial
from itertools import combinations

from interleave.evidence.ratings import compare_pairs, count_ratings
from interleave.policies.adapter import Reseeder, as_lists
from interleave.policies.base import Choice, PolicyFactory, PolicySetup
from interleave.policies.dueling.votes import no_votes, set_sums
from interleave.policies.kernel import pick
from interleave.policies.ordinal.planning import POLICY_KERNELS, is_stale, planned, planner
from interleave.statistics.tallies import Tallies


class RatingsPolicy:
    """A `Policy`. Most updates leave its plan as it is, and a choice is one draw from the plan."""

    def __init__(self, name: str, setup: PolicySetup) -> None:
        self._setup = setup
        self._plan = as_lists(
            planned(name).begin(len(setup.rankers), setup.rules, setup.parameters)
        )
        self._make_plan = planner(POLICY_KERNELS[name].choose)
        self._reseeder = Reseeder()
        self._choices: list[Choice] = []

    def update(self, tallies: Tallies) -> None:
        rankers, rules = self._setup.rankers, self._setup.rules
        searches = tallies.count("searches")
        ratings = sum([tallies.count("voters", name) for name in rankers])
        if not is_stale(self._plan, searches, ratings):
            return
        votes = as_lists(no_votes(len(rankers)))
        votes = votes._replace(rankers_ever=tallies.rankers_ever)
        pairs = compare_pairs(tallies, rules, list(combinations(rankers, 2)))
        for (a, b), pair in zip(combinations(range(len(rankers)), 2), pairs, strict=True):
            sums = pair.sums
            set_sums(votes, a, b, sums.clicked, sums.total, sums.squares, sums.magnitude)
        counts = [count_ratings(tallies, rules, name) for name in rankers]
        self._make_plan(self._plan, counts, votes, searches + 1, self._reseeder.seeded(searches))
        chances = dict(zip(rankers, self._plan.chances, strict=True))
        self._choices = [Choice((name,), chance, chances) for name, chance in chances.items()]

    def choose(self, seed: int, segment: str) -> Choice:
        return self._choices[pick(self._plan.chances, self._reseeder.seeded(seed).random())]


POLICIES: dict[str, PolicyFactory] = {name: partial(RatingsPolicy, name) for name in POLICY_KERNELS}
