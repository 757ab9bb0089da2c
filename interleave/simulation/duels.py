"""The books of simulated duels. A note is (a, b, a's margin in points, 1 if clicked)."""

from interleave.policies.dueling.kernels import KERNELS, MULTILEAVE_KERNELS
from interleave.policies.dueling.scoreboard import Scoreboard, new_scoreboard, retest, status_of
from interleave.policies.dueling.votes import Votes, no_votes
from interleave.policies.kernel import Row
from interleave.simulation.source import Books, Game, Users
from interleave.statistics.rules import Rules
from interleave.statistics.verdict import STATUS_NAMES, UNDECIDED


def duel_games(users: Users, multileave: bool = False) -> dict[str, Game]:
    """Every dueling policy, or every multileaving one, played against these users."""
    kernels = MULTILEAVE_KERNELS if multileave else KERNELS
    return {name: Game(kernel, users, BOOKS) for name, kernel in kernels.items()}


def _no_votes(k: int, rules: Rules) -> Votes:
    return no_votes(k)


def record(votes: Votes, note: Row, served: bool, answered: bool) -> tuple[int, int]:
    a, b, margin = int(note[0]), int(note[1]), note[2]
    if served:
        votes.voters[a][b] = votes.voters[b][a] = votes.voters[a][b] + 1
    if answered:
        votes.clicked[a][b] = votes.clicked[b][a] = votes.clicked[a][b] + note[3]
        votes.wins[a][b] += margin > 0
        votes.wins[b][a] += margin < 0
        votes.total[a][b] += margin
        votes.total[b][a] -= margin
        votes.squares[a][b] = votes.squares[b][a] = votes.squares[a][b] + margin * margin
        votes.magnitude[a][b] = votes.magnitude[b][a] = votes.magnitude[a][b] + abs(margin)
    return a, b


def judge(board: Scoreboard, votes: Votes, a: int, b: int) -> bool:
    retest(board, votes, a, b)
    return status_of(board) != UNDECIDED


def ruling(board: Scoreboard) -> tuple[str, list[int]]:
    winners = [ranker for ranker, wins in enumerate(board.winners) if wins]
    return STATUS_NAMES[status_of(board)], winners


BOOKS = Books(_no_votes, record, new_scoreboard, judge, ruling)
