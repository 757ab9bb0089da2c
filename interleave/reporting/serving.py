"""Who is being served now, in words."""

from interleave.evidence.registry import kind_of
from interleave.reporting.fields import ReportFields
from interleave.reporting.sentences import listed


def word_serving(report: ReportFields) -> str:
    """Empty for a run that has ended, and for a log that does not say."""
    serving = report.serving
    if serving is None:
        return ""
    control = f"the control, {report.control}" if report.control else "the control"
    subject = control + "," * bool(report.control)
    if serving.paused:
        waits = " The A/B test waits." if report.running_test else ""
        return f"Paused: {subject} answers every search.{waits}"
    if serving.promoted and serving.automatic:
        return (
            f"{serving.promoted} was promoted by its final verdict: it answers most searches, "
            "and the rest still compare it with its rivals."
        )
    if serving.promoted:
        return f"{serving.promoted} is promoted: it answers every search, and nothing is compared."
    if not serving.traffic:
        return f"No user is enrolled: {subject} answers every search."
    if serving.traffic < 1:
        enrolled = f"{100 * serving.traffic:g}% of users are enrolled"
        return f"{enrolled}, and {_pages(report)}. All others get {control}."
    return f"All users are enrolled, and {_pages(report)}."


def _pages(report: ReportFields) -> str:
    """What the enrolled users get."""
    if test := report.running_test:
        return f"{100 * test.share:g}% of them get {test.ranker} and the rest {test.control}"
    if report.tuning and not report.tuning.done:
        return f"their pages mix several settings of {report.tuning.ranker}"
    names = sorted(ranker.name for ranker in report.rankers if not ranker.suspended)
    if len(names) == 1:
        return f"all their pages come from {names[0]}"
    rankers = listed(names) if len(names) == 2 else f"{len(names)} rankers"
    if kind_of(report.feedback).interleaves:
        return f"their pages mix results from {rankers}"
    return f"each of their pages comes from one of {rankers}"
