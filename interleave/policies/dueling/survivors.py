"""`auto` for multileaving: every page merges all the rankers that are not yet beaten."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.dueling.scoreboard import Scoreboard, new_scoreboard, retest, status_of
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel, certain
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import OPEN
from interleave.statistics.verdict import UNDECIDED


class State(NamedTuple):
    board: Scoreboard
    picks: Row


def start(k: int, rules: Rules) -> State:
    return State(new_scoreboard(k, rules), np.zeros(k, np.int64))


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    retest(state.board, votes, a, b)


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[Row, int]:
    board, picks = state
    picked = 0
    if status_of(board) == UNDECIDED:
        contested = False
        for ranker in range(votes.k):
            if board.losses[ranker] == 0:
                for other in range(picked):
                    contested = contested or board.states[ranker][picks[other]] == OPEN
                picks[picked] = ranker
                picked += 1
        if contested:
            return picks, picked
        # The survivors must still beat those whom only others have beaten.
        survivors = picked
        for ranker in range(votes.k):
            if board.losses[ranker] > 0:
                for other in range(survivors):
                    if board.states[ranker][picks[other]] == OPEN:
                        picks[picked] = ranker
                        picked += 1
                        break
        if picked > 1:
            return picks, picked
    # A watch on the verdict, or everyone has lost and a cycle needs every pair.
    for ranker in range(votes.k):
        picks[ranker] = ranker
    return picks, votes.k


KERNEL = Kernel(start, learn, choose, certain)
