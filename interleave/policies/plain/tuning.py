"""What a plain bandit is told, and how often it plans, when it runs an experiment."""

from collections.abc import Mapping

from interleave.errors import unknown
from interleave.policies.exploration import EXPLORE
from interleave.policies.plain.method import Method, Setting

_GROWTH = 0.02
# The share that the leader's open rivals are sure of. At 0 a policy runs as published.
_EXPLORE = Setting("explore", EXPLORE, "from 0 to 1", lambda x: 0 <= x <= 1)


def defaults_of(method: Method) -> dict[str, float]:
    return {each.name: each.default for each in (method.setting, _EXPLORE) if each}


def read_parameters(method: Method, given: Mapping[str, float]) -> tuple[float, float]:
    """The method's own parameter, or 0 if it has none, and `explore`."""
    values = defaults_of(method)
    for name in given:
        if name not in values:
            raise unknown("policy parameter", name, values)
    values |= given
    own = method.setting.check(values[method.setting.name]) if method.setting else 0.0
    return own, _EXPLORE.check(values["explore"])


def has_moved(pages: float, reward: float, planned_pages: float, planned_reward: float) -> bool:
    """Whether the tallies have changed enough for new chances to be worked out."""
    return (
        abs(pages - planned_pages) > _GROWTH * planned_pages
        or abs(reward - planned_reward) > _GROWTH * planned_reward
    )
