"""Checks on the cells of a table: its ids, its flags and its numbers."""

from interleave.errors import InputError
from interleave.offline.database import Database
from interleave.offline.readers.sources import LogInput
from interleave.tables import NO_NUMBER, parse_number

_WORDS = dict.fromkeys(("true", "yes", "t", "y"), True) | dict.fromkeys(
    ("false", "no", "f", "n", *NO_NUMBER), False
)


def with_ids(source: LogInput, ids: tuple[str, ...] = ("search", "doc")) -> str:
    """The name of a relation without the rows that lack an id, such as a line of totals."""
    db = source.db
    tests = [f"{name} {test}" for name in ids for test in ("IS NULL", "= ''")]
    # One at a time, Parquet's statistics answer them without a scan.
    if not any(db.has_rows(f"{source.name} WHERE {test}") for test in tests):
        return source.name
    lacking = " OR ".join(tests)
    cells = ", ".join(
        f"CAST({name} AS STRING)" for name in db.columns(source.name) if name != "seq"
    )
    reason = f"the row has no {' or no '.join(ids)}"
    source.skips.count(db, reason, f"{source.name} WHERE {lacking}", f"concat_ws(',', {cells})")
    db.view(f"{source.name}_whole", f"SELECT * FROM {source.name} WHERE NOT ({lacking})")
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
