"""The settings that decide how feedback is counted and judged."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct

from interleave.statistics.values import VALUED

_NO_VALUE = ("click", "rating")

Level = int | float | str
Action = Annotated[
    str,
    Meta(
        pattern=r"^[A-Za-z][A-Za-z0-9_.-]*$(?!\n)",
        max_length=64,
        description="a word such as add_to_cart: a letter, then letters, digits, _, - and dots",
    ),
]


class Rules(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Every logged search carries these in full, so a log can be judged without its config."""

    feedback: str = "clicks"  # the name of a kind of evidence
    goal: Action = "click"
    alpha: Annotated[float, Meta(gt=0, le=0.5)] = 0.05
    min_effect: Annotated[float, Meta(ge=0, lt=1)] = 0.03
    voter: Literal["user", "user-day", "search"] = "user"
    attribution_hours: Annotated[float, Meta(gt=0, le=24 * 366)] = 24.0
    scale: Annotated[tuple[Level, ...], Meta(min_length=2, max_length=101)] = (1, 2, 3, 4, 5)
    reward_range: tuple[float, float] = (0.0, 1.0)
    min_days: Annotated[float, Meta(ge=0, le=366)] = 7.0
    weigh_by: Literal["count", "value"] = "count"

    def __post_init__(self) -> None:
        if len(set(self.scale)) < len(self.scale):
            raise ValueError("scale repeats a level; list each once, worst first")
        low, high = self.reward_range
        if not (low < high and math.isfinite(high - low)):
            raise ValueError("reward_range must be two finite numbers, the lower first")
        if self.weigh_by == "value" and (self.feedback != "clicks" or self.goal in _NO_VALUE):
            raise ValueError(
                'weigh_by = "value" needs interleaved pages, and a goal that is sent as a '
                'conversion, such as goal = "purchase"'
            )

    @property
    def topic(self) -> str:
        """Under which the deciding votes are tallied."""
        return self.goal + VALUED if self.weigh_by == "value" else self.goal

    @property
    def window(self) -> int:
        """The attribution window, in microseconds."""
        return round(self.attribution_hours * 3_600_000_000)
