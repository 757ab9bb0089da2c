"""Loads our own JSON Lines log into one narrow table.

What few lines differ in is joined into one text, the line's `kind`, and read once in Python.
Lists stay JSON text until a click needs them. Both make the table several times cheaper.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from interleave.errors import InputError
from interleave.evidence.events import (
    LOG_VERSION,
    MAX_RESULTS,
    Clock,
    Control,
    Decision,
    Event,
    Search,
    Setup,
)
from interleave.evidence.log_1 import with_full_rules
from interleave.evidence.registry import FEEDBACK, kind_of
from interleave.offline.database import Database, SqlRow
from interleave.offline.readers.files import count_broken_lines
from interleave.offline.readers.identity import NO_USER, is_stand_in, refuse_if_most
from interleave.offline.readers.logs import MAX_SETUPS
from interleave.offline.readers.sources import LogInput
from interleave.offline.readers.times import instant, to_time
from interleave.validation import convert

MARK = "\x1f"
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

# Another system's lines often have only the first two, and their kind then ends there.
_KIND = (
    *("type", "rankers", "run", "version", "rules", "fingerprints", "degraded", "short"),
    *("action", "score", "method", "arm", "differs", "tunes", "experiment"),
)
# Scores are few, so they are part of a line's kind. Any other content of feedback is its `detail`.
_VALUES = sorted({event.content for event in FEEDBACK.values()} - {"", "score"})
_STEERING = (
    *("control", "status", "winners", "suspended", "guardrails", "policy", "rankers_per_page"),
    *("ranker", "share", "tune", "fingerprint", "knobs", "traffic", "configured", "on_verdict"),
    *("reason", "test"),
)
_FIELDS = (
    *(key for key in dict.fromkeys((*_KIND, *DETAILS)) if key != "tunes"),
    *("id", "search", "time", "user", "query", "segment", "docs", "teams", "weights", "doc"),
    *_VALUES,
)
_EXPORT_FIELDS = ("happened", "anonymous", *_STEERING)  # only steering and person lines have them
_GOALS = {"search": "", "page": "", **{tag: f":{tag}" for tag in FEEDBACK}, "shown": ""}
_CONTROLS = (
    *("confirm", "exclude", "freeze", "pause", "promote", "restart", "resume", "traffic", "trim"),
)
_FAULTS = {
    "id": "the line lacks its search's id",
    "time": "the time cannot be read",
    "doc": "the click names no doc",
    "value": "the reward's value is no number",
    "docs": "the line has no list of docs",
    "weights": "the weights are not one number for each doc",
    "long": f"the page has over {MAX_RESULTS:,} docs",
}


class _UnusableError(Exception):
    """Why the lines of one kind are skipped."""


class Kind(NamedTuple):
    text: str
    type: str
    experiment: str
    run: int
    goal: str  # "" unless the line is feedback
    score: str | None
    setup: Search | None
    differs: bool = False  # of a page in an A/B test
    tunes: bool = False  # whether it is a search with a trial


def load_lines(source: LogInput, interleaved: bool = True) -> list[Kind]:
    """Opens the relation `lines`, and gives the kinds of the lines that can be used.

    A line's `docs` is its list, or its one doc. `detail` is a reward's value, or a page's
    `DETAILS`, or a conversion's value, own time and id. An identity's `docs` is its visitor.
    """
    db = source.db
    # Looking for a field costs as much where no line has it, and an export's take a third of all.
    is_export = not {"version", *_EXPORT_FIELDS}.isdisjoint(source.header())
    survey = _load(source, is_export)
    if not is_export and any(fault in ("steering", "person") for _, fault, *_ in survey):
        survey = _load(source, is_export=True)
    if len(survey) > MAX_SETUPS:
        raise InputError(f"the log has over {MAX_SETUPS:,} sets of rankers, actions and scores")
    if any(fault == "id" for _, fault, *_ in survey):
        searches = "(SELECT id FROM lines WHERE NOT ours) AS foreign_searches"
        refuse_if_most(db, searches, "id", "searches")
    stand_ins = "SELECT count(*), min(stand_in) FROM lines WHERE stand_in IS NOT NULL"
    source.skips.add(NO_USER, *db.rows(stand_ins)[0])
    kinds, broken = [], 0
    refused: dict[str, tuple[int, int]] = {}
    for text, fault, count, first in sorted(survey, key=lambda row: row[3]):
        if fault in ("broken", "steering", "person"):
            broken += count * (fault == "broken")
            continue
        try:
            kind = _read_kind(text, interleaved)
            if fault:
                raise _UnusableError(_FAULTS[fault])
            kinds.append(kind)
        except _UnusableError as error:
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
        if(coalesce({", ".join(_KIND[2:])}) IS NULL, {_joined(_KIND[:2])}, {_joined(_KIND)})
            AS kind,
        key AS id, micros, NOT is_foreign AS ours,
        if(is_nobody, NULL, nullif({user}, '')) AS who,
        if(is_nobody, nullif({user}, ''), NULL) AS stand_in,
        query, segment, coalesce(docs, doc, anonymous) AS docs, length, teams, weights,
        CASE WHEN type = 'conversion' THEN {_joined(["value", "happened", "id"])}
            WHEN micros IS NULL AND time > '' THEN time
            WHEN {steers} THEN {_joined(_STEERING)}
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


def read_steering(source: LogInput, experiment: str) -> Iterator[Event]:
    """The experiment's setups, decisions, clocks and controls, as far as they bear on a report."""
    for text, detail, micros in source.db.rows(
        """SELECT kind, detail, micros FROM lines WHERE fault = 'steering'
        ORDER BY micros NULLS LAST, seq"""
    ):
        given = _parts(_KIND, text)
        given |= _parts(_STEERING, detail)
        event: Any = {"setup": Setup, "decision": Decision, "clock": Clock}.get(given["type"])
        if given["type"] == "control" and given["action"] in _CONTROLS:
            event = Control
        if event is None or given["experiment"] != experiment:
            continue
        fields: dict[str, Any] = {"time": to_time(micros), **given}
        try:
            for key in ("rules", "fingerprints", "winners"):
                fields[key] = _plain(json.loads(given.get(key) or "null"))
            for key, absent in (("suspended", "[]"), ("guardrails", "{}")):
                fields[key] = _plain(json.loads(given.get(key) or absent))
            fields |= {"run": _whole(given, "run", 1), "version": _whole(given, "version", 0)}
            fields |= {key: _whole(given, key, 0) or None for key in ("rankers_per_page", "test")}
            fields |= {key: given.get(key) or None for key in ("ranker", "fingerprint")}
            fields |= {key: json.loads(given.get(key) or "null") for key in ("tune", "knobs")}
            for key in ("share", "traffic", "configured"):
                fields[key] = float(given[key]) if given.get(key) else None
            fields["on_verdict"] = given.get("on_verdict") or "hold"
            own = {key: fields[key] for key in event.__struct_fields__ if key in fields}
            yield convert(own, event)
        except (ValueError, _UnusableError) as error:
            source.skips.add(f"the {given['type']} is malformed", 1, str(error))


def excluded_users(db: Database, lines: str, experiment: str) -> str:
    """SQL for the `who` of each of the experiment's exclusions."""
    return f"""SELECT who FROM {lines} WHERE fault = 'steering'
        AND {of_kind("action")} = 'exclude' AND {of_kind("experiment")} = {db.text(experiment)}"""


def of_kind(key: str) -> str:
    """SQL for one part of a line's kind."""
    return f"split_part(kind, chr(31), {_KIND.index(key) + 1})"


def _joined(columns: Sequence[str]) -> str:
    return "concat_ws(chr(31), " + ", ".join(f"coalesce({name}, '')" for name in columns) + ")"


def _parts(keys: Sequence[str], joined: str) -> dict[str, str]:
    return dict(zip_longest(keys, joined.split(MARK, len(keys) - 1), fillvalue=""))


def _read_kind(text: str, interleaved: bool) -> Kind:
    given = _parts(_KIND, text)
    if (version := _whole(given, "version", 0)) > LOG_VERSION:
        raise InputError(
            f"the log has format version {version}, and this program reads up to {LOG_VERSION}; "
            "upgrade interleave"
        )
    action = given["action"] or "click"
    goal = action if given["type"] == "click" else _GOALS.get(given["type"])
    if goal is None:
        raise _UnusableError(f"the type is not one of {', '.join(_GOALS)}")
    if action.startswith(":"):
        raise _UnusableError("the action starts with a colon")
    run = _whole(given, "run", 1)
    setup = _read_setup(given, run, version) if interleaved and given["type"] == "search" else None
    differs = given["differs"] in ("true", "1", "1.0")  # a data frame with gaps makes it a number
    if setup:
        setup.differs = differs
    named = given["type"], given["experiment"], run, goal, given["score"] or None
    return Kind(text, *named, setup, differs, bool(given["tunes"]))


def _whole(given: dict[str, str], key: str, default: int) -> int:
    text = given[key].removesuffix(".0") or str(default)
    if not (text.isdecimal() and len(text) < 10):
        raise _UnusableError(f"the {key} is no whole number")
    return int(text)


def _read_setup(given: dict[str, str], run: int, version: int) -> Search:
    fields: dict[str, Any] = {"id": "", "docs": [], "teams": [], "run": run, "version": version}
    fields["method"] = given["method"]
    for key in ("rankers", "rules", "fingerprints", "degraded", "short", "arm"):
        if given[key]:
            try:
                fields[key] = _plain(json.loads(given[key]))
            except (ValueError, RecursionError):
                fields[key] = given[key]
    try:
        is_old = version == 1 and isinstance(fields.get("rules", {}), dict)
        setup = convert(with_full_rules(fields) if is_old else fields, Search)
        kind_of(setup.rules.feedback)
    except InputError as error:
        raise _UnusableError(f"the search is malformed ({error})") from None
    if not setup.degraded and not 0 < len(set(setup.rankers) - {""}) == len(setup.rankers):
        raise _UnusableError("the search's rankers are missing or repeated")
    return setup


def _plain(value: object) -> object:
    """Rankers may be numbered, and a data frame fills the keys that a row lacks with nulls."""
    if isinstance(value, dict):
        return {key: part for key, part in value.items() if part is not None}
    if isinstance(value, list):
        return [str(part) if isinstance(part, int) else part for part in value]
    return value
