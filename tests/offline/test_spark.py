import shutil
from importlib.util import find_spec

import pandas as pd
import pytest

from interleave import InputError, analyze
from interleave.offline.backends import open_database
from interleave.statistics.rules import Rules
from tests.offline.foreign import TEAMS, as_csv, as_events, pages
from tests.offline.messy import count_by_fold, count_in_bulk, messy_log, write_log
from tests.support import ROOT, unavailable

LOGS = ROOT / "data" / "logs"
MASTER = "local[1]"


@pytest.fixture(scope="module", autouse=True)
def one_spark():
    if not (find_spec("pyspark") and shutil.which("java")):
        unavailable("needs the spark extra and Java")
    with pytest.MonkeyPatch.context() as patch:
        # On logs this small, optimising compilers cost far more than they save.
        quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dspark.sql.codegen.wholeStage=false"
        patch.setenv("JAVA_TOOL_OPTIONS", f"{quick} -Dspark.sql.adaptive.enabled=false")
        with open_database(MASTER):
            yield


def test_spark_counts_a_messy_log_as_duckdb_and_the_fold_do(tmp_path):
    events = messy_log(3, Rules(voter="user-day"))
    parts = [
        write_log(tmp_path / "a [1].jsonl", events[:90]),
        write_log(tmp_path / "b.jsonl", events[90:]),
    ]
    with parts[1].open("a") as file:
        file.write('{"type": "search", "id": "cut", "rank')
    tallies, queries = count_in_bulk(parts, MASTER)
    assert tallies == count_by_fold(events, Rules())
    assert sorted(queries) == sorted(count_in_bulk(parts)[1])


@pytest.mark.parametrize("feedback", ["ratings", "reward"])
def test_spark_counts_pages_of_one_ranker(tmp_path, monkeypatch, feedback):
    monkeypatch.delattr("interleave.offline.analyze.fold_log")
    log = write_log(tmp_path / "log.jsonl", messy_log(0, Rules(feedback=feedback), size=100))
    assert count_in_bulk(log, MASTER, whole=True) == count_in_bulk(log, whole=True)


def test_spark_reads_parquet_with_clicks_in_a_spreadsheet(tmp_path):
    rows = pd.read_csv(LOGS / "flat.csv", parse_dates=["time"])
    rows.drop(columns="clicked").to_parquet(tmp_path / "log.parquet")
    clicks = rows.loc[rows["clicked"] == 1, ["search", "doc", "time"]]
    clicks.to_csv(tmp_path / "clicks.csv", sep=";", date_format="%d.%m.%Y %I:%M:%S %p")
    log, options = (tmp_path / "log.parquet"), {"clicks": tmp_path / "clicks.csv"}
    assert analyze(log.as_uri(), spark=MASTER, **options) == analyze(log, **options)


def test_spark_tells_searches_and_users_apart(tmp_path):
    log = as_csv(tmp_path, pages(user=lambda n: "\\N" if n % 2 else f"u{n}"))
    assert analyze(log, spark=MASTER) == analyze(log)
    parts = [as_csv(tmp_path, pages(user=lambda n: "", clicked=team), team) for team in TEAMS]
    with pytest.raises(InputError, match=r"share the id 's0'.*different files"):
        analyze(parts, spark=MASTER)
    with pytest.raises(InputError, match=r"share the id 's0'.*different users"):
        analyze(as_events(tmp_path, pages(search=lambda n: f"s{n % 50}")), spark=MASTER)


def test_spark_reads_ubi():
    log, field = LOGS / "ubi.ndjson.gz", "event_attributes.object.search_config"
    assert analyze(log, team_field=field, spark=MASTER) == analyze(log, team_field=field)


def test_spark_weighs_orders_by_value(tmp_path):
    rows = pages(30, user=lambda n: f"u{n % 20}")
    orders = rows.loc[rows["clicked"] == 1, ["user", "doc", "time"]].assign(value=range(1, 31))
    options = {"orders": as_csv(tmp_path, orders, "orders"), "as_of": "2027-02-01"}
    options |= {"goal": "purchase", "weigh_by": "value"}
    log = as_events(tmp_path, rows)
    report = analyze(log, spark=MASTER, **options)
    assert (report, report.pairs[0].wins) == (analyze(log, **options), 20)
