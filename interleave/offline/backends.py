"""Chooses between DuckDB and Spark."""

from contextlib import AbstractContextManager

from interleave.offline.database import MEMORY_MB, Database, open_duckdb


def open_database(
    spark: str | None, memory_mb: int = MEMORY_MB
) -> AbstractContextManager[Database]:
    if spark is None:
        return open_duckdb(memory_mb)
    from interleave.offline.spark import open_spark

    return open_spark(spark)
