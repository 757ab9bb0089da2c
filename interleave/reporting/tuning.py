"""What the report says of a tuned ranker: a pure function of the tallies and the frozen values."""

import json
import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from interleave.evidence import tuning
from interleave.evidence.events import Control, Tune
from interleave.evidence.health.case import A_FEW
from interleave.policies.tuning.tuner import Tuner
from interleave.reporting.sentences import Verdict, counted, listed
from interleave.statistics.tallies import Tallies

_SILENT = 200  # searches without any feedback


class KnobRow(Struct, frozen=True):
    name: str
    value: float
    start: float
    low: float
    high: float
    scale: Literal["linear", "log"]
    importance: float  # its share of what all the knobs do to the feedback
    matters: bool  # whether chance cannot explain that
    edge: str | None  # "low" or "high", if it matters and lies at that end of its range
    path: list[float]  # the best value at each of the tuning's `steps`


class Tuning(Struct, frozen=True, kw_only=True):
    ranker: str
    knobs: dict[str, float]  # the best values so far, or the frozen ones
    done: bool
    frozen: str | None  # when
    searches: int  # that have tuned it in this run
    budget: int
    settings_per_page: int
    answered: int  # of those, with feedback for the goal
    failed: int  # on which a setting failed
    empty: int  # on which a setting found nothing
    findings: list[KnobRow]  # the most important first
    steps: list[int]  # counted searches with feedback
    text: str
    warnings: list[str]
    config: str  # TOML that keeps these values


def build_tuning(experiment: str, tune: Tune, freeze: Control | None, tallies: Tallies) -> Tuning:
    ranker, tuner = tune.ranker, Tuner(tune.knobs, tallies.counts, tune.ranker)
    found = tuner.findings()
    best = (freeze and freeze.knobs) or tuner.best()
    values = {name: best[name] for name in sorted(tune.knobs)}
    rows = [
        KnobRow(
            *(name, values[name], knob.start, knob.low, knob.high, knob.scale),
            *(found[name].importance, found[name].matters, found[name].edge, found[name].path),
        )
        for name, knob in sorted(tune.knobs.items())
    ]
    rows.sort(key=lambda row: -row.importance)
    searches, answered, failed, empty = (
        tallies.count(each, ranker)
        for each in (tuning.SEARCHES, tuning.ANSWERED, tuning.FAILED, tuning.EMPTY)
    )
    report = Tuning(
        ranker=ranker,
        knobs=values,
        done=bool(freeze) or not tune.searches,
        frozen=freeze.time.isoformat() if freeze and freeze.time else None,
        searches=searches,
        budget=tune.searches,
        settings_per_page=tune.settings_per_page,
        answered=answered,
        failed=failed,
        empty=empty,
        findings=rows,
        steps=tuner.ballots,
        text="",
        warnings=[],
        config=_config(experiment, ranker, rows),
    )
    return replace(report, text=_text(report), warnings=_warnings(report))


def word_wait(verdict: Verdict, report: Tuning) -> Verdict:
    """No ranker is compared before the values are frozen."""
    if report.done:
        return verdict
    left = counted(max(report.budget - report.searches, 1), "more search", "more searches")
    advice = "Keep it running. The comparison begins when the values are frozen."
    if not report.searches:
        advice = "Send searches and their feedback to the experiment."
    elif _is_silent(report):
        advice = "Check that your site reports what users do: without that, nothing is learnt."
    return replace(
        verdict,
        text=f"No verdict yet: {report.ranker} is still being tuned.",
        next=advice,
        waiting_for=[f"The tuning of {report.ranker} must end; it takes {left}."],
    )


def _is_silent(report: Tuning) -> bool:
    return report.searches >= _SILENT and not report.answered


def _text(report: Tuning) -> str:
    ranker, searches = report.ranker, report.searches
    if not report.budget:
        return f"The knobs of {ranker} stay at their start values, as `searches` is 0."
    if not report.done:
        text = f"{ranker} has been tuned on {searches:,} of {report.budget:,} searches."
    elif searches:
        text = (
            f"The knobs of {ranker} were frozen after {searches:,} searches. "
            "Only later ones count toward the verdict."
        )
    else:
        return f"The knobs of {ranker} keep the values at which an earlier run froze them."
    if matter := [row.name for row in report.findings if row.matters]:
        return f"{text} What matters to users: {listed(matter)}."
    return text + " No knob is known to matter." * bool(report.answered)


def _warnings(report: Tuning) -> list[str]:
    found = [
        f"The knob {row.name} is at the {row.edge} end of its range; a wider one may do better."
        for row in report.findings
        if row.edge
    ]
    if _is_silent(report):
        found.append("None of these searches has had feedback for the goal, so nothing is learnt.")
    if report.failed >= A_FEW:
        found.append(
            f"A setting failed on {report.failed:,} searches; the server's log has the errors."
        )
    return found


def _config(experiment: str, ranker: str, rows: list[KnobRow]) -> str:
    lines = [
        f"[experiments.{_key(experiment)}.tune]",
        f"ranker = {_quoted(ranker)}",
        "searches = 0",
    ]
    for row in sorted(rows, key=lambda row: row.name):
        scale = ', scale = "log"' * (row.scale == "log")
        numbers = f"start = {row.value}, low = {row.low}, high = {row.high}{scale}"
        lines.append(f"knobs.{_key(row.name)} = {{ {numbers} }}")
    return "\n".join(lines)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _quoted(name)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
