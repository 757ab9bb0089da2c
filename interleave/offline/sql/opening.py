"""Opens an interleaved log of any format."""

from dataclasses import replace

from interleave.errors import InputError
from interleave.offline.readers.event_log import EventLog
from interleave.offline.readers.flat_log import FlatLog
from interleave.offline.readers.flat_rows import load_flat
from interleave.offline.readers.logs import InterleavedLog, Scope
from interleave.offline.readers.orders import NAMES as ORDER_NAMES
from interleave.offline.readers.orders import tabled_orders
from interleave.offline.readers.sources import LogInput, Logs, Reading
from interleave.offline.readers.ubi import load_ubi
from interleave.offline.sql.orders import count_orders
from interleave.offline.sql.tally import PLACED, BulkTally

_ENOUGH = 20  # searches with feedback
_NEARLY_ALL = 0.9


def open_tally(source: LogInput, reading: Reading, scope: Scope, orders: Logs = None) -> BulkTally:
    db, columns, tabled = source.db, dict(reading.columns), []
    mapped = {
        name: columns.pop(name) for name in ORDER_NAMES if name in columns and orders is not None
    }
    log = _open_log(source, replace(reading, columns=columns), scope)
    if orders is not None:
        if not db.has_rows("logged WHERE who IS NOT NULL AND micros IS NOT NULL"):
            raise InputError("--orders needs a log that gives each search's user and time")
        table = LogInput(db, orders, source.skips, "given_orders")
        tabled.append(tabled_orders(table, mapped, reading.dates, log.run))
    tally = BulkTally(db, log, scope, source.skips, tabled)
    count_orders(tally, scope)
    if not any(setup.version for setup in tally.setups.values()):
        _refuse_views_as_clicks(tally)
    return tally


def _open_log(source: LogInput, reading: Reading, scope: Scope) -> InterleavedLog:
    form = source.format(reading)
    if form == "events":
        return EventLog(source, scope, reading.nobodies)
    scope.refuse_runs()
    if form in ("metarank", "yandex"):
        raise InputError(
            f"a log in the format {form!r} has no teams; "
            "`interleave compare` reads plain click logs"
        )
    if form == "flat":
        present = load_flat(source, reading, ("search", "doc", "ranker"))
    elif reading.team_field is None:
        raise InputError(
            "say where this UBI log keeps each result's team, as in --team-field "
            "event_attributes.object.search_config; `interleave compare` reads a log without teams"
        )
    else:
        present = load_ubi(source, reading.team_field)
    return FlatLog(source, reading, present)


def _refuse_views_as_clicks(tally: BulkTally) -> None:
    """Where every result counts as clicked, the team with more results wins, or nobody does."""
    answered, events = (tally.counts[name, "", "", "", ""] for name in ("answered", "feedback"))
    if answered < _ENOUGH or events < 2 * _NEARLY_ALL * answered:
        return
    [(whole,)] = tally.db.rows(
        f"""SELECT count(*) FROM (
            SELECT seq, count(DISTINCT doc) AS clicked FROM interactions
            WHERE outcome & {PLACED} > 0 AND goal = {tally.db.text(tally.rules.goal)} GROUP BY seq
        ) AS acted JOIN (SELECT seq, id FROM logged) AS ids USING (seq)
        JOIN ({tally.log.lengths()}) AS sized USING (id) WHERE clicked >= greatest(length, 2)"""
    )
    if whole >= _NEARLY_ALL * answered:
        raise InputError(
            f"every result was clicked in {whole:,} of the {answered:,} searches with feedback, "
            "so the log seems to count views as clicks; keep only the clicks or, in a table of "
            "clicks, name the column that tells them apart with --column action=NAME"
        )
