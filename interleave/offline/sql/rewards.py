"""`evidence.rewards` in SQL. A test holds the two equal."""

from collections.abc import Mapping, Sequence

from interleave.evidence.rewards import (
    FINE,
    GAIN_UNIT,
    MIN_CHANCE,
    PLAYER,
    VOTE_PAGES,
    click_reward,
)
from interleave.offline.readers.logs import REWARDED
from interleave.offline.sql.solo_pages import open_solo_pages, rounded
from interleave.offline.sql.tally import PLACED, BulkTally
from interleave.statistics.rewards import fraction
from interleave.statistics.tallies import VOTE_SEARCHES

_SO_FAR, _CLOSED = 1, 2  # the bits of `reach`: the tallies that a vote is in
_WHOLE, _PART = 1, 2  # the bits of `extent`: whether sums are of all traffic, or of a segment


def page_rewards(tally: BulkTally) -> str:
    """SQL for the `seq` of each page that earned something, with its reward as `value`."""
    db = tally.db
    ours = db.among("code", (code for code, setup in tally.setups.items() if setup.version >= 2))
    earned = f"goal = {db.text(tally.rules.goal)} AND NOT ({ours} AND team IS NULL)"
    return f"""SELECT seq, coalesce(max(reward), {_double(click_reward(tally.rules))}) AS value
        FROM interactions WHERE outcome & {PLACED} > 0 AND (goal = '{REWARDED}' OR {earned})
        GROUP BY seq"""


def count_rewards(tally: BulkTally) -> bool:
    """Tells whether it could."""
    if not open_solo_pages(tally, page_rewards(tally), "LEFT JOIN"):
        return False
    _open_ballots(tally)
    gain = f"reward / greatest(if(chance = 0, 1, chance), {_double(MIN_CHANCE)}) * {GAIN_UNIT}"
    pages = {"pages": "1", "reward": "earned", "gain": rounded(gain)}
    _count(tally, pages, f"(SELECT *, {_PART} AS extent FROM reward_ballots) AS pages")
    # The sums of a voter who kept to one segment serve for it and for all traffic.
    tally.db.view(
        "reward_parts",
        f"""SELECT voter, reach, say, weight, ranker, split, chance, surprise, size, earned,
            segment, if(roams, {_PART}, {_WHOLE | _PART}) AS extent FROM reward_ballots
        UNION ALL SELECT voter, reach, say, weight, ranker, split, chance, surprise, size, earned,
            '', {_WHOLE} FROM reward_ballots WHERE roams""",
    )
    _count_rankers(tally)
    _count_pairs(tally)
    return True


def _open_ballots(tally: BulkTally) -> None:
    """Opens `reward_ballots`. A voter with both open and closed pages has two votes."""
    db, (low, high) = tally.db, map(_double, tally.rules.reward_range)
    reward = f"(least(greatest(coalesce(value, 0), {low}), {high}) - {low}) / ({high} - {low})"
    db.view(
        "reward_pages",
        f"""SELECT *, abs(reward - {_double(fraction(0.0, tally.rules))}) AS size
        FROM (SELECT *, {reward} AS reward FROM solo_pages) AS scaled""",
    )
    limits = {
        prefix: f"""least(1e0, {_double(VOTE_PAGES)} / greatest(count_if({kept}), 1),
            {_double(VOTE_SEARCHES)} / greatest(count_if({kept} AND size > 0), 1)) AS {prefix}say,
            least(1e0, {_double(VOTE_SEARCHES)} / greatest(count_if({kept}), 1))
                AS {prefix}weight"""
        for prefix, kept in (("", "true"), ("closed_", "is_closed"))
    }
    db.table(
        "reward_voters",
        f"""SELECT who, occasion, min(seq) AS voter, bool_and(is_closed) AS is_over,
            bool_or(is_closed) AS has_closed, min(segment) <> max(segment) AS roams,
            {", ".join(limits.values())} FROM reward_pages GROUP BY who, occasion""",
    )
    page = f"""voter, roams, ranker, segment, split, chance, reward, size,
        reward - least(greatest(baseline, 0), 1) AS surprise,
        {rounded(f"reward * {FINE}")} AS earned"""
    db.table(
        "reward_ballots",
        f"""SELECT {page}, say, weight, if(is_over, {_SO_FAR | _CLOSED}, {_SO_FAR}) AS reach
        FROM reward_pages JOIN reward_voters USING (who, occasion)
        UNION ALL SELECT {page}, closed_say, closed_weight, {_CLOSED}
        FROM reward_pages JOIN (SELECT * FROM reward_voters WHERE has_closed AND NOT is_over)
            AS straddling USING (who, occasion) WHERE is_closed""",
    )


def _count_rankers(tally: BulkTally) -> None:
    sums = f"""(SELECT *, weight * pages AS counted, weight * reward / {FINE} AS earned FROM (
        SELECT voter, reach, extent, segment, ranker, say, weight, count(*) AS pages,
            bool_or(size > 0) AS rewarded, CAST(sum(earned) AS BIGINT) AS reward
        FROM reward_parts GROUP BY ALL) AS summed) AS own"""
    of_whole = {
        "counted": f"counted * {FINE}",
        "counted_squares": f"counted * counted * {FINE}",
        "earned": f"earned * {FINE}",
        "earned_squares": f"earned * earned * {FINE}",
        "earned_by_counted": f"earned * counted * {FINE}",
        "spent": "pages * (1 - say)",
        "crowding": "pages * pages",
    }
    terms = {"voters": "1", "rewarded": "if(rewarded, 1, 0)"}
    terms |= {statistic: rounded(term) for statistic, term in of_whole.items()}
    _count(tally, terms, sums, only_whole=list(of_whole))


def _count_pairs(tally: BulkTally) -> None:
    """A vote has two sides in a pair: the pages of `a`, and those of `b`."""
    tally.db.view(
        "contests",
        """SELECT *, other / (chance + other) AS share, ranker < rival AS is_a,
            least(ranker, rival) AS a, greatest(ranker, rival) AS b
        FROM reward_parts JOIN rivals USING (split) WHERE chance > 0""",
    )

    def summed(term: str, factor: str = "1") -> str:
        return f"CAST(sum({factor} * {rounded(f'{term} * {FINE}')}) AS BIGINT)"

    # Only a vote whose say is cut is rounded, so these sums need not tell the others apart.
    sides = f"""(SELECT reach, extent, segment, a, b, say,
            {summed("2 * size * share")} AS magnitude, {summed("share")} AS exposure
        FROM contests GROUP BY if(say < 1, voter, -1), say, is_a, reach, extent, segment, a, b
    ) AS sides"""
    cut = {s: f"if(say < 1, {rounded(f'say * {s}')}, {s})" for s in ("magnitude", "exposure")}
    _count(tally, cut, sides, "a, b")
    swing = "2 * surprise * sqrt(share * (1 - share))"
    margins = f"""(SELECT reach, extent, segment, a, b,
            say * {summed("2 * surprise * share", "if(is_a, 1, -1)")} AS margin,
            say * {summed(swing, "if(is_a, 1, 0)")} AS swing_a,
            say * {summed(swing, "if(is_a, 0, 1)")} AS swing_b
        FROM contests WHERE surprise <> 0 GROUP BY voter, say, reach, extent, segment, a, b
    ) AS duels"""
    terms = {
        "spread": " + ".join(rounded(f"swing_{side} * swing_{side} / {FINE}") for side in "ab"),
        "total": rounded("margin"),
        "squares": rounded(f"margin * margin / {FINE}"),
    }
    _count(tally, terms, margins, "a, b")


def _count(
    tally: BulkTally,
    terms: Mapping[str, str],
    rows: str,
    subject: str = "ranker, ''",
    only_whole: Sequence[str] = (),
) -> None:
    """Adds each statistic's term over `rows`, as far as their `reach` and `extent` go."""
    sums = ", ".join(f"sum({term})" for term in terms.values())
    for reach, extent, segment, a, b, *amounts in tally.db.rows(
        f"SELECT reach, extent, segment, {subject}, {sums} FROM {rows} GROUP BY ALL"
    ):
        for bit, totals in ((_SO_FAR, tally.so_far), (_CLOSED, tally.closed)):
            for statistic, amount in zip(terms, amounts, strict=True) if reach & bit else ():
                if extent & _WHOLE:
                    totals.counts[statistic, a, b, "", ""] += amount
                if extent & _PART and statistic not in only_whole:
                    totals.counts[statistic, a, b, PLAYER, segment] += amount


def _double(number: float) -> str:
    return f"CAST('{number!r}' AS DOUBLE)"
