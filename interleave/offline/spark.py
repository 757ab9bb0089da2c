"""The database on Spark, for logs past one machine."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from interleave.errors import InputError, UnavailableError, missing_extra
from interleave.offline.database import Database, DuckDatabase, SqlRow, UnreadableError, open_duckdb

try:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import DataFrame, SparkSession, functions
except ImportError:
    raise missing_extra("--spark", "spark") from None

_LOCAL = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
}


class SparkDatabase(Database):
    def __init__(self, scratch: Path, session: SparkSession) -> None:
        super().__init__(scratch)
        self._session = session

    def stream(self, sql: str) -> Iterator[SqlRow]:
        with _explained():
            yield from map(tuple, self._session.sql(sql).toLocalIterator())

    def rows(self, sql: str) -> list[SqlRow]:
        with _explained():
            return list(map(tuple, self._session.sql(sql).collect()))

    def view(self, name: str, sql: str) -> None:
        self._session.sql(sql).createOrReplaceTempView(name)

    def table(self, name: str, sql: str) -> None:
        self._keep(name, self._session.sql(sql))

    def numbered(self, name: str, sql: str) -> None:
        self._keep(name, _numbered(self._session.sql(sql), "seq"))

    def columns(self, name: str) -> dict[str, str]:
        return dict(self._session.table(name).dtypes)

    def read_json(self, name: str, files: Sequence[str], fields: Iterable[str]) -> None:
        self._read(name, "json", files, self._texts(fields))

    @contextmanager
    def through_duckdb(self, name: str) -> Iterator[DuckDatabase]:
        path = self.scratch / f"{uuid4().hex}.parquet"
        with open_duckdb() as duckdb:
            yield duckdb
            duckdb.write_parquet(name, path)
        self._read(name, "parquet", [str(path)], None)

    def read_parquet(self, name: str, files: Sequence[str]) -> None:
        self._read(f"{name}_files", "parquet", files, None)
        _numbered(self._session.table(f"{name}_files"), "_seq").createOrReplaceTempView(name)

    def read_frame(self, name: str, frame: Any) -> None:
        if isinstance(frame, DataFrame):
            raise InputError("save a Spark data frame as Parquet, and give its path")
        with _explained():
            self._session.createDataFrame(frame).createOrReplaceTempView(name)

    def text(self, value: str) -> str:
        return "'" + re.sub(r"(['\\])", r"\\\1", value) + "'"

    def quoted(self, column: str) -> str:
        return "`" + column.replace("`", "``") + "`"

    def _texts(self, names: Iterable[str]) -> str:
        return ", ".join(f"{self.quoted(name)} STRING" for name in names)

    def _keep_constants(self, name: str, sql: str) -> None:
        self.view(name, sql)  # Spark holds these in the plan, without a job

    def _keep(self, name: str, frame: DataFrame) -> None:
        with _explained():
            frame.localCheckpoint().createOrReplaceTempView(name)

    def _read(self, name: str, form: str, files: Sequence[str], schema: str | None) -> None:
        # One read of many files would order them by size, so each is read alone.
        with _explained():
            parts = [self._session.read.load(_address(f), form, schema) for f in files]
            whole = reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), parts)
        whole.createOrReplaceTempView(name)


@contextmanager
def open_spark(master: str) -> Iterator[Database]:
    """Works in a session of its own. A Spark that was already running is left running."""
    running = SparkSession.getActiveSession()
    local = master.startswith("local")
    settings: dict[str, Any] = {"spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    builder = SparkSession.builder.master(master).appName("interleave")
    try:
        root = running or builder.config(map=settings | (_LOCAL if local else {})).getOrCreate()
    except (PySparkException, Py4JError) as error:
        raise UnavailableError(f"Spark did not start on {master}: {_gist(error)}") from None
    session = root.newSession()
    session.conf.set("spark.sql.session.timeZone", "UTC")
    session.conf.set("spark.sql.variable.substitute", "false")  # ${...} in a name stays text
    if local:
        session.conf.set("spark.sql.shuffle.partitions", root.sparkContext.defaultParallelism)
    try:
        with TemporaryDirectory(prefix="interleave-") as scratch:
            yield SparkDatabase(Path(scratch), session)
    finally:
        if running is None:
            root.stop()


def _address(file: str) -> str:
    return file if "://" in file else re.sub(r"([][*?{}\\])", r"\\\1", str(Path(file).absolute()))


def _numbered(frame: DataFrame, column: str) -> DataFrame:
    return frame.withColumn(column, functions.monotonically_increasing_id())


def _gist(error: Exception) -> str:
    return " ".join(str(error).strip().splitlines()[:2])[:400]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError) as error:
        raise UnreadableError(f"Spark cannot read the log: {_gist(error)}") from None
