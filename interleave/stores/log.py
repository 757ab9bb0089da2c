"""The statements on one experiment's log."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from typing import Any, NamedTuple

from interleave.evidence.events import Event, FollowUp, Search, SearchEvent, search_id, user_digest
from interleave.statistics.calendar import microseconds
from interleave.stores.rows import Row, as_lines, search_key, unpack
from interleave.stores.schema import STEERING
from interleave.stores.statements import NO_LIMIT, Statements, starting_with

STATE = "state"
SEARCHES_AT_ONCE = 2000

_PROBE_BYTES = 65_536
_LOG = "FROM interleave_log WHERE experiment = ?"
_SEARCHES_BETWEEN = f"{_LOG} AND type = 'search' AND time > ? AND time <= ?"
_SEARCHES_BY_USER = (
    "SELECT search FROM interleave_log WHERE request BETWEEN ? AND ? AND time > ? AND time <= ?"
)
_EVENTS = "SELECT experiment, position, body FROM interleave_log WHERE search"
_ABOUT_PEOPLE = "type IN ('conversion', 'identity')"


class Period(NamedTuple):
    after: int = -NO_LIMIT
    until: int = NO_LIMIT


class Head(NamedTuple):
    """The end of the log, and the state there as it is stored."""

    position: int = 0
    time: int = 0
    state: bytes | None = None


class Log(Statements):
    def head(self) -> Head:
        rows = self._execute(
            "SELECT position, time, (SELECT value FROM interleave_checkpoints"
            f" WHERE experiment = ? AND key = '{STATE}') {_LOG} ORDER BY position DESC LIMIT 1",
            (self._experiment, self._experiment),
        )
        return Head(*rows[0]) if rows else Head()

    def append(self, rows: Iterable[Row]) -> None:
        self._insert("interleave_log", rows)

    def try_appending(self) -> None:
        """Writes as much as a few searches do, and leaves the log as it was."""
        self.append([Row(0, 0, "probe", None, None, bytes(_PROBE_BYTES))])
        self._execute(f"DELETE {_LOG} AND position = 0", (self._experiment,))

    def numbered_events(self, after: int, until: int, limit: int) -> Iterator[tuple[int, Event]]:
        """Each with its position, and decoded only when it is reached."""
        rows = self._execute(
            f"SELECT position, body {_LOG} AND position > ? AND position <= ?"
            " ORDER BY position LIMIT ?",
            (self._experiment, after, until, limit),
        )
        return ((position, unpack(body)) for position, body in rows)

    def events_at(self, positions: Iterable[int]) -> dict[int, Event]:
        rows = self._among(
            f"SELECT position, body {_LOG} AND position", positions, self._experiment
        )
        return {position: unpack(body) for position, body in sorted(rows)}

    def last_about_people(self, after: int) -> int:
        """The position of the last conversion or identity, or `after` if none comes later."""
        select = f"SELECT max(position + 0) {_LOG} AND position > ? AND {_ABOUT_PEOPLE}"
        [(last,)] = self._execute(select, (self._experiment, after))
        return int(last or after)

    def nth_about_people(self, after: int, among: int, nth: int) -> int:
        """The position of the nth conversion or identity `among` the next events, if it is one."""
        some = f"SELECT position, type {_LOG} AND position > ? ORDER BY position LIMIT ?"
        rows = self._execute(
            f"SELECT position FROM ({some}) AS few WHERE {_ABOUT_PEOPLE}"
            " ORDER BY position LIMIT 1 OFFSET ?",
            (self._experiment, after, among, nth - 1),
        )
        return rows[0][0] if rows else NO_LIMIT

    def steering(self) -> dict[int, Event]:
        """The setups, decisions and controls of every run by position, from their own index."""
        rows = self._execute(f"SELECT position, body {_LOG} AND {STEERING}", (self._experiment,))
        return {position: unpack(body) for position, body in sorted(rows)}

    def first_position(self, after: int) -> int | None:
        select = f"SELECT position {_LOG} AND position > ? ORDER BY position LIMIT 1"
        rows = self._execute(select, (self._experiment, after))
        return rows[0][0] if rows else None

    def lines_between(self, first: int, last: int) -> list[bytes]:
        """The events that an export holds, as JSON Lines."""
        rows = self._execute(
            f"SELECT body {_LOG} AND position BETWEEN ? AND ? AND type <> 'assignment'"
            " ORDER BY position",
            (self._experiment, first, last),
        )
        return as_lines(rows)

    def events_of(
        self, searches: Iterable[str], until: int = NO_LIMIT
    ) -> dict[str, list[SearchEvent]]:
        """The events of each search in order, up to a position."""
        found: dict[str, list[SearchEvent]] = {search: [] for search in searches}
        for event in self.numbered_events_of(found, until).values():
            found[search_id(event)].append(event)
        return found

    def numbered_events_of(self, searches: Collection[str], until: int) -> dict[int, SearchEvent]:
        return {
            position: event
            for position, body in self._own(_EVENTS, set(map(search_key, searches)))
            if position <= until
            and isinstance(event := unpack(body), Search | FollowUp)
            and search_id(event) in searches
        }

    def first_position_after(self, time: int) -> int | None:
        """The lowest among the next searches by time, whose clocks may have differed."""
        few = f"SELECT position {_SEARCHES_BETWEEN} ORDER BY time LIMIT 1000"
        [(position,)] = self._execute(
            f"SELECT min(position) FROM ({few}) AS few", (self._experiment, time, NO_LIMIT)
        )
        return None if position is None else int(position)

    def delete_events(self, positions: Iterable[int]) -> None:
        self._among(f"DELETE {_LOG} AND position", positions, self._experiment)

    def count_events(self, searches: Iterable[str]) -> int:
        """About how many events these searches have, from the index alone."""
        select = "SELECT count(*) FROM interleave_log WHERE search"
        return sum(count for (count,) in self._among(select, set(map(search_key, searches))))

    def time_of_search(self, after: int, until: int, nth: int) -> int | None:
        """That of the nth search after one time and up to another, or else of the last."""
        [(time,)] = self._execute(
            f"SELECT max(time) FROM (SELECT time {_SEARCHES_BETWEEN} ORDER BY time LIMIT ?) AS few",
            (self._experiment, after, until, nth),
        )
        return None if time is None else int(time)

    def searches_between(self, after: int, until: int, position: int) -> list[list[SearchEvent]]:
        """The events of each search that was made after one time and up to another."""
        rows = self._execute(
            f"{_EVENTS} IN (SELECT search {_SEARCHES_BETWEEN})", (self._experiment, after, until)
        )
        searches = _by_search(self._own_rows(rows), position)
        return [own for own in searches if after < microseconds(own[0].time) <= until]

    def searches_by(
        self, periods: Mapping[str, Period], position: int
    ) -> dict[str, list[list[SearchEvent]]]:
        """By user, the events of each search that they made in their period."""
        found: dict[str, list[list[SearchEvent]]] = {user: [] for user in periods}
        for own in _by_search(self._own(_EVENTS, self._search_keys(periods)), position):
            if isinstance(search := own[0], Search) and search.user in found:
                found[search.user].append(own)
        return found

    def all_searches_by(self, users: Set[str], position: int) -> Iterator[list[SearchEvent]]:
        """The same for all time, read a part at a time, as a bot may have made millions."""
        keys = self._search_keys(dict.fromkeys(users, Period()))
        for at in range(0, len(keys), SEARCHES_AT_ONCE):
            for own in _by_search(self._own(_EVENTS, keys[at : at + SEARCHES_AT_ONCE]), position):
                if isinstance(own[0], Search) and own[0].user in users:
                    yield own

    def latest_of(self, requests: Collection[bytes], since: int) -> dict[bytes, Event]:
        """The latest search or assignment that each of these requests got."""
        select = (
            "SELECT experiment, position, request, body FROM interleave_log"
            " WHERE time > ? AND request"
        )
        latest = {request: body for _, request, body in self._own(select, requests, since)}
        return {request: unpack(body) for request, body in latest.items()}

    def latest_of_many(self, request: bytes, since: int) -> dict[bytes, Event]:
        """The same, for a key that any number of searches share."""
        rows = self._execute(
            # With `||`, no planner can choose to scan the experiment's log.
            "SELECT body FROM interleave_log WHERE request = ? AND time > ?"
            " AND experiment || '' = ? ORDER BY time DESC LIMIT 1",
            (request, since, self._experiment),
        )
        return {request: unpack(rows[0][0])} if rows else {}

    def events_by(self, user: bytes) -> dict[int, Event]:
        """A user's searches, assignments and exclusions, by position."""
        rows = self._execute(
            "SELECT experiment, position, body FROM interleave_log WHERE request BETWEEN ? AND ?",
            starting_with(user),
        )
        return {at: unpack(body) for name, at, body in sorted(rows) if name == self._experiment}

    def rewrite(self, rows: Iterable[Row]) -> None:
        self._insert(
            "interleave_log",
            rows,
            "ON CONFLICT (experiment, position)"
            " DO UPDATE SET body = excluded.body, request = excluded.request",
        )

    def _search_keys(self, periods: Mapping[str, Period]) -> list[int]:
        wanted = [(*starting_with(user_digest(user)), *span) for user, span in periods.items()]
        rows = self._for_each(_SEARCHES_BY_USER, wanted)
        return sorted({key for (key,) in rows if key is not None})

    def _own(self, select: str, keys: Iterable[object], *values: object) -> list[Any]:
        """This experiment's rows, in order. Naming it in the SQL would tempt a scan of its log."""
        return self._own_rows(self._among(select, keys, *values))

    def _own_rows(self, rows: Iterable[Any]) -> list[Any]:
        return sorted([row[1:] for row in rows if row[0] == self._experiment])


def _by_search(rows: Iterable[tuple[int, bytes]], until: int) -> Iterable[list[SearchEvent]]:
    """Each search with its later events, from rows in order and up to a position."""
    found: dict[str, list[SearchEvent]] = {}
    for event in (unpack(body) for position, body in rows if position <= until):
        if isinstance(event, Search):
            found[event.id] = [event]
        elif isinstance(event, FollowUp):
            found.get(event.search, []).append(event)
    return found.values()
