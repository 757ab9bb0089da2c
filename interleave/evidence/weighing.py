"""From the tallies of any kind of feedback to pairs, standings and what the test concludes."""

from collections.abc import Sequence
from itertools import combinations
from math import sqrt
from typing import NamedTuple

from msgspec import Struct

from interleave.evidence.registry import kind_of
from interleave.statistics import verdict, winners
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import LOST, OPEN, WON, mirrored
from interleave.statistics.tallies import Tallies
from interleave.statistics.values import is_too_early


class Standings(Struct, frozen=True):
    """The counts so far, and no verdict."""

    condorcet: str | None  # the ranker that is ahead of every other
    copeland: dict[str, int]
    borda: dict[str, float]


class Evidence(NamedTuple):
    """What the votes say, before the health checks have had their word."""

    pairs: list[Pair]  # every pair, with a < b
    status: str
    winners: list[str]
    order: list[str]  # the leader first
    beats: dict[str, int]  # per ranker, its pairs that are settled either way
    loses_to: dict[str, int]


class Conclusion(NamedTuple):
    """What `verdict.decide` makes of the pairs, with rankers by their number."""

    status: int
    states: list[list[int]]
    winners: list[int]  # 1 or 0 for each ranker


def compare_pairs(
    tallies: Tallies, rules: Rules, pairs: Sequence[tuple[str, str]], segment: str = ""
) -> list[Pair]:
    """The evidence on each of `pairs`, from the side of the ranker named first."""
    ordered = [(a, b) if a < b else (b, a) for a, b in pairs]
    found = kind_of(rules.feedback).compare(tallies, rules, ordered, segment)
    return [seen_from(a, pair) for (a, _), pair in zip(pairs, found, strict=True)]


def seen_from(ranker: str, pair: Pair) -> Pair:
    if ranker == pair.a:
        return pair
    return Pair(
        *(pair.b, pair.a, pair.searches, pair.voters, pair.losses, pair.wins),
        None if pair.preference is None else 1 - pair.preference,
        *(1 - pair.high, 1 - pair.low, mirrored(pair.state), mirrored(pair.strict)),
        1 - pair.win_rate,
        pair.sums.mirrored(),
    )


def pairs_of(ranker: str, pairs: Sequence[Pair]) -> list[Pair]:
    """The ranker's own pairs, from its side."""
    return [seen_from(ranker, pair) for pair in pairs if ranker in (pair.a, pair.b)]


def rule_on(k: int, pairs: Sequence[Pair]) -> Conclusion:
    """`pairs` holds every pair of k rankers, in the order of `itertools.combinations`."""
    states, strict = ([[OPEN] * k for _ in range(k)] for _ in range(2))
    for (i, j), pair in zip(combinations(range(k), 2), pairs, strict=True):
        states[i][j], states[j][i] = pair.state, mirrored(pair.state)
        strict[i][j], strict[j][i] = pair.strict, mirrored(pair.strict)
    chosen = [0] * k
    status = verdict.decide(states, strict, chosen) if pairs else verdict.UNDECIDED
    return Conclusion(status, states, chosen)


def weigh(tallies: Tallies, rules: Rules) -> Evidence:
    names = tallies.rankers
    pairs = compare_pairs(tallies, rules, list(combinations(names, 2)))
    status, states, chosen = rule_on(len(names), pairs)
    named = [name for name, is_chosen in zip(names, chosen, strict=True) if is_chosen]
    beats = {name: row.count(WON) for name, row in zip(names, states, strict=True)}
    loses_to = {name: row.count(LOST) for name, row in zip(names, states, strict=True)}
    form = _form(names, pairs)
    order = sorted(names, key=lambda name: (name not in named, loses_to[name], form[name]))
    return Evidence(pairs, verdict.STATUS_NAMES[status], named, order, beats, loses_to)


def find_early_win(evidence: Evidence, rules: Rules) -> Pair | None:
    """Of the winners' wins by value that come too early, the one whose loser has fewest buyers."""
    names = evidence.winners if rules.weigh_by == "value" else ()
    wins = (pair for name in names for pair in pairs_of(name, evidence.pairs) if pair.state == WON)
    early = (pair for pair in wins if is_too_early(pair.losses, pair.preference or 0))
    return min(early, key=lambda pair: pair.losses, default=None)


def standings(names: Sequence[str], pairs: Sequence[Pair]) -> Standings:
    if not pairs:
        return Standings(None, dict.fromkeys(names, 0), dict.fromkeys(names, 0.5))
    row = {name: place for place, name in enumerate(names)}
    matrix = [[0.5] * len(names) for _ in names]
    for pair in pairs:
        matrix[row[pair.a]][row[pair.b]] = pair.win_rate
        matrix[row[pair.b]][row[pair.a]] = 1 - pair.win_rate
    copeland = dict(zip(names, winners.copeland_scores(matrix), strict=True))
    # Unbeaten is not enough here: so is a ranker that has not been tried.
    ahead = next((name for name in names if copeland[name] == len(names) - 1), None)
    return Standings(ahead, copeland, dict(zip(names, winners.borda_scores(matrix), strict=True)))


def _form(names: Sequence[str], pairs: Sequence[Pair]) -> dict[str, tuple[int, float]]:
    """Sorts first who is ahead of most rivals, then whose leads are surest."""
    ahead = dict.fromkeys(names, 0)
    lead = dict.fromkeys(names, 0.0)
    precision = dict.fromkeys(names, 1.0)
    for pair in pairs:
        if pair.preference is None:
            continue
        weight = 1 / max(pair.high - pair.low, 1e-6) ** 2
        for name, gap in ((pair.a, pair.preference - 0.5), (pair.b, 0.5 - pair.preference)):
            ahead[name] += gap > 0
            lead[name] += weight * gap
            precision[name] += weight
    return {name: (-ahead[name], -lead[name] / sqrt(precision[name])) for name in names}
