"""Lists that ran out or were empty: that part of `evidence.clicks` and `scoring` in SQL."""

from interleave.evidence.kind import counted_name
from interleave.offline.readers.event_lines import RANKINGS, SHORT
from interleave.offline.readers.event_log import EventLog
from interleave.offline.sql.tally import PLACED, BulkTally


def count_empty(tally: BulkTally) -> None:
    if not isinstance(tally.log, EventLog):
        return
    _open_members(tally)
    for name, count in tally.db.rows(
        f"""SELECT counted, count(*) FROM (
            SELECT code, {RANKINGS} AS rankings FROM searches
            WHERE sound AND (length = 0 OR {tally.db.among("code", _short_codes(tally))})
        ) AS lists JOIN members USING (code)
        WHERE size(try_element_at(rankings, ranker)) = 0 GROUP BY counted"""
    ):
        tally.counts["empty", name, "", "", ""] = count


def open_coverage(tally: BulkTally) -> bool:
    """Opens `covered`: each action on a result that a `supplier` had and one `lacking` had not.

    Tells whether there can be any.
    """
    db = tally.db
    if not isinstance(tally.log, EventLog):
        return False
    if not (_short_codes(tally) or db.has_rows(f"next_pages WHERE size({SHORT}) > 0")):
        return False
    _open_members(tally)
    # A result keeps the credit of the first page that it was on.
    db.table(
        "uncredited",
        f"""SELECT seq, code, goal, doc, {RANKINGS} AS rankings, {SHORT} AS shorts FROM (
            SELECT act.seq, act.code, goal, doc, page.detail, row_number() OVER (
                PARTITION BY act.seq, goal, doc
                ORDER BY later, coalesce(page.micros, 0), turn) AS nth
            FROM acts AS act JOIN (SELECT seq, id FROM logged) AS ids ON ids.seq = act.seq JOIN (
                SELECT id, docs, detail, micros, seq AS turn, 0 AS later FROM logged UNION ALL
                SELECT id, docs, detail, micros, seq, 1 FROM next_pages) AS page ON page.id = ids.id
            WHERE team IS NULL AND fate & {PLACED} > 0 AND substring(goal, 1, 1) <> ':'
            AND array_contains(from_json(page.docs, 'array<string>'), doc)
        ) AS placed WHERE nth = 1 AND size({SHORT}) > 0""",
    )
    ours, theirs = "try_element_at(rankings, supplier)", "try_element_at(rankings, lacking)"
    db.table(
        "covered",
        f"""SELECT seq, code, goal, doc, supplier, lacking FROM uncredited
        JOIN (SELECT code, ranker AS supplier FROM members) AS suppliers USING (code)
        JOIN (SELECT code, ranker AS lacking FROM members) AS rivals USING (code)
        WHERE array_contains(shorts, lacking) AND array_contains({ours}, doc)
        AND size({ours}) > greatest(coalesce(size({theirs}), 0), 0)
        AND NOT coalesce(array_contains({theirs}, doc), false)""",
    )
    return True


def count_coverage(tally: BulkTally) -> None:
    for statistic, side in (("coverage_clicks", "supplier"), ("surplus_clicks", "lacking")):
        for name, count in tally.db.rows(
            f"""SELECT counted, count(*) FROM (
                SELECT DISTINCT seq, code, doc, {side} AS ranker FROM covered WHERE goal = 'click'
            ) AS clicked JOIN members USING (code, ranker) GROUP BY counted"""
        ):
            tally.counts[statistic, name, "", "", ""] = count


def _short_codes(tally: BulkTally) -> list[int]:
    return [code for code, setup in tally.setups.items() if setup.short]


def _open_members(tally: BulkTally) -> None:
    members = [
        (code, name, counted_name(setup, name))
        for code, setup in tally.setups.items()
        for name in setup.rankers
    ]
    tally.db.constants("members", "code INT, ranker STRING, counted STRING", members)
