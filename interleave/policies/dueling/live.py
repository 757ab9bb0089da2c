"""The dueling policies, serving live traffic."""

from functools import partial
from itertools import combinations
from typing import Any

from interleave.policies.adapter import BulkDraws, Reseeder, as_lists
from interleave.policies.base import Choice, PolicyFactory, PolicySetup
from interleave.policies.dueling.kernels import KERNELS, WIDE_KERNELS
from interleave.policies.dueling.votes import Votes, no_votes, set_sums
from interleave.statistics.tallies import Sums, Tallies

_DRAW_FOR_EVERY_PAIR = {"dts", "dts-plus"}


class DuelingPolicy:
    """A `Policy` that runs a kernel."""

    def __init__(self, name: str, setup: PolicySetup) -> None:
        self._setup = setup
        width = min(setup.rankers_per_page, len(setup.rankers))
        self._multileaves = width > 2 and name in WIDE_KERNELS
        self._kernel = WIDE_KERNELS[name](width) if self._multileaves else KERNELS[name]
        self._reseeder = Reseeder()
        self._draws_in_bulk = name in _DRAW_FOR_EVERY_PAIR
        # Most pairs are unchanged at an update, which their raw counters show soonest.
        self._keys = {
            (a, b): [("voters", first, second, "", "")]
            + [(statistic, first, second, setup.rules.topic, "") for statistic in Sums._fields]
            for (a, first), (b, second) in combinations(enumerate(setup.rankers), 2)
        }
        self._begin()

    def _begin(self) -> None:
        setup, k = self._setup, len(self._setup.rankers)
        self._state = as_lists(self._kernel.begin(k, setup.rules, setup.parameters))
        self._votes: Votes = as_lists(no_votes(k))
        self._counters: dict[tuple[int, int], list[int | None]] = {}
        self._t = self._searches = 0

    def update(self, tallies: Tallies) -> None:
        searches = tallies.count("searches")
        if searches < self._searches:  # the experiment was restarted
            self._begin()
        self._t = self._searches = searches
        rankers_ever = max(tallies.rankers_ever, self._votes.k)
        if rankers_ever != self._votes.rankers_ever:  # a stricter test may reopen any pair
            self._votes = self._votes._replace(rankers_ever=rankers_ever)
            self._counters.clear()
        changed, by_value = [], self._setup.rules.weigh_by == "value"
        for pair, keys in self._keys.items():
            counters = list(map(tallies.counts.get, keys))
            # A new value changes none of those counters.
            if counters != self._counters.get(pair) or (by_value and any(counters)):
                self._counters[pair] = counters
                self._copy(tallies, *pair)
                changed.append(pair)
        for a, b in changed:
            self._kernel.learn(self._state, self._votes, a, b)

    def choose(self, seed: int, segment: str) -> Choice:
        self._t += 1
        kernel, names = self._kernel, self._setup.rankers
        rng: Any = self._reseeder.seeded(seed)
        if self._draws_in_bulk:
            rng = BulkDraws(rng, len(self._keys) + 1)
        picks = kernel.choose(self._state, self._votes, self._t, rng)
        if self._multileaves:
            row, count = picks
            rankers = tuple(names[ranker] for ranker in sorted(set(row[:count])))
        else:
            a, b = picks if picks[0] < picks[1] else picks[::-1]
            rankers = (names[a],) if a == b else (names[a], names[b])
        if kernel.propensity is None:
            return Choice(rankers, None)
        return Choice(rankers, kernel.propensity(self._state, self._votes, self._t, picks))

    def _copy(self, tallies: Tallies, a: int, b: int) -> None:
        votes, names = self._votes, self._setup.rankers
        sums = tallies.sums(names[a], names[b], self._setup.rules.topic)
        voters = max(tallies.count("voters", names[a], names[b]), sums.clicked)
        votes.voters[a][b] = votes.voters[b][a] = float(voters)
        votes.wins[a][b], votes.wins[b][a] = float(sums.wins), float(sums.losses)
        set_sums(votes, a, b, float(sums.clicked), sums.total, sums.squares, sums.magnitude)


POLICIES: dict[str, PolicyFactory] = {name: partial(DuelingPolicy, name) for name in KERNELS}
