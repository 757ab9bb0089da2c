"""A leader and its challenger, for the least regret. It has no proof and seeks no verdict.

The leader comes from a rating that pools all duels. The challenger is the ranker with the least
evidence against it, in the manner of IMED (Honda and Takemura, 2015); once that evidence passes a
bar, the leader is served alone. A plan holds for a block of searches, so most choices are free.

The constants were fitted by simulation, mostly at 100,000 duels, on generated matrices and on
subsets of public ones. Evidence counts at most 1.75 times a log-likelihood and the bar rises as
2 ln t, so a ranker that was dismissed by bad luck gets further chances.
"""

from math import expm1, inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.votes import Votes, score
from interleave.policies.kernel import Kernel, Parameter, certain
from interleave.statistics.rules import Rules

NOT_BEGUN = -1

_BAR_SEARCHES = 100_000  # the bar starts high, and hardly rises before this many
_BLOCK = 0.1  # of the duels that a pair has had
_FIRST_SWEEPS = 10  # after a restart, the ratings have all the tallies to catch up with


class Plan(NamedTuple):
    """Rows of one entry each."""

    leader: Row
    challenger: Row
    until: Row
    cursor: Row


class State(NamedTuple):
    first_bar: float
    duels: Table
    lead: Table  # wins less losses
    played: Row  # the sums of the rows of `duels`
    against: Row  # the direct evidence that somebody beats each ranker
    rating: Row
    stale: Row
    plan: Plan


def start(k: int, rules: Rules, caution: float) -> State:
    duels, lead = np.zeros((2, k, k))
    played, against, rating = np.zeros((3, k))
    stale, plan = np.zeros(k, np.bool_), Plan(*np.array([[0], [0], [0], [NOT_BEGUN]]))
    # Among many rankers the runner-up is nearly as good, so certainty is worth less.
    return State(15.6 - 1.1 * log(k) + caution, duels, lead, played, against, rating, stale, plan)


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    won, lost = score(votes, a, b), score(votes, b, a)
    state.duels[a][b] = state.duels[b][a] = won + lost
    state.lead[a][b], state.lead[b][a] = won - lost, lost - won
    state.stale[a] = state.stale[b] = True
    if state.plan.leader[0] == state.plan.challenger[0]:  # late votes may unseat a lone leader
        state.plan.until[0] = 0


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    plan = state.plan
    if t > plan.until[0]:
        sweeps = _FIRST_SWEEPS if plan.cursor[0] == NOT_BEGUN else 1
        plan.cursor[0] = (plan.cursor[0] + 1) % votes.k
        for sweep in range(sweeps):
            for ranker in range(votes.k):
                if sweep or state.stale[ranker] or ranker == plan.cursor[0]:
                    _refit(state, ranker)
        leader = _leader(state)
        challenger, index = _challenger(state, leader)
        due = _BAR_SEARCHES * expm1(min(index - state.first_bar, 60.0) / 2)
        if due <= t:
            until = t + int(_BLOCK * state.duels[leader][challenger])
        else:
            challenger, until = leader, int(due)
        plan.leader[0], plan.challenger[0], plan.until[0] = leader, challenger, until
    return plan.leader[0], plan.challenger[0]


def _refit(state: State, ranker: int) -> None:
    """A Gauss-Seidel step in a ridge fit of P[i][j] - 1/2 = rating[i] - rating[j]."""
    duels, lead = state.duels[ranker], state.lead[ranker]
    played = pull = against = 0.0
    for rival in range(len(duels)):
        played += duels[rival]
        pull += 0.5 * lead[rival] + duels[rival] * state.rating[rival]
        if lead[rival] < 0:
            against += lead[rival] * lead[rival] / (2 * (duels[rival] + 7))
    state.played[ranker], state.against[ranker] = played, against
    state.rating[ranker], state.stale[ranker] = pull / (played + 4), False


def _leader(state: State) -> int:
    leader, highest = 0, -inf
    for ranker in range(len(state.rating)):
        wary = state.rating[ranker] - 0.35 / sqrt(state.played[ranker] + 10)
        if wary > highest:
            leader, highest = ranker, wary
    return leader


def _challenger(state: State, leader: int) -> tuple[int, float]:
    played, against, rating = state.played, state.against, state.rating
    hearsay = 0.6 * log(len(rating))
    challenger, lowest = leader, inf
    for ranker in range(len(rating)):
        if ranker != leader:
            met = state.duels[leader][ranker]
            ours, theirs = played[ranker] - met + 1, played[leader] - met + 1
            count = met + 0.5 * ours * theirs / (ours + theirs)
            gap = max(rating[leader] - rating[ranker], 0.0)
            direct = max(against[ranker] - against[leader], 0.0)
            # Ratings alone must not dismiss a ranker that beats everyone narrowly.
            evidence = min(3 * count * gap * gap + direct / 8, 1.75 * direct + hearsay)
            # The last term lets near ties go: they take longest to settle and matter least.
            index = evidence + 3 * log1p(evidence / 5) + 1.15 * log(count + 6)
            if index < lowest:
                challenger, lowest = ranker, index
    return challenger, lowest


KERNEL = Kernel(start, learn, choose, certain, {"caution": Parameter(0, -5, 50)})
