"""What teams and weights alone do not tell: wide pages, and lists that ran out or were empty."""

from interleave.evidence.kind import counted_name
from interleave.merging.methods import BLOCKS
from interleave.offline.readers.event_lines import COVERAGE, CREDIT, RANKINGS, SHORT, of_detail
from interleave.offline.readers.event_log import EventLog, gap
from interleave.offline.readers.logs import SIDE
from interleave.offline.sql.tally import PLACED, BulkTally
from interleave.statistics.tallies import UNIT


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


def open_credit(tally: BulkTally) -> bool:
    """Opens `credited`: the `points` that an action gives a pair beyond those of its team, and
    the `extra` ones of coverage. Tells whether there can be any."""
    db = tally.db
    if not isinstance(tally.log, EventLog):
        return False
    special = f"{of_detail('credit')} > '' OR {of_detail('coverage')} > '' OR size({SHORT}) > 0"
    db.table("special", f"SELECT DISTINCT id FROM pages WHERE {special}")
    if not db.has_rows("special"):
        return False
    # A result keeps the credit of the first page that it was on.
    db.table(
        "found",
        f"""SELECT seq, code, goal, doc, team, points, place, {RANKINGS} AS rankings,
            {SHORT} AS shorts, {CREDIT} AS credit, {COVERAGE} AS coverage FROM (
            SELECT *, row_number() OVER (
                PARTITION BY seq, goal, doc ORDER BY later, coalesce(micros, 0), turn) AS nth
            FROM (SELECT act.seq, act.code, goal, doc, team, points, detail, later, page.micros,
                turn, CAST(array_position(from_json(docs, 'array<string>'), doc) AS INT) AS place
                FROM interactions AS act
                JOIN (SELECT seq, id FROM logged SEMI JOIN special USING (id)) AS ids USING (seq)
                JOIN (SELECT id, docs, detail, micros, seq AS turn, 0 AS later FROM logged
                    UNION ALL SELECT id, docs, detail, micros, seq, 1 FROM next_pages
                ) AS page USING (id)
                WHERE outcome & {PLACED} > 0 AND substring(goal, 1, 1) <> ':') AS every
            WHERE place > 0) AS placed WHERE nth = 1""",
    )
    blocks = db.among("code", (c for c, setup in tally.setups.items() if setup.method == BLOCKS))
    drafted = f"if(team IS NULL, {UNIT} * ({_supplies('a', 'b')} - {_supplies('b', 'a')}), 0)"
    # A table of credit takes the place of the teams, whose points are taken back.
    db.table(
        "credited",
        f"""SELECT seq, code, pair, goal, doc, a, b,
            if(credit IS NULL, 0, {gap("credit")} - {SIDE} * points) - {gap("coverage")} AS points,
            if({blocks}, {gap("coverage")}, {drafted}) AS extra
        FROM found JOIN matches USING (code)""",
    )
    return True


def count_coverage(tally: BulkTally) -> None:
    _open_members(tally)
    for statistic, side in (("coverage_clicks", "extra > 0"), ("surplus_clicks", "extra < 0")):
        for name, count in tally.db.rows(
            f"""SELECT counted, count(*) FROM (
                SELECT DISTINCT seq, code, doc, if({side}, a, b) AS ranker FROM credited
                WHERE goal = 'click' AND extra <> 0
            ) AS clicked JOIN members USING (code, ranker) GROUP BY counted"""
        ):
            tally.counts[statistic, name, "", "", ""] = count


def _supplies(ranker: str, rival: str) -> str:
    """SQL that gives 1 if the rival's list had run out, and only the longer one had the result."""
    ours, theirs = (f"try_element_at(rankings, {name})" for name in (ranker, rival))
    return f"""if(array_contains(shorts, {rival}) AND array_contains({ours}, doc)
        AND size({ours}) > greatest(coalesce(size({theirs}), 0), 0)
        AND NOT coalesce(array_contains({theirs}, doc), false), 1, 0)"""


def _short_codes(tally: BulkTally) -> list[int]:
    return [code for code, setup in tally.setups.items() if setup.short]


def _open_members(tally: BulkTally) -> None:
    members = [
        (code, name, counted_name(setup, name))
        for code, setup in tally.setups.items()
        for name in setup.rankers
    ]
    tally.db.constants("members", "code INT, ranker STRING, counted STRING", members)
