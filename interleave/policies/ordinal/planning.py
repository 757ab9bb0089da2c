"""Turns a ratings policy into a chance for each ranker, steered towards a verdict.

The test and replay need the very chances that a page was drawn with, and a Thompson sampler cannot
name its own. So now and then the policy is asked many times over, and until the next plan pages
are drawn from the shares of its answers. That also keeps a live choice down to one draw.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.scoreboard import Scoreboard, new_scoreboard, retest, status_of
from interleave.policies.dueling.votes import Votes
from interleave.policies.exploration import EXPLORE, EXPLORING, steer
from interleave.policies.kernel import Kernel, learn_nothing, pick
from interleave.policies.ordinal import borda_ucb, thompson
from interleave.policies.ordinal.levels import lead
from interleave.statistics.rules import Rules
from interleave.statistics.verdict import UNDECIDED

POLICY_KERNELS = {
    "thompson-condorcet": thompson.CONDORCET_KERNEL,
    "thompson-borda": thompson.BORDA_KERNEL,
    "borda-ucb": borda_ucb.KERNEL,
}
_SEEK_BORDA = {"thompson-borda", "borda-ucb"}
_ANSWERS = 32
_GROWTH = 0.05  # a plan stands until the searches or the ratings have changed by this share


class Plan(NamedTuple):
    policy: Any  # its state
    explore: float
    seeks_borda: bool
    board: Scoreboard
    served: Row  # the rankers that the verdict gives the traffic to
    chances: Row
    planned_searches: Row  # one entry, like the next: the tallies when the plan was made
    planned_ratings: Row


@cache
def planned(name: str, explore: float = EXPLORE) -> Kernel:
    """The policy's kernel over tallies that have `counts`, `votes` and `rated`.

    Its picks are a ranker and the row of chances. With `explore` at 0 they are the published
    policy's own, and the row holds only zeros.
    """
    kernel = POLICY_KERNELS[name]
    parameters = {**kernel.parameters, "explore": EXPLORING._replace(default=explore)}
    return Kernel(partial(_start, name), learn_nothing, _chooser(kernel.choose), None, parameters)


def _start(name: str, k: int, rules: Rules, explore: float, **parameters: float) -> Plan:
    policy = POLICY_KERNELS[name].start(k, rules, **parameters)
    board, served = new_scoreboard(k, rules), np.zeros(k, np.int64)
    never = np.full((2, 1), -np.inf)
    return Plan(policy, explore, name in _SEEK_BORDA, board, served, np.zeros(k), *never)


@cache
def _chooser(answer: Any) -> Callable[..., tuple[int, Row]]:
    make_plan = planner(answer)

    def choose(plan: Plan, tallies: Any, t: int, rng: Generator) -> tuple[int, Row]:
        if plan.explore == 0:
            return answer(plan.policy, tallies.counts, t, rng), plan.chances
        if is_stale(plan, t, tallies.rated[0]):
            make_plan(plan, tallies.counts, tallies.votes, t, rng)
        return pick(plan.chances, rng.random()), plan.chances

    return choose


def is_stale(plan: Plan, searches: float, ratings: float) -> bool:
    """Whether it is time for a new plan, which is then taken to be made."""
    slack = len(plan.chances) / 2  # many rankers make a plan costly
    stale: bool = (
        abs(searches - plan.planned_searches[0]) > _GROWTH * plan.planned_searches[0] + slack
        or abs(ratings - plan.planned_ratings[0]) > _GROWTH * plan.planned_ratings[0] + slack
    )
    if stale:
        plan.planned_searches[0], plan.planned_ratings[0] = searches, ratings
    return stale


@cache
def planner(answer: Any) -> Callable[[Plan, Table, Votes, int, Generator], None]:
    """What makes a plan for the policy whose `choose` is `answer`."""

    def make_plan(plan: Plan, counts: Table, votes: Votes, t: int, rng: Generator) -> None:
        board, chances = plan.board, plan.chances
        for a in range(votes.k):
            for b in range(a):
                retest(board, votes, a, b)
        decided = status_of(board) != UNDECIDED
        favourite = -1
        if decided and plan.seeks_borda:
            favourite = _borda_favourite(counts, board.winners, chances)
        for ranker in range(votes.k):
            chances[ranker] = 0.0
            plan.served[ranker] = board.winners[ranker] if favourite < 0 else ranker == favourite
        if not decided:
            for _ in range(_ANSWERS):
                chances[answer(plan.policy, counts, t, rng)] += 1 / _ANSWERS
        steer(chances, board.states, plan.served, t, plan.explore)

    return make_plan


def _borda_favourite(counts: Table, winners: Row, sizes: Row) -> int:
    """The Borda leader by the plain counts; -1 if drift has set them against the verdict."""
    for ranker in range(len(counts)):
        sizes[ranker] = 1e-9
        for count in counts[ranker]:
            sizes[ranker] += count
    best, highest = 0, -np.inf
    for ranker in range(len(counts)):
        score = 0.0
        for rival in range(len(counts)):
            score += lead(counts[ranker], counts[rival]) / (sizes[ranker] * sizes[rival])
        if score > highest:
            best, highest = ranker, score
    for ranker in range(len(counts)):
        if winners[ranker] and lead(counts[ranker], counts[best]) >= 0:
            return best
    return -1
