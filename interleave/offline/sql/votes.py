"""From placed feedback to margins, and from margins to votes: `evidence.clicks` in SQL."""

from interleave.evidence.pair_votes import LIMIT, add_coverage, add_leanings, add_voters, add_votes
from interleave.offline.readers.logs import RATED, SIDE
from interleave.offline.sql.coverage import count_coverage, open_credit
from interleave.offline.sql.orders import count_value_votes
from interleave.offline.sql.tally import PLACED, BulkTally
from interleave.statistics.calendar import DAY
from interleave.statistics.tallies import (
    COINS,
    QUERIES_SHOWN,
    QUERY_LENGTH,
    RATING,
    SHOWN,
    UNIT,
    VOTE_SEARCHES,
    QueryTally,
    versioned,
)


def open_margins(tally: BulkTally) -> bool:
    """Opens `margins`: what each search says of each pair, for each goal that it has.

    `plain` is the margin without coverage. Tells whether the two may differ.
    """
    points = f"""SELECT seq, code, pair, goal, doc, {SIDE} * points AS points, 0 AS extra
        FROM acts JOIN matches USING (code)
        WHERE fate & {PLACED} > 0 AND substring(goal, 1, 1) <> ':'"""
    if has_coverage := open_credit(tally):
        points += " UNION ALL SELECT seq, code, pair, goal, doc, points, extra FROM credited"
    tally.db.view("earnings", points)
    clicks = f"""SELECT seq, code, pair, goal, {_clip("sum(points + extra)")} AS margin,
        {_clip("sum(points)")} AS plain FROM earnings GROUP BY ALL"""
    signs = "CAST(sum(sign(level - rival_level)) AS BIGINT)"
    mean_sign = f"CAST(div({UNIT} * {signs}, count(*)) AS BIGINT)"
    ratings = f"""
        UNION ALL SELECT seq, code, pair, '{RATING}', {mean_sign}, {mean_sign}
        FROM acts JOIN matches USING (code) JOIN (
            SELECT seq, team AS rival, level AS rival_level FROM acts WHERE level IS NOT NULL
        ) AS rivals USING (seq)
        WHERE level IS NOT NULL AND team = a AND rival = b GROUP BY seq, code, pair"""
    tally.db.table("margins", clicks + ratings * (RATED in tally.log.goals))
    return has_coverage


def count_votes(tally: BulkTally) -> None:
    db = tally.db
    if open_margins(tally):
        count_coverage(tally)
    _open_ballots(tally)
    if tally.has_orders:
        margin = _clip("sum(points + extra)")
        count_value_votes(
            tally, f"SELECT seq, pair, goal, doc, {margin} AS margin FROM earnings GROUP BY ALL"
        )
    db.table(
        "answers",
        """SELECT voter, pair, goal, segment, margin, plain, micros, seq, casts
        FROM margins JOIN ballots USING (seq, pair)""",
    )
    counted = "answers"
    voters = "(SELECT *, 0 AS answered FROM ballots WHERE voter = seq) AS voters"
    if db.has_rows(f"ballots WHERE casts > {VOTE_SEARCHES}"):
        db.table(
            "of_regulars",
            f"""SELECT *, row_number() OVER (PARTITION BY voter, pair, goal ORDER BY micros, seq)
            AS nth FROM answers WHERE casts > {VOTE_SEARCHES}""",
        )
        counted = f"""(SELECT *, 1 AS nth FROM answers WHERE casts <= {VOTE_SEARCHES}
            UNION ALL SELECT * FROM of_regulars WHERE nth <= {VOTE_SEARCHES}) AS counted"""
        voters = f"""(SELECT * FROM ballots WHERE voter = seq) AS voters LEFT JOIN (
            SELECT voter, pair, count(*) AS answered FROM of_regulars
            WHERE goal = {db.text(tally.rules.goal)} GROUP BY ALL
        ) AS regulars USING (voter, pair)"""
    for pair, segment, coin, shown, casts, answered, is_closed, count in db.stream(
        f"""SELECT pair, segment, coin, shown, casts, answered, {tally.is_closed}, count(*)
        FROM {voters} GROUP BY ALL"""
    ):
        for totals in (tally.so_far, tally.closed)[: 1 + is_closed]:
            add_voters(totals.counts, (tally.pairs[pair],), segment, casts, answered or 0, count)
        for topic, leaning in ((COINS, coin), (SHOWN, shown)):
            add_leanings(tally.counts, tally.pairs[pair], topic, [leaning], count)
    for totals, condition in ((tally.so_far, "true"), (tally.closed, tally.is_closed)):
        for pair, goal, segment, vote, ballots, count, covered in db.stream(
            f"""SELECT pair, goal, segment, vote, ballots, count(*), sum(vote - plain) FROM (
                SELECT voter, pair, goal, segment, count(*) AS ballots,
                    {_clip("sum(margin)")} AS vote, {_clip("sum(plain)")} AS plain
                FROM {counted} WHERE {condition} GROUP BY ALL
            ) AS votes GROUP BY ALL"""
        ):
            add_votes(totals.counts, tally.pairs[pair], goal, segment, [vote], ballots, count)
            add_coverage(totals.counts, tally.pairs[pair], goal, segment, int(covered))


def best_and_worst(tally: BulkTally) -> list[QueryTally]:
    """Each ranker's queries with the highest and the lowest margins for the deciding goal."""
    db, goal = tally.db, tally.rules.goal
    present = {versioned(*ranker): ranker[0] for ranker in tally.fingerprints.items()}
    sides = [
        (pair, present[name], sign)
        for pair, names in enumerate(tally.pairs)
        for name, sign in zip(names, (1, -1), strict=True)
        if name in present
    ]
    db.constants("sides", "pair INT, ranker STRING, direction INT", sides)
    codes = db.among("code", (c for c, s in tally.setups.items() if s.rules.goal == goal))
    tally.joined(
        "decisive",
        f"""SELECT seq, pair, margin, substring(query, 1, {QUERY_LENGTH}) AS query
        FROM margins JOIN (SELECT seq, query FROM logged WHERE query > '') AS asked USING (seq)
        WHERE margin <> 0 AND goal = {db.text(goal)} AND {codes}""",
    )
    if any(len(setup.rankers) > 2 for setup in tally.setups.values()):
        earned = """SELECT seq, ranker, query, 1 AS searches, sum(margin * direction) AS margin
            FROM decisive JOIN sides USING (pair) GROUP BY seq, ranker, query
            HAVING sum(decisive.margin * direction) <> 0"""
    else:
        earned = """SELECT ranker, query, searches, margin * direction AS margin FROM (
            SELECT pair, query, count(*) AS searches, CAST(sum(margin) AS BIGINT) AS margin
            FROM decisive GROUP BY ALL) AS summed JOIN sides USING (pair)"""
    rows = db.rows(
        f"""SELECT ranker, query, searches, margin FROM (
            SELECT *, row_number() OVER (
                PARTITION BY ranker, margin > 0 ORDER BY abs(margin) DESC, query) AS nth
            FROM (SELECT ranker, query, CAST(sum(searches) AS BIGINT) AS searches,
                CAST(sum(margin) AS BIGINT) AS margin FROM ({earned}) AS earned GROUP BY ALL
            ) AS totals WHERE margin <> 0
        ) AS ranked WHERE nth <= {QUERIES_SHOWN}"""
    )
    return [QueryTally(name, query, count, margin / UNIT) for name, query, count, margin in rows]


def voter_day(tally: BulkTally) -> str:
    """SQL for what, besides the user, tells voters apart."""

    def voting(voter: str) -> str:
        codes = (code for code, setup in tally.setups.items() if setup.rules.voter == voter)
        return tally.db.among("code", codes)

    return f"""CASE WHEN {voting("search")} THEN seq
        WHEN {voting("user-day")} THEN div(coalesce(micros, 0), {DAY}) ELSE -1 END"""


def _open_ballots(tally: BulkTally) -> None:
    """Opens `ballots`: each search, once per pair. A voter goes by the `seq` of their first."""
    tally.db.view(
        "duels",
        f"""SELECT seq, pair, coin, greatest(-2, least(2, shown)) AS shown, segment, who,
        {voter_day(tally)} AS day, coalesce(micros, 0) AS micros
        FROM ({tally.log.duels()}) AS duel""",
    )
    page = "seq, pair, coin, micros"
    if not tally.has_users:
        tally.db.table(
            "ballots", f"SELECT {page}, shown, segment, seq AS voter, 1 AS casts FROM duels"
        )
        return
    # Each search without a user is a partition of its own.
    segment = "first_value(segment) OVER voting" if tally.has_segments else "''"
    tally.db.table(
        "ballots",
        f"""SELECT {page}, {segment} AS segment,
            coalesce(nullif(2 * CAST(sign(sum(div(shown, 2)) OVER voting) AS INT), 0),
                shown % 2) AS shown,
            first_value(seq) OVER voting AS voter, count(*) OVER voting AS casts
        FROM (SELECT *, if(who IS NULL, seq, day) AS occasion FROM duels) AS duel
        WINDOW voting AS (PARTITION BY who, pair, occasion ORDER BY micros, seq
            ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)""",
    )


def _clip(margin: str) -> str:
    return f"CAST(greatest(-{LIMIT}, least({LIMIT}, {margin})) AS BIGINT)"
