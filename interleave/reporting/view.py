"""Arranges a report for display. No statistics are computed here."""

from operator import itemgetter
from typing import Any

from msgspec.structs import replace

from interleave.evidence.health import withholds_verdict
from interleave.evidence.registry import kind_of
from interleave.reporting.fields import PairRow, ReportFields, Slice

Row = dict[str, Any]

MATRIX_SIZE = 40  # rankers; a larger heat map is neither readable nor quick
_OPPOSITE = {"won": "lost", "lost": "won"}


def arrange(report: ReportFields) -> Row:
    """The report's JSON, with every pair seen from the side that the page reads it from."""
    view = for_display(report).to_dict()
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
    met = [pair for pair in rivals if pair["preference"] is not None]
    return view | {
        "kind": kind_of(report.feedback),
        "leader": leader,
        "rivals": rivals,
        "closest": min(met, key=itemgetter("preference")) if met else next(iter(rivals), None),
        "matrix": [[sides.get((a, b)) for b in names[:MATRIX_SIZE]] for a in names[:MATRIX_SIZE]],
    }


def for_display(report: ReportFields) -> ReportFields:
    """Data that a health check doubts proves nothing, so no table may say that it does."""
    if report.verdict.status != "invalid" and not withholds_verdict(report.health):
        return report

    def opened(pairs: list[PairRow]) -> list[PairRow]:
        return [replace(pair, state="open") for pair in pairs]

    def unsettled(slices: list[Slice]) -> list[Slice]:
        return [replace(part, pairs=opened(part.pairs)) for part in slices]

    return replace(
        report,
        rankers=[replace(ranker, beats=0, loses_to=0) for ranker in report.rankers],
        pairs=opened(report.pairs),
        goals=unsettled(report.goals),
        segments=unsettled(report.segments),
    )


def _turned(pair: Row) -> Row:
    return pair | {
        "a": pair["b"],
        "b": pair["a"],
        "wins": pair["losses"],
        "losses": pair["wins"],
        "preference": None if pair["preference"] is None else 1 - pair["preference"],
        "low": 1 - pair["high"],
        "high": 1 - pair["low"],
        "state": _OPPOSITE.get(pair["state"], pair["state"]),
    }
