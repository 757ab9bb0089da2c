"""What replay needs to know about each kind of feedback."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.offline.sql.ratings import page_levels
from interleave.offline.sql.rewards import page_rewards
from interleave.offline.sql.tally import BulkTally
from interleave.offline.sql.votes import open_margins
from interleave.simulation.duels import duel_environments
from interleave.simulation.problem import Environment, Floats, Observation, Users
from interleave.simulation.ratings import ratings_problem
from interleave.simulation.rewards import rewards_problem
from interleave.statistics.rewards import fraction
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import UNIT


class ReplayKind(NamedTuple):
    """`rankers_of` and `fill` are compiled."""

    arm_size: int  # the rankers of a page
    values: Callable[[BulkTally], str]  # SQL for the seq and value of each answered search
    # The policies as they run live, for k rankers. Their users only give observations a shape.
    environments: Callable[[int, Rules], Mapping[str, Environment]]
    rankers_of: Callable[[Any], tuple[int, int]]  # from a policy's picks
    fill: Callable[[Observation, float], bool]  # writes a logged value in; False if it is no vote
    scale: Callable[[Floats, Rules], Floats] = lambda values, rules: values
    earns: bool = False  # whether its values are fractions of the reward range


def _margins(tally: BulkTally) -> str:
    open_margins(tally)
    goal = tally.db.text(tally.rules.goal)
    return f"SELECT seq, margin / {UNIT} AS value FROM margins WHERE goal = {goal}"


def _fractions(values: Floats, rules: Rules) -> Floats:
    """A page without a reward earned 0."""
    rewards, places = np.unique(np.where(np.isnan(values), 0.0, values), return_inverse=True)
    return np.array([fraction(reward, rules) for reward in rewards.tolist()])[places]


def _dueling(k: int, rules: Rules) -> Mapping[str, Environment]:
    return duel_environments(Users(len, _observe_duel))


def _rating(k: int, rules: Rules) -> Mapping[str, Environment]:
    even = np.full((k, len(rules.scale)), 1 / len(rules.scale))
    return ratings_problem(even, rules, steered=True).environments


def _rewarding(k: int, rules: Rules) -> Mapping[str, Environment]:
    return rewards_problem([0.5] * k, rules, steered=True).environments


def _pair(picks: Any) -> tuple[int, int]:
    return min(picks[0], picks[1]), max(picks[0], picks[1])


def _single(picks: Any) -> tuple[int, int]:
    return picks[0], picks[0]


def _observe_duel(world: Any, picks: Any, rng: Generator, observations: Row, shown: Row) -> int:
    observations[0]["a"], observations[0]["b"] = _pair(picks)
    return 1


def _fill_margin(observation: Observation, value: float) -> bool:
    clicked = not np.isnan(value)
    observation["margin"], observation["clicked"] = (value, 1.0) if clicked else (0.0, 0.0)
    return True


def _fill_level(observation: Observation, value: float) -> bool:
    observation["level"] = value
    return not np.isnan(value)


def _fill_reward(observation: Observation, value: float) -> bool:
    observation["reward"] = value
    return True


KINDS = {
    "clicks": ReplayKind(2, _margins, _dueling, _pair, _fill_margin),
    "ratings": ReplayKind(1, page_levels, _rating, _single, _fill_level),
    "reward": ReplayKind(
        1, page_rewards, _rewarding, _single, _fill_reward, _fractions, earns=True
    ),
}
