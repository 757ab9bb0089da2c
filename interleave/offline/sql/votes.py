"""From placed feedback to margins, and from margins to votes: `scoring.clicks` in SQL."""

from interleave.evidence.clicks import count_vote
from interleave.evidence.kind import counted_name
from interleave.offline.readers.logs import RATED, SIDE
from interleave.offline.readers.times import DAY
from interleave.offline.sql.tally import PLACED, BulkTally
from interleave.statistics.tallies import (
    COINS,
    MARGIN_LIMIT,
    QUERIES_SHOWN,
    QUERY_LENGTH,
    RATING,
    SHOWN,
    UNIT,
    VOTE_SEARCHES,
    QueryTally,
    versioned,
)

_LIMIT = round(MARGIN_LIMIT * UNIT)


def open_margins(tally: BulkTally) -> None:
    """Opens `margins`: what each search says of each pair, for each goal that it has."""
    clicks = f"""SELECT seq, code, pair, goal, {_clip(f"sum({SIDE} * points)")} AS margin
        FROM acts JOIN matches USING (code)
        WHERE fate & {PLACED} > 0 AND substring(goal, 1, 1) <> ':' GROUP BY ALL"""
    ratings = f"""
        UNION ALL SELECT seq, code, pair, '{RATING}',
            CAST(div({UNIT} * CAST(sum(sign(level - rival_level)) AS BIGINT), count(*)) AS BIGINT)
        FROM acts JOIN matches USING (code) JOIN (
            SELECT seq, team AS rival, level AS rival_level FROM acts WHERE level IS NOT NULL
        ) AS rivals USING (seq)
        WHERE level IS NOT NULL AND team = a AND rival = b GROUP BY seq, code, pair"""
    tally.db.table("margins", clicks + ratings * (RATED in tally.log.goals))


def count_votes(tally: BulkTally) -> None:
    open_margins(tally)
    _open_ballots(tally)
    for pair, segment, coin, shown, voters, spent, crowding in tally.db.rows(
        f"""SELECT pair, segment, coin, shown, count(*),
            sum(greatest(casts - {VOTE_SEARCHES}, 0)), sum(casts * casts)
        FROM ballots WHERE voter = seq GROUP BY ALL"""
    ):
        a, b = tally.pairs[pair]
        for part in {"", segment}:
            tally.counts["voters", a, b, "", part] += voters
        tally.counts["spent", a, b, "", ""] += int(spent)
        tally.counts["crowding", a, b, "", ""] += int(crowding)
        if coin:
            _add_votes(tally, pair, COINS, "", coin * UNIT, voters)
            _add_votes(tally, pair, SHOWN, "", shown, voters)
    tally.joined(
        "counted",
        "SELECT voter, pair, goal, segment, margin FROM margins JOIN ballots USING (seq, pair)",
    )
    for row in tally.db.stream(
        f"""SELECT pair, goal, segment, vote, count(*) FROM (
            SELECT voter, pair, goal, segment, {_clip("sum(margin)")} AS vote
            FROM counted GROUP BY ALL
        ) AS votes GROUP BY ALL"""
    ):
        _add_votes(tally, *row)
    _count_surplus(tally)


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
    daily = (code for code, setup in tally.setups.items() if setup.rules.voter == "user-day")
    return f"if({tally.db.among('code', daily)}, div(coalesce(micros, 0), {DAY}), -1)"


def _open_ballots(tally: BulkTally) -> None:
    """Opens `ballots`: the searches that count. A voter goes by the `seq` of their first."""
    duels = f"""SELECT seq, pair, coin, {_clip(f"shown * {UNIT}")} AS shown, segment, who,
        {voter_day(tally)} AS day, coalesce(micros, 0) AS micros
        FROM ({tally.log.duels()}) AS duel"""
    anonymous = "SELECT seq, pair, coin, shown, segment, seq AS voter, 1 AS casts FROM duels"
    tally.db.view("duels", duels)
    if not tally.has_users:
        tally.db.table("ballots", anonymous)
        return
    # Each search without a user is a partition of its own.
    segment = "first_value(segment) OVER voting" if tally.has_segments else "''"
    tally.db.table(
        "ballots",
        f"""SELECT seq, pair, coin, shown, segment, voter, casts FROM (
            SELECT seq, pair, coin, shown, {segment} AS segment,
                row_number() OVER ordered AS nth,
                first_value(seq) OVER voting AS voter, count(*) OVER voting AS casts
            FROM (SELECT *, if(who IS NULL, seq, day) AS occasion FROM duels) AS duel
            WINDOW ordered AS (PARTITION BY who, pair, occasion ORDER BY micros, seq),
                voting AS (PARTITION BY who, pair, occasion ORDER BY micros, seq
                ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
        ) AS ranked WHERE nth <= {VOTE_SEARCHES}""",
    )


def _add_votes(
    tally: BulkTally, pair: int, goal: str, segment: str, vote: int, voters: int
) -> None:
    for key, amount in count_vote(tally.pairs[pair], [[segment, {goal: vote}]], 1).items():
        if key[3] == goal:
            tally.counts[key] += amount * voters


def _count_surplus(tally: BulkTally) -> None:
    """Clicks on the results that a rival added where a ranker ran out."""
    shorts = [
        (code, name, counted_name(setup, name))
        for code, setup in tally.setups.items()
        for name in setup.short
    ]
    if not shorts:
        return
    tally.db.constants("shorts", "code INT, ranker STRING, counted STRING", shorts)
    rankings = "from_json(split_part(detail, chr(31), 4), 'map<string,array<string>>')"
    for name, count in tally.db.rows(
        f"""SELECT counted, count(*) FROM acts JOIN shorts USING (code)
        JOIN (SELECT seq, detail FROM logged) AS details USING (seq)
        WHERE goal = 'click' AND fate & {PLACED} > 0 AND team IS NULL
        AND coalesce(array_position(try_element_at({rankings}, ranker), doc), 0) = 0
        GROUP BY counted"""
    ):
        tally.counts["surplus_clicks", name, "", "", ""] = count


def _clip(margin: str) -> str:
    return f"CAST(greatest(-{_LIMIT}, least({_LIMIT}, {margin})) AS BIGINT)"
