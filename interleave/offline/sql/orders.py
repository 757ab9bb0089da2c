"""What orders add to the tallies besides their count: the votes by value, and the totals."""

from itertools import groupby, islice
from operator import itemgetter

from interleave.evidence.conversions import count_credited
from interleave.offline.readers.logs import Scope
from interleave.offline.sql.tally import BulkTally
from interleave.statistics.tallies import UNIT, VOTE_SEARCHES
from interleave.statistics.values import VALUED, add_value_votes, value_margin


def count_orders(tally: BulkTally, scope: Scope) -> None:
    if not tally.has_orders:
        return
    period = Scope(since=scope.since, until=scope.until).conditions(tally.db)
    for action, count in tally.db.rows(
        f"""SELECT action, count(*) FROM orders
        WHERE {" AND ".join([f"run = {tally.log.run}", *period])} GROUP BY action"""
    ):
        tally.counts["received", "", "", action, ""] = count
    for row in tally.db.stream("SELECT goal, value, was_clicked FROM earned"):
        count_credited(tally.counts, *row)


def count_value_votes(tally: BulkTally, margins: str) -> None:
    """`margins` is SQL for what each result with feedback says of a pair. Needs `voters`."""
    rows = tally.db.stream(
        f"""SELECT who, occasion, pair, goal, segment, seq, is_closed, result.margin, value
        FROM earned JOIN ({margins}) AS result USING (seq, goal, doc)
        JOIN answers USING (seq, pair, goal) JOIN voters USING (who, occasion, pair)
        WHERE value IS NOT NULL ORDER BY who, occasion, pair, goal, answers.micros, seq"""
    )
    for (*_, pair, goal, segment), own in groupby(rows, itemgetter(0, 1, 2, 3, 4)):
        searches = [
            (is_closed, value_margin((row[7:] for row in orders), UNIT))
            for (_, is_closed), orders in islice(groupby(own, itemgetter(5, 6)), VOTE_SEARCHES)
        ]
        for totals, is_any in ((tally.so_far, True), (tally.closed, False)):
            if counted := [margin for is_closed, margin in searches if is_closed or is_any]:
                where = tally.pairs[pair], goal + VALUED, segment
                add_value_votes(totals.counts, *where, [sum(counted)], len(counted))
