"""Arranges a report for display. No statistics are computed here."""

from operator import itemgetter
from typing import Any

from msgspec.structs import asdict

from interleave.evidence.health import withholds_verdict
from interleave.evidence.planning import roughly
from interleave.evidence.registry import kind_of
from interleave.reporting.advice import leading_test, rejected
from interleave.reporting.confirmation import Confirmation, Metric, bounds, percent
from interleave.reporting.fields import ReportFields
from interleave.reporting.serving import word_serving
from interleave.reporting.tuning import KnobRow, Tuning
from interleave.statistics.knobs import PLACES, Knob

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
    for part in view["goals"] + view["segments"] + view["values"]:
        rows = [pair if pair["a"] == leader else _turned(pair) for pair in part["pairs"]]
        part["pairs"] = sorted(rows, key=lambda pair: names.index(pair["b"]))
    rivals = [sides[leader, name] for name in names[1:]]
    suspended = {ranker.name for ranker in report.rankers if ranker.suspended}
    met = [pair for pair in rivals if pair["preference"] is not None and pair["b"] not in suspended]
    return view | {
        "kind": kind_of(report.feedback),
        "who_is_served": word_serving(report),
        "notes": notes(report),
        "next_step": (report.running_test or report.verdict).next,
        "test_leads": bool(leading_test(report)),
        "is_comparing": is_comparing(report),
        "rejected": rejected(report),
        "suspended": suspended,
        "roughly": roughly,
        "confirmation": report.confirmation and _with_lifts(report.confirmation),
        "earlier_confirmations": list(map(_with_lifts, report.earlier_confirmations)),
        "tuning": report.tuning and _with_paths(report.tuning),
        "leader": leader,
        "rivals": rivals,
        "closest": min(met, key=itemgetter("preference")) if met else next(iter(rivals), None),
        "matrix": [[sides.get((a, b)) for b in names[:MATRIX_SIZE]] for a in names[:MATRIX_SIZE]],
    }


def is_comparing(report: ReportFields) -> bool:
    """Whether waiting can still bring a verdict, if only after a pause."""
    is_promoted = report.serving and report.serving.promoted and not report.serving.automatic
    is_void = report.verdict.status == "invalid"
    return not (report.ended or is_promoted or report.running_test or is_void)


def notes(report: ReportFields) -> list[str]:
    """What every view adds to the verdict: when its votes are from, and the part of coverage."""
    found = []
    if report.period:
        start, end = report.period.start[:10], report.period.end[:10]
        found.append(f"The votes are from {start}{f' to {end}' * (end != start)}.")
    if report.pending:
        waits = kind_of(report.feedback).waits(report.goal)
        found.append(
            f"Feedback may still come for {report.pending:,} of the searches, as their window of "
            f"{report.attribution_hours:g} hours is open{'; those do not count yet' * waits}."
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


def _with_lifts(test: Confirmation) -> Row:
    """Adds each metric's place on a track that they share, whose middle is no change."""
    metrics = test.metrics.values()
    # A range may be vast at first, and is then cut off so as not to crowd the estimates.
    widest = max(abs(end or 0) for each in metrics for end in (each.low, each.high))
    largest = max(abs(each.lift or 0) for each in metrics)
    reach = 1.05 * max(largest, min(widest, max(1, 2 * largest))) or 1

    def place(lift: float | None) -> float | None:
        return None if lift is None else min(max(0.5 + lift / (2 * reach), 0), 1)

    def row(name: str, metric: Metric) -> Row:
        high = reach if metric.high is None else metric.high
        state = "won" if metric.low > 0 else "lost" if high < 0 else "open"
        return asdict(metric) | {
            "name": name,
            "percent": percent(metric.lift or 0),
            "bounds": bounds(metric),
            "track": (place(metric.lift), place(metric.low), place(high)),
            "state": "open" if withholds_verdict(test.health) else state,
        }

    return asdict(test) | {"rows": [row(*each) for each in test.metrics.items()]}


def _with_paths(tuning: Tuning) -> Row:
    """Adds each knob's path as points in a square of 100, whose height is the knob's range."""

    def points(row: KnobRow) -> str:
        knob, last = Knob(row.start, row.low, row.high, row.scale), max(tuning.steps[-1], 1)
        path = [*zip(tuning.steps, row.path, strict=True), (last, row.value)]
        return " ".join(
            f"{100 * step / last:.1f},{100 - 100 * knob.place(value) / PLACES:.1f}"
            for step, value in path
        )

    rows = [asdict(row) | {"points": points(row)} for row in tuning.findings]
    return asdict(tuning) | {"findings": rows}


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
