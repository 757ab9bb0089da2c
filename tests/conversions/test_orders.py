"""`analyze` with a table of orders beside a log."""

import json

import pandas as pd
import pytest

from interleave import InputError, analyze
from tests.verdicts.reading import exported

FLAT = """search,user,time,doc,ranker,clicked
s1,u1,2027-01-13T10:00:00Z,d1,a,1
s1,u1,2027-01-13T10:00:00Z,d2,b,0
s2,u1,2027-01-13T11:00:00Z,d1,b,0
s2,u1,2027-01-13T11:00:00Z,d2,a,0
s3,u2,2027-01-13T12:00:00Z,d1,a,0
s3,u2,2027-01-13T12:00:00Z,d2,b,0
"""
ORDERS = """order_id,customer_id,sku,created_at,revenue
1,u1,d1,2027-01-13 11:30:00,1200.50
1,u1,d2,2027-01-13 11:30:00,10
2,u2,d2,2027-01-13 13:00:00,99
2,u2,d2,,40
3,u2,d1,2027-01-13 13:00:00,5
3,u2,d1,,0
4,u2,d1,2027-01-15 13:00:00,7
"""
SPREADSHEET = """Orders of January

Order ID;Customer ID;SKU;Created at;Revenue
1;u1;d1;13.01.2027 11:30;1.200,50 €
1;u1;d2;13.01.2027 11:30;10,00 €
2;u2;d2;13.01.2027 13:00;40,00 €
4;u2;d1;15.01.2027 13:00;7,00 €
"""


@pytest.fixture
def of_orders(tmp_path):
    def of_orders(text, log=FLAT, **options):
        (tmp_path / "log.csv").write_text(log)
        (tmp_path / "orders.csv").write_text(text)
        options |= {"goal": "purchase", "weigh_by": "value", "as_of": "2027-02-01"}
        return analyze(tmp_path / "log.csv", orders=tmp_path / "orders.csv", **options)

    return of_orders


@pytest.mark.parametrize("text", [ORDERS, SPREADSHEET])
def test_orders_beside_a_flat_log(of_orders, text):
    report = of_orders(text)
    [row], [pair] = report.conversions, report.pairs
    assert (row.received, row.clicked, row.shown, row.value) == (4, 1, 2, 1250.5)
    assert (pair.wins, pair.losses) == (1, 1)
    assert pair.preference == pytest.approx(1210.5 / 1250.5, abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (",99", ",-99", "holds '-99'; .* to refund"),
        (",99", ",free", "holds 'free'"),
        ("1200.50", '"1,200"', "thousands separator"),
        (
            ",10\n2,u2,d2,2027-01-13 13:00:00,99",
            ",$10\n2,u2,d2,2027-01-13 13:00:00,£99",
            "currency",
        ),
        ("sku", "article", "--column order_doc=NAME"),
    ],
)
def test_an_unclear_table_is_refused(of_orders, old, new, named):
    with pytest.raises(InputError, match=named):
        of_orders(ORDERS.replace(old, new))


def test_orders_need_times_of_day_and_a_log_with_users(of_orders):
    with pytest.raises(InputError, match="time of day"):
        of_orders("user,doc,date\nu1,d1,2027-01-13\n")
    with pytest.raises(InputError, match="each search's user and time"):
        of_orders(ORDERS, FLAT.replace("user", "note"))


def test_a_table_gives_what_sending_its_orders_would(make, now, advance, tmp_path):
    shop, orders = make(goal="purchase"), []
    for user in range(6):
        shop.search("q", f"cookie-{user}")
        shop.identify(f"cookie-{user}", user)
        advance(hours=9)
        orders.append({"user": user, "doc": "ab"[user % 2] + "0", "value": user, "time": now[0]})
    shop.exclude([0])
    log = exported(shop, tmp_path)
    frame = pd.DataFrame(orders).rename(columns={"doc": "article"})
    frame.to_parquet(tmp_path / "orders.parquet")
    shop.record_conversions(orders)
    table = {"orders": tmp_path / "orders.parquet", "columns": {"order_doc": "article"}}
    offline = analyze(log, **table).to_dict()
    assert offline.pop("skipped") == []
    assert offline == shop.report().to_dict()
    assert offline["conversions"][0]["value"] == 15


def test_bad_lines_in_a_log_are_accounted_for(make, tmp_path):
    shop = make(goal="purchase")
    shop.search("q", "u")
    order = {"type": "conversion", "user": "u", "doc": "a0", "time": "2027-01-04T13:00:00Z"}
    lines = [order | bad for bad in ({}, {"value": -1}, {"user": "null"}, {"time": "soon"})]
    lines += [{"type": "identity", "anonymous": "c", "user": user} for user in "uv"]
    with (log := exported(shop, tmp_path)).open("a") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    report = analyze(log)
    assert [each.rows for each in report.skipped] == [2, 1, 1, 1]
    assert report.conversions[0].shown == report.conversions[0].received == 1
