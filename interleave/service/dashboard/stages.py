"""The steps to a launch, and where an experiment stands among them."""

from typing import Literal, NamedTuple

from interleave.experiment.experiment import Status
from interleave.reporting.advice import challenger, last_result, proven
from interleave.reporting.report import Report
from interleave.reporting.sentences import listed

Progress = Literal["done", "now", "later", "skipped"]

_RESULTS = {
    "better": "{} beat the control.",
    "worse": "{} did worse than the control.",
    "equivalent": "{} and the control do not differ enough to matter.",
}


class Link(NamedTuple):
    label: str
    action: str


class Stage(NamedTuple):
    title: str
    progress: Progress
    text: str
    link: Link | None = None


def stages(report: Report, state: Status) -> list[Stage]:
    compare, confirm = _compare(report, state), _confirm(report, state)
    is_next = "now" not in (compare.progress, confirm.progress)
    steps = [compare, confirm, _promote(report, state, is_next)]
    if not (report.tuning and report.tuning.budget):
        return steps
    ranker = report.tuning.ranker
    if report.tuning.done:
        return [Stage("Tune", "done", f"The knobs of {ranker} are frozen."), *steps]
    if compare.progress != "now":
        return [Stage("Tune", "skipped", "It was stopped before the knobs were frozen."), *steps]
    tune = Stage("Tune", "now", f"Learn the best values for the knobs of {ranker}.")
    return [tune, compare._replace(progress="later"), *steps[1:]]


def _compare(report: Report, state: Status) -> Stage:
    verdict = report.verdict
    if verdict.final:
        text = "{} won." if verdict.status == "winner" else "No ranker does better than {}."
        text = "No ranker beats all the others." if verdict.status == "cycle" else text
        return Stage("Compare", "done", text.format(listed(verdict.winners)))
    if state.confirming or state.promoted:
        return Stage("Compare", "skipped", "It was stopped before a final verdict.")
    return Stage("Compare", "now", "Find the ranker that users prefer.")


def _confirm(report: Report, state: Status) -> Stage:
    test, winner = report.confirmation, challenger(report)
    if test and state.confirming and not test.final:
        return Stage("Confirm", "now", f"Measure how much more {test.ranker} brings.")
    # The control may have been promoted because its rival failed.
    is_kept = test and test.ended_by == "promote" and state.promoted == test.control
    tested = test.ranker if test and is_kept else state.confirming or state.promoted or winner
    if result := last_result(report, tested):
        return Stage("Confirm", "done", _RESULTS[result.status].format(result.ranker))
    link = Link(f"Confirm {winner}", "confirm") if winner else None
    if state.promoted:
        text = f"No A/B test has confirmed {state.promoted}."
        return Stage("Confirm", "skipped", text, link if state.automatic else None)
    if link:
        return Stage("Confirm", "now", "Measure how much more it brings, in an A/B test.", link)
    if report.verdict.final:
        return Stage("Confirm", "skipped", "No rival of the control is a clear winner to test.")
    return Stage("Confirm", "later", "Measure how much more the winner brings, in an A/B test.")


def _promote(report: Report, state: Status, is_next: bool) -> Stage:
    if state.promoted:
        share = "most searches" if state.automatic else "every search"
        when = " once the pause ends" if state.paused else ""
        return Stage("Promote", "done", f"{state.promoted} answers {share}{when}.")
    choices = proven(report)
    link = Link(f"Promote {choices[0]}", "promote") if len(choices) == 1 else None
    if not is_next or (state.confirming and not choices):
        link = link and link._replace(label=f"{link.label} without a test")
        return Stage("Promote", "later", "Serve the best ranker to everyone.", link)
    if link is None:
        text = "Serve whichever is cheaper to run." if choices else "Read the advice first."
        return Stage("Promote", "now", text, Link("Choose a ranker", "promote"))
    text = f"Serve {choices[0]}{', the control,' * (choices == [report.control])} to everyone."
    return Stage("Promote", "now", text, link)
