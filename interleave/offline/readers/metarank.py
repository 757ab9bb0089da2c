"""Reads Metarank's events into the relations of the flat form. They have no teams."""

from interleave.offline.readers.sources import LogInput

_FIELDS = ("event", "id", "timestamp", "user", "fields", "items", "ranking", "type", "item")
_NAMED_VALUES = """'[{"name": "VARCHAR", "value": "VARCHAR"}]'"""


def load_metarank(source: LogInput) -> set[str]:
    """Opens `results` and `clicks` for a screening, which always runs on DuckDB."""
    db = source.db
    source.load_records(
        "metarank",
        _FIELDS,
        f"""SELECT event, nullif(if(event = 'ranking', id, ranking), '') AS search,
            timestamp AS time, nullif("user", '') AS who, lower(type) AS goal, item AS doc,
            [field.value FOR field IN try(json_transform(fields, {_NAMED_VALUES}))
                IF field.name = 'query'][1] AS query,
            try(json_extract_string(items, '$[*].id')) AS docs
        FROM records WHERE coalesce(event, '') NOT IN ('item', 'user')""",
    )
    db.view(
        "metarank_sorted",
        """SELECT *, CASE WHEN coalesce(event, '') NOT IN ('ranking', 'interaction') THEN 'broken'
            WHEN search IS NULL THEN 'the event names no ranking'
            WHEN event = 'interaction' AND (goal IS NULL OR doc IS NULL)
                THEN 'the interaction has no type or no item' END AS fault
        FROM metarank""",
    )
    source.count_faults("metarank_sorted", "concat_ws(' ', event, goal, doc, time)")
    db.view(
        "given_results",
        """SELECT search, explode(if(size(docs) > 0, docs, [NULL])) AS doc,
            explode(sequence(1, size(docs))) AS position, false AS clicked, who, query, time, seq,
            NULL::STRING AS ranker, NULL::STRING AS segment
        FROM metarank_sorted WHERE fault IS NULL AND event = 'ranking'""",
    )
    db.view("results", "FROM given_results")
    db.view(
        "clicks",
        """SELECT search AS id, goal, doc FROM metarank_sorted
        WHERE fault IS NULL AND event = 'interaction'""",
    )
    return {"clicks", "user", "query", "time", "position"}
