"""Which search earns an order, and what `identify` changes."""

from datetime import timedelta
from math import sqrt
from random import Random

import pytest

from tests.stores.traffic import bytes_of
from tests.verdicts.reading import logged


@pytest.fixture
def shop(make):
    return make(goal="purchase")


def earned(experiment, *pages):
    """The values of the orders that each of these searches has earned."""
    experiment.report()
    explained = (experiment.explain(page.id)["feedback"] for page in pages)
    return [[each.get("value") for each in own if each["type"] == "credited"] for own in explained]


def purchases(experiment):
    pair = experiment.report().pairs[0]
    return pair.voters, pair.wins, pair.losses


def test_an_order_goes_to_the_last_click_or_else_the_last_showing(shop, advance):
    pages = []
    for query in "wxyz":
        pages.append(shop.search(query, "u"))
        advance(hours=1)
    shop.click(pages[0].id, "a0")
    shop.click(pages[1].id, "a0")
    shop.record({"type": "shown", "search": pages[3].id, "docs": ["a0", "b0"]})
    for value, doc in enumerate(["a0", "b0", "b1", "a59"], 1):
        shop.convert("u", doc, value=value)
    shop.convert("someone else", "a0", value=5)
    assert earned(shop, *pages) == [[], [1], [3], [2]]
    [row] = shop.report().conversions
    assert (row.received, row.clicked, row.shown, row.value) == (5, 1, 2, 6)

    shop.click(pages[2].id, "b0")  # a click may be reported after the order
    assert earned(shop, *pages) == [[], [1], [2, 3], []]


def test_a_result_on_a_later_page_was_shown(shop):
    page = shop.search("q", "u")
    later = shop.search("q", "u", offset=10, search=page.id)
    shop.convert("u", later.docs[0], value=1)
    assert earned(shop, page) == [[1]]


def test_a_nightly_batch_is_judged_by_its_own_times(shop, advance, now):
    made, page = now[0], shop.search("q", "u")
    advance(days=3)
    later = shop.search("q", "u")
    assert (shop.report().pending, purchases(shop)) == (1, (1, 0, 0))
    delays = [timedelta(seconds=-1), timedelta(0), timedelta(hours=24), timedelta(hours=24.01)]
    shop.record_conversions(
        {"user": "u", "doc": "b0", "value": value, "time": made + delay}
        for value, delay in enumerate(delays, 1)
    )
    assert earned(shop, page, later) == [[2, 3], []]
    assert purchases(shop) == (1, 0, 1)


def test_a_time_in_whole_seconds_may_follow_a_search_in_that_second(shop, advance, now):
    second = now[0]
    advance(milliseconds=700)
    page = shop.search("q", "u")
    shop.convert("u", "a0", value=1, time=second)
    shop.convert("u", "a0", value=2, time=second + timedelta(milliseconds=600))
    assert earned(shop, page) == [[1]]


@pytest.mark.parametrize("is_dated", [False, True])
def test_a_refund_replaces_its_order_and_keeps_its_time(shop, advance, now, is_dated):
    page = shop.search("q", "u")
    shop.convert("u", "a0", value=80, id="order-1")
    advance(days=9)
    for _ in range(2):
        shop.convert("u", "a0", value=30, id="order-1", time=now[0] if is_dated else None)
    assert (earned(shop, page), purchases(shop)) == ([[30]], (1, 1, 0))
    shop.convert("u", "a0", value=0, id="order-1")
    assert (earned(shop, page), purchases(shop)) == ([[]], (1, 0, 0))
    assert shop.report().conversions == []


def test_an_order_that_had_no_value_can_be_refunded(shop):
    page = shop.search("q", "u")
    shop.convert("u", "a1", "booking", id="cancelled")
    shop.convert("u", "a1", "booking", value=0, id="cancelled")
    assert (earned(shop, page), shop.report().conversions) == ([[]], [])


def test_a_repeat_is_harmless_and_what_is_free_counts(shop, now):
    page = shop.search("q", "u")
    for _ in range(2):
        shop.convert("u", "a0", value=0, id="free")
        shop.convert("u", "a1", value=0, time=now[0])
        shop.convert("u", "a1", value=5, time=now[0])
    assert earned(shop, page) == [[0, 0, 5]]


def test_an_order_counts_in_the_run_of_its_search(shop, advance):
    shop.search("q", "u")
    shop.restart()
    shop.convert("u", "a0")
    advance(days=2)
    assert (shop.report(run=1).pairs[0].wins, shop.report().pairs[0].wins) == (1, 0)


def test_a_purchase_sent_both_ways_is_one(shop, advance):
    page = shop.search("q", "u")
    shop.click(page.id, "a0", "purchase")
    advance(days=2)
    once = shop.tallies().sums("a", "b", "purchase")
    shop.convert("u", "a0", time=logged(shop, "search")[0]["time"])
    assert shop.tallies().sums("a", "b", "purchase") == once
    assert shop.report().conversions[0].clicked == 1


@pytest.mark.parametrize("method", ["competitive-blocks", "competitive-pairs", "team-draft"])
def test_the_rule_favours_no_team(make, advance, method):
    """Wishes ignore the pages: whoever searches twice may click the top, and buys by lot."""
    experiment, rng = make(goal="purchase", method=method), Random(0)
    docs, orders = list(range(7)), []
    for user in range(200):
        for query in "xy":
            lists = {name: rng.sample(docs, 5) for name in "ab"}
            page = experiment.interleave(query, lists, user, k=5)
        if rng.random() < 0.5:
            experiment.click(page.id, page.docs[0])
        orders += [{"user": user, "doc": doc} for doc in (page.docs[0], rng.choice(docs))]
    experiment.record_conversions(orders)
    sums = experiment.tallies().sums("a", "b", "purchase")
    assert sums.wins + sums.losses > 80
    assert abs(sums.total) < 2.5 * sqrt(sums.squares)


@pytest.mark.parametrize("order", ["scsi", "issc", "ssic", "sisc"])
def test_a_visitor_and_their_login_are_one_voter_whenever_that_is_said(shop, advance, order):
    users = iter(["cookie", "u"])
    for step in order:
        if step == "s":
            user = next(users)
            shop.search("q", user, k=10 if user == "cookie" else 2)
        elif step == "c":
            shop.convert("u", "b3", value=1)
        else:
            shop.identify("cookie", "u")
        shop.report()
    advance(days=2)
    assert purchases(shop) == (1, 0, 1)


@pytest.mark.parametrize("named", ["cookie", "u"])
@pytest.mark.parametrize("identified_first", [True, False])
def test_excluding_one_id_excludes_the_person(shop, advance, named, identified_first):
    for user in ("cookie", "u", "other"):
        shop.search("q", user)
        shop.convert(user, "a0")
    steps = [lambda: shop.identify("cookie", "u"), lambda: shop.exclude([named])]
    for step in steps if identified_first else steps[::-1]:
        step()
        shop.report()
    advance(days=2)
    assert (purchases(shop), shop.report().conversions[0].received) == ((1, 1, 0), 1)
    assert shop.rebuild()


@pytest.mark.parametrize("named", ["cookie-3f2", "ada@example.org"])
def test_forgetting_one_id_forgets_the_person_and_keeps_their_vote(make, advance, tmp_path, named):
    shop = make(goal="purchase", store=tmp_path / "store.db")
    shop.search("a private query", "cookie-3f2")
    shop.search("q", "ada@example.org", k=2)
    shop.identify("cookie-3f2", "ada@example.org")
    shop.convert("ada@example.org", "a3", value=9, id="order-1717")
    shop.convert("ada@example.org", "a3", value=7, id="order-1717")
    advance(days=2)
    assert shop.forget(named) == 2
    kept = b"".join(shop.export()) + bytes_of(tmp_path)
    assert [t for t in (b"cookie-3f2", b"ada@", b"private", b"1717") if t in kept] == []
    assert (purchases(shop), shop.report().conversions[0].value) == ((1, 1, 0), 7)
    assert shop.rebuild()
    shop.identify("cookie-3f2", "someone new")


def test_a_user_who_only_converted_can_be_forgotten(shop):
    shop.convert("ada@example.org", "a0")
    assert shop.forget("ada@example.org") == 0
    assert b"ada@" not in b"".join(shop.export())
