"""Returning users for the headline benchmark: their searches on a pair add up to one vote."""

from collections.abc import Callable
from functools import cache
from math import isnan, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Row, Table, below
from interleave.simulation.pages import World
from interleave.simulation.source import Game, Order
from interleave.statistics.tallies import MARGIN_LIMIT, VOTE_SEARCHES

ACTIVE_USERS = 500
MEAN_SEARCHES = 6  # of a user, who then leaves and is replaced
DELAY = 500  # searches that are served before a click arrives


class Crowd(NamedTuple):
    world: World
    searches: Any  # by user and pair
    margins: Any  # their sum; NaN before the first click


def with_returning_users(game: Game) -> Game:
    def start(order: Order) -> Crowd:
        shape = (ACTIVE_USERS, len(order), len(order))
        return Crowd(game.users.start(order), np.zeros(shape, np.int64), np.full(shape, nan))

    users = game.users._replace(start=start, play=_voting(game.users.play))
    return game._replace(users=users, books=game.books._replace(record=_revise))


@cache
def _voting(play_page: Callable[..., int]) -> Callable[..., int]:
    def play(crowd: Crowd, picks: Any, rng: Generator, notes: Table, shown: Row) -> int:
        """Turns each note into (a, b, the user's vote now, their vote before); NaN for none."""
        user = below(ACTIVE_USERS, rng)
        searches, margins = crowd.searches[user], crowd.margins[user]
        written = play_page(crowd.world, picks, rng, notes, shown)
        for note in notes[:written]:
            a, b = int(note[0]), int(note[1])
            before = margins[a][b]
            searches[a][b] = searches[b][a] = searches[a][b] + 1
            if note[3] and searches[a][b] <= VOTE_SEARCHES:
                margins[a][b] = note[2] + (0.0 if isnan(before) else before)
                margins[b][a] = -margins[a][b]
            note[2], note[3] = margins[a][b], before
        if rng.random() * MEAN_SEARCHES < 1:
            for a in range(len(searches)):
                for b in range(len(searches)):
                    searches[a][b], margins[a][b] = 0, nan
        return written

    return play


def _revise(votes: Votes, note: Row, served: bool, answered: bool) -> tuple[int, int]:
    a, b = int(note[0]), int(note[1])
    if answered:
        _add(votes, a, b, note[3], -1)
        _add(votes, a, b, note[2], 1)
    return a, b


def _add(votes: Votes, a: int, b: int, margin: float, times: int) -> None:
    if not isnan(margin):
        vote = max(-MARGIN_LIMIT, min(MARGIN_LIMIT, margin))
        votes.voters[a][b] = votes.voters[b][a] = votes.voters[a][b] + times
        votes.wins[a][b] += times * (vote > 1e-9)
        votes.wins[b][a] += times * (vote < -1e-9)
        votes.total[a][b] += times * vote
        votes.total[b][a] -= times * vote
        votes.squares[a][b] = votes.squares[b][a] = votes.squares[a][b] + times * vote * vote
