"""The report on an experiment: a pure function of its tallies and rules."""

from collections.abc import Iterable, Sequence

import msgspec

from interleave.evidence.health import check_health
from interleave.evidence.planning import forecast
from interleave.evidence.registry import kind_of
from interleave.evidence.weighing import (
    Evidence,
    compare_pairs,
    seen_from,
    standings,
    weigh,
)
from interleave.reporting.fields import (
    PairRow,
    QueryRow,
    RankerQueries,
    RankerRow,
    ReportFields,
    Slice,
)
from interleave.reporting.sentences import obstacle, word_verdict
from interleave.statistics.pair import Pair
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import STATE_NAMES
from interleave.statistics.tallies import QUERIES_SHOWN, QueryTally, Tallies

MAX_SLICES = 50  # of goals, and of segments
_EVENTS = ("degraded", "feedback", "answered", "late", "strays", "orphans")


class Report(ReportFields, frozen=True, kw_only=True):
    """Prints as a table and displays in a notebook."""

    def __str__(self) -> str:
        from interleave.reporting.text import render_text

        return render_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from interleave.reporting.html import render_fragment

        return render_fragment(self)


def build_report(
    name: str,
    tallies: Tallies,
    rules: Rules,
    *,
    control: str | None = None,
    queries: Iterable[QueryTally] = (),
) -> Report:
    """`queries` holds at least each ranker's five best and five worst."""
    evidence = weigh(tallies, rules)
    health = check_health(tallies, rules, evidence)
    needed = forecast(tallies, rules, evidence, obstacle(tallies, health))
    by_ranker = sum(tallies.count("voters", ranker) for ranker in tallies.rankers)
    goals, segments = _slices(tallies, rules, evidence)
    return Report(
        name=name,
        feedback=rules.feedback,
        goal=rules.goal,
        alpha=rules.alpha,
        min_effect=rules.min_effect,
        control=control,
        scale=kind_of(rules.feedback).levels(rules),
        searches=tallies.count("searches"),
        voters=by_ranker or sum(pair.voters for pair in evidence.pairs),
        started=tallies.started.isoformat() if tallies.started else None,
        latest=tallies.latest.isoformat() if tallies.latest else None,
        verdict=word_verdict(tallies, rules, evidence, health),
        forecast=needed,
        standings=standings(tallies.rankers, evidence.pairs),
        rankers=_ranker_rows(tallies, rules, evidence),
        pairs=[_pair_row(pair) for pair in evidence.pairs],
        health=health,
        events={statistic: tallies.count(statistic) for statistic in _EVENTS},
        goals=goals,
        segments=segments,
        queries=_queries(evidence.order, queries),
    )


def _pair_row(pair: Pair) -> PairRow:
    return PairRow(
        *(pair.a, pair.b, pair.searches, pair.voters, pair.wins, pair.losses),
        max(pair.voters - pair.wins - pair.losses, 0),
        *(pair.preference, pair.low, pair.high, STATE_NAMES[pair.state]),
    )


def _ranker_rows(tallies: Tallies, rules: Rules, evidence: Evidence) -> list[RankerRow]:
    everyone = sum(tallies.count("searches", name) for name in tallies.rankers)
    return [
        RankerRow(
            name=name,
            searches=tallies.count("searches", name),
            share=tallies.count("searches", name) / max(everyone, 1),
            failed=tallies.count("failed", name),
            short=tallies.count("short", name),
            surplus_clicks=tallies.count("surplus_clicks", name),
            beats=evidence.beats[name],
            loses_to=evidence.loses_to[name],
            **kind_of(rules.feedback).figures(tallies, rules, name),
        )
        for name in evidence.order
    ]


def _slices(tallies: Tallies, rules: Rules, evidence: Evidence) -> tuple[list[Slice], list[Slice]]:
    """By goal and by segment. Only the leader's pairs, so that the work grows with K, not K²."""
    if not evidence.pairs:
        return [], []
    leader = evidence.order[0]
    asked = [(pair.a, pair.b) for pair in evidence.pairs if leader in (pair.a, pair.b)]

    def cut(name: str, goal: str, segment: str) -> Slice:
        pairs = compare_pairs(tallies, msgspec.structs.replace(rules, goal=goal), asked, segment)
        decides = goal == rules.goal and not segment
        rows = [_pair_row(pair) for pair in pairs if pair.voters]
        searches = tallies.count("searches", segment=segment)
        return Slice(name, decides, not decides, searches, _ahead(leader, pairs), rows)

    goals = []
    if kind_of(rules.feedback).interleaves:
        goals = [rules.goal, *(goal for goal in tallies.goals() if goal != rules.goal)]
    segments = sorted(tallies.segments(), key=lambda name: -tallies.count("searches", segment=name))
    return (
        [cut(goal, goal, "") for goal in goals[:MAX_SLICES]],
        [cut(segment, rules.goal, segment) for segment in segments[:MAX_SLICES]],
    )


def _ahead(leader: str, pairs: Sequence[Pair]) -> str | None:
    """The rival that is most surely ahead of the overall leader, or else that leader."""
    own = [seen_from(leader, pair) for pair in pairs]
    behind = [pair for pair in own if pair.preference is not None and pair.preference < 0.5]
    if behind:
        return min(behind, key=lambda pair: (pair.high, pair.preference)).b
    return leader if any((pair.preference or 0.5) > 0.5 for pair in own) else None


def _queries(order: Sequence[str], queries: Iterable[QueryTally]) -> list[RankerQueries]:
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
