"""Leads an experiment whose pages come from one ranker to a verdict, then favours its winner.

A policy that minimises regret soon starves the losers, and the test never hears enough of them.
So while there is no verdict, the leader's open rivals are sure of a share of the pages. Plain
arithmetic that allocates nothing, so that the simulator can compile it.
"""

from math import sqrt

from interleave.arrays import Row, Table
from interleave.policies.kernel import Parameter
from interleave.statistics.sequential import LOST, OPEN
from interleave.statistics.verdict import count

EXPLORE = 0.5  # the rivals' share by default; an even split for two rankers
EXPLORING = Parameter(EXPLORE, 0, 1)  # at 0 a policy runs as published
TRICKLE = 0.3  # over the root of the searches: spread over everyone, so a verdict can be undone
RESERVE = 0.07  # the least share of the pages that goes to others than the favourite


def steer(chances: Row, states: Table, winners: Row, searches: float, explore: float) -> None:
    """Turns a policy's own chances, in place, into those to serve. None is 0 or near 1.

    `states` and `winners` are as `statistics.verdict.decide` takes and leaves them.
    """
    k = len(chances)
    served = 0
    for ranker in range(k):
        served += winners[ranker]
    if served:
        for ranker in range(k):
            chances[ranker] = winners[ranker] / served
    else:
        _feed_contenders(chances, states, explore)
    trickle = max(TRICKLE / sqrt(max(searches, 1)), RESERVE * k / (k - 1))
    for ranker in range(k):
        chances[ranker] += trickle * (1 / k - chances[ranker])


def _feed_contenders(chances: Row, states: Table, explore: float) -> None:
    k = len(chances)
    leader, fewest = 0, k
    for ranker in range(k):
        losses = count(states, ranker, LOST)
        if losses < fewest or (losses == fewest and chances[ranker] > chances[leader]):
            leader, fewest = ranker, losses
    rivals = count(states, leader, OPEN)
    # A cycle, or a tie of several, rests on pairs that the leader has no part in.
    everyone = fewest > 0 or rivals == 0
    contenders = k if everyone else rivals + 1
    floor = min(explore / (contenders - 1), 1 / contenders)
    for ranker in range(k):
        chances[ranker] *= 1 - contenders * floor
        if everyone or ranker == leader or states[leader][ranker] == OPEN:
            chances[ranker] += floor
