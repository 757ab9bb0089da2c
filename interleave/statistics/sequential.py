"""The test on one pair of rankers. It holds however often anyone looks.

Votes are signed margins. If neither ranker is preferred, their total wanders like a random walk
whose clock is the sum of their squares. For any bet b, exp(b total - b^2 squares / 2) then does
not grow on average, so a mixture of such bets is unlikely ever to grow large (Robbins, 1970).
Plain arithmetic, so that the simulator can compile it.
"""

from math import exp, inf, log, sqrt

OPEN, WON, LOST, EQUIVALENT = 0, 1, 2, 3  # from the first ranker's side
STATE_NAMES = ("open", "won", "lost", "equivalent")

PRIOR_SQUARES = 30.0  # what is assumed before any vote; the bets suit sums from about twice this
NEGLIGIBLE = 0.0005  # points per clicked vote: lets rankers that hardly differ be equivalent

# The rest of alpha is room for votes that are skewed, or whose squares are estimated.
ALPHA_SPENT = 0.7

# A bet pays soonest where it equals total / squares. Most of the weight lies evenly on the range
# that experiments can afford; the small bets let any lead, however slight, show in the end.
_BETS = (0.7, 0.42, 0.25, 0.15, 0.09, 0.055, 0.033, 0.02, 0.01, 0.005, 0.002, 0.0007, 0.0002)
_WEIGHTS = (0.07, 0.12, 0.16, 0.17, 0.17, 0.15, 0.09, 0.04, 0.015, 0.007, 0.004, 0.002, 0.002)

# The test is given squares + REVISION_COST * revised, where `revised` adds up each vote's square
# times the number of its searches with feedback after the first.
REVISION_COST = 0.06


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
    """How far the total may stray from its expectation. `evidence` is a threshold.

    A smaller `prior` raises the bets, for sums that are expected to stay small.
    """
    scale = sqrt(PRIOR_SQUARES / prior)
    squares *= scale * scale
    goal, reach = evidence / 2 + log(2), inf
    for bet, weight in zip(_BETS, _WEIGHTS):  # noqa: B905
        reach = min(reach, (goal - log(weight)) / bet + bet * squares / 2)
    # That much would do for one bet alone. From there Newton's method falls to the boundary.
    for _ in range(5):
        wealth = slope = 0.0
        for bet, weight in zip(_BETS, _WEIGHTS):  # noqa: B905
            gain = weight * exp(bet * (reach - bet * squares / 2) - goal)
            wealth += gain
            slope += bet * gain
        reach -= log(wealth) * wealth / slope
    return reach / scale


def _is_beyond(lead: float, squares: float, evidence: float) -> bool:
    """Whether `lead` exceeds the radius."""
    goal, wealth = evidence / 2 + log(2), 0.0
    # Most looks end here: not even the best bet would have paid enough.
    if lead <= 0 or lead * lead <= 2 * goal * squares:
        return False
    for bet, weight in zip(_BETS, _WEIGHTS):  # noqa: B905
        wealth += weight * exp(min(bet * (lead - bet * squares / 2) - goal, 20.0))
        if wealth > 1:
            return True
    return False


def _edge(magnitude: float, clicked: float, min_effect: float) -> float:
    """The total that a difference of `min_effect` would have by now."""
    return min_effect * magnitude + NEGLIGIBLE * clicked if min_effect > 0 else 0.0


def _is_short_of(edge: float, lead: float, squares: float, evidence: float) -> bool:
    """Whether the lead is far likelier between equals than at the edge: one bet, of known size."""
    return edge * (edge - 2 * lead) > (squares + PRIOR_SQUARES) * (evidence + 2 * log(2))


def pair_state(
    total: float,
    squares: float,
    magnitude: float,
    clicked: float,
    evidence: float,
    min_effect: float,
) -> int:
    """OPEN, WON, LOST or EQUIVALENT. Only clicked votes can make a pair equivalent."""
    lead, edge = abs(total), _edge(magnitude, clicked, min_effect)
    if _is_beyond(lead, squares, evidence):
        return WON if total > 0 else LOST
    if _is_short_of(edge, lead, squares, evidence) or _is_beyond(edge - lead, squares, evidence):
        return EQUIVALENT
    return OPEN


def mirrored(state: int) -> int:
    """A state from the other ranker's side."""
    return WON + LOST - state if state == WON or state == LOST else state  # noqa: SIM109


def interval(
    total: float,
    squares: float,
    magnitude: float,
    evidence: float,
    clicked: float = 0.0,
    min_effect: float = 0.0,
) -> tuple[float | None, float, float]:
    """The first ranker's share of the decisive credit, or None without any, and its bounds.

    They exclude 1/2 just where the pair is won or lost, and end at the edge once it is equivalent.
    """
    if magnitude <= 0:
        return None, 0.0, 1.0
    reach, edge = radius(squares, evidence), _edge(magnitude, clicked, min_effect)
    low, high = total - reach, total + reach
    if _is_short_of(edge, abs(total), squares, evidence):
        low, high = max(low, -edge), min(high, edge)
    share = 0.5 + total / (2 * magnitude)
    return share, max(0.5 + low / (2 * magnitude), 0.0), min(0.5 + high / (2 * magnitude), 1.0)
