"""From placed feedback to margins, and from margins to votes: `evidence.clicks` in SQL."""

from interleave.evidence.pair_votes import LIMIT, add_coverage, add_leanings, add_voters, add_votes
from interleave.offline.readers.logs import RATED, SIDE, in_time_order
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

# By the rule `voter`, SQL for what tells one user's votes apart.
OCCASIONS = {"user": "-1", "user-day": f"div(coalesce(micros, 0), {DAY})", "search": "seq"}
_VOTER = "who, occasion, pair"


def open_margins(tally: BulkTally) -> bool:
    """Opens `margins`: what each search says of each pair, for each goal that it has.

    `plain` is the margin without coverage. Tells whether the two may differ.
    """
    points = f"""SELECT seq, code, pair, goal, doc, {SIDE} * points AS points, 0 AS extra
        FROM interactions JOIN matches USING (code)
        WHERE outcome & {PLACED} > 0 AND substring(goal, 1, 1) <> ':'"""
    if has_coverage := open_credit(tally):
        points += " UNION ALL SELECT seq, code, pair, goal, doc, points, extra FROM credited"
    tally.db.view("earnings", points)
    clicks = f"""SELECT seq, code, pair, goal, {_clip("sum(points + extra)")} AS margin,
        {_clip("sum(points)")} AS plain FROM earnings GROUP BY ALL"""
    signs = "CAST(sum(sign(level - rival_level)) AS BIGINT)"
    mean_sign = f"CAST(div({UNIT} * {signs}, count(*)) AS BIGINT)"
    ratings = f"""
        UNION ALL SELECT seq, code, pair, '{RATING}', {mean_sign}, {mean_sign}
        FROM interactions JOIN matches USING (code) JOIN (
            SELECT seq, team AS rival, level AS rival_level
            FROM interactions WHERE level IS NOT NULL
        ) AS rivals USING (seq)
        WHERE level IS NOT NULL AND team = a AND rival = b GROUP BY seq, code, pair"""
    tally.db.table("margins", clicks + ratings * (RATED in tally.log.goals))
    return has_coverage


def count_votes(tally: BulkTally) -> None:
    if open_margins(tally):
        count_coverage(tally)
    tally.db.table(
        "answers",
        f"""SELECT * FROM margins JOIN (
            SELECT seq, {voter_columns(tally)}, query, coalesce(micros, 0) AS micros,
                {tally.is_closed} AS is_closed FROM searches) AS search USING (seq)""",
    )
    _open_voters(tally)
    _open_votes(tally)
    _count_voters(tally)
    voting = f"JOIN voters USING ({_VOTER})" if tally.has_segments else ""
    segment = "segment" if tally.has_segments else "''"
    for totals, sums in ((tally.so_far, ""), (tally.closed, "closed_")):
        vote, plain = _clip(f"{sums}margin"), _clip(f"{sums}plain")
        for pair, goal, part, points, searches, count, covered in tally.db.stream(
            f"""SELECT pair, goal, {segment}, {vote}, votes.{sums}searches, count(*),
                sum({vote} - {plain})
            FROM votes {voting} WHERE votes.{sums}searches > 0 GROUP BY ALL"""
        ):
            add_votes(totals.counts, tally.pairs[pair], goal, part, [points], searches, count)
            add_coverage(totals.counts, tally.pairs[pair], goal, part, int(covered))
    if tally.has_orders:
        margin = _clip("sum(points + extra)")
        count_value_votes(
            tally, f"SELECT seq, pair, goal, doc, {margin} AS margin FROM earnings GROUP BY ALL"
        )


def _open_voters(tally: BulkTally) -> None:
    """Opens `voters`, once per pair. Their segment and `opening` are those of their first page.

    An opening is its coin and its gap of one result, as two digits in base 3.
    """
    tally.step(
        "duels",
        f"""SELECT {voter_columns(tally)}, pair, segment, {tally.is_closed} AS is_closed,
            {in_time_order("micros", "seq")} AS nth, sign(div(shown, 2)) AS lopsided,
            CAST(3 * sign(coalesce(coin, 0)) + if(abs(shown) = 1, shown, 0) + 4 AS INT) AS opening
        FROM ({tally.log.duels()}) AS duel""",
    )
    segment = "min_by(segment, nth)" if tally.has_segments else "''"
    tally.db.table(
        "voters",
        f"""SELECT {_VOTER}, count(*) AS searches, bool_or(is_closed) AS has_closed,
            {segment} AS segment, min_by(opening, nth) AS opening,
            CAST(sign(sum(lopsided)) AS INT) AS lopsided
        FROM duels GROUP BY {_VOTER}""",
    )


def _open_votes(tally: BulkTally) -> None:
    """Opens `votes`: the sums over a voter's first answers, and over the closed ones of them."""
    db = tally.db
    db.table(
        "regulars",
        f"""SELECT {_VOTER}, goal, max(nth) AS answered, max(last) AS last FROM (
            SELECT *, if(nth <= {VOTE_SEARCHES}, {in_time_order("micros", "seq")}, NULL) AS last
            FROM (SELECT {_VOTER}, goal, micros, seq,
                    row_number() OVER (PARTITION BY {_VOTER}, goal ORDER BY micros, seq) AS nth
                FROM answers SEMI JOIN (SELECT {_VOTER} FROM voters
                    WHERE searches > {VOTE_SEARCHES}) AS busy USING ({_VOTER})) AS ranked
        ) AS cut GROUP BY ALL""",
    )
    db.table(
        "votes",
        f"""SELECT {_VOTER}, goal, {_sums("", "true")}, {_sums("closed_", "is_closed")}
        FROM answers LEFT JOIN regulars USING ({_VOTER}, goal)
        WHERE coalesce({in_time_order("micros", "seq")} <= last, true) GROUP BY ALL""",
    )


def _sums(prefix: str, kept: str) -> str:
    parts = {"searches": "1", "margin": "margin", "plain": "plain"}
    return ", ".join(
        f"CAST(sum(if({kept}, {part}, 0)) AS INT) AS {prefix}{name}" for name, part in parts.items()
    )


def _count_voters(tally: BulkTally) -> None:
    for pair, segment, opening, lopsided, searches, answered, has_closed, count in tally.db.stream(
        f"""SELECT pair, segment, opening, lopsided, searches, answered, has_closed, count(*)
        FROM voters LEFT JOIN (SELECT {_VOTER}, answered FROM regulars
            WHERE goal = {tally.db.text(tally.rules.goal)}) AS deciding USING ({_VOTER})
        GROUP BY ALL"""
    ):
        for totals in (tally.so_far, tally.closed)[: 1 + has_closed]:
            add_voters(totals.counts, (tally.pairs[pair],), segment, searches, answered or 0, count)
        coin, gap = (digit - 1 for digit in divmod(opening, 3))
        for topic, leaning in ((COINS, coin), (SHOWN, 2 * lopsided or gap)):
            add_leanings(tally.counts, tally.pairs[pair], topic, [leaning], count)


def best_and_worst(tally: BulkTally) -> list[QueryTally]:
    """Each ranker's queries with the highest and the lowest margins. Needs `count_votes`."""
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
    db.view(
        "decisive",
        f"""SELECT seq, pair, margin, substring(query, 1, {QUERY_LENGTH}) AS query FROM answers
        WHERE query > '' AND margin <> 0 AND goal = {db.text(goal)} AND {codes}""",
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


def voter_columns(tally: BulkTally) -> str:
    """SQL for `who` and `occasion`, which tell a search's voter. Without a user, it is its own."""

    cases = "WHEN who IS NULL THEN seq"
    for voter, occasion in OCCASIONS.items():
        codes = (code for code, setup in tally.setups.items() if setup.rules.voter == voter)
        cases += f" WHEN {tally.db.among('code', codes)} THEN {occasion}"
    return f"coalesce(who, '') AS who, CASE {cases} END AS occasion"


def _clip(margin: str) -> str:
    return f"CAST(greatest(-{LIMIT}, least({LIMIT}, {margin})) AS BIGINT)"
