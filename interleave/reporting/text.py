"""The report as plain text."""

import textwrap
from collections.abc import Sequence
from functools import partial

from msgspec.structs import astuple

from interleave.evidence.health import Check
from interleave.evidence.registry import kind_of
from interleave.reporting.confirmation import Confirmation, bounds, percent
from interleave.reporting.fields import PairRow, RankerRow, ReportFields, Slice
from interleave.reporting.sentences import counted
from interleave.reporting.serving import word_serving
from interleave.reporting.terminal import Cell, printable, text_table
from interleave.reporting.tuning import Tuning
from interleave.reporting.view import is_comparing, notes

_WIDTH = 100
_MOST_PAIRS = 15  # beyond six rankers, only the leader's pairs are printed
_MOST_ROWS = 10  # of goals, segments and queries
_LONGEST_CELL = 48

_table = partial(text_table, longest=_LONGEST_CELL)


def render_text(report: ReportFields) -> str:
    goals = report.goals if len(report.goals) > 1 or report.values else []
    sections = [
        _summary(report),
        _tuning(report.tuning) if report.tuning else [],
        _confirmation(report.confirmation) if report.confirmation else [],
        _earlier(report.earlier_confirmations),
        _rankers(report),
        _pairs(report),
        _slices("Goals (exploratory, but for the one that decides)", "goal", goals),
        _slices("By value", "action", report.values),
        _conversions(report),
        _slices("Segments (exploratory)", "segment", report.segments),
        _queries(report),
        _health(report),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _summary(report: ReportFields) -> list[str]:
    searches = counted(report.searches, "search", "searches")
    verdict = report.verdict
    so_far = " SO FAR" if verdict.winners and not verdict.final else ""
    decided_by = f"goal {report.goal}" if kind_of(report.feedback).interleaves else report.feedback
    decided_by += " by value" * (report.weigh_by == "value")
    run = f", run {report.run}" if report.ended else ""
    lines = [
        printable(f"{report.name}{run}: {searches}, {decided_by}"),
        "",
        *_paragraph(f"{verdict.status.upper()}{so_far}: {verdict.text}"),
        *_paragraph(f"Next: {verdict.next}"),
        *_paragraph(" ".join([word_serving(report), *notes(report)]).strip()),
    ]
    if report.latest or report.searches:
        lines += _list("Waiting for:" if is_comparing(report) else "Not met:", verdict.waiting_for)
    if verdict.status == "undecided" and report.searches and is_comparing(report):
        lines += _paragraph(report.forecast.text)
    return lines


def _tuning(tuning: Tuning) -> list[str]:
    rows: list[list[Cell]] = [
        [
            *(row.name, _path(row.path), f"{row.value:g}", f"{row.low:g} to {row.high:g}"),
            *(f"{row.importance:.0%}", "yes" if row.matters else "-", row.edge or "-"),
        ]
        for row in tuning.findings
    ]
    header = ["knob", "path", "value", "range", "importance", "matters", "edge"]
    return [
        *_paragraph(f"Tuning: {tuning.text}"),
        *_table(header, rows, left=2),
        *(line for warning in tuning.warnings for line in _paragraph(f"- {warning}")),
        "To keep these values and tune no further, put this in the config:",
        *map(printable, tuning.config.splitlines()),
    ]


def _path(values: Sequence[float]) -> str:
    places = sorted({step * (len(values) - 1) // 4 for step in range(5)})
    return " > ".join(f"{values[place]:g}" for place in places)


def _confirmation(test: Confirmation) -> list[str]:
    arms = test.control, test.ranker
    users = ", ".join(f"{n} {test.users[n]:,} ({test.exposed[n]:,} exposed)" for n in arms)
    so_far = " SO FAR" * (test.status not in ("undecided", "invalid") and not test.final)
    lines = [
        *_paragraph(f"A/B test {test.number}. Users: {users}."),
        *_paragraph(f"{test.status.upper()}{so_far}: {test.text}"),
    ]
    if test.waiting_for and not test.ended_by:
        lines += _list("Waiting for:", test.waiting_for) + _paragraph(test.forecast.text)
    elif test.ended_by:
        lines += _paragraph(test.next)
    rows: list[list[Cell]] = [
        [
            name + " (decides)" * (name == test.metric),
            *(f"{metric.per_user[arm]:,.3f}" for arm in arms),
            *("-" if metric.lift is None else percent(metric.lift), bounds(metric)),
        ]
        for name, metric in test.metrics.items()
    ]
    return [
        *lines,
        *_table(["per user", *arms, "lift", "interval"], rows, left=1),
        *_findings(test.health),
    ]


def _earlier(tests: Sequence[Confirmation]) -> list[str]:
    return [line for t in tests for line in _paragraph(f"A/B test {t.number}, ended: {t.text}")]


def _rankers(report: ReportFields) -> list[str]:
    rows = [_ranker_cells(report, ranker) for ranker in report.rankers]
    always = ("ranker", "searches", "traffic", "beats", "loses to", "ahead of")
    header = [
        title
        for title in (rows[0] if rows else ())
        if title in always or any(row[title] for row in rows)
    ]
    return _table(header, [[row[title] for title in header] for row in rows], left=1)


def _ranker_cells(report: ReportFields, ranker: RankerRow) -> dict[str, Cell]:
    cells: dict[str, Cell] = {
        "ranker": ranker.name
        + " (control)" * (ranker.name == report.control)
        + " (suspended)" * ranker.suspended,
        "searches": ranker.searches,
        "traffic": f"{ranker.share:.0%}",
        "beats": ranker.beats,
        "loses to": ranker.loses_to,
        "ahead of": ranker.ahead_of,
        "failed": ranker.failed,
        "short": ranker.short,
        "empty": ranker.empty,
        "coverage clicks": ranker.coverage_clicks,
    }
    if any(each.median_ms for each in report.rankers):
        cells |= {"median ms": ranker.median_ms or "-", "p95 ms": ranker.p95_ms or "-"}
    for level, count in zip(report.scale, ranker.ratings or (), strict=False):
        cells[f"rated {level}"] = count
    if ranker.reward:
        mean, low, high = (ranker.reward[key] for key in ("mean", "low", "high"))
        cells["mean reward"] = "-" if mean is None else f"{mean:.4g}"
        cells["interval"] = f"{low:.4g} to {high:.4g}"
    return cells


def _pairs(report: ReportFields) -> list[str]:
    pairs, note = report.pairs, []
    if len(pairs) > _MOST_PAIRS:
        leader = report.rankers[0].name
        pairs = [pair for pair in pairs if leader in (pair.a, pair.b)]
        note = [f"These are the leader's pairs; the JSON report has all {len(report.pairs)}."]
    header = ["a", "b", "voters", "a won", "b won", "ties", "a's share", "interval", "result"]
    rows: list[list[Cell]] = [
        [pair.a, pair.b, pair.voters, pair.wins, pair.losses, pair.ties, *_estimate(pair)]
        for pair in pairs
    ]
    if not kind_of(report.feedback).counts_wins:
        header, rows = header[:3] + header[6:], [row[:3] + row[6:] for row in rows]
    return _table(header, rows, left=2) + note


def _estimate(pair: PairRow) -> list[str]:
    result = {"won": "a wins", "lost": "b wins"}.get(pair.state, pair.state)
    if pair.preference is None:
        return ["-", "-", result]
    return [f"{pair.preference:.1%}", f"{pair.low:.1%} to {pair.high:.1%}", result]


def _slices(title: str, kind: str, slices: Sequence[Slice]) -> list[str]:
    """One row each: the closest pair of the ranker that is ahead there."""
    rows: list[list[Cell]] = []
    for part in slices[:_MOST_ROWS]:
        if pairs := [pair for pair in part.pairs if pair.preference is not None]:
            pair = _closest_pair(pairs, part.leader)
            name = part.name + " (decides)" * part.decides
            rows.append([name, pair.a, pair.b, pair.voters, *_estimate(pair)])
    header = [kind, "a", "b", "voters", "a's share", "interval", "result"]
    return [title, *_table(header, rows, left=3)] if rows else []


def _closest_pair(pairs: Sequence[PairRow], leader: str | None) -> PairRow:
    own = [pair for pair in pairs if leader in (pair.a, pair.b)] or pairs
    return min(own, key=lambda pair: abs((pair.preference or 0) - 0.5))


def _conversions(report: ReportFields) -> list[str]:
    rows: list[list[Cell]] = [
        [action, received, clicked, shown, "-" if value is None else f"{value:,.2f}"]
        for action, received, clicked, shown, value in map(astuple, report.conversions)
    ]
    header = ["action", "received", "after a click", "only shown", "credited value"]
    return ["Conversions", *_table(header, rows, left=1)] if rows else []


def _queries(report: ReportFields) -> list[str]:
    """The best placed ranker's only: with two rankers, the other's are their mirror image."""
    for own in report.queries[:1]:
        rows: list[list[Cell]] = [
            [row.query, row.searches, f"{row.margin:+.2f}"] for row in own.best + own.worst[::-1]
        ]
        title = printable(f"Best and worst queries of {own.ranker} (exploratory)")
        return [title, *_table(["query", "decisive searches", "margin"], rows, left=1)]
    return []


def _health(report: ReportFields) -> list[str]:
    passed = sum(check.ok for check in report.health)
    return [f"Health: {passed} of {len(report.health)} checks pass.", *_findings(report.health)]


def _findings(health: Sequence[Check]) -> list[str]:
    found = [
        f"- {each.severity}, {each.check}: {each.text}" for each in health if each.severity != "ok"
    ]
    return [line for finding in found for line in _paragraph(finding)]


def _list(title: str, items: Sequence[str]) -> list[str]:
    return [title, *(line for item in items for line in _paragraph(f"- {item}"))] if items else []


def _paragraph(text: str) -> list[str]:
    return textwrap.wrap(printable(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
