"""The tallying of simulated duels."""

from typing import Any

from interleave.policies.dueling.kernels import KERNELS, WIDE_KERNELS
from interleave.policies.dueling.scoreboard import Scoreboard, retest, status_of
from interleave.policies.dueling.votes import Votes, no_votes
from interleave.simulation.problem import (
    Environment,
    Observation,
    Tallying,
    Users,
    observation_type,
)
from interleave.statistics.rules import Rules
from interleave.statistics.verdict import STATUS_NAMES, UNDECIDED

DUEL = observation_type("margin", "clicked")  # a's margin in points; 1 or 0


def duel_environments(
    users: Users, wide_users: Users | None = None, rankers_per_page: int = 2
) -> dict[str, Environment]:
    """Every dueling policy, played against `users`, or `wide_users` where it picks over two."""
    environments = {name: Environment(kernel, users, TALLYING) for name, kernel in KERNELS.items()}
    if wide_users and rankers_per_page > 2:
        for name, kernel_for in WIDE_KERNELS.items():
            environments[name] = Environment(kernel_for(rankers_per_page), wide_users, TALLYING)
    return environments


def _no_votes(k: int, rules: Rules) -> Votes:
    return no_votes(k)


def record(votes: Votes, observation: Observation, served: bool, answered: bool) -> None:
    a, b, margin = observation["a"], observation["b"], observation["margin"]
    if served:
        votes.voters[a][b] = votes.voters[b][a] = votes.voters[a][b] + 1
    if answered:
        votes.clicked[a][b] = votes.clicked[b][a] = votes.clicked[a][b] + observation["clicked"]
        votes.wins[a][b] += margin > 0
        votes.wins[b][a] += margin < 0
        votes.total[a][b] += margin
        votes.total[b][a] -= margin
        votes.squares[a][b] = votes.squares[b][a] = votes.squares[a][b] + margin * margin
        votes.magnitude[a][b] = votes.magnitude[b][a] = votes.magnitude[a][b] + abs(margin)


def judge(board: Scoreboard, votes: Votes, a: int, b: int) -> bool:
    retest(board, votes, a, b)
    return status_of(board) != UNDECIDED


def judge_rivals(board: Scoreboard, tallies: Any, a: int, b: int) -> bool:
    """For pages of one ranker, which are also observed against that ranker itself."""
    return a != b and judge(board, tallies.votes, a, b)


def ruling(board: Scoreboard) -> tuple[str, list[int]]:
    winners = [ranker for ranker, wins in enumerate(board.winners) if wins]
    return STATUS_NAMES[status_of(board)], winners


TALLYING = Tallying(DUEL, _no_votes, record, judge)
