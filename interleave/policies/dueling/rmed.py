"""Relative Minimum Empirical Divergence (Komiyama, Honda, Kashima and Nakagawa, 2015).

Rankers that may still be the best take turns, in passes, each against the rival that should
dismiss it soonest (RMED1) or most cheaply (RMED2).
"""

from math import inf, log
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.votes import Votes, divergence, next_pair, score
from interleave.policies.kernel import Kernel, Parameter, certain
from interleave.statistics.rules import Rules


class Schedule(NamedTuple):
    """Rows of one entry each."""

    leader: Row
    turn: Row
    sweeps: Row
    left: Row
    right: Row


class State(NamedTuple):
    slack: float
    alpha: float  # every pair gets alpha ln ln t duels; 0 makes this RMED1
    duels: Table
    rate: Table
    against: Table  # [i][j]: the evidence that j beats i
    evidence: Row  # the sums of the rows of `against`
    waiting: Row  # whether a ranker has yet to play in this pass
    listed: Row  # whether it will play in the next
    schedule: Schedule


def start(k: int, rules: Rules, slack: float, alpha: float = 0.0) -> State:
    duels, against = np.zeros((2, k, k))
    waiting, listed = np.ones(k, np.bool_), np.zeros(k, np.bool_)
    rate, schedule = np.full((k, k), 0.5), Schedule(*np.zeros((5, 1), np.int64))
    return State(
        slack * k**1.01, alpha, duels, rate, against, np.zeros(k), waiting, listed, schedule
    )


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    won, lost = score(votes, a, b), score(votes, b, a)
    duels = won + lost
    rate = won / duels if duels > 0 else 0.5
    weight = duels * divergence(rate)
    for i, j, own in ((a, b, rate), (b, a, 1 - rate)):
        against = weight if own < 0.5 else 0.0
        state.evidence[i] += against - state.against[i][j]
        state.duels[i][j], state.rate[i][j], state.against[i][j] = duels, own, against
    leader = state.schedule.leader[0]
    if leader == a or leader == b:  # noqa: SIM109
        for ranker in range(votes.k):
            if state.evidence[ranker] < state.evidence[leader]:
                leader = ranker
    else:
        for ranker in (a, b):
            if state.evidence[ranker] < state.evidence[leader]:
                leader = ranker
    state.schedule.leader[0] = leader


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    log_t, schedule = log(t), state.schedule
    log_log_t = log(max(log_t, 1.1)) if state.alpha > 0 else 0.0
    while schedule.sweeps[0] == 0 or schedule.sweeps[0] < state.alpha * log_log_t:
        a, b = next_pair(schedule.left[0], schedule.right[0], votes.k)
        schedule.left[0], schedule.right[0] = a, b
        if a == b:
            schedule.sweeps[0] += 1
        elif votes.voters[a][b] <= schedule.sweeps[0]:
            return a, b
    ranker, leader = _next_in_pass(state, log_t), schedule.leader[0]
    if state.alpha > 0:
        cheapest, duels = _cheapest_rival(state, ranker, leader), state.duels[ranker]
        owed = ranker != leader and state.rate[ranker][leader] <= 0.5
        if cheapest != ranker and not (owed and duels[leader] * log_log_t < duels[cheapest]):
            return ranker, cheapest
    return ranker, _surest_rival(state, ranker, leader)


def _next_in_pass(state: State, log_t: float) -> int:
    waiting, listed, evidence = state.waiting, state.listed, state.evidence
    k = len(waiting)
    plausible = evidence[state.schedule.leader[0]] + log_t + state.slack
    for ranker in range(k):
        listed[ranker] |= (evidence[ranker] <= plausible) & (not waiting[ranker])
    turn: int = state.schedule.turn[0]
    while turn < k and not waiting[turn]:
        turn += 1
    if turn == k:  # the leader is always plausible, so a pass is never empty
        for ranker in range(k - 1, -1, -1):
            waiting[ranker], listed[ranker] = listed[ranker], False
            if waiting[ranker]:
                turn = ranker
    waiting[turn] = False
    state.schedule.turn[0] = turn
    return turn


def _surest_rival(state: State, ranker: int, leader: int) -> int:
    rate = state.rate[ranker]
    if ranker != leader and rate[leader] <= 0.5:
        return leader
    rival, lowest = leader, 0.5
    for other in range(len(rate)):
        if other != ranker and rate[other] <= lowest:
            rival, lowest = other, rate[other]
    return rival


def _cheapest_rival(state: State, ranker: int, leader: int) -> int:
    """Who yields evidence against `ranker` at the least regret; itself if nobody beats it."""
    against, lead = state.against[ranker], state.rate[leader]
    rival, lowest = ranker, inf
    for other in range(len(against)):
        if against[other] > 0:
            regret = max(lead[ranker] + lead[other] - 1, 0.01)
            price = regret * state.duels[ranker][other] / against[other]
            if price < lowest:
                rival, lowest = other, price
    return rival


_SLACK = {"slack": Parameter(0.3, 0, 100)}
RMED1 = Kernel(start, learn, choose, certain, _SLACK)
RMED2 = Kernel(start, learn, choose, certain, _SLACK | {"alpha": Parameter(3, 0.01, 100)})
