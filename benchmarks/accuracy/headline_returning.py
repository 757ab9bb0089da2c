"""Returning users for the headline benchmark: their searches on a pair add up to one vote."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import below
from interleave.simulation.problem import Environment, Observation, Order, observation_type
from interleave.statistics.sequential import REVISION_COST
from interleave.statistics.tallies import MARGIN_LIMIT, VOTE_SEARCHES

ACTIVE_USERS = 500
MEAN_SEARCHES = 6  # of a user, who then leaves and is replaced
DELAY = 500  # searches that are served before a click arrives

# With the sum of the user's earlier margins on the pair, and the number of those searches.
_REVISION = observation_type("margin", "clicked", "earlier", "searches")


class Crowd(NamedTuple):
    world: Any
    searches: Any  # with feedback, by user and pair
    margins: Any  # their sum


def with_returning_users(environment: Environment) -> Environment:
    kernel, users, tallying = environment

    def start(order: Order) -> Crowd:
        return Crowd(users.start(order), *np.zeros((2, ACTIVE_USERS, len(order), len(order))))

    return Environment(
        kernel,
        users._replace(start=start, play=_voting(users.play)),
        tallying._replace(observation=_REVISION, record=_revise),
    )


@cache
def _voting(play_page: Callable[..., int]) -> Callable[..., int]:
    def play(crowd: Crowd, picks: Any, rng: Generator, observations: Row, shown: Row) -> int:
        user = below(ACTIVE_USERS, rng)
        searches, margins = crowd.searches[user], crowd.margins[user]
        written = play_page(crowd.world, picks, rng, observations, shown)
        for observation in observations[:written]:
            a, b = observation["a"], observation["b"]
            observation["earlier"], observation["searches"] = margins[a][b], searches[a][b]
            if searches[a][b] == VOTE_SEARCHES:
                observation["clicked"] = 0
            if observation["clicked"]:
                searches[a][b] = searches[b][a] = searches[a][b] + 1
                margins[a][b] += observation["margin"]
                margins[b][a] = -margins[a][b]
        if rng.random() * MEAN_SEARCHES < 1:
            for a in range(len(searches)):
                for b in range(len(searches)):
                    searches[a][b] = margins[a][b] = 0.0
        return written

    return play


def _revise(votes: Votes, observation: Observation, served: bool, answered: bool) -> None:
    if answered and observation["clicked"]:
        a, b = observation["a"], observation["b"]
        earlier, searches = observation["earlier"], observation["searches"]
        if searches:
            _add(votes, a, b, earlier, searches, -1)
        _add(votes, a, b, earlier + observation["margin"], searches + 1, 1)


def _add(votes: Votes, a: int, b: int, margin: float, searches: float, times: int) -> None:
    vote = max(-MARGIN_LIMIT, min(MARGIN_LIMIT, margin))
    square = vote * vote * (1 + REVISION_COST * (searches - 1))
    votes.voters[a][b] = votes.voters[b][a] = votes.voters[a][b] + times
    votes.wins[a][b] += times * (vote > 1e-9)
    votes.wins[b][a] += times * (vote < -1e-9)
    votes.total[a][b] += times * vote
    votes.total[b][a] -= times * vote
    votes.squares[a][b] = votes.squares[b][a] = votes.squares[a][b] + times * square
    votes.magnitude[a][b] = votes.magnitude[b][a] = votes.magnitude[a][b] + times * abs(vote)
