"""Works out each UBI search's page from its impressions, its queries' hits and its feedback."""

from interleave.offline.database import Database
from interleave.offline.readers.skips import Skips


def open_pages(db: Database, skips: Skips) -> None:
    """Opens `results`. A page is its impressions if it has any, and otherwise its queries' hits.

    Where each ranker was asked apart, the hits are a ranker's own list, which nobody saw.
    A team known only from a click earns credit, but says nothing of the page's balance.
    """
    _open_mentions(db)
    # Ordinals may start again on each page, so the second result at one is on the second page.
    db.view(
        "ubi_mentioned",
        """SELECT *, max(impression) OVER (PARTITION BY search) IS NULL AS by_hits,
            if(impression IS NULL, NULL, row_number() OVER (
                PARTITION BY search, ordinal ORDER BY micros NULLS LAST, impression NULLS LAST
            )) AS page
        FROM (
            SELECT search, doc, min(hit) AS hit, min(impression) AS impression,
                min(ordinal) AS ordinal, min(micros) AS micros, count_if(NOT listed) > 0 AS acted,
                min(if(listed, team, NULL)) AS listed_team, min(team) AS any_team,
                if(count(if(listed, team, NULL)) > 0,
                    min(if(listed, team, NULL)) <> max(if(listed, team, NULL)),
                    min(team) <> max(team)) AS is_disputed
            FROM ubi_mentions GROUP BY search, doc) AS result""",
    )
    is_shown = "(impression IS NOT NULL OR (by_hits AND hit IS NOT NULL))"
    db.numbered(
        "ubi_results",
        f"""SELECT search, doc, position, who, query, ranker, time, application, is_disputed,
            coalesce(listed, false) AS listed
        FROM (SELECT search, coalesce(who, acting) AS who, query, time, application, seq AS head
            FROM ubi_searches LEFT JOIN ubi_users USING (search)) AS heads
        LEFT JOIN (
            SELECT search, doc, is_disputed, {is_shown} AND listed_team IS NOT NULL AS listed,
                if(is_disputed, NULL, coalesce(listed_team, any_team)) AS ranker,
                row_number() OVER (PARTITION BY search
                    ORDER BY page NULLS LAST, ordinal NULLS LAST, hit NULLS LAST, doc) AS position
            FROM ubi_mentioned
            WHERE {is_shown} OR (acted AND (hit IS NOT NULL OR any_team IS NOT NULL))
        ) AS result USING (search) ORDER BY head, position""",
    )
    reason = "the result has two teams under one query_id, and counts for neither"
    skips.count(db, reason, "ubi_results WHERE is_disputed", "doc || ' in search ' || search")
    db.view(
        "results",
        """SELECT search, doc, ranker, false AS clicked, position, who, query, time, seq, listed,
        application AS segment, CAST(NULL AS STRING) AS rankers FROM ubi_results""",
    )


def _open_mentions(db: Database) -> None:
    """`hit` and `impression` each give an order, and are null for any other mention."""
    db.view(
        "ubi_mentions",
        """SELECT search, try_element_at(hits, place) AS doc, true AS listed,
            try_element_at(from_json(team, 'array<string>'), place) AS team,
            CAST(nth AS BIGINT) * 1000000 + place AS hit,
            NULL AS impression, NULL AS ordinal, NULL AS micros
        FROM (SELECT search, hits, team, nth, explode(sequence(1, size(hits))) AS place
            FROM ubi_queries WHERE size(hits) > 0) AS hit
        UNION ALL
        SELECT search, doc, true, team, NULL, seq, ordinal, micros
        FROM ubi_events WHERE action = 'impression'
        UNION ALL
        SELECT search, doc, false, team, NULL, NULL, NULL, NULL
        FROM ubi_events WHERE action <> 'impression'""",
    )
