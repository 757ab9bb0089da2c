"""Reads format 1 of the log, which left out every rule that had its default."""

from collections.abc import Mapping
from typing import Any

# The defaults of that release. They never change, whatever today's are.
_RULES = {
    "feedback": "clicks",
    "goal": "click",
    "alpha": 0.05,
    "min_effect": 0.03,
    "voter": "user",
    "attribution_hours": 24.0,
    "scale": [1, 2, 3, 4, 5],
    "reward_range": [0.0, 1.0],
}


def with_full_rules(search: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a search of format 1, with the rules that it was served under."""
    return {**search, "rules": _RULES | search.get("rules", {})}
