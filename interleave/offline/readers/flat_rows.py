"""Reads the flat form: a row for each result that was shown."""

from collections.abc import Collection

from interleave.errors import InputError, unknown
from interleave.offline.database import Database
from interleave.offline.readers.cells import flag, refuse, refuse_outside, with_ids
from interleave.offline.readers.identity import doubtful, refuse_if_most
from interleave.offline.readers.sources import LogInput, Names, Reading
from interleave.offline.readers.times import timed_table
from interleave.tables import column_key

NAMES: Names = {
    "search": ("search_id",),
    "doc": ("doc_id",),
    "ranker": ("team", "[interleaving]"),
    "clicked": ("click",),
    "user": ("user_id",),
    "position": ("rank",),
    "query": (),
    "time": ("timestamp",),
    "segment": (),
    "rankers": (),
}
_CLICK_NAMES: Names = {key: NAMES[key] for key in ("search", "doc", "time", "clicked")} | {
    "action": ()
}
_LIKE_ACTION = ("event_name", "event_type", "event", "action_name", "action_type", "type")


def load_flat(source: LogInput, reading: Reading, needed: tuple[str, ...]) -> set[str]:
    """Opens `results` and perhaps `clicks`, and gives the names of the columns that are there.

    `results`: search, doc, ranker, clicked, position, who, query, time, segment, rankers, seq,
    and `listed`, which is false where only a click tells of the result.
    `clicks`: id, goal, doc, moment, turn.
    """
    db = source.db
    for name in reading.columns:
        if name not in {**NAMES, **_CLICK_NAMES}:
            raise unknown("column", name, {**NAMES, **_CLICK_NAMES})
    needed += ("clicked",) if reading.clicks is None else ()
    present = source.load_columns(NAMES, needed, _only(reading, NAMES))
    rows = with_ids(source)
    if rows != source.name:
        refuse_if_most(db, source.name, "search", "rows")
    if not db.has_rows(rows):
        raise InputError("the log has no row with a search and a doc")
    typed = "int" in db.columns(source.name)["position"]
    position = "position" if typed else "try_cast(replace(position, ',', '.') AS DOUBLE)"
    if "position" in present and not typed:
        refuse_outside(db, rows, "position", f"{position} BETWEEN 0 AND 1e9", "a number")
    clicked = flag(db, rows, "clicked")
    listed = db.has_rows(f"{rows} WHERE NOT {clicked}")  # some logs keep only what was clicked
    db.view(
        "given_results",
        f"""SELECT search, doc, ranker, {clicked} AS clicked, who, query, time,
            try_cast({position} AS INT) AS position, segment, rankers, seq, {listed} AS listed
        FROM {rows}""",
    )
    db.view("results", "SELECT * FROM given_results")
    if reading.clicks is not None:
        _load_clicks(LogInput(db, reading.clicks, source.skips, "given_clicks"), reading)
        present.add("clicks")
    return present


def heads(present: Collection[str]) -> str:
    """Aggregates over one search's rows: its id, seq, who, query, segment and time.

    `doubtful` tells whether they may be those of several searches.
    """
    who, query, segment, time = (
        first(column) if name in present else "CAST(NULL AS STRING)"
        for name, column in (("user", "who"), *((n, n) for n in ("query", "segment", "time")))
    )
    return f"""search AS id, min(seq) AS seq, nullif({who}, '') AS who, {query} AS query,
        coalesce({segment}, '') AS segment, {time} AS time, {doubtful(present)} AS doubtful"""


def first(column: str) -> str:
    """SQL for the value in the first row that has one."""
    return f"min_by({column}, if({column} IS NULL, NULL, seq))"


def _load_clicks(source: LogInput, reading: Reading) -> None:
    db = source.db
    # --column renames for both files, but the clicks may keep the plain names.
    given = source.header([*_CLICK_NAMES, *reading.columns.values()])
    header = {column_key(name): name for name in given}
    mapped = {
        k: name for k, name in _only(reading, _CLICK_NAMES).items() if column_key(name) in header
    }
    names = {**_CLICK_NAMES, "action": _LIKE_ACTION}
    present = source.load_columns(names, ("search", "doc"), mapped)
    rows = with_ids(source)
    if "action" in present and "action" not in mapped and "action" not in header:
        like = (header[key] for key in map(column_key, _LIKE_ACTION) if key in header)
        column = next(like, "NAME")
        _refuse_mixed_events(db, rows, column)
        db.view("plain_clicks", f"SELECT search, doc, time, clicked, '' AS action, seq FROM {rows}")
        rows = "plain_clicks"
    clicked = flag(db, rows, "clicked") if "clicked" in present else "true"
    refuse(db, rows, "action", "action LIKE ':%'", "a name that does not start with a colon")
    timed_table(
        db, "timed_clicks", "search, doc, action, seq", f"{rows} WHERE {clicked}", reading.dates
    )
    db.view(
        "clicks",
        """SELECT search AS id, coalesce(nullif(lower(trim(action)), ''), 'click') AS goal, doc,
        micros AS moment, seq AS turn FROM timed_clicks""",
    )


def _refuse_mixed_events(db: Database, rows: str, column: str) -> None:
    kinds = db.rows(f"SELECT DISTINCT action FROM {rows} WHERE action > '' ORDER BY action LIMIT 5")
    if len(kinds) > 1:
        raise InputError(
            f"the clicks seem to be events of several kinds, {[kind[:60] for (kind,) in kinds]}; "
            f"give --column action={column}, and name the kind that decides with --goal"
        )


def _only(reading: Reading, names: Names) -> dict[str, str]:
    return {name: given for name, given in reading.columns.items() if name in names}
