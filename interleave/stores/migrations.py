"""Creates a store's tables, or brings those of an earlier release up to date.

A migration is one transaction, so a kill in the middle leaves the store as it was.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from interleave.errors import InputError
from interleave.evidence.events import Control, Event, Search, Setup, user_digest
from interleave.evidence.log_1 import with_full_rules, with_repeats_joined
from interleave.evidence.registry import LogEvent
from interleave.stores.connection import Connection
from interleave.stores.log import STATE
from interleave.stores.repository import Repository
from interleave.stores.rows import REQUEST_BYTES, to_row
from interleave.stores.schema import FORMAT_VERSION, TABLES
from interleave.stores.state import State

_TABLES_1 = ("interleave_events", "interleave_records", "interleave_tallies", "interleave_queries")
_CHUNK = 5000


def migrate(connection: Connection) -> None:
    if _version(connection) == FORMAT_VERSION:
        return
    connection.begin_migration()
    version = _version(connection)  # another server may have come first
    if version > FORMAT_VERSION:
        raise InputError(
            f"the store has format {version} and this release reads up to {FORMAT_VERSION}; "
            "upgrade interleave"
        )
    if version == 0:
        connection.execute("CREATE TABLE interleave_format (version INTEGER NOT NULL)")
        connection.execute("INSERT INTO interleave_format VALUES (0)")
    if version < FORMAT_VERSION:
        for statement in TABLES:
            connection.execute(statement.format(**connection.dialect))
        if version == 1:
            _from_format_1(connection)
        connection.execute(f"UPDATE interleave_format SET version = {FORMAT_VERSION}")
    connection.commit()


def has_store(connection: Connection) -> bool:
    return connection.has_table("interleave_format")


def _version(connection: Connection) -> int:
    if not has_store(connection):
        return 0
    [(version,)] = connection.execute("SELECT version FROM interleave_format")
    return int(version)


def _from_format_1(connection: Connection) -> None:
    """Only the log and the state are copied. The first fold works out the rest again."""
    connection.lock_tables(_TABLES_1)
    select = "SELECT experiment, value FROM interleave_records WHERE key = 'state'"
    logged = connection.execute("SELECT DISTINCT experiment, '{}' FROM interleave_events")
    for name, state in dict(logged + connection.execute(select)).items():
        _copy_experiment(connection, name, msgspec.json.decode(state))
    for table in _TABLES_1:
        connection.execute(f"DROP TABLE {table}")


def _copy_experiment(connection: Connection, name: str, old: dict[str, Any]) -> None:
    repository, state, position = Repository(connection, name), State(), 0
    asked = _recent_requests(connection, name)
    events = _with_controls(
        _with_setups(with_repeats_joined(_events_1(connection, name))), name, old
    )
    while chunk := list(islice(events, _CHUNK)):
        rows = []
        for event in chunk:
            position, request = position + 1, None
            if isinstance(event, Search) and event.user is not None:
                request = user_digest(event.user) + asked.get(event.id, b"")
            elif isinstance(event, Setup | Control):
                state = state.after(event)
            rows.append(to_row(position, event, request))
        repository.append(rows)
    used = {key: tuple(old.get(key, ())) for key in ("segments", "actions")}
    state = replace(state, orphans=old.get("orphans", 0), **used)
    repository.put({STATE: msgspec.json.encode(state)})


def _events_1(connection: Connection, name: str) -> Iterator[Event]:
    select = "SELECT position, body FROM interleave_events WHERE experiment = ? AND position > ?"
    position = 0
    while rows := connection.execute(
        f"{select} ORDER BY position LIMIT ?", (name, position, _CHUNK)
    ):
        position = rows[-1][0]
        for _, body in rows:
            fields = msgspec.json.decode(body)
            is_search = fields["type"] == "search"
            yield msgspec.convert(with_full_rules(fields) if is_search else fields, LogEvent)


def _with_setups(events: Iterator[Event]) -> Iterator[Event]:
    """Format 1 logged no setups, but its searches show what they were."""
    setup: Setup | None = None
    for event in events:
        if isinstance(event, Search):
            names = [*event.rankers, *event.chances]
            rankers = setup.fingerprints if setup and setup.run == event.run else {}
            seen = Setup(
                time=setup.time if setup else None,
                experiment=event.experiment,
                run=event.run,
                version=1,
                rules=event.rules,
                method=event.method,
                fingerprints=rankers | {name: event.fingerprints.get(name, "") for name in names},
            )
            if seen != setup:
                yield (setup := replace(seen, time=event.time))
        yield event


def _with_controls(events: Iterator[Event], name: str, old: dict[str, Any]) -> Iterator[Event]:
    """Nor did it log controls, so those still in force are put at the end."""
    run, time = 1, datetime.now(UTC)
    for event in events:
        time = event.time or time
        if event.run > run:
            run = event.run
            yield Control(time=time, experiment=name, run=run, action="restart")
        yield event
    controls = [Control(action="restart")] * (old.get("run", 1) > run)
    if "promoted" in old:
        controls.append(Control(action="promote", ranker=old["promoted"]))
    if old.get("paused"):
        controls.append(Control(action="pause"))
    if "traffic" in old:
        share, configured = map(float, old["traffic"])
        controls.append(Control(action="traffic", traffic=share, configured=configured))
    for control in controls:
        yield replace(control, time=time, experiment=name, run=old.get("run", 1))


def _recent_requests(connection: Connection, name: str) -> dict[str, bytes]:
    """By search, the digest of its query and params, so that a repeat still gets its page."""
    rows = connection.execute(
        "SELECT key, value FROM interleave_records"
        " WHERE experiment = ? AND key BETWEEN 'assignment/' AND 'assignment0'",
        (name,),
    )
    # The key ends in that digest, and the assignment in the id of the search that it served.
    return {
        search: bytes.fromhex(key[-16:])[:REQUEST_BYTES]
        for key, assignment in rows
        if isinstance(search := msgspec.json.decode(assignment)[-1], str)
    }
