"""Opens a store and lends out its connections."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from interleave.errors import InputError, UnavailableError, missing_extra
from interleave.stores.connection import LOCK_TIMEOUT, Connection
from interleave.stores.migrations import has_store, migrate
from interleave.stores.repository import Repository

MEMORY = ":memory:"

_IDLE_CONNECTIONS = 3
_FORK_TIMEOUT = 10.0


def is_url(location: str) -> bool:
    return "://" in location


class Store:
    """One experiment's part of a SQLite file, a PostgreSQL database or `:memory:`."""

    def __init__(self, location: str, experiment: str, may_create: bool = True) -> None:
        self.in_memory = location == MEMORY
        self.experiment = experiment
        self._connect = _connector(location, experiment, may_create)
        self._may_create = may_create
        self._has_opened = False
        self._idle: list[Connection] = []
        self._lent = 0
        self._returned = threading.Condition(threading.Lock())
        self._is_forking = False
        with _forking:
            _STORES.add(self)

    def open(self) -> None:
        """Connects, and creates or migrates the tables, however long that takes."""
        with self._connection():
            pass

    @contextmanager
    def reading(self) -> Iterator[Repository]:
        """Each statement sees the latest commit, and holds up no writer."""
        with self._connection() as connection:
            yield Repository(connection, self.experiment)

    @contextmanager
    def appending(self) -> Iterator[Repository]:
        """All or nothing, and one writer of the experiment's log at a time."""
        with self._connection() as connection:
            connection.begin()
            yield Repository(connection, self.experiment)
            connection.commit()

    @contextmanager
    def folding(self) -> Iterator[Repository]:
        """The one turn to change what is kept from the log. Waits while its holder gets on."""
        wait = self.waiter_for_fold()
        while True:
            with self.folding_if_free() as repository:
                if repository:
                    yield repository
                    return
            wait()

    def waiter_for_fold(self) -> Callable[[], None]:
        """Each call waits a moment for whoever has the turn, and fails once they have stalled."""
        seen, deadline = object(), 0.0

        def wait() -> None:
            nonlocal seen, deadline
            with self._connection() as connection:
                progress = connection.fold_activity()
            if progress != seen:
                seen, deadline = progress, time.monotonic() + LOCK_TIMEOUT
            elif time.monotonic() > deadline:
                raise UnavailableError(
                    f"another process has held the tallies of {self.experiment!r} "
                    f"for {LOCK_TIMEOUT:g} s without progress"
                )
            time.sleep(0.05)

        return wait

    @contextmanager
    def folding_if_free(self) -> Iterator[Repository | None]:
        with self._connection() as connection:
            is_free = connection.begin_fold()
            yield Repository(connection, self.experiment) if is_free else None
            connection.commit()

    def purge(self) -> None:
        with self._connection() as connection:
            connection.purge()

    def close(self) -> None:
        """Closes the idle connections. The store reconnects if it is used again."""
        with self._returned:
            self._close_idle()

    def _is_idle(self) -> bool:
        return not self._lent

    def _close_idle(self) -> None:
        # A database in memory is its connection, and lasts as long as this object.
        while self._idle and not self.in_memory:
            self._idle.pop().close()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._returned:
            while self._is_forking or (self.in_memory and self._lent):
                self._returned.wait()
            self._lent += 1
            connection = self._idle.pop() if self._idle else None
        try:
            connection = connection or self._new_connection()
            yield connection
        except BaseException as error:
            if connection:
                connection.rollback()
                if isinstance(error, UnavailableError) and not self.in_memory:
                    connection.close()
                    connection = None
            raise
        finally:
            with self._returned:
                self._lent -= 1
                self._idle += [connection] if connection else []
                if len(self._idle) > _IDLE_CONNECTIONS:
                    self._idle.pop(0).close()
                if self.in_memory or self._is_forking:
                    self._returned.notify_all()

    def _new_connection(self) -> Connection:
        connection = None
        try:
            connection = self._connect()
            if not (self._may_create or has_store(connection)):
                raise InputError("the store is empty: no experiment has run on it")
            migrate(connection)
        except BaseException as error:
            if connection:
                connection.close()
            # A store that once opened was not mistyped: it has gone away, and may come back.
            if isinstance(error, InputError) and self._has_opened:
                raise UnavailableError(str(error)) from None
            raise
        self._has_opened = True
        return connection


def require_store(location: str) -> None:
    """For commands that only make sense on a store with a past: a mistyped one is not created."""
    with closing(Store(location, "", may_create=False)) as store:
        store.open()


def _connector(location: str, experiment: str, may_create: bool) -> Callable[[], Connection]:
    if not is_url(location):
        from interleave.stores.sqlite import SqliteFile

        return SqliteFile(None if location == MEMORY else location, experiment, may_create).connect
    if not location.startswith(("postgresql://", "postgres://")):
        raise InputError("store must be a file path, a postgresql:// URL or ':memory:'")
    try:
        from interleave.stores.postgres import PostgresConnection
    except ImportError:
        raise missing_extra("A PostgreSQL store", "postgres") from None
    return partial(PostgresConnection, location, experiment)


_STORES: weakref.WeakSet[Store] = weakref.WeakSet()
_held_for_fork: list[Store] = []
_forking = threading.Lock()


def _before_fork() -> None:
    """A connection that crosses a fork, as under gunicorn --preload, corrupts either database."""
    _forking.acquire()
    for store in list(_STORES):
        store._returned.acquire()
        _held_for_fork.append(store)
        store._is_forking = True  # busy threads would never all be idle at once
        store._returned.wait_for(store._is_idle, _FORK_TIMEOUT)
        store._close_idle()


def _after_fork(in_child: bool) -> None:
    while _held_for_fork:
        store = _held_for_fork.pop()
        store._is_forking = False
        if in_child:
            store._returned, store._lent = threading.Condition(threading.Lock()), 0
        else:
            store._returned.notify_all()
            store._returned.release()
    _forking.release()


os.register_at_fork(
    before=_before_fork,
    after_in_parent=partial(_after_fork, in_child=False),
    after_in_child=partial(_after_fork, in_child=True),
)
