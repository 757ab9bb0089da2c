"""Reads User Behavior Insights queries and events into the relations of the flat form."""

import re

from interleave.errors import InputError
from interleave.offline.readers.files import count_broken_lines
from interleave.offline.readers.identity import (
    NO_USER,
    is_stand_in,
    refuse_if_most,
    refuse_shared_ids,
)
from interleave.offline.readers.logs import ORPHAN
from interleave.offline.readers.sources import LogInput
from interleave.offline.readers.times import instant

_FIELDS = (
    *("query_id", "action_name", "timestamp", "client_id", "user_id", "user_query", "application"),
    *("query_response_hit_ids", "query_response_object_ids", "event_attributes"),
    *("index", "create"),  # the lines between the records of a bulk request
)
_PAST_THE_HITS = 1000  # results known only from impressions follow the query's own list


def load_ubi(source: LogInput, team_field: str | None) -> set[str]:
    """Opens `results` and `clicks`, as `load_flat` does. A query's segment is its application."""
    db = source.db
    top, team = _team_column(source, team_field)
    search, user, client = (
        f"if({is_stand_in(db, name)}, NULL, {name})"
        for name in ("query_id", "user_id", "client_id")
    )
    source.load_records(
        "ubi",
        list(dict.fromkeys([*_FIELDS, *top])),
        f"""SELECT {search} AS search, query_id, lower(action_name) AS action, {team} AS team,
            {instant("timestamp")} AS micros, timestamp AS time, user_query AS query, application,
            {user} AS account, {client} AS client,
            coalesce(nullif(user_id, ''), nullif(client_id, '')) AS given_user,
            from_json(coalesce(query_response_hit_ids, query_response_object_ids),
                'array<string>') AS hits,
            nullif(get_json_object(event_attributes, '$.object.object_id'), '') AS doc,
            try_cast(get_json_object(event_attributes, '$.position.ordinal') AS INT) AS ordinal
        FROM records WHERE coalesce({db.quoted("index")}, {db.quoted("create")}) IS NULL""",
    )
    db.view("ubi_asked", "SELECT *, query_id AS id FROM ubi WHERE action IS NULL")
    refuse_if_most(
        db, "(SELECT id FROM ubi_asked WHERE query IS NOT NULL) AS asked", "id", "queries"
    )
    db.table(
        "ubi_queries",
        """SELECT *, coalesce(account, client) AS who
        FROM (SELECT *, row_number() OVER (PARTITION BY search
            ORDER BY coalesce(size(hits), 0) <= 0, micros NULLS LAST, seq) AS nth
        FROM ubi WHERE action IS NULL AND search IS NOT NULL
            AND (micros IS NOT NULL OR time IS NULL)) AS ranked WHERE nth = 1""",
    )
    db.view(
        "ubi_sorted",
        f"""SELECT ubi.*, CASE WHEN coalesce(search, action, ubi.query) IS NULL THEN 'broken'
            WHEN search IS NULL THEN 'the record has no query_id'
            WHEN ubi.micros IS NULL AND ubi.time IS NOT NULL THEN 'the time cannot be read'
            WHEN action IS NULL THEN if(ubi.seq = head, NULL, 'another query has the same query_id')
            WHEN head IS NULL AND (doc IS NULL OR action = 'impression') THEN {db.text(ORPHAN)}
            WHEN doc IS NULL THEN 'the event names no result' END AS fault
        FROM ubi LEFT JOIN (SELECT search, seq AS head FROM ubi_queries) AS heads USING (search)""",
    )
    for fault, count, example in db.rows(
        """SELECT fault, count(*), min(concat_ws(' ', coalesce(action, 'query'), query_id, time))
        FROM ubi_sorted WHERE fault IS NOT NULL GROUP BY fault"""
    ):
        if fault == "broken":
            count_broken_lines(source.files, count, source.skips)
        else:
            source.skips.add(fault, count, example)
    db.view("ubi_events", "SELECT * FROM ubi_sorted WHERE fault IS NULL AND action IS NOT NULL")
    db.view(
        "clicks",
        """SELECT search AS id, if(action = 'item_click', 'click', action) AS goal, doc,
        micros AS moment, seq AS turn FROM ubi_events WHERE action <> 'impression'""",
    )
    _open_users(source)
    _open_results(source)
    if team_field is not None and not db.has_rows("results WHERE ranker IS NOT NULL"):
        raise InputError(f"no result in the log has a team in the field {team_field!r}")
    return {"clicks", "user", "query", "segment", "time"}


def _open_users(source: LogInput) -> None:
    """Opens `ubi_users`: the users of the queries that name none, as their events tell them."""
    db = source.db
    db.table("ubi_repeated", "SELECT search FROM ubi_asked GROUP BY search HAVING count(*) > 1")
    db.view(
        "ubi_unnamed",
        """SELECT search AS id, account, client FROM ubi
        SEMI JOIN (SELECT search FROM ubi_queries WHERE who IS NULL) AS unnamed USING (search)""",
    )
    users = {"users": "account", "clients": "if(account IS NULL, client, NULL)"}
    repeated = "ubi_asked SEMI JOIN ubi_repeated USING (search)"
    refuse_shared_ids(db, repeated, users)
    refuse_shared_ids(db, "ubi_unnamed", users)
    db.table(
        "ubi_users",
        """SELECT id AS search, coalesce(min(account), min(client)) AS acting
        FROM ubi_unnamed GROUP BY id""",
    )
    [(count, example)] = db.rows(
        """SELECT count(*), min(given_user) FROM ubi
        WHERE coalesce(account, client) IS NULL AND given_user IS NOT NULL"""
    )
    source.skips.add(NO_USER, count, example)


def _open_results(source: LogInput) -> None:
    """A page is its query's hits, then the other results that events tell of.

    A team known only from a click earns credit, but says nothing of the page's balance.
    """
    source.db.numbered(
        "ubi_results",
        f"""SELECT search, doc, position, who, query,
            if(is_disputed, NULL, coalesce(listed_team, acted_team)) AS ranker,
            listed_team IS NOT NULL AS listed, time, application, is_disputed
        FROM (SELECT search, coalesce(who, acting) AS who, query, time, application, seq AS head
            FROM ubi_queries LEFT JOIN ubi_users USING (search)) AS heads
        LEFT JOIN (
            SELECT search, doc, min(place) AS position,
                min(if(listed, team, NULL)) AS listed_team, min(team) AS acted_team,
                if(count(if(listed, team, NULL)) > 0,
                    min(if(listed, team, NULL)) <> max(if(listed, team, NULL)),
                    min(team) <> max(team)) AS is_disputed
            FROM (
                SELECT search, try_element_at(hits, place) AS doc, place, true AS listed,
                    try_element_at(from_json(team, 'array<string>'), place) AS team
                FROM (SELECT search, hits, team, explode(sequence(1, size(hits))) AS place
                    FROM ubi_queries WHERE size(hits) > 0) AS hit
                UNION ALL
                SELECT search, doc,
                    if(action = 'impression', {_PAST_THE_HITS} + coalesce(ordinal, 0), NULL),
                    action = 'impression', team
                FROM ubi_events WHERE action = 'impression' OR team IS NOT NULL
            ) AS mention GROUP BY ALL
        ) AS result USING (search) ORDER BY head, position, doc""",
    )
    [(count, example)] = source.db.rows(
        "SELECT count(*), min(doc || ' in search ' || search) FROM ubi_results WHERE is_disputed"
    )
    source.skips.add(
        "the result has two teams under one query_id, and counts for neither", count, example
    )
    source.db.view(
        "results",
        """SELECT search, doc, ranker, false AS clicked, position, who, query, time, seq, listed,
        application AS segment, CAST(NULL AS STRING) AS rankers FROM ubi_results""",
    )


def _team_column(source: LogInput, team_field: str | None) -> tuple[list[str], str]:
    """The top-level field that holds the team, and SQL for the team."""
    if team_field is None:
        return [], "CAST(NULL AS STRING)"
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", team_field):
        raise InputError("--team-field is a dotted path, such as event_attributes.object.ranker")
    top, _, path = team_field.partition(".")
    column = source.db.quoted(top)
    value = f"get_json_object({column}, '$.{path}')" if path else column
    return [top], f"nullif({value}, '')"
