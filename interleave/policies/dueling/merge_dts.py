"""MergeDTS (Li, Markov, de Rijke and Zoghi, 2020), for many rankers with a Condorcet winner.

Rankers duel within small batches, which merge as their losers leave. Who has left is working
state: after a restart the tallies dismiss the same rankers again without a duel.
"""

from math import inf, log
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.policies.dueling.bounds import Bounds, learn_bounds, no_bounds
from interleave.policies.dueling.dts import most_wins
from interleave.policies.dueling.posterior import Posterior, flat_posterior, learn_posterior
from interleave.policies.dueling.votes import Votes
from interleave.policies.kernel import Kernel, Parameter
from interleave.statistics.rules import Rules


class Schedule(NamedTuple):
    """Rows of one entry each."""

    turn: Row
    batches: Row
    alive: Row
    stage_ends_at: Row


class State(NamedTuple):
    batch_size: int
    head_start: float  # added to t, which widens the bounds while there is little data
    bounds: Bounds
    posterior: Posterior
    members: Table  # a row per batch
    sizes: Row
    schedule: Schedule
    wins: Row  # scratch


def start(k: int, rules: Rules, alpha: float, batch_size: float, head_start: float) -> State:
    size = int(batch_size)
    batches = -(-k // size)
    members, sizes = np.zeros((batches, k), np.int64), np.zeros(batches, np.int64)
    for batch in range(batches):
        rankers = range(batch, k, batches)
        members[batch, : len(rankers)], sizes[batch] = rankers, len(rankers)
    schedule, wins = Schedule(*np.array([[0], [batches], [k], [k // 2]])), np.zeros(k, np.int64)
    bounds, posterior = no_bounds(k, alpha), flat_posterior(k)
    return State(size, head_start, bounds, posterior, members, sizes, schedule, wins)


def learn(state: State, votes: Votes, a: int, b: int) -> None:
    learn_bounds(state.bounds, votes, a, b)
    learn_posterior(state.posterior, votes, a, b)


def choose(state: State, votes: Votes, t: int, rng: Generator) -> tuple[int, int]:
    schedule, log_t = state.schedule, log(t + state.head_start)
    if schedule.alive[0] <= schedule.stage_ends_at[0]:
        schedule.stage_ends_at[0] //= 2
        _even_out(state)
    batch = (schedule.turn[0] + 1) % schedule.batches[0]
    while True:
        _dismiss_losers(state, batch, log_t)
        if state.sizes[batch] > 1 or schedule.batches[0] == 1:
            break
        batch = _join(state, batch, (batch + 1) % schedule.batches[0])
    schedule.turn[0] = batch
    members, size = state.members[batch], state.sizes[batch]
    first = members[_sample_champion(state, members, size, rng)]
    # The weakest rival is taken, so that it leaves soon.
    shape, second, lowest = state.posterior.shape, first, inf
    for seat in range(size):
        rival = members[seat]
        if rival != first:
            rate = rng.beta(shape[rival][first], shape[first][rival])
            if rate < lowest:
                second, lowest = rival, rate
    return first, second


def _dismiss_losers(state: State, batch: int, log_t: float) -> None:
    """One at a time, so that even a cycle leaves somebody."""
    members = state.members[batch]
    for seat in range(state.sizes[batch] - 1, -1, -1):
        if state.bounds.out_until[members[seat]] > log_t:
            beaten_until = state.bounds.beaten_until[members[seat]]
            for other in range(state.sizes[batch]):
                if beaten_until[members[other]] > log_t:
                    state.sizes[batch] -= 1
                    state.schedule.alive[0] -= 1
                    members[seat] = members[state.sizes[batch]]
                    break


def _sample_champion(state: State, members: Row, size: int, rng: Generator) -> int:
    wins = state.wins
    for seat in range(size):
        ahead = state.posterior.ahead[members[seat]]
        wins[seat] = 0
        for earlier in range(seat):
            wins[seat if rng.random() < ahead[members[earlier]] else earlier] += 1
    return most_wins(wins, size, rng)[0]


def _even_out(state: State) -> None:
    """Joins each batch below half the size with the largest that leaves it within 3/2."""
    sizes = state.sizes
    for small in range(state.schedule.batches[0] - 1, -1, -1):
        host = small
        for other in range(state.schedule.batches[0]):
            fits = other != small and 2 * (sizes[small] + sizes[other]) <= 3 * state.batch_size
            if fits and (host == small or sizes[other] > sizes[host]):
                host = other
        if host != small and 2 * sizes[small] < state.batch_size:
            _join(state, small, host)


def _join(state: State, batch: int, host: int) -> int:
    """Moves a batch into another and the last batch into the gap; gives the host's new number."""
    members, sizes = state.members, state.sizes
    state.schedule.batches[0] -= 1
    last = state.schedule.batches[0]
    for source, target in ((batch, host), (last, batch)):
        if source != target:
            for seat in range(sizes[source]):
                members[target][sizes[target] + seat] = members[source][seat]
            sizes[target] += sizes[source]
            sizes[source] = 0
    return batch if host == last else host


KERNEL = Kernel(
    start,
    learn,
    choose,
    parameters={
        "alpha": Parameter(0.8**6, 0.01, 100),
        "batch_size": Parameter(16, 2, 1000),
        "head_start": Parameter(400_000, 0, 1e18),
    },
)
