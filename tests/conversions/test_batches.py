"""Orders that are sent long after they were placed, or only from some day on."""

from datetime import timedelta

import pytest

from interleave import analyze
from testbed.batches import BatchShop
from testbed.sites import START
from tests.verdicts.reading import assert_gives_the_live_report, exported

HOUR = 1 / 24


@pytest.fixture
def open_shop():
    shops = []

    def opened(**settings):
        shops.append(BatchShop(**settings))
        return shops[-1]

    yield opened
    for shop in shops:
        shop.experiment.close()


def run(shop, days, every=24):
    for _ in shop.hours(days, 1, every):
        pass


def result(shop):
    report = shop.experiment.report()
    return report.confirmation or report.verdict


def open_hours(shop):
    """How far back windows are open, as there is one buyer an hour."""
    report = shop.experiment.report()
    return (report.confirmation or report).pending


def waits_for_orders(shop):
    return any("until its orders have been sent" in each for each in result(shop).waiting_for)


def assert_all_ways_agree(shop, folder):
    log = exported(shop.experiment, folder)
    assert shop.experiment.rebuild()
    assert_gives_the_live_report(log, shop.experiment)


@pytest.mark.parametrize("is_test", [False, True])
def test_a_window_closes_only_with_all_of_its_orders(open_shop, tmp_path, is_test):
    shop = open_shop(is_test=is_test)
    run(shop, 2)
    for hour, _ in enumerate(shop.hours(2, 1)):
        report = shop.experiment.report()
        if is_test and hour:
            assert report.confirmation.metrics["purchase"].per_user == {"new": 1, "old": 1}
        elif hour:
            assert report.pairs[0].wins + report.pairs[0].losses == report.pairs[0].voters > 0
        if hour == 40:
            assert 40 <= open_hours(shop) <= 45
            assert waits_for_orders(shop)
            assert_all_ways_agree(shop, tmp_path)


def test_an_ab_test_on_clicks_waits_for_purchases_but_a_comparison_does_not(open_shop):
    for is_test in False, True:
        shop = open_shop(is_test=is_test, goal="click")
        run(shop, 2)
        run(shop, 1, every=99)
        assert (open_hours(shop) > 40) == waits_for_orders(shop) == is_test


def test_a_batch_closes_nothing_while_it_is_coming_even_past_midnight(open_shop):
    shop = open_shop()
    run(shop, 2)
    shop.receive(shop.buy, 36, 1.5 - HOUR / 12)
    before, newest_first = open_hours(shop), shop.unsent[::-1]
    due = [order for order in newest_first if order["time"] < shop.now - timedelta(hours=1)]
    for at in range(0, len(due), 6):
        shop.experiment.record_conversions(due[at : at + 6])
        shop.wait(HOUR / 10)
        assert open_hours(shop) == before
    shop.wait(HOUR)
    assert open_hours(shop) < 30


def test_a_feed_that_stops_keeps_later_windows_open_until_it_goes_on(open_shop, tmp_path):
    shop = open_shop()
    run(shop, 2)
    run(shop, 3, every=99)
    shop.wait(30)
    assert open_hours(shop) >= 96
    assert "so far reach 2027-01-06 1" in result(shop).waiting_for[-1]
    assert_all_ways_agree(shop, tmp_path)
    shop.send_orders()
    shop.wait(3)
    assert open_hours(shop) == 0


def test_a_table_of_orders_closes_windows_only_as_far_as_it_goes(open_shop, tmp_path):
    shop, table = open_shop(goal="click"), tmp_path / "orders.csv"
    run(shop, 5, every=999)
    log = exported(shop.experiment, tmp_path)
    for days, pending in (5, 24), (3, 72):
        placed = [order for order in shop.unsent if order["time"] < START + timedelta(days)]
        rows = "".join("{user},{doc},{time}\n".format(**order) for order in placed)
        table.write_text(f"user,doc,time\n{rows}")
        report = analyze(log, orders=table, goal="purchase")
        assert report.pending == pytest.approx(pending, abs=3)
        assert report.pairs[0].wins + report.pairs[0].losses == report.pairs[0].voters


def test_retention_and_a_rebuild_keep_the_wait(open_shop):
    whole, trimmed = both = open_shop(), open_shop(retention_days=2)
    for shop in both:
        run(shop, 6)
        run(shop, 1, every=99)
    assert b'"trim"' in b"".join(trimmed.experiment.export())
    assert trimmed.experiment.rebuild()
    assert trimmed.experiment.report().to_dict() == whole.experiment.report().to_dict()
    assert open_hours(trimmed) >= 48


@pytest.mark.parametrize("oddity", ["refunds", "a retry", "old orders", "an import"])
def test_a_shop_that_sends_orders_at_once_does_not_wait(open_shop, oddity):
    shop = open_shop()

    def buy(_, user):
        shop.search("q", user)
        shop.experiment.convert(user, "old0", value=10, id=user)

    shop.receive(buy, 48, 2)
    sent = {
        "refunds": [{"id": f"u{n}", "value": n % 2} for n in range(20)],
        "a retry": [{}],
        "old orders": [{"id": n, "time": START - timedelta(9)} for n in range(20)],
        "an import": [{"id": n} for n in range(20)],
    }[oddity]
    usual = {"user": "u0", "doc": "old0", "time": START}
    shop.experiment.record_conversions([usual | order for order in sent])
    assert open_hours(shop) == 23
    shop.receive(buy, 24 if oddity == "an import" else 6, 1 if oddity == "an import" else 0.25)
    assert open_hours(shop) <= 24
    assert not waits_for_orders(shop)


@pytest.mark.parametrize("is_test", [False, True])
@pytest.mark.parametrize("weigh_by", ["count", "value"])
def test_min_days_begins_with_the_goals_first_votes(open_shop, tmp_path, is_test, weigh_by):
    shop = open_shop(is_test=is_test, weigh_by=weigh_by, min_days=3)

    def visit(_, user):
        page = shop.search("q", user)
        shop.experiment.click(page.id, page.docs[0])
        if shop.now >= START + timedelta(3):
            shop.experiment.convert(user, page.docs[0], value=10)
        elif weigh_by == "value":
            shop.experiment.convert(user, page.docs[0])

    def is_too_short():
        return any("must span 3 days" in each for each in result(shop).waiting_for)

    shop.receive(visit, 27, 6.75)
    assert is_too_short()
    assert_all_ways_agree(shop, tmp_path)
    shop.receive(visit, 6, 1.5)
    assert not is_too_short()
