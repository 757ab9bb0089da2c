"""The test on one pair of rankers. It holds however often anyone looks.

Votes are signed margins. If neither ranker is preferred, their total wanders like a random walk
whose clock is the sum of their squares, and Robbins's normal mixture (1970) gives a boundary that
such a walk is unlikely ever to cross. Plain arithmetic, so that the simulator can compile it.
"""

from math import log, log1p, sqrt

OPEN, WON, LOST, EQUIVALENT = 0, 1, 2, 3  # from the first ranker's side
STATE_NAMES = ("open", "won", "lost", "equivalent")

PRIOR_SQUARES = 30.0  # the boundary is tightest at ten to twenty times this
NEGLIGIBLE = 0.0005  # points per clicked vote: lets rankers that hardly differ be equivalent

# The boundary assumes that a vote, once cast, stands. A returning user's vote moves with each of
# their first searches, which gives chance more tries, so only this share of alpha is spent.
ALPHA_SPENT = 2 / 3

# The test is given squares + REVISION_COST * revised, where `revised` adds up each vote's square
# times the number of its searches with feedback after the first.
REVISION_COST = 0.04


def threshold(events: int, alpha: float) -> float:
    """The evidence at which a walk crosses a given side with a chance of `alpha / events`."""
    return 2 * log(events / (2 * alpha))


def winner_threshold(rankers: int, rankers_ever: int, alpha: float) -> float:
    """The evidence that a pair needs so that a false winner has a chance of at most `alpha`.

    A winner must beat every rival. At most three rankers can be one false result away from that,
    however many there are, and two false results at once are far too rare to matter. Each ranker
    that was removed or redefined has had a try of its own.
    """
    return threshold(min(rankers, 3) + rankers_ever - rankers, ALPHA_SPENT * alpha)


def cycle_threshold(rankers: int, alpha: float) -> float:
    """The same for a claim about many pairs at once: one event per ordered pair."""
    return threshold(rankers * (rankers - 1), ALPHA_SPENT * alpha)


def radius(squares: float, evidence: float, prior: float = PRIOR_SQUARES) -> float:
    """How far the total may stray from its expectation. `evidence` is a threshold."""
    return sqrt((squares + prior) * (evidence + log1p(squares / prior)))


def pair_state(
    total: float,
    squares: float,
    magnitude: float,
    clicked: float,
    evidence: float,
    min_effect: float,
) -> int:
    """OPEN, WON, LOST or EQUIVALENT. Only clicked votes can make a pair equivalent."""
    room = min_effect * magnitude + NEGLIGIBLE * clicked - abs(total) if min_effect > 0 else 0.0
    # Most looks end here, without a logarithm.
    floor = (squares + PRIOR_SQUARES) * evidence
    if total * total <= floor and (room <= 0 or room * room <= floor):
        return OPEN
    reach = radius(squares, evidence)
    if abs(total) > reach:
        return WON if total > 0 else LOST
    return EQUIVALENT if reach < room else OPEN


def mirrored(state: int) -> int:
    """A state from the other ranker's side."""
    return WON + LOST - state if state == WON or state == LOST else state  # noqa: SIM109


def interval(
    total: float, squares: float, magnitude: float, evidence: float
) -> tuple[float | None, float, float]:
    """The first ranker's share of the decisive credit, or None without any, and its bounds."""
    if magnitude <= 0:
        return None, 0.0, 1.0
    share = 0.5 + total / (2 * magnitude)
    reach = radius(squares, evidence) / (2 * magnitude)
    return share, max(share - reach, 0.0), min(share + reach, 1.0)
