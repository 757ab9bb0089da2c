"""Reads the flat form: a row for each result that was shown."""

from collections.abc import Collection

from interleave.errors import InputError, unknown
from interleave.offline.database import Database
from interleave.offline.readers.identity import doubtful, refuse_if_most
from interleave.offline.readers.sources import LogInput, Names, Reading
from interleave.offline.readers.times import timed_table
from interleave.tables import NO_NUMBER, column_key, parse_number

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
_WORDS = dict.fromkeys(("true", "yes", "t", "y"), True) | dict.fromkeys(
    ("false", "no", "f", "n", *NO_NUMBER), False
)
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


def with_ids(source: LogInput, ids: tuple[str, ...] = ("search", "doc")) -> str:
    """The name of a relation without the rows that lack an id, such as a line of totals."""
    db = source.db
    tests = [f"{name} {test}" for name in ids for test in ("IS NULL", "= ''")]
    # One at a time, Parquet's statistics answer them without a scan.
    if not any(db.has_rows(f"{source.name} WHERE {test}") for test in tests):
        return source.name
    lacking = " OR ".join(tests)
    cells = ", ".join(
        f"CAST({name} AS STRING)" for name in source.db.columns(source.name) if name != "seq"
    )
    [(count, example)] = source.db.rows(
        f"SELECT count(*), min(concat_ws(',', {cells})) FROM {source.name} WHERE {lacking}"
    )
    source.skips.add(f"the row has no {' or no '.join(ids)}", count, example)
    source.db.view(f"{source.name}_whole", f"SELECT * FROM {source.name} WHERE NOT ({lacking})")
    return f"{source.name}_whole"


def flag(db: Database, rows: str, column: str) -> str:
    """SQL for a column of yes and no, or of counts, as a boolean. Blank or NULL means no."""
    if db.columns(rows)[column] == "boolean":
        return f"coalesce({column}, false)"
    meanings = {}
    for (text,) in db.rows(f"SELECT DISTINCT {column} FROM {rows} WHERE {column} > '' LIMIT 1001"):
        number = parse_number(text)
        word = text.strip().lower()
        meanings[text] = _WORDS.get(word) if number is None or number < 0 else number > 0
        if meanings[text] is None or len(meanings) > 1000:
            raise InputError(f"the column {column} holds {text[:60]!r}; write 1 or 0")
    return f"coalesce({db.among(column, [text for text, yes in meanings.items() if yes])}, false)"


def refuse(db: Database, rows: str, column: str, is_bad: str, expected: str) -> None:
    for (cell,) in db.rows(f"SELECT {column} FROM {rows} WHERE {column} > '' AND {is_bad} LIMIT 1"):
        raise InputError(f"the column {column} holds {cell[:60]!r}; write {expected}")


def refuse_outside(db: Database, rows: str, column: str, is_good: str, expected: str) -> None:
    """For a column of numbers, in which a word such as NULL is as good as a blank."""
    refuse(db, rows, column, f"if({is_good}, false, NOT {db.is_blank(column)})", expected)


def refuse_thousands(db: Database, rows: str, column: str, largest: float) -> None:
    """1,200 may be 1200 or 1.2, unless another cell shows that its mark is a decimal one.

    So may 1.200, which no program prints for 1.2 unasked, where numbers may be that large.
    """
    for mark, end in [(",", "[0-9]"), (".", "0")][: 1 + (largest >= 1000)]:
        grouped = f"^ *[-+]?[1-9][0-9]?[0-9]?[{mark}][0-9][0-9]"
        is_decimal = (
            f"regexp_like({column}, '^[^,.]*[{mark}][0-9]+ *$') "
            f"AND NOT regexp_like({column}, '{grouped}[0-9] *$')"
        )
        if not db.has_rows(f"{rows} WHERE {is_decimal}"):
            expected = "it without a thousands separator, or with other than three decimals"
            refuse(db, rows, column, f"regexp_like({column}, '{grouped}{end} *$')", expected)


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
        """SELECT search AS id, coalesce(nullif(lower(action), ''), 'click') AS goal, doc,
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
