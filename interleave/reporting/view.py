"""Arranges a report for display. No statistics are computed here."""

from operator import itemgetter
from typing import Any

from interleave.evidence.registry import kind_of
from interleave.reporting.fields import ReportFields

Row = dict[str, Any]

MATRIX_SIZE = 40  # rankers; a larger heat map is neither readable nor quick
_OPPOSITE = {"won": "lost", "lost": "won"}


def arrange(report: ReportFields) -> Row:
    """The report's JSON, with every pair seen from the side that the page reads it from."""
    view = report.to_dict()
    names = [ranker["name"] for ranker in view["rankers"]]
    leader = names[0] if names else None
    sides = {}
    for pair in view["pairs"]:
        sides[pair["a"], pair["b"]] = pair
        sides[pair["b"], pair["a"]] = _turned(pair)
    for part in view["goals"] + view["segments"]:
        rows = [pair if pair["a"] == leader else _turned(pair) for pair in part["pairs"]]
        part["pairs"] = sorted(rows, key=lambda pair: names.index(pair["b"]))
    rivals = [sides[leader, name] for name in names[1:]]
    suspended = {ranker.name for ranker in report.rankers if ranker.suspended}
    met = [pair for pair in rivals if pair["preference"] is not None and pair["b"] not in suspended]
    return view | {
        "kind": kind_of(report.feedback),
        "notes": notes(report),
        "leader": leader,
        "rivals": rivals,
        "closest": min(met, key=itemgetter("preference")) if met else next(iter(rivals), None),
        "matrix": [[sides.get((a, b)) for b in names[:MATRIX_SIZE]] for a in names[:MATRIX_SIZE]],
    }


def notes(report: ReportFields) -> list[str]:
    """What every view adds to the verdict: when its votes are from, and the part of coverage."""
    found = []
    if report.period:
        start, end = report.period.start[:10], report.period.end[:10]
        found.append(f"The votes are from {start}{f' to {end}' * (end != start)}.")
    if report.pending:
        waits = kind_of(report.feedback).waits(report.goal)
        found.append(
            f"Feedback may still come for {report.pending:,} of the searches"
            f"{', so those do not count yet' * waits}."
        )
    leader = report.rankers[0].name if report.rankers else None
    own = [pair for pair in report.pairs if leader in (pair.a, pair.b)]
    if (pair := max(own, key=lambda pair: abs(pair.coverage), default=None)) and pair.coverage:
        gainer, loser = (pair.a, pair.b) if pair.coverage > 0 else (pair.b, pair.a)
        found.append(
            f"Results that {loser} lacked add {100 * abs(pair.coverage):.1f} percentage points "
            f"to {gainer}'s share against it."
        )
    return found


def _turned(pair: Row) -> Row:
    return pair | {
        "a": pair["b"],
        "b": pair["a"],
        "wins": pair["losses"],
        "losses": pair["wins"],
        "preference": None if pair["preference"] is None else 1 - pair["preference"],
        "low": 1 - pair["high"],
        "high": 1 - pair["low"],
        "coverage": -pair["coverage"],
        "state": _OPPOSITE.get(pair["state"], pair["state"]),
    }
