"""`evidence.ratings` in SQL. A test holds the two equal."""

from interleave.evidence.ratings import EVEN, WEIGHT_UNIT
from interleave.offline.readers.logs import RATED
from interleave.offline.sql.solo_pages import open_solo_pages, rounded
from interleave.offline.sql.tally import PLACED, BulkTally
from interleave.statistics.tallies import Counts, add_counts

_PAGE = "who, occasion, ranker, level, segment, is_closed, micros, seq"


def page_levels(tally: BulkTally) -> str:
    """SQL for the `seq` of each rated page, with its level on the scale as `value`."""
    return f"""SELECT seq, CAST(level AS DOUBLE) AS value FROM interactions
        WHERE goal = '{RATED}' AND doc IS NULL AND outcome & {PLACED} > 0"""


def count_ratings(tally: BulkTally) -> bool:
    """Tells whether it could. Closed windows come first in time, so they share a voter's firsts."""
    if not open_solo_pages(tally, page_levels(tally), "JOIN"):
        return False
    tally.db.table(
        "rated",
        """SELECT *, CAST(value AS INT) AS level, row_number() OVER (
            PARTITION BY who, occasion, ranker ORDER BY micros, seq) AS nth FROM solo_pages""",
    )
    _count_pages(tally)
    _count_weights(tally)
    return True


def _count_pages(tally: BulkTally) -> None:
    # A voter's nth page adds 2n - 1 to the square of their pages.
    for ranker, level, segment, is_closed, is_weighed, pages, voters, crowding in tally.db.rows(
        """SELECT ranker, level, segment, is_closed, is_weighed, count(*), count_if(nth = 1),
            sum(2 * nth - 1) FROM rated GROUP BY ALL"""
    ):
        counts: Counts = {
            ("voters", ranker, "", "", ""): voters,
            ("spent", ranker, "", "", ""): pages - voters,
            ("crowding", ranker, "", "", ""): crowding,
        }
        for part in {"", segment}:
            counts["ratings", ranker, "", str(level), part] = voters
            counts["unweighted", ranker, "", str(level), part] = voters * (not is_weighed)
        _add(tally, counts, is_closed)


def _count_weights(tally: BulkTally) -> None:
    share = rounded(f"{WEIGHT_UNIT} * other / (own + other)")
    weights = f"SELECT {_PAGE}, rival, {share} AS weight FROM rated JOIN rivals USING (split)"
    if tally.db.has_rows("rated WHERE NOT is_weighed"):
        # Without chances a rating counts against everyone, so it is taken back where it is second.
        weights += f""" UNION ALL SELECT {_PAGE}, rival, {-EVEN} FROM rated JOIN (
                SELECT who, occasion, ranker AS rival, micros AS rival_micros, seq AS rival_seq
                FROM rated WHERE nth = 1) AS earlier USING (who, occasion)
            WHERE nth = 1 AND NOT is_weighed
                AND (rival_micros < micros OR rival_micros = micros AND rival_seq < seq)"""
    for ranker, rival, level, segment, is_closed, weight, square in tally.db.rows(
        f"""SELECT ranker, rival, level, segment, is_closed, sum(weight),
            sum(div(weight * abs(weight), {WEIGHT_UNIT}))
        FROM (SELECT *, row_number() OVER (
            PARTITION BY who, occasion, least(ranker, rival), greatest(ranker, rival)
            ORDER BY micros, seq) AS nth FROM ({weights}) AS weighed
        ) AS ranked WHERE nth = 1 GROUP BY ALL"""
    ):
        side, (a, b) = "a" if ranker < rival else "b", sorted((ranker, rival))
        counts = {
            (f"{statistic}_{side}", a, b, str(level), part): amount
            for statistic, amount in (("weight", weight), ("square", square))
            for part in ("", segment)
        }
        _add(tally, counts, is_closed)


def _add(tally: BulkTally, counts: Counts, is_closed: bool) -> None:
    for totals in (tally.so_far, tally.closed)[: 1 + is_closed]:
        add_counts(totals.counts, counts)
