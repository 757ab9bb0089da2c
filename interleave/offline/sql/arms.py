"""Feeds the searches of A/B tests and of tuning to the fold, with orders, a person at a time."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, islice
from operator import itemgetter

from msgspec.structs import replace

from interleave.evidence.clicks import Click, Credited
from interleave.evidence.conversions import Converted, Order
from interleave.evidence.events import NextPage, Search, SearchEvent
from interleave.evidence.fold import Change, Fold
from interleave.offline.database import SqlRow
from interleave.offline.readers.event_log import EventLog
from interleave.offline.readers.times import to_time
from interleave.offline.sql.streamed import read_ids
from interleave.offline.sql.tally import BulkTally
from interleave.offline.sql.trials import TRIAL, with_trial
from interleave.statistics.calendar import microseconds
from interleave.statistics.tallies import add_counts

_PEOPLE_AT_ONCE = 1000
_SEARCH, _PAGE, _CLICK, _CREDITED, _ORDER = range(5)


def count_tests(tally: BulkTally) -> None:
    log, tests = tally.log, tally.tests
    if not (isinstance(log, EventLog) and log.tested and (tests or tally.tune)):
        return
    so_far = Fold(tests=tests)
    closed, people = so_far.trailing(), _people(tally, log)
    while some := list(islice(people, _PEOPLE_AT_ONCE)):
        changes = [Change((), own) for _, searches, _ in some for own in searches]
        # As unchanged, since the SQL has counted them among those received.
        orders = {who: Converted(own, own) for who, _, own in some if own}
        so_far.add(changes, people=orders)
        settled = (c for c in changes if microseconds(c.after[0].time) <= tally.closed_until)
        closed.add(settled, people=orders)
        so_far.votes.clear()
        closed.votes.clear()
    for totals, fold in ((tally.so_far, so_far), (tally.closed, closed)):
        add_counts(totals.counts, fold.totals[log.run].counts)


def _people(
    tally: BulkTally, log: EventLog
) -> Iterator[tuple[str, list[list[SearchEvent]], list[Order]]]:
    for who, rows in groupby(tally.db.stream(_events(tally, log)), itemgetter(0)):
        searches, orders = [], []
        for search, own in groupby(rows, itemgetter(1)):
            if search:
                searches.append(list(_read_search(own, log.tested)))
            else:
                orders = [
                    Order(time, doc, action, value, log.run, slack)
                    for _, _, _, time, doc, action, slack, value in own
                ]
        yield who, searches, orders


def _events(tally: BulkTally, log: EventLog) -> str:
    """SQL for who, search, type, time, docs, action, a number whose meaning goes by type, value."""
    db = tally.db
    tunes = db.among("code", log.tuned)
    db.view(
        "tested",
        f"""SELECT *, {tunes} AS tunes FROM logged
        WHERE {db.among("code", log.tested)} AND (who > '' OR {tunes})""",
    )
    trial = f"if(tunes, {TRIAL}, '')"
    theirs, no_value = (
        "JOIN (SELECT id, who, tunes FROM tested) AS own USING (id)",
        "CAST(NULL AS DOUBLE)",
    )
    parts = [
        f"""SELECT who, id, {_SEARCH} AS type, micros, docs, {trial} AS action, code,
            {no_value} AS value FROM tested""",
        f"""SELECT own.who, id, {_PAGE}, micros, docs, {trial},
            if({db.among("code", log.differing)}, 1, 0), {no_value} FROM next_pages {theirs}""",
        f"""SELECT who, id, {_CLICK}, moment, doc, goal, 0, {no_value} FROM feedback {theirs}
            WHERE substring(goal, 1, 1) <> ':'""",
    ]
    if tally.has_orders:
        parts += [
            f"""SELECT who, id, {_CREDITED}, 0, doc, goal, if(was_clicked, 1, 0), value
                FROM attributed {theirs}""",
            f"""SELECT who, '', {_ORDER}, micros, doc, action, slack, value
                FROM orders SEMI JOIN tested USING (who)""",
        ]
    return f"SELECT * FROM ({' UNION ALL '.join(parts)}) AS every ORDER BY who, id, type, micros"


def _read_search(rows: Iterable[SqlRow], setups: Mapping[int, Search]) -> Iterator[SearchEvent]:
    for who, search, kind, micros, docs, action, number, value in rows:
        time = to_time(micros)
        if kind == _SEARCH:
            first = replace(setups[number], id=search, user=who, time=time, docs=read_ids(docs))
            yield with_trial(first, action) if action else first
        elif kind == _PAGE:
            page = NextPage(search=search, offset=0, docs=read_ids(docs), teams=[], weights=[])
            page = replace(page, time=time, differs=bool(number))
            yield with_trial(page, action) if action else page
        elif kind == _CLICK:
            yield Click(search=search, time=time, doc=docs, action=action)
        else:
            yield Credited(
                search=search, doc=docs, action=action, value=value, was_clicked=bool(number)
            )
