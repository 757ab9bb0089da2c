"""Loads a plain click log, of any format, for the click models."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from interleave.errors import InputError, unknown
from interleave.offline.database import DuckDatabase
from interleave.offline.readers.event_lines import load_lines
from interleave.offline.readers.event_views import open_kinds, open_logged
from interleave.offline.readers.flat_rows import heads, load_flat
from interleave.offline.readers.identity import identify
from interleave.offline.readers.logs import ORPHAN, Scope
from interleave.offline.readers.metarank import load_metarank
from interleave.offline.readers.skips import describe
from interleave.offline.readers.sources import LogInput, Reading
from interleave.offline.readers.times import timed_table
from interleave.offline.readers.ubi import load_ubi
from interleave.offline.screening.click_models import DEPTH, Pages

MAX_PAGES = 500_000  # more add little to a screening, so a larger log is sampled
_STRAY = "the clicked doc was not on the page"


class ClickLog(NamedTuple):
    pages: Pages  # in time order
    queries: Any  # a number for each page
    numbers: dict[str, int]  # of the queries that were asked for
    items: dict[tuple[str, str], int]  # by query and doc, for those queries
    searches: int  # before any sampling


def query_key(query: object) -> str:
    return " ".join(str(query).lower().split())


def open_click_log(source: LogInput, reading: Reading, scope: Scope) -> None:
    """Opens `asked` (id, seq, micros, query), `listing` and `clicked`."""
    db, form = source.db, source.format(reading)
    if form == "events":
        _open_events(source, scope)
    elif form == "yandex":
        _open_yandex(source)
    elif form == "metarank":
        _open_rows(source, reading, load_metarank(source))
    elif form == "ubi":
        _open_rows(source, reading, load_ubi(source, None))
    else:
        _open_rows(source, reading, load_flat(source, reading, ("search", "doc", "query")))
    db.table("done", "SELECT id, goal, doc, count(*) AS repeats FROM acted GROUP BY ALL")
    db.view("clicked", "FROM done WHERE goal = 'click'")
    for reason, rows in (
        (ORPHAN, "done ANTI JOIN logged USING (id)"),
        (
            "the feedback is no plain click",
            "done SEMI JOIN logged USING (id) WHERE goal <> 'click'",
        ),
        (_STRAY, "clicked SEMI JOIN logged USING (id) ANTI JOIN listing USING (id, doc)"),
    ):
        example = "concat_ws(' ', ltrim(goal, ':'), 'on ' || doc, 'in search', id)"
        counted = f"SELECT sum(repeats), min({example}) FROM {rows}"
        source.skips.add(reason, *db.rows(counted)[0])
    for reason, rows in (
        ("the search has no query", "logged WHERE coalesce(trim(query), '') = ''"),
        ("the search has no results", "logged ANTI JOIN listing USING (id) WHERE trim(query) > ''"),
    ):
        source.skips.count(db, reason, rows, "'search ' || id")
    key = r"trim(regexp_replace(lower(query), '[\s\p{Z}]+', ' ', 'g'))"
    db.table(
        "asked",
        f"""SELECT id, seq, micros, {key} AS query FROM logged SEMI JOIN listing USING (id)
        WHERE {" AND ".join(["trim(query) > ''", *scope.conditions(db)])}""",
    )
    if not db.has_rows("asked"):
        skipped = describe(source.skips.listed())
        raise InputError("\n".join(["no search in the log has a query and results", *skipped]))


def commonest_queries(db: DuckDatabase, count: int) -> list[str]:
    rows = db.rows(
        f"SELECT query FROM asked GROUP BY ALL ORDER BY count(*) DESC, query LIMIT {count}"
    )
    return [query for (query,) in rows]


def load_pages(db: DuckDatabase, wanted: Iterable[str]) -> ClickLog:
    """A sample, if one is needed, takes the pages of the `wanted` queries first."""
    db.read_frame("wanted", {"query": np.array(["", *wanted], object)})
    db.numbered(
        "sampled",
        f"""SELECT id, query FROM (
            SELECT * FROM asked ORDER BY query IN (FROM wanted) DESC, hash(seq) LIMIT {MAX_PAGES}
        ) ORDER BY coalesce(micros, 0), seq""",
    )
    db.table(
        "top",
        f"""SELECT seq AS page, query, doc, repeats IS NOT NULL AS clicked,
            row_number() OVER (PARTITION BY seq ORDER BY place, doc) - 1 AS rank
        FROM (SELECT id, doc, min(place) AS place
            FROM listing SEMI JOIN sampled USING (id) GROUP BY ALL)
        JOIN sampled USING (id) LEFT JOIN clicked USING (id, doc) QUALIFY rank < {DEPTH}""",
    )
    db.numbered("items", "SELECT DISTINCT query, doc FROM top ORDER BY ALL")
    db.numbered("queries", "SELECT DISTINCT query FROM sampled ORDER BY ALL")
    page, rank, item, clicked = db.arrays(
        "SELECT page::INT, rank::INT, seq::INT, clicked FROM top JOIN items USING (query, doc)"
    )
    [queries] = db.arrays(
        "SELECT queries.seq FROM sampled JOIN queries USING (query) ORDER BY sampled.seq"
    )
    items, clicks = (
        np.full((len(queries), DEPTH), -1, np.int32),
        np.zeros((len(queries), DEPTH), bool),
    )
    items[page, rank], clicks[page, rank] = item, clicked
    numbers = {
        row[0]: row[1]
        for row in db.stream("FROM queries SEMI JOIN wanted USING (query) ORDER BY seq")
    }
    known = {row[:2]: row[2] for row in db.stream("FROM items SEMI JOIN wanted USING (query)")}
    [(searches,)] = db.rows("SELECT count(*) FROM asked")
    # One more item than the log has stands for every document that it has never seen.
    return ClickLog(Pages(items, clicks, int(item.max()) + 2), queries, numbers, known, searches)


def _open_events(source: LogInput, scope: Scope) -> None:
    """Like the other formats: opens `logged`, `listing` (id, doc, place) and `acted`."""
    db, kinds = source.db, load_lines(source, interleaved=False)
    if scope.experiment is not None:
        if scope.experiment not in (names := {kind.experiment for kind in kinds}):
            raise unknown("experiment in the log", scope.experiment, names)
        kinds = [kind for kind in kinds if kind.experiment in (scope.experiment, "")]
    open_kinds(source, kinds)
    db.view("pages", "SELECT * FROM lines JOIN page_kinds USING (kind) WHERE fault IS NULL")
    db.view("sent", "SELECT * FROM pages WHERE type = 'search'")
    open_logged(db, source.skips)
    db.view(
        "listing",
        """SELECT id, explode(from_json(docs, 'array<string>')) AS doc,
            explode(sequence(1, length)) + if(type = 'search', 0, 1000000) AS place
        FROM (FROM logged UNION ALL FROM pages WHERE type = 'page')""",
    )
    db.view("acted", "SELECT id, goal, doc FROM feedback")


def _open_rows(source: LogInput, reading: Reading, present: set[str]) -> None:
    db = source.db

    def open_heads() -> None:
        pages = f"(SELECT {heads(present)} FROM results GROUP BY search)"
        timed_table(db, "logged", "id, seq, who, query, segment, doubtful", pages, reading.dates)

    identify(source, "logged", open_heads, present)
    db.view(
        "listing",
        """SELECT search AS id, doc, (position, seq) AS place FROM results WHERE doc IS NOT NULL""",
    )
    apart = " UNION ALL SELECT id, goal, doc FROM clicks" * ("clicks" in present)
    db.view("acted", f"SELECT search AS id, 'click' AS goal, doc FROM results WHERE clicked{apart}")


def _open_yandex(source: LogInput) -> None:
    """Rows of `session time Q query region url...` and `session time C url`.

    A click belongs to its session's latest page.
    """
    db = source.db
    if source.container != "csv":
        raise InputError("the Yandex layout is a text file with tabs")
    assert isinstance(db, DuckDatabase)  # screening never runs on Spark
    for number, file in enumerate(source.files):
        db.read_lines(f"file_{number}", file)
    lines = " UNION ALL ".join(f"FROM file_{number}" for number in range(len(source.files)))
    db.numbered(
        "given",
        rf"""SELECT cells, CASE WHEN cells[3] = 'Q' AND len(cells) > 5 THEN 'Q'
            WHEN cells[3] = 'C' AND len(cells) = 4 THEN 'C' END AS type
        FROM (SELECT string_split(trim(c0, e' \t'), e'\t') AS cells
            FROM ({lines}) WHERE trim(c0) > '')""",
    )
    reason = "the line is neither a query nor a click"
    source.skips.count(db, reason, "given WHERE type IS NULL", "array_to_string(cells, ' ')")
    db.view("pages", "SELECT cells[1] || ' #' || seq AS id, seq, cells FROM given WHERE type = 'Q'")
    db.view(
        "logged",
        "SELECT id, seq, cells[4] AS query, NULL::BIGINT AS micros, '' AS segment FROM pages",
    )
    db.view(
        "listing",
        """SELECT id, explode(cells[6:]) AS doc, explode(range(len(cells) - 5)) AS place
        FROM pages""",
    )
    db.view(
        "acted",
        """SELECT concat_ws(' #', session, max(if(type = 'Q', seq, NULL))
            OVER (PARTITION BY session ORDER BY seq)) AS id, 'click' AS goal, doc
        FROM (SELECT cells[1] AS session, cells[4] AS doc, type, seq FROM given)
        QUALIFY type = 'C'""",
    )
