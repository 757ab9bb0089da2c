"""The state of every pair and the verdict that follows, kept current as votes arrive."""

from typing import NamedTuple

import numpy as np

from interleave.arrays import Row, Table
from interleave.policies.dueling.votes import Votes
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import (
    LOST,
    OPEN,
    cycle_threshold,
    mirrored,
    pair_state,
    winner_threshold,
)
from interleave.statistics.verdict import decide

_STALE = -1


class Scoreboard(NamedTuple):
    alpha: float
    min_effect: float
    threshold: Row  # one entry, like the next two
    strict_threshold: Row
    rankers_ever: Row  # that the thresholds were made for
    states: Table
    strict: Table  # the states at the stricter threshold of a cycle
    losses: Row
    winners: Row
    status: Row  # one entry


def new_scoreboard(k: int, rules: Rules) -> Scoreboard:
    states, strict = np.full((2, k, k), OPEN, np.int64)
    losses, winners = np.zeros((2, k), np.int64)
    status = np.full(1, _STALE, np.int64)
    return Scoreboard(
        float(rules.alpha),
        float(rules.min_effect),
        np.zeros(1),
        np.zeros(1),
        np.zeros(1),
        states,
        strict,
        losses,
        winners,
        status,
    )


def retest(board: Scoreboard, votes: Votes, a: int, b: int) -> bool:
    """Tests one pair afresh, and tells whether its state changed."""
    if board.rankers_ever[0] != votes.rankers_ever:
        board.threshold[0] = winner_threshold(votes.k, votes.rankers_ever, board.alpha)
        board.strict_threshold[0] = cycle_threshold(votes.rankers_ever, board.alpha)
        board.rankers_ever[0] = votes.rankers_ever
    total, squares = votes.total[a][b], votes.squares[a][b]
    magnitude, clicked = votes.magnitude[a][b], votes.clicked[a][b]
    state = strict = pair_state(
        total, squares, magnitude, clicked, board.threshold[0], board.min_effect
    )
    if state != OPEN:
        strict = pair_state(
            total, squares, magnitude, clicked, board.strict_threshold[0], board.min_effect
        )
    before = board.states[a][b]
    if state == before and strict == board.strict[a][b]:
        return False
    board.losses[a] += int(state == LOST) - int(before == LOST)
    board.losses[b] += int(mirrored(state) == LOST) - int(mirrored(before) == LOST)
    board.states[a][b], board.states[b][a] = state, mirrored(state)
    board.strict[a][b], board.strict[b][a] = strict, mirrored(strict)
    board.status[0] = _STALE
    return True


def status_of(board: Scoreboard) -> int:
    """The verdict's status; `board.winners` is current after it."""
    if board.status[0] == _STALE:
        board.status[0] = decide(board.states, board.strict, board.winners)
    status: int = board.status[0]
    return status
