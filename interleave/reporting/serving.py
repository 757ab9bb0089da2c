"""Who is being served now, in words, and the advice that follows from it."""

from typing import TypeVar

from msgspec.structs import replace

from interleave.evidence.health import withholds_verdict
from interleave.evidence.serving import Serving
from interleave.reporting.advice import last_result, proven
from interleave.reporting.fields import ReportFields
from interleave.reporting.sentences import listed

R = TypeVar("R", bound=ReportFields)

_ENROL = "Raise the traffic to go on: no user is enrolled, so no votes come."


def word_serving(report: ReportFields) -> str:
    """Empty for a run that has ended, and for a log that does not say."""
    serving, test = report.serving, report.confirmation
    if serving is None:
        return ""
    control = f"the control, {report.control}" if report.control else "the control"
    subject = control + "," * bool(report.control)
    test = test if test and not test.ended_by else None
    if serving.paused:
        return f"Paused: {subject} answers every search.{' The A/B test waits.' * bool(test)}"
    if serving.promoted and serving.automatic:
        return (
            f"{serving.promoted} was promoted by its final verdict: it answers most searches, "
            "and the rest still compare it with its rivals."
        )
    if serving.promoted:
        return f"{serving.promoted} is promoted: it answers every search, and nothing is compared."
    if not serving.traffic:
        return f"No user is enrolled: {subject} answers every search."
    part = f"the A/B test of {test.ranker}" if test else "the experiment"
    if serving.traffic < 1:
        return (
            f"{100 * serving.traffic:g}% of users are enrolled in {part}. The rest get {control}."
        )
    return f"All users are enrolled in {part}."


def heeding_serving(report: R) -> R:
    """Nobody is told to keep running what has stopped, or to serve what is served."""
    serving, test = report.serving, report.confirmation
    if serving is None:
        return report
    if test and not test.ended_by:
        if serving.traffic or test.final:
            return report
        return replace(report, confirmation=replace(test, next=_ENROL))
    return replace(report, verdict=replace(report.verdict, next=_advice(report, serving)))


def _advice(report: ReportFields, serving: Serving) -> str:
    verdict, best = report.verdict, proven(report)
    if (ranker := serving.promoted) and not serving.paused:
        if ranker in best or _passed_test(report, ranker):
            return f"Nothing: {ranker} is promoted, and the results back that."
        if best:
            better = "one of " * (len(best) > 1) + listed(best)
            return f"Promote {better} instead: the results do not back {ranker}."
        if not serving.automatic:
            return _with_doubt(
                f"Resume to compare again: nothing proves {ranker} the best.", report
            )
    if verdict.final or not serving.is_stopped:
        return verdict.next
    resume = "Resume to go on: no votes come during a pause."
    return _with_doubt(resume if serving.paused else _ENROL, report)


def _passed_test(report: ReportFields, ranker: str) -> bool:
    """An A/B test may be final though the comparison is not, and may speak for the control."""
    if ranker != report.control:
        return bool((result := last_result(report, ranker)) and result.status != "worse")
    test = report.confirmation
    return bool(test and (result := last_result(report, test.ranker)) and result.status != "better")


def _with_doubt(advice: str, report: ReportFields) -> str:
    return advice + " Read the health warnings first." * withholds_verdict(report.health)
