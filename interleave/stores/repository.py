"""An experiment's log, with the checkpoints, votes and sums by query that are kept from it."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager

from interleave.stores.log import STATE, Log
from interleave.stores.query_sums import QuerySums
from interleave.stores.statements import BASE, SUMS_AT_ONCE, starting_with

_EXCLUDED = "excluded/"
_STARTING = "FROM interleave_checkpoints WHERE experiment = ? AND key BETWEEN ? AND ? ORDER BY key"
_VOTES_BY = "FROM interleave_votes WHERE experiment = ? AND key BETWEEN ? AND ?"
_REPLACE = "ON CONFLICT (experiment, key) DO UPDATE SET value = excluded.value"


class Repository(Log):
    @property
    def base(self) -> "Repository":
        """What the dropped events added up to: tallies, votes and sums by query, with no log."""
        return Repository(self._connection, self._experiment + BASE)

    def apart(self, purpose: str) -> "Repository":
        """Records of the experiment that a recount leaves alone."""
        return Repository(self._connection, f"{self._experiment}\x1f{purpose}")

    @property
    def query_sums(self) -> QuerySums:
        return QuerySums(self._connection, self._experiment)

    def saving(self) -> AbstractContextManager[None]:
        return self._connection.saving()

    def experiments(self) -> list[str]:
        """Every experiment in the store."""
        rows = self._execute("SELECT experiment FROM interleave_checkpoints WHERE key = ?", [STATE])
        return sorted(name for (name,) in rows)

    def get(self, *keys: str) -> dict[str, bytes]:
        select = "SELECT key, value FROM interleave_checkpoints WHERE experiment = ? AND key"
        return dict(self._among(select, keys, self._experiment))

    def get_all(self, prefix: str) -> list[bytes]:
        """The checkpoints whose keys start so, in order."""
        rows = self._execute(f"SELECT value {_STARTING}", (self._experiment, prefix, prefix + "~"))
        return [value for (value,) in rows]

    def keys(self, prefix: str) -> list[str]:
        rows = self._execute(f"SELECT key {_STARTING}", (self._experiment, prefix, prefix + "~"))
        return [key for (key,) in rows]

    def put(self, checkpoints: Mapping[str, bytes]) -> None:
        self._insert("interleave_checkpoints", checkpoints.items(), _REPLACE)

    def excluded(self) -> set[bytes]:
        """The digests of the users whose exclusion the fold has come to."""
        return set(self.get_all(_EXCLUDED))

    def put_excluded(self, users: Iterable[bytes]) -> None:
        self.put({_EXCLUDED + user.hex(): user for user in users})

    def delete_excluded(self, user: bytes) -> None:
        delete = "DELETE FROM interleave_checkpoints WHERE experiment = ? AND key = ?"
        self._execute(delete, (self._experiment, _EXCLUDED + user.hex()))

    def drop_tallies(self) -> None:
        delete = "DELETE FROM interleave_checkpoints WHERE experiment = ? AND key <> ?"
        self._execute(delete, (self._experiment, STATE))

    def drop_some_sums(self) -> bool:
        """Deletes a few votes and sums, so that appends never wait long. False at the end."""
        dropped: list[object] = []
        for table in ("interleave_votes", "interleave_margins"):
            some = f"SELECT key FROM {table} WHERE experiment = ? LIMIT {SUMS_AT_ONCE}"
            dropped += self._execute(
                f"DELETE FROM {table} WHERE experiment = ? AND key IN ({some}) RETURNING 1",
                (self._experiment, self._experiment),
            )
        return bool(dropped)

    def copy_base_checkpoints(self) -> None:
        self._execute(
            "INSERT INTO interleave_checkpoints"
            f" SELECT ?, key, value FROM interleave_checkpoints WHERE experiment = ? {_REPLACE}",
            (self._experiment, self._experiment + BASE),
        )

    def votes(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Where a voter has none, the base's."""
        rows = self._among(
            "SELECT experiment, key, value FROM interleave_votes"
            " WHERE experiment IN (?, ?) AND key",
            keys,
            *(self._experiment, self._experiment + BASE),
        )
        return {key: vote for _, key, vote in sorted(rows, reverse=True)}

    def put_votes(self, votes: Mapping[bytes, bytes]) -> None:
        self._insert("interleave_votes", sorted(votes.items()), _REPLACE)

    def delete_votes(self, keys: Iterable[bytes]) -> None:
        delete = "DELETE FROM interleave_votes WHERE experiment = ? AND key"
        self._among(delete, keys, self._experiment)

    def votes_by(self, user: bytes) -> dict[bytes, bytes]:
        select = f"SELECT key, value {_VOTES_BY}"
        return dict(self._execute(select, (self._experiment, *starting_with(user))))

    def take_votes(self, user: bytes) -> dict[bytes, bytes]:
        delete = f"DELETE {_VOTES_BY} RETURNING key, value"
        return dict(self._execute(delete, (self._experiment, *starting_with(user))))
