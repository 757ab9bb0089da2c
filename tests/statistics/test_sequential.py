"""The pair test, by its error rates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interleave.statistics.sequential import (
    EQUIVALENT,
    LOST,
    NEGLIGIBLE,
    OPEN,
    REVISION_COST,
    WON,
    cycle_threshold,
    interval,
    mirrored,
    pair_state,
    radius,
    winner_threshold,
)

BAR = winner_threshold(2, 2, 0.05)


def crossings(votes, bar):
    """Whether each row of votes ever passes the upper boundary, and the lower one."""
    squares = np.cumsum(votes**2, axis=-1)
    grid = np.geomspace(1e-3, squares.max(), 2000)
    reach = np.interp(squares, grid, [radius(value, bar) for value in grid])
    totals = np.cumsum(votes, axis=-1)
    return totals > reach, totals < -reach


@pytest.mark.parametrize("sizes", [[1.0], [2.0], [0.3, 0.3, 0.3, 1.2, 2.0]])
def test_equal_rankers_seldom_give_a_winner_however_often_one_looks(sizes):
    rng = np.random.default_rng(0)
    votes = rng.choice(sizes, (2000, 2000)) * rng.choice([-1, 1], (2000, 2000))
    won, lost = crossings(votes, BAR)
    assert 0.01 < (won | lost).any(axis=1).mean() < 0.05


def test_votes_that_returning_users_revise_stay_within_alpha():
    """A hard case: waves of 200 users, who each swing their vote with ten decisive searches."""
    rng = np.random.default_rng(0)
    runs, named = 3000, 0
    grid = np.geomspace(1, 20_000, 2000)
    reach = [radius(squares, BAR) for squares in grid]
    for _ in range(runs):
        searches = rng.choice([-1.2, 1.2], (5, 10, 200))  # by wave, turn and user
        votes = np.clip(searches.cumsum(axis=1), -2, 2)
        costs = votes**2 * (1 + REVISION_COST * np.arange(10)[:, None])
        total, squares = (np.diff(part, axis=1, prepend=0).cumsum() for part in (votes, costs))
        named += (np.abs(total) > np.interp(squares, grid, reach)).any()
    assert 0.005 < named / runs < 0.05


@pytest.mark.parametrize("equal", [3, 4, 8])
def test_many_equal_rankers_need_no_higher_bar(equal):
    """The worst case: a pair that was won once stays won, and all other rankers are hopeless."""
    rng = np.random.default_rng(equal)
    won, lost = crossings(rng.choice([-2.0, 2.0], (3000, 1000)), winner_threshold(30, 30, 0.05))
    a, b = np.triu_indices(equal, 1)
    walks = rng.integers(3000, size=(5000, len(a)))
    beats = np.zeros((5000, equal, equal), bool)
    beats[:, a, b], beats[:, b, a] = won.any(axis=1)[walks], lost.any(axis=1)[walks]
    assert (beats.sum(axis=2) == equal - 1).any(axis=1).mean() < 0.005


def test_retired_rankers_and_cycles_raise_the_bar():
    assert BAR < winner_threshold(2, 3, 0.05) < winner_threshold(2, 9, 0.05)
    assert winner_threshold(8, 8, 0.05) < winner_threshold(8, 9, 0.05) < cycle_threshold(8, 0.05)


def first_verdicts(preference, runs, min_effect=0.03):
    """The state of each run of decisive votes when it first settled, and its votes by then."""
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        total = votes = 0
        while (state := pair_state(total, votes, votes, 0, BAR, min_effect)) == OPEN:
            step = 10 + votes // 100
            total, votes = total + 2 * rng.binomial(step, preference) - step, votes + step
        found.append((state, votes))
    return np.array(found).T


@pytest.mark.parametrize(("preference", "most"), [(0.5, 15_500), (0.52, 5700), (0.6, 240)])
def test_a_verdict_comes_soon(preference, most):
    assert np.median(first_verdicts(preference, 300)[1]) < most


def test_a_difference_of_min_effect_is_seldom_called_equivalent():
    assert 0 < np.mean(first_verdicts(0.55, 1000, min_effect=0.1)[0] == EQUIVALENT) < 0.03


def test_any_lead_shows_in_the_end():
    assert pair_state(10**6, 10**9, 10**9, 0, BAR, 0.0) == WON


def test_equivalence_needs_clicks():
    assert pair_state(0, 0, 0, 0, BAR, 0.03) == OPEN
    assert pair_state(0, 0, 0, 10_000, BAR, 0.03) == OPEN
    assert pair_state(0, 0, 0, 20_000, BAR, 0.03) == EQUIVALENT
    assert pair_state(0, 0, 0, 10**9, BAR, 0.0) == OPEN
    assert pair_state(100, 50_000, 50_000, 50_000, BAR, 0.03) == EQUIVALENT


@given(st.integers(0, 3000), st.integers(0, 3000), st.sampled_from([0.0, 0.03, 0.5]))
def test_a_state_agrees_with_its_interval_from_both_sides(wins, losses, min_effect):
    votes = wins + losses
    state = pair_state(wins - losses, votes, votes, votes, BAR, min_effect)
    share, low, high = interval(wins - losses, votes, votes, BAR, votes, min_effect)
    assert share == (pytest.approx(wins / votes) if votes else None)
    assert (state == WON, state == LOST) == (low > 0.5, high < 0.5)
    if votes and min_effect and state in (OPEN, EQUIVALENT):
        edge = (min_effect + NEGLIGIBLE) / 2 + 1e-9
        assert (state == EQUIVALENT) == (max(high - 0.5, 0.5 - low) <= edge)
    assert pair_state(losses - wins, votes, votes, votes, BAR, min_effect) == mirrored(state)
