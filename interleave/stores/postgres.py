"""The PostgreSQL store, which any number of servers share."""

import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from interleave.errors import InputError, UnavailableError
from interleave.stores.connection import LOCK_TIMEOUT

_WRITERS, _FOLDS = 0x696C7665, 0x696C7666  # these keep our advisory locks apart from others'
_TIMEOUTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
_SETTINGS = """
    SET {scope} idle_in_transaction_session_timeout = '30s';
    SELECT set_config('synchronous_commit', 'on', '{scope}' = 'LOCAL')
    WHERE current_setting('synchronous_commit') = 'off'
"""
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
# Taken first, so that an outside lock is waited out before any request is taken on.
_TABLES = "LOCK interleave_log, interleave_checkpoints IN ROW EXCLUSIVE MODE"


class PostgresConnection:
    """Writers number their events under a lock, so positions never commit out of order."""

    dialect: Mapping[str, str] = {
        "text": 'TEXT COLLATE "C"',
        "bytes": "BYTEA",
        "clustered": "",
        "growing": "WITH (fillfactor = 100)",
    }

    def __init__(self, url: str, experiment: str) -> None:
        try:
            self._options: dict[str, Any] = {**_TIMEOUTS, **conninfo_to_dict(url)}
        except psycopg.Error:
            # The driver's own message would repeat the URL, password and all.
            raise InputError("store is not a valid postgresql:// URL") from None
        self._options["client_encoding"] = "UTF8"  # or SQL_ASCII would give bytes for text
        self._number = zlib.crc32(experiment.encode()) >> 1
        self._in_transaction = False
        self._connect()

    def _connect(self) -> None:
        try:
            self._database = psycopg.connect(**self._options, autocommit=True)
            self._cursor = psycopg.RawCursor(self._database)
            # A pooler makes up the process id that it gives. Behind one, each transaction may get
            # another session, shared with other clients: nothing may be left in it.
            process = self._database.info.backend_pid
            if self._cursor.execute("SELECT pg_backend_pid()").fetchone() == (process,):
                self._cursor.execute(_SETTINGS.format(scope="SESSION"))
                self._opening = _BEGIN
            else:
                self._database.prepare_threshold = None
                self._opening = f"{_BEGIN}; {_SETTINGS.format(scope='LOCAL')}"
        except psycopg.Error as error:
            raise _unavailable(error) from None

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._run(statement, values)
        except UnavailableError:
            if self._in_transaction or not self._database.broken:
                raise
        # The server restarted while this connection lay idle, and nothing was under way.
        self._connect()
        return self._run(statement, values)

    def _run(self, statement: str, values: Sequence[Any]) -> list[Any]:
        try:
            self._cursor.execute(_numbered(statement), values or None)
            return self._cursor.fetchall() if self._cursor.rownumber is not None else []
        except psycopg.errors.UntranslatableCharacter:
            encoding = self._database.info.parameter_status("server_encoding")
            raise InputError(
                f"the database's encoding, {encoding}, cannot hold the experiment's name; "
                "rename it, or use a database in UTF8"
            ) from None
        except psycopg.Error as error:
            raise _unavailable(error) from None

    def has_table(self, name: str) -> bool:
        tables = "SELECT 1 FROM pg_tables WHERE schemaname = ANY (current_schemas(false))"
        return bool(self.execute(f"{tables} AND tablename = ?", (name,)))

    def begin(self) -> None:
        self._begin(f"{_TABLES}; SELECT pg_advisory_xact_lock({_WRITERS}, {self._number})")

    def begin_migration(self) -> None:
        self._begin(f"SELECT pg_advisory_xact_lock({_WRITERS}, -1)")

    def lock_tables(self, names: Sequence[str]) -> None:
        self.execute(f"LOCK TABLE {', '.join(names)}")

    def begin_fold(self) -> bool:
        self._begin(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT:g}s'")
        [(taken,)] = self.execute(f"SELECT pg_try_advisory_xact_lock({_FOLDS}, {self._number})")
        return bool(taken)

    def fold_activity(self) -> object:
        return self.execute(
            "SELECT pid, query_start::text FROM pg_locks JOIN pg_stat_activity USING (pid)"
            " WHERE locktype = 'advisory' AND datname = current_database()"
            f" AND classid = {_FOLDS} AND objid = {self._number}"
        )

    def saving(self) -> AbstractContextManager[None]:
        return nullcontext()  # the whole fold is one transaction

    def _begin(self, statement: str) -> None:
        self.execute(f"{self._opening}; {statement}")
        self._in_transaction = True

    def commit(self) -> None:
        try:
            self._database.commit()
        except psycopg.Error as error:
            raise _unavailable(error) from None
        self._in_transaction = False

    def rollback(self) -> None:
        with suppress(psycopg.Error):
            self._database.rollback()
        self._in_transaction = False

    def purge(self) -> None:
        """Autovacuum removes the old row versions."""

    def close(self) -> None:
        self._database.close()


@lru_cache(maxsize=512)
def _numbered(statement: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", statement)


def _unavailable(error: psycopg.Error) -> UnavailableError:
    reason = str(error).partition("\n")[0]
    return UnavailableError(f"the store failed: {reason}")
