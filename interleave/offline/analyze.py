"""The full report from an interleaved log."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import msgspec

from interleave.errors import InputError, unknown
from interleave.evidence.clicks import KIND as CLICKS
from interleave.evidence.events import Control, Setup
from interleave.evidence.health.checks import Check
from interleave.evidence.ratings import KIND as RATINGS
from interleave.evidence.registry import kind_of
from interleave.evidence.rewards import KIND as REWARDS
from interleave.offline.backends import open_database
from interleave.offline.database import MEMORY_MB
from interleave.offline.readers.flat_log import FlatLog
from interleave.offline.readers.logs import Scope
from interleave.offline.readers.skips import Skipped, Skips, describe
from interleave.offline.readers.sources import LogInput, Logs, Reading
from interleave.offline.readers.totals import Outcomes, read_totals, tally_totals
from interleave.offline.sql.arms import count_tests
from interleave.offline.sql.coverage import count_empty
from interleave.offline.sql.latency import count_latency
from interleave.offline.sql.opening import open_tally
from interleave.offline.sql.ratings import count_ratings
from interleave.offline.sql.rewards import count_rewards
from interleave.offline.sql.streamed import fold_log
from interleave.offline.sql.tally import BulkTally
from interleave.offline.sql.votes import best_and_worst, count_votes
from interleave.reporting.report import Report, Run, build_report
from interleave.reporting.runs import end_of
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import COINS, UNIT, QueryTally, Tallies, versioned
from interleave.stores.state import freeze_in, serving_in, tests_in
from interleave.tables import column_key
from interleave.validation import convert

_IN_BULK = {RATINGS.name: count_ratings, REWARDS.name: count_rewards}
_NEED_PAGES = ("balance", "coins", "similarity")
_UNCHECKED = Check(
    "balance",
    "Equal room on the page",
    False,
    "warning",
    "The pages' teams are not given, so nothing shows that both rankers had equal room. If the "
    "site dropped or moved one team's results after the merge, this result is wrong.",
)
_NO_CHANCES = Check(
    "chances",
    "The rankers' chances are known",
    False,
    "warning",
    "The log does not give every ranker's chance of being served, so their rewards cannot be "
    "compared fairly, however long it runs. Log `chances` with each search.",
)
_PARTIAL = Check(
    "partial",
    "The log is whole",
    False,
    "warning",
    "This report is partial: `retention_days` had dropped the run's older searches before the "
    "export. The live report still counts them.",
)


class Analysis(Report, frozen=True, kw_only=True):
    """A report, with an account of the rows that it leaves out."""

    skipped: list[Skipped]

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *[""] * bool(self.skipped), *describe(self.skipped)])

    __repr__ = __str__


def analyze(
    logs: Logs = None,
    *,
    orders: Logs = None,
    experiment: str | None = None,
    run: int | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    segment: str | None = None,
    as_of: str | date | None = None,
    wins: int | None = None,
    losses: int | None = None,
    ties: int | None = None,
    control: str | None = None,
    spark: str | None = None,
    memory_mb: int = MEMORY_MB,
    **options: Any,
) -> Analysis:
    """Reports on a path, a glob, a folder, a list of those or a data frame; or on plain totals.

    `orders` is a table of conversions, in any of those forms.

    The keywords are the flags of `interleave analyze`. Among `options`, `format`, `columns`,
    `clicks`, `no_team`, `team_field` and `dates` say how to read the log, and rules such as
    `goal`, `alpha`, `min_effect`, `voter` and `attribution_hours` replace its own.
    """
    reading, rules = Reading.apart_from(options)
    # Whether values can decide depends on the log's own goal.
    given_rules = convert({key: rules[key] for key in rules.keys() - {"weigh_by"}}, Rules)
    scope = Scope(experiment, run, since, until, segment, rules, as_of)
    if (wins, losses, ties) != (None, None, None) or logs is None:
        if logs is not None or orders is not None or wins is None or losses is None:
            raise InputError("give either a log, or --wins and --losses (and perhaps --ties)")
        totals = [Outcomes("a", control or "b", wins, losses, ties or 0)]
        return _of_totals("totals", totals, scope, given_rules, control, Skips())
    with open_database(spark, memory_mb) as db:
        source = LogInput(db, logs, Skips())
        if orders is None and not reading.is_for_searches and _holds_totals(source, reading):
            totals = read_totals(source, reading.columns, control)
            return _of_totals(source.title, totals, scope, given_rules, control, source.skips)
        tally = open_tally(source, reading, scope, orders)
        *_, latest = None, *(event for event in tally.log.steering if isinstance(event, Setup))
        if run is None and latest and latest.run > tally.log.run:  # and has no search yet
            empty = Tallies(tuple(sorted(latest.fingerprints)))
            begun = Run.of(latest)._replace(
                control=control or latest.control,
                tests=tests_in(tally.log.steering, latest.run),
                freeze=freeze_in(tally.log.steering, latest),
                serving=serving_in(tally.log.steering, latest),
            )
            return _with_caveats(
                _report(tally.log.name, empty, latest.rules, begun, []), Skips(), []
            )
        tallies, queries = count_log(tally)
    report = _report(tally.log.name, tallies, tally.rules, _run(tally, scope, control), queries)
    return _with_caveats(report, source.skips, list(_caveats(tally, tallies)))


def _run(tally: BulkTally, scope: Scope, control: str | None) -> Run:
    state = tally.state
    run = Run.of(state.setup) if state.setup else Run(tally.log.run)
    run = run._replace(
        control=control or run.control,
        ended=end_of(run.number, tally.log.steering),
        tests=tally.tests,
        serving=serving_in(tally.log.steering, state.setup),
        tune=tally.tune,
        freeze=freeze_in(tally.log.steering, state.setup) if state.setup else None,
    )
    # The logged decisions were made on the whole run, under its own rules.
    if scope == Scope(scope.experiment, scope.run):
        return run._replace(decisions=state.decisions, standing=state.standing(tally.fingerprints))
    return run._replace(tests=tuple(msgspec.structs.replace(t, decisions=()) for t in run.tests))


def _caveats(tally: BulkTally, tallies: Tallies) -> Iterator[Check]:
    """What the log lacks: our own only its dropped events."""
    if Control(action="trim", experiment=tally.log.name, run=tally.log.run) in tally.log.steering:
        yield _PARTIAL
    if tally.tests or tally.tune or any(setup.version for setup in tally.setups.values()):
        return
    is_flat = isinstance(tally.log, FlatLog)
    if is_flat and not any(topic == COINS for _, _, _, topic, _ in tallies.counts):
        yield _UNCHECKED
    if not kind_of(tally.rules.feedback).counts_wins and not any(
        b for _, _, b, _, _ in tallies.counts
    ):
        yield _NO_CHANCES


def count_log(tally: BulkTally) -> tuple[Tallies, list[QueryTally]]:
    count_empty(tally)
    count_latency(tally)
    count_tests(tally)
    if all(setup.rules.feedback == CLICKS.name for setup in tally.setups.values()):
        count_votes(tally)
        return tally.tallies(), best_and_worst(tally)
    if (count := _IN_BULK.get(tally.rules.feedback)) and count(tally):
        return tally.tallies(), []
    # Any other log goes through the fold, at a tenth of the speed.
    # It sees only feedback that was placed, so the overall counters stay the SQL's.
    so_far, closed = fold_log(tally)
    for totals, fold in ((tally.so_far, so_far), (tally.closed, closed)):
        for key, amount in fold.totals[tally.log.run].counts.items():
            _, ranker, *_ = key
            if ranker:
                totals.counts[key] = amount
    present = {versioned(*ranker): ranker[0] for ranker in tally.fingerprints.items()}
    queries = [
        QueryTally(present[ranker], query, searches, margin / UNIT)
        for (_, ranker, goal, query), (searches, margin) in so_far.queries.items()
        if ranker in present and goal == tally.rules.goal
    ]
    return tally.tallies(), queries


def _holds_totals(source: LogInput, reading: Reading) -> bool:
    names = [reading.columns.get(name, name) for name in ("wins", "losses")]
    return set(map(column_key, names)) <= set(map(column_key, source.header(names)))


def _of_totals(
    name: str, totals: list[Outcomes], scope: Scope, rules: Rules, control: str | None, skips: Skips
) -> Analysis:
    if scope != Scope(rules=scope.rules):
        raise InputError("totals cannot be filtered by experiment, run, time or segment")
    if scope.rules.get("weigh_by", "count") != "count":
        raise InputError("totals have no values to weigh by")
    report = _report(name, tally_totals(totals, rules.goal), rules, Run(control=control), [])
    return _with_caveats(report, skips, [_UNCHECKED])


def _report(
    name: str, tallies: Tallies, rules: Rules, run: Run, queries: list[QueryTally]
) -> Report:
    if run.control is not None and run.control not in tallies.rankers:
        raise unknown("control", run.control, tallies.rankers)
    return build_report(name, tallies, rules, run, queries)


def _with_caveats(report: Report, skips: Skips, caveats: list[Check]) -> Analysis:
    void = _NEED_PAGES if _UNCHECKED in caveats else ()
    health = [*caveats, *(check for check in report.health if check.check not in void)]
    fields: dict[str, Any] = msgspec.structs.asdict(report) | {"health": health}
    return Analysis(**fields, skipped=skips.listed())
