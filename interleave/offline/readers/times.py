"""Times as logs spell them, turned into microseconds since 1970. Without a zone they are UTC."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from interleave.errors import InputError, unknown
from interleave.offline.database import Database
from interleave.statistics.calendar import DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = 25_569  # the serial number of 1 January 1970
_MAX_DAYS = 100_000

_PLAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERS = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}


def instant(text: str) -> str:
    """SQL for an ISO time, a Unix time in any usual unit, or a spreadsheet's serial day."""
    number = f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
    # From 1979 on, so that 202701311200 is not taken for milliseconds.
    units = " ".join(
        f"WHEN {number} BETWEEN 3e{8 + digits} AND 7e{9 + digits} THEN {number} * 1e{6 - digits}"
        for digits in (0, 3, 6, 9)
    )
    return f"""CASE WHEN instr({text}, '-') = 5 THEN unix_micros(try_cast({text} AS TIMESTAMP_LTZ))
        ELSE CAST(round(CASE {units} WHEN {number} BETWEEN 2e4 AND 8e4
            THEN round(({number} - {_SPREADSHEET_EPOCH}) * 864e5) * 1e3 END) AS BIGINT) END"""


def timed_table(db: Database, name: str, columns: str, source: str, dates: str | None) -> None:
    """Keeps `columns` of `source`, and its `time` as `micros`, however that is spelled."""
    if dates is not None and dates not in _ORDERS:
        raise unknown("order of dates", dates, _ORDERS)
    db.view(f"{name}_given", f"SELECT * FROM {source}")
    kind = db.columns(f"{name}_given")["time"]
    if kind.startswith(("timestamp", "date")):
        typed = f"unix_micros({'time' if kind == 'timestamp' else 'CAST(time AS TIMESTAMP_LTZ)'})"
        db.table(name, f"SELECT {columns}, {typed} AS micros FROM {name}_given")
        return
    first = f"{name}_first"
    db.table(
        first,
        f"""SELECT {columns}, micros,
            if(micros IS NULL, if({db.is_blank("time")}, NULL, time), NULL) AS time
        FROM (SELECT *, {instant("time")} AS micros FROM {name}_given) AS given""",
    )
    if not db.has_rows(f"{first} WHERE time > ''"):
        db.view(name, f"SELECT {columns}, micros FROM {first}")
        return
    parts = "time, '^(.*?)[ ,T]*([0-9]{1,2}:.*?)? *([AaPp][Mm])?$'"
    day, clock, half = (f"regexp_extract({parts}, {group})" for group in (1, 2, 3))
    spellings = db.rows(f"SELECT DISTINCT {day} FROM {first} WHERE time > '' LIMIT {_MAX_DAYS}")
    days = _read_days(sorted(row[0] for row in spellings), dates)
    db.constants("days", "spelling STRING, iso STRING", list(days.items()))
    hours = f"""CASE WHEN {half} = '' THEN 0
        ELSE if(upper({half}) = 'PM', 12, 0) - if({clock} LIKE '12:%', 12, 0) END"""
    iso_clock = f"replace(replace(replace({clock}, ',', '.'), ' +', '+'), ' -', '-')"
    respelled = f"""unix_micros(try_cast(trim(iso || ' ' || {iso_clock}) AS TIMESTAMP_LTZ))
        + CAST({hours} AS BIGINT) * {DAY // 24}"""
    db.table(
        name,
        f"""SELECT {columns}, coalesce(micros, {respelled}) AS micros, time AS spelled
        FROM {first} LEFT JOIN days ON spelling = {day}""",
    )
    for (bad,) in db.rows(
        f"SELECT spelled FROM {name} WHERE micros IS NULL AND spelled > '' LIMIT 1"
    ):
        raise _unreadable(bad)


def to_micros(moment: str | date, flag: str) -> int:
    try:
        time = datetime.fromisoformat(str(moment))
    except ValueError:
        raise InputError(f"{flag} must be like 2027-01-31 or 2027-01-31T09:00Z: {moment}") from None
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def to_time(micros: int | None) -> datetime | None:
    try:
        return None if micros is None else _EPOCH + timedelta(microseconds=micros)
    except OverflowError:
        raise InputError("a search's time is not within the years 1 to 9999") from None


def _read_days(spellings: Sequence[str], dates: str | None) -> dict[str, str | None]:
    """One order of day and month must fit the whole column. Dots always mean day first."""
    if dates is None and all("." in spelling for spelling in spellings):
        dates = "day-first"
    readings = [
        {spelling: _read_day(spelling, _PLAIN + _ORDERS[order]) for spelling in spellings}
        for order in ([dates] if dates else _ORDERS)
    ]
    whole = [reading for reading in readings if all(reading.values())]
    if not whole:
        best = max(readings, key=lambda reading: sum(map(bool, reading.values())))
        raise _unreadable(next(spelling for spelling in spellings if not best[spelling]))
    for spelling in spellings:
        if whole[0][spelling] != whole[-1][spelling]:
            raise InputError(
                f"the date {spelling!r} may be {whole[0][spelling]} or {whole[-1][spelling]}; "
                "say which with --dates day-first or --dates month-first"
            )
    return whole[0]


def _read_day(spelling: str, formats: Sequence[str]) -> str | None:
    words = " ".join(re.findall(r"[^\W_]+", spelling))
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(words, form).date().isoformat()
    return None


def _unreadable(time: str) -> InputError:
    return InputError(f"cannot read the time {time[:60]!r}; write it like 2027-01-31T09:00:00Z")
