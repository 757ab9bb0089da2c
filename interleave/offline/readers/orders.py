"""Reads conversions from a log's own lines and from a table of orders, and a log's identities.

Both give versions of orders: name, who, doc, action, value, run, happened, logged and turn.
Versions with one `name` replace each other.
"""

from collections.abc import Mapping

from interleave.errors import InputError
from interleave.evidence.events import MAX_VALUE, PURCHASE
from interleave.offline.database import Database
from interleave.offline.readers.cells import refuse, refuse_thousands, with_ids
from interleave.offline.readers.identity import is_stand_in
from interleave.offline.readers.line_kinds import of_kind
from interleave.offline.readers.skips import Skips
from interleave.offline.readers.sources import LogInput, Names
from interleave.offline.readers.times import instant, timed_table
from interleave.statistics.calendar import DAY

NAMES: Names = {
    "order_user": ("user", "user_id", "customer_id", "customer"),
    "order_doc": ("doc", "doc_id", "product_id", "product", "item_id", "sku"),
    "order_time": ("time", "timestamp", "created_at", "date"),
    "order_value": ("value", "revenue", "amount"),
    "order_action": ("action",),
    "order_id": ("id",),
}
COLUMNS = "name, who, doc, action, value, run, happened, logged, turn"

_ACTION = "regexp_like(action, '^[A-Za-z][A-Za-z0-9_.-]*$') AND action NOT IN ('click', 'rating')"
_CURRENCIES = "$€£¥₹₩₽₺₪฿₫"
_NUMBER = "try_cast(replace(value, ',', '.') AS DOUBLE)"
_AFTER_THE_LOG = 2**61


def open_identities(db: Database, skips: Skips, experiment: str) -> str:
    """Opens `identities`. Gives the name of the log's lines with each person under one id."""
    db.table(
        "told_identities",
        f"""SELECT docs AS who, who AS customer, micros, seq
        FROM {_lines(db, "identity", experiment)} AND NOT coalesce(docs = who, false)""",
    )
    named = f"NOT {is_stand_in(db, 'who')} AND NOT {is_stand_in(db, 'customer')}"
    db.table(
        "identities",
        f"""SELECT who, min(customer) AS customer FROM (SELECT * FROM told_identities
            ANTI JOIN (SELECT customer AS who FROM told_identities) AS customers USING (who)
        ) AS visitors WHERE {named} GROUP BY who HAVING min(customer) = max(customer)""",
    )
    reason = "the identity lacks an id, or would join two customers"
    refused = "told_identities ANTI JOIN identities USING (who)"
    skips.count(db, reason, refused, "concat_ws(' is ', who, customer)")
    if not db.has_rows("identities"):
        return "lines"
    kept = ", ".join(name for name in db.columns("lines") if name != "who")
    db.view(
        "personal_lines",
        f"""SELECT {kept}, coalesce(customer, who) AS who
        FROM lines LEFT JOIN identities USING (who)""",
    )
    return "personal_lines"


def logged_orders(db: Database, skips: Skips, experiment: str) -> str:
    """SQL for the versions among the log's own lines."""
    value, happened, name = (f"nullif(split_part(detail, chr(31), {n}), '')" for n in (1, 2, 3))
    db.table(
        "conversion_lines",
        f"""SELECT {name} AS id, who, docs AS doc, {value} AS amount,
            try_cast({value} AS DOUBLE) AS value, {happened} AS own_time,
            {instant(happened)} AS happened, micros AS logged, seq AS turn,
            coalesce(nullif({of_kind("action")}, ''), '{PURCHASE}') AS action,
            coalesce(CAST(try_cast({of_kind("run")} AS DOUBLE) AS INT), 1) AS run
        FROM {_lines(db, "conversion", experiment)}""",
    )
    fault = f"""CASE WHEN who IS NULL OR doc IS NULL OR {is_stand_in(db, "who")}
            THEN 'the conversion lacks its user or doc'
        WHEN if(own_time IS NULL, logged, happened) IS NULL THEN 'the time cannot be read'
        WHEN amount IS NOT NULL AND NOT coalesce(value BETWEEN 0 AND {MAX_VALUE}, false)
            THEN 'the value is negative, too large or no number'
        WHEN NOT ({_ACTION}) THEN 'the action is not that of a conversion' END"""
    db.view("checked_conversions", f"SELECT *, {fault} AS fault FROM conversion_lines")
    skips.extend(
        db.rows(
            """SELECT fault, count(*), min(concat_ws(' ', action, doc, amount, own_time))
            FROM checked_conversions WHERE fault IS NOT NULL GROUP BY fault"""
        )
    )
    return f"""SELECT {COLUMNS} FROM (SELECT *, {_name("id")} AS name
        FROM checked_conversions WHERE fault IS NULL) AS named"""


def tabled_orders(source: LogInput, mapped: Mapping[str, str], dates: str | None, run: int) -> str:
    """SQL for the versions in a table of orders, which come after those of the log."""
    db = source.db
    source.load_columns(NAMES, ("order_user", "order_doc", "order_time"), mapped)
    rows = with_ids(source, ("order_user", "order_doc"))
    nobody = is_stand_in(db, "order_user")
    reason = "the order's user stands in for none"
    source.skips.count(db, reason, f"{rows} WHERE {nobody}", "order_user")
    db.view(
        "order_cells",
        f"""SELECT order_user AS who, order_doc AS doc, order_time AS time, seq, order_value,
            if({is_stand_in(db, "order_id")}, NULL, order_id) AS id,
            coalesce(nullif(lower(trim(order_action)), ''), '{PURCHASE}') AS action,
            if({db.is_blank("order_value")}, NULL, {_plain_number("order_value")}) AS value
        FROM {rows} WHERE NOT {nobody}""",
    )
    _check_cells(db)
    timed_table(db, "timed_orders", "who, doc, id, action, value, seq", "order_cells", dates)
    [(timed, at_midnight)] = db.rows(
        f"SELECT count(micros), count_if(micros % {DAY} = 0) FROM timed_orders"
    )
    if timed and at_midnight == timed:
        raise InputError(
            "the orders have dates alone; give the time of day, to find their searches"
        )
    # Shops often give all the lines of an order one id.
    line = "if(min(doc) OVER one = max(doc) OVER one, id, id || chr(31) || doc)"
    return f"""SELECT {COLUMNS} FROM (SELECT *, {_name("line")} AS name FROM (
        SELECT {line} AS line, who, doc, action, {_NUMBER} AS value, {run} AS run,
            micros AS happened, CAST(NULL AS BIGINT) AS logged, {_AFTER_THE_LOG} + seq AS turn
        FROM timed_orders WINDOW one AS (PARTITION BY coalesce(id, CAST(seq AS STRING)))
    ) AS given) AS named"""


def _plain_number(cell: str) -> str:
    """SQL for a price without its currency, nor any separator that is surely one of thousands."""
    bare = f"translate({cell}, '{_CURRENCIES} \u00a0\u202f\u2019', '')"
    return f"""nullif(CASE
        WHEN regexp_like({bare}, '^[0-9]{{1,3}}(,[0-9]{{3}})+([.][0-9]+|,[0-9]{{3}})$')
            THEN replace({bare}, ',', '')
        WHEN regexp_like({bare}, '^[0-9]{{1,3}}([.][0-9]{{3}})+(,[0-9]+|[.][0-9]{{3}})$')
            THEN replace({bare}, '.', '')
        ELSE {bare} END, '')"""


def _check_cells(db: Database) -> None:
    refuse(db, "order_cells", "action", f"NOT ({_ACTION})", "a word such as purchase")
    refuse_thousands(db, "order_cells", "value", MAX_VALUE)
    expected = "a number of 0 or more; to refund, repeat the id with the value that is left"
    is_bad = f"NOT coalesce({_NUMBER} BETWEEN 0 AND {MAX_VALUE}, false)"
    refuse(db, "order_cells", "value", is_bad, expected)
    sign = f"nullif(regexp_extract(order_value, '[{_CURRENCIES}]', 0), '')"
    [(one, other)] = db.rows(f"SELECT min({sign}), max({sign}) FROM order_cells")
    if one != other:
        raise InputError(
            f"the orders' values are in {one} and in {other}; give them in one currency"
        )


def _lines(db: Database, kind: str, experiment: str) -> str:
    return f"""lines WHERE fault = 'person' AND {of_kind("type")} = '{kind}'
        AND {db.among(of_kind("experiment"), {experiment, ""})}"""


def _name(given: str) -> str:
    """`stores.people.order_key` in SQL."""
    parts = "value", "happened", "if(happened IS NULL, turn, NULL)"
    texts = ", ".join(f"coalesce(CAST({part} AS STRING), '')" for part in parts)
    return f"coalesce({given}, concat_ws(chr(31), '', who, doc, action, {texts}))"
