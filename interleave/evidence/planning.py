"""How many searches and days a verdict will take."""

from collections.abc import Callable
from math import ceil, floor, log10, sqrt
from numbers import Real

from msgspec import Struct, structs

from interleave.errors import InputError
from interleave.evidence.registry import kind_of
from interleave.evidence.weighing import Evidence, find_early_win, pairs_of
from interleave.merging.methods import BLOCKS, MAX_RANKERS_PER_PAGE, page_width
from interleave.statistics import calendar
from interleave.statistics.pair import Pair, winners_bar
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import (
    EQUIVALENT,
    OPEN,
    cycle_threshold,
    pair_state,
    winner_threshold,
)
from interleave.statistics.tallies import Sums, Tallies
from interleave.statistics.values import BUYERS_NEEDED
from interleave.validation import convert

DECISIVE = 0.3  # the CLEF 2015 Living Labs saw 70% ties in 107,682 interleaved searches
MAX_RANKERS = 1000

_FEWEST_VOTES = 20  # decisive ones, before a running experiment's pace means anything
_MOST_ALONE = 0.1  # the share of pages from one ranker, past which a policy has stopped asking
_MOST_GROWTH = 1e13
# A walk first touches a boundary before its mean does, the more so from nearby. In standard
# deviations, fitted to simulations.
_LUCK, LUCK_MIDWAY = 0.35, 0.5
MEDIAN_DEVIATION = 0.6745  # of a normal variable, in standard deviations


class Forecast(Struct, frozen=True):
    """The median of what is still needed: 0 once there is a verdict, None where none can say."""

    searches: int | None
    days: float | None
    searches_per_day: float | None
    text: str
    advice: str = ""  # what a wider page would save; `text` ends with it

    def to_dict(self) -> dict[str, object]:
        return structs.asdict(self)

    def __str__(self) -> str:
        return self.text


def plan(
    preference: float,
    searches_per_day: float | None = None,
    *,
    rankers: int = 2,
    rankers_per_page: int = 2,
    decisive: float = DECISIVE,
    searches_per_user: float = 1.0,
    alpha: float = Rules().alpha,
    min_effect: float = Rules().min_effect,
) -> Forecast:
    """The searches and days after which half of such experiments have their verdict.

    `decisive` is the share of users whose clicks favour either ranker, and `preference` the share
    of those who favour the best one, against each of its rivals. For a running experiment, see
    `Report.forecast`.
    """
    rules = convert({"alpha": alpha, "min_effect": min_effect}, Rules)
    _require("preference", preference, 0, 1, "a share from 0 to 1, such as 0.55")
    _require("decisive", decisive, 1e-9, 1, "a share above 0 and at most 1")
    _require("searches per user", searches_per_user, 1, 1e9, "a number from 1 up")
    if rankers not in range(2, MAX_RANKERS + 1):
        raise InputError(f"rankers must be a whole number from 2 to {MAX_RANKERS}, not {rankers!r}")
    width = page_width(BLOCKS, rankers, rankers_per_page)
    _check_pace(searches_per_day)
    lead, bar = abs(2 * preference - 1), winner_threshold(rankers, rankers, alpha)

    def state_after(votes: float) -> int:
        total = lead * votes + _LUCK * sqrt(votes)
        return pair_state(total, votes, votes, votes, bar, rules.min_effect)

    votes = least(lambda votes: state_after(votes) != OPEN)
    if votes is None:
        return _unknown("Equal rankers never reach a verdict while min_effect is 0.", None)
    if rankers > 2:
        # Fitted to simulations: duels are lost on false leaders, most of all among equals.
        votes *= sqrt(rankers / 2) if state_after(votes) == EQUIVALENT else 1.2
    searches = (rankers - 1) * votes * searches_per_user / decisive * _share_needed(width)
    found = _needing(searches, searches_per_day, "")
    rivals = f" against each of {rankers - 1} rivals" * (rankers > 2)
    assumed = (
        f"This assumes that {decisive * 100:g}% of users favour a ranker, and {50 + lead * 50:g}% "
        f"of those the best one{rivals}."
    )
    soonest = rules.min_days + rules.attribution_hours / 24
    if found.days is not None and found.days < soonest:
        assumed = f"By default no verdict is final before {duration(soonest)}. {assumed}"
    found = structs.replace(found, text=f"{found.text} {assumed}")
    return _advising(found, _wider_page(rankers, width))


def forecast(
    tallies: Tallies,
    rules: Rules,
    evidence: Evidence,
    obstacle: str = "",
    rankers_per_page: int | None = None,
) -> Forecast:
    """What a running experiment still needs if it goes on as it has, and nothing is in its way.

    Give `rankers_per_page` where it could be raised, to hear what that would save.
    """
    per_day = calendar.per_day(tallies.searched)
    if obstacle:
        return _unknown(obstacle, per_day)
    if early := find_early_win(evidence, rules):
        lacking = BUYERS_NEEDED / max(early.losses, 1) - 1
        return _needing(lacking * tallies.count("searches"), per_day, "more ")
    if evidence.status != "undecided":
        return Forecast(0, 0.0, per_day, "No more searches are needed.")
    if tallies.count("alone") > _MOST_ALONE * tallies.count("searches"):
        return _unknown(
            "Many pages come from one ranker alone and bring no votes, so no verdict can be "
            'promised. The policy "auto" compares rankers on every page.',
            per_day,
        )
    pending, bar = _pending(tallies, rules, evidence)
    luck = LUCK_MIDWAY if len(pending) == 1 else _LUCK  # several pairs are not all lucky
    extra = []  # per pair: how many times its searches it needs on top, and those searches
    for pair in pending:
        if growth := _growth(pair, luck, bar, rules):
            extra.append((growth - 1, pair.searches))
    if not extra or len(extra) < len(pending):
        return _unknown("It is too early to say how long a verdict will take.", per_day)
    paired = [pair.searches for pair in evidence.pairs]
    if not kind_of(rules.feedback).interleaves or min(paired) >= 0.7 * max(paired):
        # The traffic is spread without regard to need, so all of it grows with the slowest pair.
        searches = max(more for more, _ in extra) * tallies.count("searches")
    else:
        # A page of n rankers has served n (n - 1) / 2 pairs, of which n - 1 are the leader's.
        rivals = (sqrt(1 + 8 * max(sum(paired) / tallies.count("searches"), 1)) - 1) / 2
        needs = [more * so_far for more, so_far in extra]
        searches = max(*needs, sum(needs) / rivals)
    advice = _wider_page(len(pending) + 1, rankers_per_page) if rankers_per_page else ""
    return _advising(_needing(searches, per_day, "more "), advice)


def at_pace(needed: Forecast, searches_per_day: float) -> Forecast:
    """A running experiment's forecast under other traffic."""
    _check_pace(searches_per_day)
    if not needed.searches:
        return structs.replace(needed, searches_per_day=searches_per_day)
    return _advising(_needing(needed.searches, searches_per_day, "more "), needed.advice)


def _share_needed(width: int) -> float:
    """The searches with so many rankers a page, over those with two. Fitted to simulations."""
    return 1 / sqrt(width - 1)


def _wider_page(rankers: int, width: int) -> str:
    widest = min(rankers, MAX_RANKERS_PER_PAGE)
    saved = 1 - _share_needed(widest) / _share_needed(width)
    if saved < 0.1:
        return ""
    return (
        f"With rankers_per_page = {widest} it should take about {round(saved, 1):.0%} fewer "
        f"searches, at up to {widest} engine calls each."
    )


def _advising(found: Forecast, advice: str) -> Forecast:
    return structs.replace(found, text=f"{found.text} {advice}".rstrip(), advice=advice)


def _pending(tallies: Tallies, rules: Rules, evidence: Evidence) -> tuple[list[Pair], float]:
    """The open pairs of the best placed ranker that has any, and the bar that they must clear."""
    if evidence.pairs and all(evidence.loses_to.values()):
        unsettled = [pair for pair in evidence.pairs if pair.strict == OPEN]
        bar = cycle_threshold(tallies.rankers_ever, rules.alpha)
    else:
        unsettled = [pair for pair in evidence.pairs if pair.state == OPEN]
        bar = winners_bar(tallies, rules) if unsettled else 0.0
    return next(filter(None, (pairs_of(name, unsettled) for name in evidence.order)), []), bar


def _growth(pair: Pair, luck: float, bar: float, rules: Rules) -> float | None:
    """How many times its present evidence the pair needs; None if that gives no clue."""
    if pair.wins + pair.losses < _FEWEST_VOTES and pair.sums.clicked < 10 * _FEWEST_VOTES:
        return None
    lead, noise = abs(pair.sums.total), sqrt(pair.sums.squares)
    # A lead within the noise says little: the true one may well be larger, or nothing at all.
    to_a_win = _project(pair.sums, max(lead, MEDIAN_DEVIATION * noise), luck, bar, rules)
    to_a_draw = _project(pair.sums, max(lead - noise, 0.0), 0.0, bar, rules)
    return min((growth for growth in (to_a_win, to_a_draw) if growth and growth > 1), default=None)


def _project(sums: Sums, pace: float, luck: float, bar: float, rules: Rules) -> float | None:
    """The growth that settles the pair, if as many votes again add `pace` to its lead."""

    def is_settled(growth: float) -> bool:
        total = abs(sums.total) + pace * (growth - 1) + luck * sqrt(sums.squares * (growth - 1))
        squares, magnitude, clicked = (
            growth * value for value in (sums.squares, sums.magnitude, sums.clicked)
        )
        return pair_state(total, squares, magnitude, clicked, bar, rules.min_effect) != OPEN

    return least(is_settled)


def least(is_enough: Callable[[float], bool]) -> float | None:
    """The least number from 1 up that is enough."""
    low, high = 1.0, 1.0
    while not is_enough(high):
        low, high = high, high * 1.5
        if high > _MOST_GROWTH:
            return None
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def _needing(searches: float, per_day: float | None, more: str) -> Forecast:
    searches = max(ceil(searches), 1)
    rounded = roughly(searches)
    text = (
        f"A verdict should take about {rounded:,} {more}{'searches' if rounded > 1 else 'search'}"
    )
    if per_day is None:
        return Forecast(searches, None, None, f"{text}.")
    days = searches / per_day
    pace = f"{per_day:,.0f}" if per_day >= 10 else f"{per_day:.2g}"
    return Forecast(searches, days, per_day, f"{text}: {duration(days)} at {pace} searches a day.")


def roughly(count: int) -> int:
    """To two digits."""
    return round(count, 1 - floor(log10(count)))


def duration(days: float) -> str:
    if days >= 1.5:
        return f"{days:,.0f} days"
    return f"{days * 24:.0f} hours" if days * 24 >= 1.5 else "an hour or less"


def _unknown(text: str, per_day: float | None) -> Forecast:
    return Forecast(None, None, per_day, text)


def _check_pace(per_day: float | None) -> None:
    if per_day is not None:
        _require("searches per day", per_day, 1e-9, 1e15, "a number above 0")


def _require(name: str, value: object, low: float, high: float, expected: str) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{name} must be {expected}, not {value!r:.60}")
