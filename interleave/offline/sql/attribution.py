"""From versions of orders to the searches that earn them: `evidence.conversions` in SQL."""

from collections.abc import Mapping, Sequence

from interleave.evidence.conversions import MILLISECOND, SECOND
from interleave.offline.database import Database
from interleave.offline.readers.logs import InterleavedLog
from interleave.offline.readers.skips import Skips
from interleave.statistics.calendar import DAY
from interleave.statistics.feed import DAYS_KEPT, LATE, Arrivals, Feed

_SILENCE = 10  # mean gaps between orders: too long for chance


def open_orders(db: Database, log: InterleavedLog, sources: Sequence[str], skips: Skips) -> bool:
    """Opens `orders`: turn, who, doc, action, value, run, micros and slack of each that stands.

    Tells whether there are any.
    """
    if not sources:
        return False
    db.table(
        "versions",
        f"""SELECT *, row_number() OVER so_far AS nth,
            if(value < max(value) OVER so_far, NULL, happened) AS own_time
        FROM ({" UNION ALL ".join(sources)}) AS version
        WINDOW so_far AS (PARTITION BY name ORDER BY logged NULLS LAST, turn)""",
    )
    last = ", ".join(f"max_by({name}, nth) AS {name}" for name in ("turn", "who", "doc", "action"))
    db.table(
        "latest_orders",
        f"""SELECT turn, who, doc, action, nullif(value, -1) AS value, run,
            coalesce(happened, logged) AS micros, CASE WHEN happened IS NULL THEN 0
                WHEN happened % {SECOND} = 0 THEN {SECOND - 1} ELSE {MILLISECOND} END AS slack
        FROM (SELECT {last}, max_by(coalesce(value, -1), nth) AS value,
            bool_or(coalesce(value <> 0, true)) AS is_refundable,
            max_by(own_time, if(own_time IS NULL, NULL, nth)) AS happened,
            min(logged) AS logged, min_by(run, nth) AS run
            FROM versions GROUP BY name) AS latest
        WHERE NOT (value = 0 AND is_refundable)""",
    )
    untimed = "latest_orders WHERE micros IS NULL"
    skips.count(db, "the order has no time", untimed, "who || ' ' || doc")
    db.table("orders", log.of_people("(SELECT * FROM latest_orders WHERE micros IS NOT NULL)"))
    return db.has_rows("orders")


def read_feed(db: Database, end: int) -> Feed:
    """When the orders were sent, in a log whose searches go on to `end`. Needs `open_orders`."""
    feed = Feed()
    for action, day, *figures in db.rows(
        f"""SELECT action, floor(logged / {DAY}) AS day, count(*), count(placed),
            coalesce(max(placed), 0), max(if(placed IS NULL, 0, logged))
        FROM (SELECT action, logged, if(logged - happened > {LATE}, happened, NULL) AS placed
            FROM versions WHERE nth = 1 AND logged IS NOT NULL AND coalesce(value <> 0, true)
        ) AS sent GROUP BY ALL ORDER BY day DESC"""
    ):
        if len(days := feed.days.setdefault(action, {})) < DAYS_KEPT:
            days[int(day)] = Arrivals(*figures)
    for action, count, first, last in db.rows(
        """SELECT action, count(*), min(happened), max(happened) FROM versions
        WHERE logged IS NULL AND happened IS NOT NULL GROUP BY action"""
    ):
        # A table that ends before the searches do is one batch, sent with its last order.
        if end - last > max(LATE, _SILENCE * (last - first) / count):
            feed.days[action] = {last // DAY: Arrivals(count, count, last, last)}
    return feed


def open_credits(
    db: Database, log: InterleavedLog, windows: Mapping[int, int], usual_window: int
) -> None:
    """Opens `credits`: each order that a sound search earns, in the form of feedback."""
    db.constants("windows", "code INT, span BIGINT", list(windows.items()))
    db.table(
        "candidates",
        f"""SELECT * FROM (
            SELECT turn, doc, id, seq, sound, made, coalesce(span, {usual_window}) AS span,
                micros - made AS delay, slack
            FROM orders JOIN (
                SELECT id, seq, who, code, sound, micros AS made FROM searches
            ) AS search USING (who) LEFT JOIN windows USING (code)
        ) AS near WHERE delay BETWEEN -slack AND span""",
    )
    db.table(
        "contacts",
        f"""SELECT turn, id, seq, sound, made, clicked IS NOT NULL AS was_clicked
        FROM candidates JOIN ({log.listings("candidates")}) AS listed USING (turn, id)
        LEFT JOIN (
            SELECT DISTINCT turn, id, true AS clicked FROM candidates JOIN (
                SELECT id, doc, moment FROM ({log.placements()}) AS placement
                WHERE substring(goal, 1, 1) <> ':'
            ) AS clicks USING (id, doc) WHERE coalesce(abs(moment - made) <= span, true)
        ) AS acted USING (turn, id) WHERE on_show OR clicked""",
    )
    db.table(
        "attributed",
        """SELECT turn, id, seq, sound, was_clicked, doc, action AS goal, value FROM (
            SELECT *, row_number() OVER (
                PARTITION BY turn ORDER BY was_clicked DESC, made DESC, seq DESC) AS nth
            FROM contacts) AS ranked JOIN orders USING (turn) WHERE nth = 1""",
    )
    db.view("earned", "SELECT * FROM attributed WHERE sound")
    db.view(
        "credits",
        f"""SELECT id, goal, doc, CAST(NULL AS STRING) AS score, {log.run} AS run,
        CAST(NULL AS BIGINT) AS moment, turn FROM earned""",
    )
