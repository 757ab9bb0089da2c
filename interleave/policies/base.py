"""What a live experiment asks of a policy."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies


class Choice(NamedTuple):
    rankers: tuple[str, ...]  # sorted, none twice; one alone is served as it is
    chance: float | None  # that the policy would pick them; None where it cannot say
    chances: Mapping[str, float] = {}  # of every ranker, where a page comes from one
    baseline: float = 0.0  # a guess at the page's feedback that does not depend on the choice


class Policy(Protocol):
    """Picks among a fixed set of rankers. Calls never overlap."""

    def update(self, tallies: Tallies) -> None:
        """Takes the newest tallies: once before the first choice, then from time to time."""

    def choose(self, seed: int, segment: str) -> Choice:
        """Picks the rankers of one page. `seed` is 64 random bits, its only source of chance."""


class PolicySetup(NamedTuple):
    rankers: tuple[str, ...]  # sorted; at least two, and perhaps only some of the tallies'
    rules: Rules
    rankers_per_page: int = 2  # the most that a page may merge
    parameters: Mapping[str, float] = {}  # the config's `policy_parameters`


PolicyFactory = Callable[[PolicySetup], Policy]
"""Raises InputError for a parameter that it does not know or that is out of range."""
