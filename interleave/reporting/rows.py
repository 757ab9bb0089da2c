"""The rows of the report's tables: pairs, rankers, slices and queries."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from interleave.evidence import latency
from interleave.evidence.judging import judging
from interleave.evidence.registry import kind_of
from interleave.evidence.weighing import (
    Evidence,
    compare_pairs,
    seen_from,
)
from interleave.reporting.fields import (
    PairRow,
    QueryRow,
    RankerQueries,
    RankerRow,
    Slice,
)
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import OPEN, STATE_NAMES
from interleave.statistics.tallies import QUERIES_SHOWN, UNIT, QueryTally, Tallies

MAX_SLICES = 50  # of goals, and of segments


def pair_row(
    pair: Pair, tallies: Tallies, goal: str, is_doubted: bool, segment: str = ""
) -> PairRow:
    covered = tallies.count("coverage", pair.a, pair.b, goal, segment) / UNIT
    magnitude = tallies.sums(pair.a, pair.b, goal, segment).magnitude if covered else 0.0
    return PairRow(
        *(pair.a, pair.b, pair.searches, pair.voters, pair.wins, pair.losses),
        max(pair.voters - pair.wins - pair.losses, 0),
        *(pair.preference, pair.low, pair.high, STATE_NAMES[OPEN if is_doubted else pair.state]),
        covered / (2 * magnitude) if magnitude else 0.0,
    )


def ranker_rows(tallies: Tallies, rules: Rules, evidence: Evidence) -> list[RankerRow]:
    everyone = sum(tallies.count("searches", name) for name in evidence.order)
    took = latency.histograms(tallies)
    ahead = Counter(
        pair.a if pair.preference > 0.5 else pair.b
        for pair in evidence.pairs
        if pair.preference is not None
        and pair.preference != 0.5
        and {pair.a, pair.b}.isdisjoint(tallies.suspended)
    )
    return [
        RankerRow(
            name=name,
            searches=tallies.count("searches", name),
            share=tallies.count("searches", name) / max(everyone, 1),
            failed=tallies.count("failed", name),
            short=tallies.count("short", name),
            empty=tallies.count("empty", name),
            surplus_clicks=tallies.count("surplus_clicks", name),
            coverage_clicks=tallies.count("coverage_clicks", name),
            beats=evidence.beats[name],
            loses_to=evidence.loses_to[name],
            ahead_of=ahead[name],
            median_ms=latency.quantile(took[name], 0.5),
            p95_ms=latency.quantile(took[name], 0.95),
            suspended=name in tallies.suspended,
            **kind_of(rules.feedback).figures(judging(tallies, rules, rules.goal), rules, name),
        )
        for name in evidence.order
    ]


def slices(
    tallies: Tallies, rules: Rules, evidence: Evidence, is_doubted: bool
) -> tuple[list[Slice], list[Slice], list[Slice]]:
    """By goal, value and segment. Only the leader's pairs, so the work grows with K, not K²."""
    if not evidence.pairs:
        return [], [], []
    leader = evidence.order[0]
    asked = [(pair.a, pair.b) for pair in evidence.pairs if leader in (pair.a, pair.b)]

    def cut(name: str, goal: str, segment: str, weigh_by: str) -> Slice:
        counted = judging(tallies, rules, goal)
        own = msgspec.structs.replace(rules, goal=goal, weigh_by=weigh_by)
        pairs = compare_pairs(counted, own, asked, segment)
        decides = own == rules and not segment
        rows = [pair_row(pair, counted, goal, is_doubted, segment) for pair in pairs if pair.voters]
        searches = counted.count("searches", segment=segment)
        return Slice(name, decides, not decides, searches, _ahead(leader, pairs), rows)

    goals = []
    if kind_of(rules.feedback).interleaves:
        goals = [rules.goal, *(goal for goal in tallies.goals() if goal != rules.goal)]
    segments = sorted(tallies.segments(), key=lambda name: -tallies.count("searches", segment=name))
    return (
        [cut(goal, goal, "", "count") for goal in goals[:MAX_SLICES]],
        [cut(goal, goal, "", "value") for goal in tallies.valued_goals()],
        [cut(segment, rules.goal, segment, rules.weigh_by) for segment in segments[:MAX_SLICES]],
    )


def _ahead(leader: str, pairs: Sequence[Pair]) -> str | None:
    """The rival that is most surely ahead of the overall leader, or else that leader."""
    own = [seen_from(leader, pair) for pair in pairs]
    behind = [pair for pair in own if pair.preference is not None and pair.preference < 0.5]
    if behind:
        return min(behind, key=lambda pair: (pair.high, pair.preference)).b
    return leader if any((pair.preference or 0.5) > 0.5 for pair in own) else None


def query_rows(order: Sequence[str], queries: Iterable[QueryTally]) -> list[RankerQueries]:
    rows: dict[str, list[QueryRow]] = {name: [] for name in order}
    for tally in sorted(set(queries), key=lambda tally: (-abs(tally.margin), tally.query)):
        if tally.ranker in rows and tally.margin:
            rows[tally.ranker].append(QueryRow(tally.query, tally.searches, tally.margin))
    return [
        RankerQueries(
            name,
            [row for row in own if row.margin > 0][:QUERIES_SHOWN],
            [row for row in own if row.margin < 0][:QUERIES_SHOWN],
        )
        for name, own in rows.items()
        if own
    ]
