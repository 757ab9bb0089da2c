"""Loads our own JSON Lines log into one narrow table.

What few lines differ in is joined into one text, the line's `kind`, and read once in Python.
Lists stay JSON text until a click needs them. Both make the table several times cheaper.
"""

from collections.abc import Sequence

from interleave.errors import InputError
from interleave.evidence.events import (
    MAX_RESULTS,
)
from interleave.evidence.registry import FEEDBACK
from interleave.offline.database import SqlRow
from interleave.offline.readers.files import count_broken_lines
from interleave.offline.readers.identity import NO_USER, is_stand_in, refuse_if_most
from interleave.offline.readers.line_kinds import (
    KIND_FIELDS,
    MARK,
    STEERING_FIELDS,
    LineKind,
    UnusableError,
    read_kind,
)
from interleave.offline.readers.logs import MAX_SETUPS
from interleave.offline.readers.sources import LogInput
from interleave.offline.readers.times import instant

DETAILS = (
    *("chance", "chances", "baseline", "rankings", "seed", "short", "coins", "credit", "coverage"),
    *("milliseconds", "trial"),
)


def of_detail(key: str) -> str:
    """SQL for one of a page's `DETAILS`, or null."""
    return f"nullif(split_part(detail, chr(31), {DETAILS.index(key) + 1}), '')"


CHANCE, CHANCES, BASELINE, SEED = map(of_detail, ("chance", "chances", "baseline", "seed"))
RANKINGS = f"from_json({of_detail('rankings')}, 'map<string,array<string>>')"
SHORT = f"from_json({of_detail('short')}, 'array<string>')"
COINS = f"from_json({of_detail('coins')}, 'array<int>')"
CREDIT = f"from_json({of_detail('credit')}, 'array<array<int>>')"
COVERAGE = f"from_json({of_detail('coverage')}, 'array<array<int>>')"

# Scores are few, so they are part of a line's kind. Any other content of feedback is its `detail`.
_VALUES = sorted({event.content for event in FEEDBACK.values()} - {"", "score"})
_FIELDS = (
    *(key for key in dict.fromkeys((*KIND_FIELDS, *DETAILS)) if key != "tunes"),
    *("id", "search", "time", "user", "query", "segment", "docs", "teams", "weights", "doc"),
    *_VALUES,
)
# Only steering and person lines have these.
_EXPORT_FIELDS = ("happened", "anonymous", *STEERING_FIELDS)
_FAULTS = {
    "id": "the line lacks its search's id",
    "time": "the time cannot be read",
    "doc": "the click names no doc",
    "value": "the reward's value is no number",
    "docs": "the line has no list of docs",
    "weights": "the weights are not one number for each doc",
    "long": f"the page has over {MAX_RESULTS:,} docs",
}


def load_lines(source: LogInput, interleaved: bool = True) -> list[LineKind]:
    """Opens the relation `lines`, and gives the kinds of the lines that can be used.

    A line's `docs` is its list, or its one doc. `detail` is a reward's value, or a page's
    `DETAILS`, or a conversion's value, own time and id. An identity's `docs` is its visitor.
    """
    db, header = source.db, source.header()
    # Looking for a field costs as much where no line has it, and an export's take a third of all.
    is_export = not (header and {"version", *_EXPORT_FIELDS}.isdisjoint(header))
    survey = _load(source, is_export)
    if not is_export and any(fault in ("steering", "person") for _, fault, *_ in survey):
        survey = _load(source, is_export=True)
    if len(survey) > MAX_SETUPS:
        raise InputError(f"the log has over {MAX_SETUPS:,} sets of rankers, actions and scores")
    if any(fault == "id" for _, fault, *_ in survey):
        searches = "(SELECT id FROM lines WHERE NOT ours) AS foreign_searches"
        refuse_if_most(db, searches, "id", "searches")
    source.skips.count(db, NO_USER, "lines WHERE stand_in IS NOT NULL", "stand_in")
    kinds, broken = [], 0
    refused: dict[str, tuple[int, int]] = {}
    for text, fault, count, first in sorted(survey, key=lambda row: row[3]):
        if fault in ("broken", "steering", "person"):
            broken += count * (fault == "broken")
            continue
        try:
            kind = read_kind(text, interleaved)
            if fault:
                raise UnusableError(_FAULTS[fault])
            kinds.append(kind)
        except UnusableError as error:
            known, example = refused.get(str(error), (0, first))
            refused[str(error)] = known + count, example
    count_broken_lines(source.files, broken, source.skips)
    for reason, (count, first) in refused.items():
        [(text, *parts)] = db.rows(f"SELECT kind, id, detail, docs FROM lines WHERE seq = {first}")
        words = [text.partition(MARK)[0], *parts]
        source.skips.add(reason, count, " ".join(filter(None, words)).replace(MARK, " "))
    return kinds


def _load(source: LogInput, is_export: bool) -> list[SqlRow]:
    """Gives each kind and fault, with the number of its lines and the `seq` of the first."""
    db, user = source.db, source.db.quoted("user")
    lists = "if(short IS NULL AND trial IS NULL AND length > 0, NULL, rankings)"
    details = [lists if key == "rankings" else key for key in DETAILS]
    steers = "type IN ('setup', 'control', 'decision', 'clock')"
    # Our own searches count as they did live, whatever their ids.
    foreign = "type = 'search' AND coalesce(try_cast(version AS DOUBLE), 0) < 1"
    unread = "".join(f"CAST(NULL AS STRING) AS {key}, " for key in _EXPORT_FIELDS if not is_export)
    source.load_records(
        "lines",
        _FIELDS + _EXPORT_FIELDS * is_export,
        f"""SELECT CASE WHEN type IS NULL THEN 'broken'
            WHEN {steers} THEN 'steering'
            WHEN type IN ('conversion', 'identity') THEN 'person'
            WHEN key IS NULL OR is_foreign AND {is_stand_in(db, "key")} THEN 'id'
            WHEN micros IS NULL AND time > '' THEN 'time'
            WHEN type = 'click' AND doc IS NULL THEN 'doc'
            WHEN type = 'reward' AND try_cast(value AS DOUBLE) IS NULL THEN 'value'
            WHEN type IN ('search', 'page', 'shown') AND length IS NULL THEN 'docs'
            WHEN length > {MAX_RESULTS} THEN 'long'
            WHEN weights <> '[]' AND NOT (regexp_like(weights, '^.[-+0-9.eE, ]*.$')
                AND coalesce(json_array_length(weights) = length, false)) THEN 'weights'
        END AS fault,
        if(coalesce({", ".join(KIND_FIELDS[2:])}) IS NULL,
            {_joined(KIND_FIELDS[:2])}, {_joined(KIND_FIELDS)}) AS kind,
        key AS id, micros, NOT is_foreign AS ours,
        if(is_nobody, NULL, nullif({user}, '')) AS who,
        if(is_nobody, nullif({user}, ''), NULL) AS stand_in,
        query, segment, coalesce(docs, doc, anonymous) AS docs, length, teams, weights,
        CASE WHEN type = 'conversion' THEN {_joined(["value", "happened", "id"])}
            WHEN micros IS NULL AND time > '' THEN time
            WHEN {steers} THEN {_joined(STEERING_FIELDS)}
            WHEN type NOT IN ('search', 'page') THEN coalesce({", ".join(map(db.quoted, _VALUES))})
            WHEN coalesce(chance, chances, short, seed, coins, credit, coverage) IS NOT NULL
                OR milliseconds IS NOT NULL OR length = 0
            THEN {_joined(details)} END AS detail
        FROM (SELECT *, {unread} nullif(if(type = 'search', id, search), '') AS key,
            if(trial IS NULL, NULL, '1') AS tunes,
            {foreign} AS is_foreign, {foreign} AND {is_stand_in(db, user)} AS is_nobody,
            {instant("time")} AS micros, CAST(json_array_length(docs) AS INT) AS length
            FROM records) AS record""",
    )
    return db.rows(
        f"SELECT kind, fault, count(*), min(seq) FROM lines GROUP BY ALL LIMIT {MAX_SETUPS + 1}"
    )


def _joined(columns: Sequence[str]) -> str:
    return "concat_ws(chr(31), " + ", ".join(f"coalesce({name}, '')" for name in columns) + ")"
