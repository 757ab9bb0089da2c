"""What it costs to show each ranker in place of the best one."""

import numpy as np

from interleave.simulation.problem import Floats
from interleave.statistics.winners import borda_scores, condorcet_winner, copeland_scores

NO_CONDORCET_WINNER = "No ranker beats all the others, so there is no Condorcet regret."


def preference_regrets(matrix: Floats) -> tuple[dict[str, Floats], tuple[str, ...]]:
    """The costs by kind of regret, the default first, and any remark for the user."""
    copeland = np.array(copeland_scores(matrix)) / (len(matrix) - 1)
    borda = np.array(borda_scores(matrix))
    regrets = {"copeland": copeland.max() - copeland, "borda": borda.max() - borda}
    winner = condorcet_winner(matrix)
    if winner is None:
        return regrets, (NO_CONDORCET_WINNER,)
    return {"condorcet": np.maximum(np.asarray(matrix)[winner] - 0.5, 0)} | regrets, ()
