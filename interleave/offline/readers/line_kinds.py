"""What the lines of our own log have in common, read once for all the lines that share it."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from interleave.errors import InputError
from interleave.evidence.events import LOG_VERSION, Clock, Control, Decision, Event, Search, Setup
from interleave.evidence.log_1 import with_full_rules
from interleave.evidence.registry import FEEDBACK, kind_of
from interleave.offline.database import Database
from interleave.offline.readers.sources import LogInput
from interleave.offline.readers.times import to_time
from interleave.validation import convert

MARK = "\x1f"  # between the fields of a joined text
# Another system's lines often have only the first two, and their kind then ends there.
KIND_FIELDS = (
    *("type", "rankers", "run", "version", "rules", "fingerprints", "degraded", "short"),
    *("action", "score", "method", "arm", "differs", "tunes", "experiment"),
)
STEERING_FIELDS = (
    *("control", "status", "winners", "suspended", "guardrails", "policy", "rankers_per_page"),
    *("ranker", "share", "tune", "fingerprint", "knobs", "traffic", "configured", "on_verdict"),
    *("reason", "test"),
)
_GOALS = {"search": "", "page": "", **{tag: f":{tag}" for tag in FEEDBACK}, "shown": ""}
_CONTROLS = (
    *("confirm", "exclude", "freeze", "pause", "promote", "restart", "resume", "traffic", "trim"),
)


class UnusableError(Exception):
    """Why the lines of one kind are skipped."""


class LineKind(NamedTuple):
    text: str
    type: str
    experiment: str
    run: int
    goal: str  # "" unless the line is feedback
    score: str | None
    setup: Search | None
    differs: bool = False  # of a page in an A/B test
    tunes: bool = False  # whether it is a search with a trial


def read_steering(source: LogInput, experiment: str) -> Iterator[Event]:
    """The experiment's setups, decisions, clocks and controls, as far as they bear on a report."""
    for text, detail, micros in source.db.rows(
        """SELECT kind, detail, micros FROM lines WHERE fault = 'steering'
        ORDER BY micros NULLS LAST, seq"""
    ):
        given = _parts(KIND_FIELDS, text)
        given |= _parts(STEERING_FIELDS, detail)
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
        except (ValueError, UnusableError) as error:
            source.skips.add(f"the {given['type']} is malformed", 1, str(error))


def excluded_users(db: Database, lines: str, experiment: str) -> str:
    """SQL for the `who` of each of the experiment's exclusions."""
    return f"""SELECT who FROM {lines} WHERE fault = 'steering'
        AND {of_kind("action")} = 'exclude' AND {of_kind("experiment")} = {db.text(experiment)}"""


def of_kind(key: str) -> str:
    """SQL for one part of a line's kind."""
    return f"split_part(kind, chr(31), {KIND_FIELDS.index(key) + 1})"


def _parts(keys: Sequence[str], joined: str) -> dict[str, str]:
    return dict(zip_longest(keys, joined.split(MARK, len(keys) - 1), fillvalue=""))


def read_kind(text: str, interleaved: bool) -> LineKind:
    given = _parts(KIND_FIELDS, text)
    if (version := _whole(given, "version", 0)) > LOG_VERSION:
        raise InputError(
            f"the log has format version {version}, and this program reads up to {LOG_VERSION}; "
            "upgrade interleave"
        )
    action = given["action"] or "click"
    goal = action if given["type"] == "click" else _GOALS.get(given["type"])
    if goal is None:
        raise UnusableError(f"the type is not one of {', '.join(_GOALS)}")
    if action.startswith(":"):
        raise UnusableError("the action starts with a colon")
    run = _whole(given, "run", 1)
    setup = _read_setup(given, run, version) if interleaved and given["type"] == "search" else None
    differs = given["differs"] in ("true", "1", "1.0")  # a data frame with gaps makes it a number
    if setup:
        setup.differs = differs
    named = given["type"], given["experiment"], run, goal, given["score"] or None
    return LineKind(text, *named, setup, differs, bool(given["tunes"]))


def _whole(given: dict[str, str], key: str, default: int) -> int:
    text = given[key].removesuffix(".0") or str(default)
    if not (text.isdecimal() and len(text) < 10):
        raise UnusableError(f"the {key} is no whole number")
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
        raise UnusableError(f"the search is malformed ({error})") from None
    if not setup.degraded and not 0 < len(set(setup.rankers) - {""}) == len(setup.rankers):
        raise UnusableError("the search's rankers are missing or repeated")
    return setup


def _plain(value: object) -> object:
    """Rankers may be numbered, and a data frame fills the keys that a row lacks with nulls."""
    if isinstance(value, dict):
        return {key: part for key, part in value.items() if part is not None}
    if isinstance(value, list):
        return [str(part) if isinstance(part, int) else part for part in value]
    return value
