"""An experiment's history as charts."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from interleave.evidence.weighing import compare_pairs
from interleave.reporting.charts import Line, line_chart
from interleave.reporting.fields import ReportFields
from interleave.reporting.view import arrange
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Snapshot, Tallies

_MOST_LINES = 6
_FEWEST_SEARCHES = 50  # in a stretch of traffic; a share of fewer is mostly noise
_LONG = 20_000  # searches; beyond them a linear axis hides how the experiment began


def trend_names(report: ReportFields) -> tuple[str, ...]:
    """The charts that this report has."""
    return ("preference", "traffic") if report.searches and report.pairs else ()


def draw_trend(name: str, report: ReportFields, history: Sequence[Snapshot]) -> bytes:
    """One of `trend_names`, as SVG."""
    past = [each.tallies for each in history if 0 < _searches(each.tallies) < report.searches]
    draw = partial(
        line_chart, x_label="Searches", log_x=report.searches > _LONG, shares=True, size=(5.2, 3.1)
    )
    if name == "preference":
        return draw([preference_line(report, past)], y_label="Preference", level=0.5)
    return draw(traffic_lines(report, past), y_label="Share of traffic")


def preference_line(report: ReportFields, past: Sequence[Tallies]) -> Line:
    """The leader against its closest rival, from the first snapshot to the report itself."""
    now = arrange(report)["closest"]
    leader, rival = now["a"], now["b"]
    settings = {
        key: getattr(report, key) for key in ("feedback", "goal", "weigh_by", "alpha", "min_effect")
    }
    rules = Rules(**settings, scale=tuple(report.scale) or Rules().scale)
    pairs = [compare_pairs(tallies, rules, [(leader, rival)])[0]._asdict() for tallies in past]
    pairs.append(now)
    return Line(
        leader,
        [*map(_searches, past), report.searches],
        [0.5 if pair["preference"] is None else pair["preference"] for pair in pairs],
        [pair["low"] for pair in pairs],
        [pair["high"] for pair in pairs],
    )


def traffic_lines(report: ReportFields, past: Sequence[Tallies]) -> list[Line]:
    """Shares within each stretch of searches. The foot of a long table shares one line."""
    names = [ranker.name for ranker in report.rankers]
    totals = {report.searches: [ranker.searches for ranker in report.rankers]}
    for tallies in reversed(past):
        searches, later = _searches(tallies), min(totals)
        if _FEWEST_SEARCHES <= searches <= later - max(_FEWEST_SEARCHES, later // 8):
            totals[searches] = [tallies.count("searches", name) for name in names]
    ends = sorted(totals)
    stretches = [
        [now - then for then, now in zip(before, after, strict=True)]
        for before, after in pairwise([[0] * len(names), *(totals[end] for end in ends)])
    ]
    # The first stretch is drawn from near its start, so that a single one is still a line.
    ends.insert(0, ends[0] // 10)
    stretches.insert(0, stretches[0])
    named = len(names) if len(names) <= _MOST_LINES else _MOST_LINES - 1
    groups = [(name, slice(place, place + 1)) for place, name in enumerate(names[:named])]
    if named < len(names):
        groups.append((f"the other {len(names) - named}, together", slice(named, None)))
    return [
        Line(label, ends, [sum(served[group]) / (sum(served) or 1) for served in stretches])
        for label, group in groups
    ]


def _searches(tallies: Tallies) -> int:
    return tallies.count("searches")
