"""The report on an experiment: a pure function of its tallies and rules."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import msgspec

from interleave.evidence.ab_tests.definition import Tests
from interleave.evidence.conversions import conversion_rows
from interleave.evidence.events import Control, Decision, Guardrails, Setup, Tune
from interleave.evidence.guardrails import find_breaches
from interleave.evidence.health import Check, withholds_verdict
from interleave.evidence.judging import Judgement, days_spanned, judge, judging, pending
from interleave.evidence.planning import Forecast, duration, forecast
from interleave.evidence.registry import kind_of
from interleave.evidence.serving import Serving
from interleave.evidence.weighing import (
    Evidence,
    Standings,
    compare_pairs,
    pairs_of,
    standings,
)
from interleave.merging.methods import BLOCKS
from interleave.reporting.advice import with_advice
from interleave.reporting.confirmation import build_confirmation
from interleave.reporting.decisions import decision_row
from interleave.reporting.fields import (
    Period,
    ReportFields,
)
from interleave.reporting.rows import pair_row, query_rows, ranker_rows, slices
from interleave.reporting.sentences import obstacle, word_verdict
from interleave.reporting.tuning import build_tuning, word_wait
from interleave.statistics import calendar
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import LOST, WON
from interleave.statistics.tallies import QueryTally, Tallies

_EVENTS = ("degraded", "feedback", "answered", "late", "strays", "orphans")


class Report(ReportFields, frozen=True, kw_only=True):
    """Prints as a table and displays in a notebook."""

    def __str__(self) -> str:
        from interleave.reporting.text import render_text

        return render_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from interleave.reporting.html import render_fragment

        return render_fragment(self)


class Run(NamedTuple):
    """What the log says of a run, beyond its searches."""

    number: int = 1
    control: str | None = None
    reason: str = ""  # the change of rules that began it
    guardrails: Guardrails = Guardrails()
    decisions: Sequence[Decision] = ()
    standing: Decision | None = None  # the latest, if it was made among the present rankers
    rankers_per_page: int | None = None  # where it could be raised
    ended: str | None = None  # when the next run began
    tests: Tests = ()
    tune: Tune | None = None
    freeze: Control | None = None  # that ended the tuning
    serving: Serving | None = None

    @classmethod
    def of(cls, setup: Setup) -> "Run":
        could_widen = (setup.method, setup.policy) == (BLOCKS, "auto")
        width = (setup.rankers_per_page or 2) if could_widen else None
        return cls(
            setup.run,
            setup.control or None,
            setup.reason,
            setup.guardrails,
            rankers_per_page=width,
            tune=setup.tune,
        )


def build_report(
    name: str,
    tallies: Tallies,
    rules: Rules,
    run: Run = Run(),  # noqa: B008
    queries: Iterable[QueryTally] = (),
) -> Report:
    """`queries` holds at least each ranker's five best and five worst."""
    breaches = find_breaches(tallies, run.guardrails, run.control)
    judgement = judge(tallies, rules, run.standing, breaches)
    everyone, tallies, health = tallies.rankers, judgement.tallies, judgement.health
    counted = judging(tallies, rules, rules.goal)
    evidence = _with_suspended(judgement.evidence, counted, rules)
    # Data that a health check doubts proves nothing, so no table may say that it does.
    is_doubted = withholds_verdict(health) and not judgement.final
    if is_doubted:
        nobody = dict.fromkeys(everyone, 0)
        evidence = evidence._replace(beats=nobody, loses_to=nobody)
    by_ranker = sum(counted.count("voters", ranker) for ranker in everyone)
    goals, values, segments = slices(tallies, rules, evidence, is_doubted)
    searched = calendar.extent(tallies.searched)
    confirmations = [build_confirmation(t, tallies, rules, run.guardrails) for t in run.tests]
    control = run.control if run.serving else None
    verdict = word_verdict(tallies, rules, judgement, run.decisions, control)
    tuning = build_tuning(name, run.tune, run.freeze, tallies) if run.tune else None
    verdict = word_wait(verdict, tuning) if tuning else verdict
    report = Report(
        name=name,
        run=run.number,
        ended=run.ended,
        feedback=rules.feedback,
        goal=rules.goal,
        weigh_by=rules.weigh_by,
        alpha=rules.alpha,
        min_effect=rules.min_effect,
        min_days=rules.min_days,
        attribution_hours=rules.attribution_hours,
        control=run.control,
        scale=kind_of(rules.feedback).levels(rules),
        searches=tallies.count("searches"),
        voters=by_ranker or sum(pair.voters for pair in evidence.pairs),
        started=_iso(searched.first) if searched else None,
        latest=_iso(searched.last) if searched else None,
        pending=pending(tallies),
        period=_period(counted),
        verdict=verdict,
        decisions=list(map(decision_row, run.decisions)),
        forecast=_forecast(tallies, rules, judgement, run),
        standings=_standings(everyone, evidence, judgement),
        rankers=ranker_rows(tallies, rules, evidence),
        pairs=[pair_row(pair, counted, rules.goal, is_doubted) for pair in evidence.pairs],
        health=health + _why_a_new_run(run),
        breaches=breaches,
        events={statistic: tallies.count(statistic) for statistic in _EVENTS},
        conversions=conversion_rows(tallies),
        goals=goals,
        values=values,
        segments=segments,
        queries=query_rows(evidence.order, queries),
        serving=None if run.ended else run.serving,
        tuning=tuning,
        confirmation=confirmations[-1] if confirmations else None,
        earlier_confirmations=confirmations[:-1],
    )
    return with_advice(report)


def _with_suspended(evidence: Evidence, tallies: Tallies, rules: Rules) -> Evidence:
    """The tables still show what the suspended rankers did, after the others."""
    if not tallies.suspended:
        return evidence
    names = sorted([*tallies.rankers, *tallies.suspended])
    pairs = compare_pairs(tallies, rules, list(combinations(names, 2)))
    states = {name: [pair.state for pair in pairs_of(name, pairs)] for name in tallies.suspended}
    return evidence._replace(
        pairs=pairs,
        order=[*evidence.order, *tallies.suspended],
        beats=evidence.beats | {name: own.count(WON) for name, own in states.items()},
        loses_to=evidence.loses_to | {name: own.count(LOST) for name, own in states.items()},
    )


def _standings(names: Sequence[str], evidence: Evidence, judgement: Judgement) -> Standings:
    found = standings(names, evidence.pairs)
    if judgement.tallies.suspended:
        among_others = standings(judgement.tallies.rankers, judgement.evidence.pairs)
        return msgspec.structs.replace(found, condorcet=among_others.condorcet)
    return found


def _iso(micros: int) -> str:
    return calendar.to_time(micros).isoformat()


def _period(tallies: Tallies) -> Period | None:
    votes = calendar.period(tallies.answered)
    return Period(_iso(votes.first), _iso(votes.last), days_spanned(tallies)) if votes else None


def _forecast(tallies: Tallies, rules: Rules, judgement: Judgement, run: Run) -> Forecast:
    counted = replace(judging(tallies, rules, rules.goal), searched=tallies.searched)
    if judgement.final:
        settled = judgement.evidence._replace(status=judgement.status, winners=[])
        return forecast(counted, rules, settled)
    stopped = "No searches take part now." if run.serving and run.serving.is_stopped else ""
    why_not = "The run has ended." if run.ended else obstacle(tallies, judgement.health) or stopped
    needed = forecast(counted, rules, judgement.evidence, why_not, run.rankers_per_page)
    if needed.searches is None:
        return needed
    window = rules.attribution_hours / 24 if pending(tallies) else 0.0
    wait = max(rules.min_days - days_spanned(tallies), 0) + window if tallies.searched else 0.0
    if needed.searches == 0:
        text = "There are enough votes, but it is not final."
    elif needed.days is not None and needed.days + 1 / 24 < wait:
        text = f"{needed.text} It will take {duration(wait)} to become final."
    else:
        return needed
    return msgspec.structs.replace(needed, days=wait, text=text)


def _why_a_new_run(run: Run) -> list[Check]:
    text = f"Run {run.number} began because {run.reason}. The votes of earlier runs are set aside."
    return [Check("run", "Changed rules", True, "note", text)] if run.reason else []
