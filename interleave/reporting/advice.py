"""What to do next, given the comparison, its A/B tests and who is served now.

A test has the last word. Nobody is told to keep running what has stopped, or to promote what is
promoted.
"""

from typing import TypeVar

from msgspec.structs import replace

from interleave.evidence.health import withholds_verdict
from interleave.reporting.confirmation import Confirmation
from interleave.reporting.fields import ReportFields
from interleave.reporting.sentences import READ_WARNINGS, listed

R = TypeVar("R", bound=ReportFields)

_ENROL = "Raise the traffic to go on: no user is enrolled, so no votes come."


def with_advice(report: R) -> R:
    """The verdict's `next` comes in as the advice of the comparison alone."""
    test, serving = report.running_test, report.serving
    if test and serving and not (serving.traffic or test.final):
        report = replace(report, confirmation=replace(test, next=_ENROL))
    elif test and _leaves_others(report, test):
        advice = f"End the test, and go back to the comparison: {test.ranker} did worse."
        report = replace(report, confirmation=replace(test, next=advice))
    return replace(report, verdict=replace(report.verdict, next=_advice(report)))


def proven(report: ReportFields) -> list[str]:
    """The rankers that are safe to promote."""
    if test := report.running_test:
        if not test.is_sound or _leaves_others(report, test):
            return []
        names = {"better": [test.ranker], "worse": [test.control]}
        return names.get(test.status, [test.ranker, test.control])
    winners = _final_winners(report)
    left = [name for name in winners if name not in rejected(report)]
    return [report.tests[-1].control] if winners and not left else left


def challenger(report: ReportFields) -> str | None:
    """The one final winner, unless that is the control."""
    winners = _final_winners(report)
    return winners[0] if len(winners) == 1 and winners != [report.control] else None


def last_result(report: ReportFields, ranker: str | None) -> Confirmation | None:
    """A ranker's latest final test, but none that ended because a ranker was changed."""
    results = [test for test in report.tests if test.final and test.ended_by != "setup"]
    return next((test for test in reversed(results) if test.ranker == ranker), None)


def rejected(report: ReportFields) -> list[str]:
    """The rankers that did worse than the control in their latest result."""
    results = (last_result(report, name) for name in sorted({t.ranker for t in report.tests}))
    return [test.ranker for test in results if test and test.status == "worse"]


def leading_test(report: ReportFields) -> Confirmation | None:
    """The latest A/B test, where it says more about what to serve than the verdict does."""
    test, promoted = report.confirmation, report.serving and report.serving.promoted
    if test is None or test is report.running_test or (promoted and test.ended_by == "promote"):
        return test
    is_on_winner = test.ranker in report.verdict.winners
    return test if is_on_winner and test is last_result(report, test.ranker) else None


def _final_winners(report: ReportFields) -> list[str]:
    """A final verdict outlasts a check that fails later, but the advice to act on it does not."""
    verdict = report.verdict
    is_sound = verdict.final and verdict.status != "cycle" and not withholds_verdict(report.health)
    return verdict.winners if is_sound else []


def _leaves_others(report: ReportFields, test: Confirmation) -> bool:
    """Whether its ranker has lost, while a third one may still be better than the control."""
    has_lost = test.is_sound and test.status == "worse"
    winners = set(_final_winners(report)) or {ranker.name for ranker in report.rankers}
    return has_lost and not winners <= {test.ranker, test.control}


def _advice(report: ReportFields) -> str:
    verdict, serving = report.verdict, report.serving
    if report.ended:
        outcome = "" if verdict.final else " without a final verdict"
        return f"This run ended on {report.ended[:10]}{outcome}. Go by the latest run."
    if test := report.running_test:
        return f"Go by the A/B test. {test.next}"
    if serving is None:
        return _after_tests(report)
    best, doubt = proven(report), READ_WARNINGS * withholds_verdict(report.health)
    if ranker := serving.promoted:
        is_backed = ranker in best or _passed_test(report, ranker)
        if best and not is_backed:
            return f"Promote {_one_of(best)} instead: the results do not back {ranker}."
        if serving.paused:
            return f"Resume to serve {ranker} again, or promote another ranker.{doubt}"
        if is_backed:
            return f"Nothing: {ranker} is promoted, and the results back that."
        if not serving.automatic:
            return f"Resume to compare again: nothing proves {ranker} the best.{doubt}"
    if verdict.final or not serving.is_stopped:
        return _after_tests(report)
    return ("Resume to go on: no votes come during a pause." if serving.paused else _ENROL) + doubt


def _after_tests(report: ReportFields) -> str:
    best, warning = proven(report), READ_WARNINGS * any(not check.ok for check in report.health)
    if worse := [name for name in report.verdict.winners if name in rejected(report)]:
        instead = f" Promote {_one_of(best)} instead." if best else ""
        reason = "which did worse than the control in an A/B test"
        return f"Do not serve {listed(worse)}, {reason}.{instead}"
    if not (test := last_result(report, challenger(report))):
        return report.verdict.next
    if test.status == "better":
        return f"Promote {test.ranker}, which beat the control in an A/B test.{warning}"
    return f"Promote {test.ranker}, or the control if that is cheaper to run.{warning}"


def _passed_test(report: ReportFields, ranker: str) -> bool:
    """An A/B test may be final though the comparison is not, and may speak for the control."""
    if ranker != report.control:
        return bool((result := last_result(report, ranker)) and result.status != "worse")
    test = report.confirmation
    return bool(test and (result := last_result(report, test.ranker)) and result.status != "better")


def _one_of(names: list[str]) -> str:
    return "one of " * (len(names) > 1) + listed(names)
