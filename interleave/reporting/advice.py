"""What to serve, given both the comparison and its A/B tests. A test has the last word."""

from collections.abc import Sequence

from msgspec.structs import replace

from interleave.evidence.health import withholds_verdict
from interleave.reporting.confirmation import Confirmation
from interleave.reporting.fields import ReportFields
from interleave.reporting.sentences import Verdict, listed


def heeding_tests(verdict: Verdict, tests: Sequence[Confirmation]) -> Verdict:
    if tests and not tests[-1].ended_by:
        return replace(verdict, next="The comparison waits for the A/B test; go by that.")
    if worse := _rejected(verdict.winners, tests):
        advice = f"Do not serve {listed(worse)}, which did worse than the control in an A/B test."
        return replace(verdict, next=advice)
    return verdict


def proven(report: ReportFields) -> list[str]:
    """The rankers that are safe to promote."""
    if (test := report.confirmation) and not test.ended_by:
        names = {"better": [test.ranker], "worse": [test.control]}
        return names.get(test.status, [test.ranker, test.control]) if test.is_sound else []
    winners = _final_winners(report)
    worse = _rejected(winners, _tests(report))
    return [name for name in winners if name not in worse] or [
        test.control for test in _tests(report)[-1:] if worse
    ]


def challenger(report: ReportFields) -> str | None:
    """The one final winner, unless that is the control."""
    winners = _final_winners(report)
    return winners[0] if len(winners) == 1 and winners != [report.control] else None


def last_result(report: ReportFields, ranker: str | None) -> Confirmation | None:
    return _results(_tests(report)).get(ranker)


def _final_winners(report: ReportFields) -> list[str]:
    """A final verdict outlasts a check that fails later, but the advice to act on it does not."""
    verdict = report.verdict
    is_sound = verdict.final and verdict.status != "cycle" and not withholds_verdict(report.health)
    return verdict.winners if is_sound else []


def _tests(report: ReportFields) -> list[Confirmation]:
    return [*report.earlier_confirmations, report.confirmation] if report.confirmation else []


def _results(tests: Sequence[Confirmation]) -> dict[str | None, Confirmation]:
    """Each ranker's latest final test, but none that ended because a ranker was changed."""
    return {test.ranker: test for test in tests if test.final and test.ended_by != "setup"}


def _rejected(rankers: Sequence[str], tests: Sequence[Confirmation]) -> list[str]:
    results = _results(tests)
    return [name for name in rankers if name in results and results[name].status == "worse"]
