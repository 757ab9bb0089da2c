"""From the state of every pair to a status and its winners. Allocates nothing, so it compiles."""

from interleave.arrays import Row, Table
from interleave.statistics.sequential import EQUIVALENT, LOST, OPEN

UNDECIDED, WINNER, TIE, CYCLE = 0, 1, 2, 3
STATUS_NAMES = ("undecided", "winner", "equivalent", "cycle")


def decide(states: Table, strict: Table, winners: Row) -> int:
    """Gives the status, and sets `winners[i]` to 1 or 0 for each ranker.

    `states[a][b]` is the pair's state from a's side at `winner_threshold`, and `strict[a][b]` at
    `cycle_threshold`. Diagonals are ignored.
    """
    for ranker in range(len(winners)):
        winners[ranker] = 0
    for ranker in range(len(winners)):
        if count(states, ranker, OPEN) == 0 and count(states, ranker, LOST) == 0:
            status = _around(states, ranker, winners)
            if status != UNDECIDED:
                return status
    return _cycle(strict, winners)


def count(states: Table, ranker: int, state: int) -> int:
    """How many of the ranker's pairs are in that state."""
    row = states[ranker]
    found = 0
    for rival in range(len(row)):
        if rival != ranker and row[rival] == state:
            found += 1
    return found


def _around(states: Table, leader: int, winners: Row) -> int:
    """The verdict, if there is one yet, when the leader beats or equals every rival."""
    k = len(winners)
    peers = 0
    for ranker in range(k):
        level = ranker != leader and states[leader][ranker] == EQUIVALENT
        winners[ranker] = 1 if level and count(states, ranker, LOST) == 0 else 0
        peers += winners[ranker]
    winners[leader] = 1
    if peers == 0:
        # Rivals that the leader only equals have lost elsewhere; still, it has not beaten them.
        for ranker in range(k):
            if ranker != leader and states[leader][ranker] == EQUIVALENT:
                winners[ranker] = 1
                peers += 1
        return TIE if peers else WINNER
    settled = True
    for ranker in range(k):
        for rival in range(k):
            if winners[ranker] and not winners[rival] and states[ranker][rival] == OPEN:
                settled = False
    if settled:
        return TIE
    for ranker in range(k):
        winners[ranker] = 0
    return UNDECIDED


def _cycle(strict: Table, winners: Row) -> int:
    """Everyone has lost, and those who lost least have no pair left that they might lose."""
    k = len(winners)
    fewest = k
    for ranker in range(k):
        fewest = min(fewest, count(strict, ranker, LOST))
        if fewest == 0:
            return UNDECIDED
    for ranker in range(k):
        if count(strict, ranker, LOST) == fewest and count(strict, ranker, OPEN) > 0:
            return UNDECIDED
    for ranker in range(k):
        winners[ranker] = 1 if count(strict, ranker, LOST) == fewest else 0
    return CYCLE
