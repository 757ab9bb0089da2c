"""The default policy: the soonest verdict, and then a watch on it.

A winner must beat every rival, so only its own duels bring a verdict nearer. The leader
therefore plays every duel, against the rivals that it has not yet settled with. It meets most
often those that it leads least: if it is the wrong leader, that is where it will show.
After a verdict a winner meets all its rivals evenly, so that a reversal shows.
"""

from math import exp, inf, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.scoreboard import Scoreboard, new_scoreboard, retest, status_of
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel, below
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import EQUIVALENT, LOST, OPEN, PRIOR_SQUARES
from interleave.statistics.verdict import UNDECIDED, count

# A rival's share falls by e to this power with each standard error that it trails. Steeper would
# pile searches onto one pair while their clicks are still on the way.
_STEEPNESS = 1.8
_FARTHEST = 30.0  # standard errors


class State(NamedTuple):
    board: Scoreboard
    scores: Row  # each ranker's mean margin over all its duels, shrunk toward 0
    rescore: Row  # 1 where that is out of date
    threats: Table  # [a][b]: b's weight as the rival of a
    eligible: Table  # [a][b]: 1 if b may be the rival of a
    may_lead: Row
    leaders: Row  # the best of those, as many as tie
    tied: Row  # one entry: how many tie, or 0 if that is out of date
    stale: Row  # one entry: 1 if `eligible` is out of date


def start(k: int, rules: Rules) -> State:
    rescore, may_lead, leaders = np.zeros((3, k), np.int64)
    threats, eligible = np.ones((2, k, k))
    board, tied, stale = new_scoreboard(k, rules), np.zeros(1, np.int64), np.ones(1, np.int64)
    return State(board, np.zeros(k), rescore, threats, eligible, may_lead, leaders, tied, stale)


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    if retest(state.board, votes, a, b):
        state.stale[0] = 1
    state.tied[0] = 0
    lead = votes.total[a][b] / sqrt(votes.squares[a][b] + 1)
    state.threats[b][a] = exp(_STEEPNESS * max(-_FARTHEST, min(_FARTHEST, lead)))
    state.threats[a][b] = 1 / state.threats[b][a]
    state.rescore[a] = state.rescore[b] = 1


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    decided = status_of(state.board) != UNDECIDED
    leader = rival = draw_leader(state, votes, decided, rng)
    if decided:
        rival = below(votes.k - 1, rng)
        return leader, rival + 1 if rival >= leader else rival
    draw = rng.random() * _total_threat(state, leader)
    threats, eligible = state.threats[leader], state.eligible[leader]
    for other in range(votes.k):
        if eligible[other]:
            rival = other
            draw -= threats[other]
            if draw < 0:
                break
    return leader, rival


def draw_leader(state: State, votes: Votes, decided: bool, rng: Generator) -> int:
    """Brings `eligible` and `leaders` up to date, and draws one of the latter."""
    if state.stale[0]:
        _admit(state, decided)
    if not state.tied[0]:
        _find_leaders(state, votes)
    leader: int = state.leaders[below(state.tied[0], rng)]
    return leader


def propensity(state: State, votes: Votes, t: int, picks: tuple[int, int]) -> float:
    a, b = picks
    leaders = state.leaders[: state.tied[0]]
    if status_of(state.board) != UNDECIDED:
        return (2 if b in leaders else 1) / (len(leaders) * (votes.k - 1))
    share: float = state.threats[a][b] / _total_threat(state, a)
    if state.eligible[b][a] and b in leaders:
        share += state.threats[b][a] / _total_threat(state, b)
    return share / len(leaders)


def _admit(state: State, decided: bool) -> None:
    """Works out who may lead, and whom each of them may meet."""
    board, k = state.board, len(state.scores)
    # Once everyone has lost, the verdict in sight is a cycle, which needs stricter results.
    everyone_lost = True
    for ranker in range(k):
        everyone_lost = everyone_lost and board.losses[ranker] > 0
    states = board.strict if everyone_lost else board.states
    fewest = k
    for ranker in range(k):
        fewest = min(fewest, count(states, ranker, LOST))
    unsettled = False
    for ranker in range(k):
        state.may_lead[ranker] = count(states, ranker, LOST) == fewest
        if state.may_lead[ranker] and not decided and count(states, ranker, OPEN) > 0:
            unsettled = True
    for ranker in range(k):
        if decided:
            state.may_lead[ranker] = state.may_lead[ranker] and board.winners[ranker]
        elif unsettled and count(states, ranker, OPEN) == 0:
            state.may_lead[ranker] = 0
        all_level = count(board.states, ranker, EQUIVALENT) == k - 1
        for rival in range(k):
            if unsettled:
                wanted = states[ranker][rival] == OPEN
            else:
                wanted = all_level or board.states[ranker][rival] != EQUIVALENT
            state.eligible[ranker][rival] = wanted and rival != ranker
    state.stale[0] = 0


def _find_leaders(state: State, votes: Votes) -> None:
    best, tied = -inf, 0
    for ranker in range(len(state.scores)):
        if state.rescore[ranker] and state.may_lead[ranker]:
            total, squares = 0.0, PRIOR_SQUARES
            totals, all_squares = votes.total[ranker], votes.squares[ranker]
            for rival in range(votes.k):
                total += totals[rival]
                squares += all_squares[rival]
            state.scores[ranker], state.rescore[ranker] = total / squares, 0
        score = state.scores[ranker]
        if state.may_lead[ranker] and score >= best:
            if score > best:
                best, tied = score, 0
            state.leaders[tied] = ranker
            tied += 1
    state.tied[0] = tied


def _total_threat(state: State, leader: int) -> float:
    threats, eligible = state.threats[leader], state.eligible[leader]
    total = 0.0
    for rival in range(len(threats)):
        total += threats[rival] * eligible[rival]
    return total


KERNEL = Kernel(start, learn, choose, propensity)
