"""Reads User Behavior Insights queries and events into the relations of the flat form."""

import re

from interleave.errors import InputError
from interleave.offline.database import Database
from interleave.offline.readers.identity import (
    NO_USER,
    is_stand_in,
    refuse_if_most,
    refuse_shared_ids,
)
from interleave.offline.readers.logs import ORPHAN
from interleave.offline.readers.sources import LogInput
from interleave.offline.readers.times import instant
from interleave.offline.readers.ubi_pages import open_pages

_FIELDS = (
    *("query_id", "action_name", "timestamp", "client_id", "user_id", "user_query", "application"),
    *("query_response_hit_ids", "query_response_object_ids", "event_attributes"),
)
_BULK = ("index", "create")  # the lines between the records of a bulk request


def load_ubi(source: LogInput, team_field: str | None) -> set[str]:
    """Opens `results` and `clicks`, as `load_flat` does. A query's segment is its application."""
    db = source.db
    _load_records(source, team_field)
    db.view("ubi_asked", "SELECT *, query_id AS id FROM ubi WHERE action IS NULL")
    refuse_if_most(
        db, "(SELECT id FROM ubi_asked WHERE query IS NOT NULL) AS asked", "id", "queries"
    )
    _open_searches(db)
    _sort_out(source)
    db.view("ubi_events", "SELECT * FROM ubi_sorted WHERE fault IS NULL AND action IS NOT NULL")
    db.view(
        "clicks",
        """SELECT search AS id, if(action = 'item_click', 'click', action) AS goal, doc,
        micros AS moment, seq AS turn FROM ubi_events WHERE action <> 'impression'""",
    )
    _open_users(source)
    open_pages(db, source.skips)
    if team_field is not None and not db.has_rows("results WHERE ranker IS NOT NULL"):
        raise InputError(f"no result in the log has a team in the field {team_field!r}")
    return {"clicks", "user", "query", "segment", "time"}


def _load_records(source: LogInput, team_field: str | None) -> None:
    """Opens `ubi`. A record that was exported as a search hit has its fields under `_source`."""
    db = source.db
    top, team = _team_column(source, team_field)
    names = list(dict.fromkeys([*_FIELDS, *top]))
    fields = ", ".join(
        f"coalesce({column}, get_json_object(_source, '$.{name}')) AS {column}"
        for name, column in zip(names, map(db.quoted, names), strict=True)
    )
    search, user, client = (
        f"if({is_stand_in(db, name)}, NULL, {name})"
        for name in ("query_id", "user_id", "client_id")
    )
    # Before version 1.3, an ordinal is an object.
    ordinal = ", ".join(
        f"try_cast(get_json_object(event_attributes, '$.position.{path}') AS INT)"
        for path in ("ordinal", "ordinal.index")
    )
    source.load_records(
        "ubi",
        list(dict.fromkeys([*names, *_BULK, "_source"])),
        f"""SELECT {search} AS search, query_id, {team} AS team,
            nullif(lower(trim(action_name)), '') AS action,
            {instant("timestamp")} AS micros, timestamp AS time, user_query AS query, application,
            {user} AS account, {client} AS client,
            coalesce(nullif(user_id, ''), nullif(client_id, '')) AS given_user,
            from_json(coalesce(query_response_hit_ids, query_response_object_ids),
                'array<string>') AS hits,
            nullif(get_json_object(event_attributes, '$.object.object_id'), '') AS doc,
            coalesce({ordinal}) AS ordinal
        FROM (SELECT {fields} FROM records
            WHERE coalesce({", ".join(map(db.quoted, _BULK))}) IS NULL) AS record""",
    )


def _open_searches(db: Database) -> None:
    """Opens `ubi_queries`, the query records that tell of a page, and `ubi_searches`.

    A further record under one id counts if it has the same query and other hits. Without any
    record, a search is known from its impressions or, if the log has neither, from any event.
    """
    db.view(
        "ubi_usable",
        "SELECT * FROM ubi WHERE search IS NOT NULL AND (micros IS NOT NULL OR time IS NULL)",
    )
    order = "ORDER BY coalesce(size(hits), 0) <= 0, micros NULLS LAST, seq"
    db.table(
        "ubi_queries",
        f"""SELECT * FROM (
            SELECT *, row_number() OVER (PARTITION BY search {order}) AS nth,
                first_value(query) OVER (PARTITION BY search {order}) AS first_query,
                row_number() OVER (PARTITION BY search, hits {order}) AS copy
            FROM ubi_usable WHERE action IS NULL) AS ranked
        WHERE nth = 1 OR (size(hits) > 0 AND copy = 1 AND coalesce(query = first_query, true))""",
    )
    tells_pages = db.has_rows("ubi_usable WHERE coalesce(action, 'impression') = 'impression'")
    db.table(
        "ubi_searches",
        f"""SELECT search, coalesce(account, client) AS who, query, time, application, seq
        FROM ubi_queries WHERE nth = 1
        UNION ALL
        SELECT search, NULL, min(query), min_by(time, micros), min(application), min(seq)
        FROM ubi_usable ANTI JOIN ubi_queries USING (search)
        WHERE doc IS NOT NULL AND {"action = 'impression'" if tells_pages else "true"}
        GROUP BY search""",
    )


def _sort_out(source: LogInput) -> None:
    """Opens `ubi_sorted`: each record, with the fault for which it is skipped."""
    db = source.db
    db.view(
        "ubi_sorted",
        f"""SELECT ubi.*, CASE WHEN coalesce(search, action, ubi.query) IS NULL THEN 'broken'
            WHEN search IS NULL THEN 'the record has no query_id'
            WHEN ubi.micros IS NULL AND ubi.time IS NOT NULL THEN 'the time cannot be read'
            WHEN action IS NULL THEN if(nth IS NULL, 'another query has the same query_id', NULL)
            WHEN head IS NULL AND (doc IS NULL OR action = 'impression') THEN {db.text(ORPHAN)}
            WHEN doc IS NULL THEN 'the event names no result' END AS fault
        FROM ubi LEFT JOIN (SELECT search, seq AS head FROM ubi_searches) AS heads USING (search)
        LEFT JOIN (SELECT seq, nth FROM ubi_queries) AS kept USING (seq)""",
    )
    source.count_faults("ubi_sorted", "concat_ws(' ', coalesce(action, 'query'), query_id, time)")


def _open_users(source: LogInput) -> None:
    """Opens `ubi_users`: the users of the queries that name none, as their events tell them."""
    db = source.db
    db.table("ubi_repeated", "SELECT search FROM ubi_asked GROUP BY search HAVING count(*) > 1")
    db.view(
        "ubi_unnamed",
        """SELECT search AS id, account, client FROM ubi
        SEMI JOIN (SELECT search FROM ubi_searches WHERE who IS NULL) AS unnamed USING (search)""",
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
    nobodies = "ubi WHERE coalesce(account, client) IS NULL AND given_user IS NOT NULL"
    source.skips.count(db, NO_USER, nobodies, "given_user")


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
