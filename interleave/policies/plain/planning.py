"""What a plain bandit is told, and how often it plans, when it runs an experiment."""

from collections.abc import Mapping

from interleave.policies.exploration import EXPLORING
from interleave.policies.kernel import resolve
from interleave.policies.plain.method import BanditMethod

_GROWTH = 0.02


def read_parameters(method: BanditMethod, given: Mapping[str, float]) -> tuple[float, float]:
    """The method's own parameter, or 0 if it has none, and `explore`."""
    values = resolve({**method.parameters, "explore": EXPLORING}, given)
    explore = values.pop("explore")
    return next(iter(values.values()), 0.0), explore


def has_moved(pages: float, reward: float, planned_pages: float, planned_reward: float) -> bool:
    """Whether the tallies have changed enough for new chances to be worked out."""
    return (
        abs(pages - planned_pages) > _GROWTH * planned_pages
        or abs(reward - planned_reward) > _GROWTH * planned_reward
    )
