"""Runs one SQL text on DuckDB or Spark. The text is Spark's dialect, which macros teach DuckDB."""

import glob
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from interleave.errors import InputError
from interleave.tables import NO_NUMBER

SqlRow = tuple[Any, ...]

MEMORY_MB = 1200  # for DuckDB's tables and operators; the whole process then stays within 2 GB
PART_BITS = 33  # of `seq`; those above number a table's files or, on Spark, their parts
_MB_PER_THREAD = 150
_UNREADABLE = duckdb.IOException, duckdb.InvalidInputException, duckdb.ConversionException

# An exception costs microseconds even within try(), so from_json is not shown empty text.
_SPARK_DIALECT = """
SET TimeZone = 'UTC';
CREATE TYPE TIMESTAMP_LTZ AS TIMESTAMPTZ;
CREATE MACRO bround(x) AS round_even(x, 0);
CREATE MACRO div(x, y) AS x // y;
CREATE MACRO explode(list) AS unnest(list);
CREATE MACRO from_json(text, shape) AS try(json_transform(nullif(text, ''), CASE shape
    WHEN 'array<string>' THEN '["VARCHAR"]'
    WHEN 'array<int>' THEN '["INTEGER"]'
    WHEN 'array<array<int>>' THEN '[["INTEGER"]]'
    WHEN 'array<double>' THEN '["DOUBLE"]'
    WHEN 'map<string,double>' THEN '"MAP(VARCHAR, DOUBLE)"'
    WHEN 'map<string,array<string>>' THEN '"MAP(VARCHAR, VARCHAR[])"' END));
CREATE MACRO get_json_object(text, path) AS try(json_extract_string(text, path));
CREATE MACRO json_array_length(text) AS try(system.main.json_array_length(text));
CREATE MACRO regexp_like(text, pattern) AS regexp_matches(text, pattern);
CREATE MACRO rint(x) AS CAST(x AS BIGINT);
CREATE MACRO sequence(low, high) AS generate_series(low, high);
CREATE MACRO size(list) AS len(list);
CREATE MACRO try_element_at(list, place) AS list[place];
CREATE MACRO unix_micros(time) AS epoch_us(time);
CREATE MACRO xxhash64(x) AS hash(x);
"""


class UnreadableError(InputError):
    """The engine refused a file."""


class Database(ABC):
    """Relations go by name. `seq` numbers rows in the order of their files, with gaps."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch

    @abstractmethod
    def stream(self, sql: str) -> Iterator[SqlRow]: ...

    @abstractmethod
    def view(self, name: str, sql: str) -> None: ...

    @abstractmethod
    def table(self, name: str, sql: str) -> None: ...

    @abstractmethod
    def numbered(self, name: str, sql: str) -> None:
        """A table of the rows that files gave, with `seq` added."""

    @abstractmethod
    def columns(self, name: str) -> dict[str, str]:
        """Each column's type, in lower case."""

    @abstractmethod
    def read_json(self, name: str, files: Sequence[str], fields: Iterable[str]) -> None:
        """Every field as text, lists and objects as JSON. A broken line is all nulls."""

    @abstractmethod
    def through_duckdb(self, name: str) -> AbstractContextManager["DuckDatabase"]:
        """A DuckDB in which to make the relation `name`, which this database then has too."""

    @abstractmethod
    def read_parquet(self, name: str, files: Sequence[str]) -> None:
        """The files' own columns, and their order as `_seq`."""

    @abstractmethod
    def read_frame(self, name: str, frame: object) -> None: ...

    @abstractmethod
    def text(self, value: str) -> str:
        """A string literal."""

    @abstractmethod
    def quoted(self, column: str) -> str: ...

    def rows(self, sql: str) -> list[SqlRow]:
        return list(self.stream(sql))

    def has_rows(self, source: str) -> bool:
        return bool(self.rows(f"SELECT 1 FROM {source} LIMIT 1"))

    def literal(self, value: object) -> str:
        if value is None:
            return "NULL"
        return self.text(value) if isinstance(value, str) else repr(value)

    def among(self, column: str, values: Iterable[object]) -> str:
        listed = ", ".join(map(self.literal, values))
        return f"{column} IN ({listed})" if listed else "false"

    def is_blank(self, column: str) -> str:
        """Whether a cell of numbers or times holds a word for none, such as NULL."""
        return self.among(f"lower(trim({column}))", sorted(NO_NUMBER))

    def constants(self, name: str, columns: str, rows: Sequence[SqlRow]) -> None:
        """A small table from Python. `columns` is like "code INT, goal STRING"."""
        typed = [column.split() for column in columns.split(",")]
        casts = ", ".join(f"CAST({column} AS {kind}) AS {column}" for column, kind in typed)
        names = ", ".join(column for column, _ in typed)
        values = "), (".join(
            ", ".join(map(self.literal, row)) for row in rows or [(None,) * len(typed)]
        )
        self._keep_constants(
            name, f"SELECT {casts} FROM (VALUES ({values})) AS given({names}) LIMIT {len(rows)}"
        )

    def _keep_constants(self, name: str, sql: str) -> None:
        self.table(name, sql)


class DuckDatabase(Database):
    def __init__(self, scratch: Path, memory_mb: int) -> None:
        super().__init__(scratch)
        self._connection = duckdb.connect(
            config={
                "memory_limit": f"{memory_mb}MB",
                "temp_directory": str(scratch / "spill"),
                "autoinstall_known_extensions": False,
                "python_enable_replacements": False,
                "enable_external_file_cache": False,
            }
        )
        # Each thread holds buffers of its own, so a large machine must not use all its cores.
        [(cores,)] = self.rows("SELECT current_setting('threads')")
        self._run(f"SET threads = {max(1, min(cores, memory_mb // _MB_PER_THREAD))}")
        self._run("SET enable_progress_bar = false; SET preserve_insertion_order = false")
        self._run(_SPARK_DIALECT)

    def close(self) -> None:
        self._connection.close()

    def stream(self, sql: str) -> Iterator[SqlRow]:
        with _explained():
            result = self._connection.execute(sql)
            while batch := result.fetchmany(4096):
                yield from batch

    def arrays(self, sql: str) -> list[Any]:
        """A numpy array for each column."""
        with _explained():
            return list(self._connection.execute(sql).fetchnumpy().values())

    def view(self, name: str, sql: str) -> None:
        self._run(f"CREATE OR REPLACE VIEW {name} AS {sql}")

    def table(self, name: str, sql: str) -> None:
        self._run(f"CREATE OR REPLACE TABLE {name} AS {sql}")

    def numbered(self, name: str, sql: str) -> None:
        self._run("SET preserve_insertion_order = true")
        self.table(f"{name}_rows", sql)
        self._run("SET preserve_insertion_order = false")
        self.view(name, f"SELECT *, rowid AS seq FROM {name}_rows")

    def columns(self, name: str) -> dict[str, str]:
        return {row[0]: row[1].lower() for row in self.rows(f"DESCRIBE {name}")}

    def read_json(self, name: str, files: Sequence[str], fields: Iterable[str]) -> None:
        self.view(
            name,
            f"""FROM read_json({self._files(files)}, columns = {self._texts(fields)},
                format = 'newline_delimited', ignore_errors = true, hive_partitioning = false)""",
        )

    def through_duckdb(self, name: str) -> AbstractContextManager["DuckDatabase"]:
        return nullcontext(self)

    def read_csv(self, name: str, file: str, separator: str, width: int) -> None:
        """Text columns c0, c1 and so on, below a header. An irregular row is an error."""
        columns = self._texts(f"c{place}" for place in range(width))
        self.view(
            name,
            f"""FROM read_csv({self._files([file])}, columns = {columns}, auto_detect = false,
                delim = {self.text(separator)}, quote = '"', escape = '"', header = true,
                hive_partitioning = false)""",
        )

    def read_lines(self, name: str, file: str) -> None:
        """Each line, as the column c0."""
        self.view(
            name,
            f"""FROM read_csv({self._files([file])}, columns = {self._texts(["c0"])},
                auto_detect = false, delim = e'\\x01', quote = '', strict_mode = false,
                hive_partitioning = false)""",
        )

    def write_parquet(self, name: str, path: Path) -> None:
        self._run(f"COPY {name} TO {self.text(str(path))} (FORMAT parquet)")

    def read_parquet(self, name: str, files: Sequence[str]) -> None:
        self.view(
            name,
            f"""SELECT *, (file_index::BIGINT << {PART_BITS}) + file_row_number AS _seq
                FROM read_parquet({self._files(files)}, union_by_name = true)""",
        )

    def read_frame(self, name: str, frame: object) -> None:
        try:
            self._connection.register(name, frame)
        except duckdb.Error as error:
            kind = type(frame).__name__
            raise InputError(f"a log is a path or a data frame, not this {kind}") from error

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"

    def quoted(self, column: str) -> str:
        return '"' + column.replace('"', '""') + '"'

    def _run(self, sql: str) -> None:
        with _explained():
            self._connection.execute(sql)

    def _files(self, files: Sequence[str]) -> str:
        return "[" + ", ".join(self.text(glob.escape(file)) for file in files) + "]"

    def _texts(self, names: Iterable[str]) -> str:
        return "{" + ", ".join(f"{self.text(name)}: 'VARCHAR'" for name in names) + "}"


@contextmanager
def open_duckdb(memory_mb: int = MEMORY_MB) -> Iterator[DuckDatabase]:
    if memory_mb < _MB_PER_THREAD:
        raise InputError(f"--memory-mb must be at least {_MB_PER_THREAD}")
    with (
        TemporaryDirectory(prefix="interleave-") as scratch,
        closing(DuckDatabase(Path(scratch), memory_mb)) as database,
    ):
        yield database


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise InputError("out of memory; raise --memory-mb, or free space in TMPDIR") from None
    except duckdb.Error as error:
        place, *rest = str(error).partition("\n\n")[0].splitlines()
        if "CSV Error" in place:  # then come the line's text, and the cause
            raise UnreadableError(f"cannot read the log: {place}; {rest[-1]:.200}") from None
        if isinstance(error, _UNREADABLE):
            raise UnreadableError(f"cannot read the log: {place}") from None
        raise
