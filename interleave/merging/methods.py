"""The merging methods by name, for experiments and the simulator."""

import sys
from typing import NamedTuple, Protocol

from interleave.errors import InputError
from interleave.merging.balanced import balanced
from interleave.merging.competitive_blocks import competitive_blocks
from interleave.merging.competitive_pairs import competitive_pairs
from interleave.merging.inputs import Rankings
from interleave.merging.optimized import optimized
from interleave.merging.page import Page
from interleave.merging.pairwise_preference import pairwise_preference
from interleave.merging.probabilistic import probabilistic
from interleave.merging.team_draft import team_draft


class Merge(Protocol):
    def __call__(self, rankings: Rankings, k: int = 10, seed: int | None = None) -> Page: ...


class Method(NamedTuple):
    merge: Merge
    widest: int = 2  # the most rankers on a page
    multileaves: bool = False  # whether a page holds them all unless told otherwise
    live: bool = False  # its credit is fair and adds up by position, so a logged page scores itself


MAX_RANKERS_PER_PAGE = 16
_ANY = sys.maxsize

BLOCKS = "competitive-blocks"
DEFAULT_METHOD = BLOCKS
MULTILEAVE = "team-draft-multileave"

ALL_METHODS = {
    BLOCKS: Method(competitive_blocks, MAX_RANKERS_PER_PAGE, live=True),
    "competitive-pairs": Method(competitive_pairs, live=True),
    "team-draft": Method(team_draft, live=True),
    MULTILEAVE: Method(team_draft, _ANY, multileaves=True, live=True),
    "balanced": Method(balanced),
    "optimized": Method(optimized),
    "probabilistic": Method(probabilistic, _ANY, multileaves=True),
    "pairwise-preference": Method(pairwise_preference, _ANY, multileaves=True),
}
METHODS = {name: method.merge for name, method in ALL_METHODS.items() if method.live}


def page_width(method: str, rankers: int, rankers_per_page: int | None = None) -> int:
    """The most rankers on one page, after checking what the user asked for."""
    if rankers_per_page is None:
        return rankers if ALL_METHODS[method].multileaves else 2
    if rankers_per_page not in range(2, MAX_RANKERS_PER_PAGE + 1):
        raise InputError(
            f"rankers_per_page must be a whole number from 2 to {MAX_RANKERS_PER_PAGE}, "
            f"not {rankers_per_page!r:.60}"
        )
    if rankers_per_page > ALL_METHODS[method].widest:
        raise InputError(f"{method} merges two rankers a page; {BLOCKS} takes more")
    return min(int(rankers_per_page), rankers)
