"""The merging methods by name, for experiments and the simulator."""

from typing import NamedTuple, Protocol

from interleave.merging.balanced import balanced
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
    multileaves: bool = False  # whether a page holds all the rankers, and not two
    live: bool = False  # its credit is fair and adds up by position, so a logged page scores itself


BLOCKS = "competitive-blocks"
DEFAULT_METHOD = "competitive-pairs"
MULTILEAVE = "team-draft-multileave"

ALL_METHODS = {
    "competitive-pairs": Method(competitive_pairs, live=True),
    "team-draft": Method(team_draft, live=True),
    MULTILEAVE: Method(team_draft, multileaves=True, live=True),
    "balanced": Method(balanced),
    "optimized": Method(optimized),
    "probabilistic": Method(probabilistic, multileaves=True),
    "pairwise-preference": Method(pairwise_preference, multileaves=True),
}
METHODS = {name: method.merge for name, method in ALL_METHODS.items() if method.live}
