"""Find the ranker that your users prefer, in as few searches as possible."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from interleave.engines.base import Request as Request
    from interleave.errors import InputError as InputError
    from interleave.errors import UnavailableError as UnavailableError
    from interleave.evidence.planning import plan as plan
    from interleave.experiment.async_experiment import AsyncExperiment as AsyncExperiment
    from interleave.experiment.experiment import Experiment as Experiment
    from interleave.merging.balanced import balanced as balanced
    from interleave.merging.competitive_blocks import competitive_blocks as competitive_blocks
    from interleave.merging.competitive_pairs import competitive_pairs as competitive_pairs
    from interleave.merging.optimized import optimized as optimized
    from interleave.merging.page import Page as Page
    from interleave.merging.pairwise_preference import pairwise_preference as pairwise_preference
    from interleave.merging.probabilistic import probabilistic as probabilistic
    from interleave.merging.team_draft import team_draft as team_draft
    from interleave.offline.analyze import analyze as analyze
    from interleave.offline.replay.replay import replay as replay
    from interleave.offline.screening.compare import compare as compare
    from interleave.policies.plain.bandit import Bandit as Bandit
    from interleave.reporting.report import Report as Report
    from interleave.simulation.simulate import simulate as simulate
    from interleave.simulation.tuning import simulate_tuning as simulate_tuning
    from interleave.statistics.winners import borda_scores as borda_scores
    from interleave.statistics.winners import condorcet_winner as condorcet_winner
    from interleave.statistics.winners import copeland_scores as copeland_scores
    from interleave.statistics.winners import ordinal_preference as ordinal_preference

# Each name loads on first use, so that merging two lists never waits for DuckDB or numba.
_HOMES = {
    "AsyncExperiment": "experiment.async_experiment",
    "Bandit": "policies.plain.bandit",
    "Experiment": "experiment.experiment",
    "InputError": "errors",
    "Page": "merging.page",
    "Report": "reporting.report",
    "Request": "engines.base",
    "UnavailableError": "errors",
    "analyze": "offline.analyze",
    "balanced": "merging.balanced",
    "borda_scores": "statistics.winners",
    "compare": "offline.screening.compare",
    "competitive_blocks": "merging.competitive_blocks",
    "competitive_pairs": "merging.competitive_pairs",
    "condorcet_winner": "statistics.winners",
    "copeland_scores": "statistics.winners",
    "optimized": "merging.optimized",
    "ordinal_preference": "statistics.winners",
    "pairwise_preference": "merging.pairwise_preference",
    "plan": "evidence.planning",
    "probabilistic": "merging.probabilistic",
    "replay": "offline.replay.replay",
    "simulate": "simulation.simulate",
    "simulate_tuning": "simulation.tuning",
    "team_draft": "merging.team_draft",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'interleave' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"interleave.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
