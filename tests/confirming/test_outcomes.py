"""What counts for whom in an A/B test, and when its result is final."""

from datetime import timedelta

import pytest

from testbed.sites import LISTS
from tests.confirming.shoppers import SAME, arm, buys, confirming, result, user_in


def per_user(site, metric="purchase_value"):
    return result(site).metrics[metric].per_user


@pytest.fixture
def pair(open_site):
    """A site, and a user of each of its arms."""
    site = confirming(open_site)
    return site, user_in(site, "new"), user_in(site, "old")


def test_every_order_since_exposure_counts_and_the_rest_joins_the_baseline(pair):
    site, new, old = pair
    convert = site.experiment.convert
    convert(new, "before the test", value=1000)
    for user in (new, old, "never exposed"):
        site.search("same", user, SAME)
        convert(user, "old0", value=10)
    for user, value in ((new, 40), (old, 20)):
        site.search("differs", user)
        site.wait(3)
        convert(user, "found by browsing", value=value)
    assert per_user(site) == pytest.approx({"new": (80 + 30) / 3, "old": (40 + 30) / 3})
    assert result(site).metrics["purchase_value"].lift == pytest.approx(110 / 70 - 1)
    assert result(site).metrics["purchase"].lift == 0


def test_orders_wait_for_their_searchs_window_and_clicks_do_not(pair):
    site, new, old = pair
    for user in (new, old):
        page = site.search("q", user)
        site.experiment.click(page.id, page.docs[0])
        site.experiment.click(page.id, "not on the page")
        site.experiment.convert(user, page.docs[0], value=5)
    found = result(site)
    assert (found.pending, found.metrics["purchase"].lift) == (2, None)
    assert per_user(site, "click") == {"new": 1, "old": 1}
    site.wait(1.1)
    assert (result(site).pending, result(site).metrics["purchase"].lift) == (0, 0)


def test_an_order_waits_for_the_search_that_earned_it_and_not_for_a_later_one(pair):
    site, new, _ = pair
    site.search("q", new)
    site.wait(0.5)
    site.search("other", new, {"new": ["x"], "old": ["y"]})
    site.experiment.convert(new, "new0", value=1)
    site.experiment.convert(new, "x", value=10)
    site.wait(0.6)
    assert per_user(site)["new"] == 1
    site.wait(0.5)
    assert per_user(site)["new"] == 11


def test_a_purchase_sent_both_ways_counts_once_and_a_refund_takes_it_back(pair):
    site, new, _ = pair
    site.experiment.click(site.search("q", new).id, "new0", action="purchase")
    site.experiment.convert(new, "new0", value=5)
    site.experiment.convert(new, "new1", value=7, id="order")
    site.wait(2)
    assert (per_user(site, "purchase")["new"], per_user(site)["new"]) == (2, 12)
    site.experiment.convert(new, "new1", value=0, id="order")
    assert (per_user(site, "purchase")["new"], per_user(site)["new"]) == (1, 5)


@pytest.mark.parametrize("stop", ["pause", "restart", "resume"])
def test_orders_count_for_one_window_after_the_arms_were_last_apart(pair, stop):
    site, new, _ = pair
    site.search("q", new)
    getattr(site.experiment, stop)()
    site.wait(5)
    for days_ago, value in ((4.5, 1), (3, 10)):
        site.experiment.convert(new, "x", value=value, time=site.now - timedelta(days_ago))
    assert site.experiment.report(run=1).confirmation.metrics["purchase_value"].per_user["new"] == 1


def test_a_person_with_ids_in_both_arms_stays_in_the_one_that_exposed_them_first(pair):
    site, cookie, login = pair
    site.search("same", login, SAME)
    site.search("q", cookie)
    site.search("q", login)
    site.experiment.convert(login, "old0", value=9)
    site.wait(2)
    assert (result(site).users, per_user(site)["old"]) == ({"old": 1, "new": 1}, 9)
    site.experiment.identify(cookie, login)
    assert (result(site).users, per_user(site)["new"]) == ({"old": 0, "new": 1}, 9)


@pytest.mark.parametrize("first", ["cookie", "login", "nobody"])
def test_once_identified_a_person_is_served_one_arm_under_every_id(pair, first):
    site, cookie, login = pair
    site.search("same", cookie, SAME)
    site.search("q", {"cookie": cookie, "login": login}.get(first))
    for visitor in (cookie, "phone"):
        site.experiment.identify(visitor, login)
    served = {arm(site.search("next", user)) for user in (cookie, login, "phone")}
    assert served == {"new" if first == "cookie" else "old"}
    assert result(site).users[served.pop()] == sum(result(site).users.values()) == 1


@pytest.mark.parametrize("signs_in_first", [False, True])
def test_signing_in_or_out_takes_nobody_out_of_a_test_on_part_of_the_traffic(
    open_site, signs_in_first
):
    site, served = confirming(open_site, traffic=0.3), []
    for n in range(25):
        first, then = (f"login{n}", f"cookie{n}")[:: 1 if signs_in_first else -1]
        if signs_in_first:
            site.experiment.identify(f"cookie{n}", f"login{n}")
        if (page := site.search("q", first)).outcome == "counted":
            site.experiment.identify(f"cookie{n}", f"login{n}")
            served.append((page, site.search("next", then)))
    assert 3 < len(served) < 15
    assert all((arm(later), later.outcome) == (arm(page), "counted") for page, later in served)
    site.experiment.set_traffic(0)
    assert {site.search("last", f"login{n}").outcome for n in range(25)} == {"bypassed"}


def test_many_who_are_identified_too_late_bring_a_warning(open_site):
    site = confirming(open_site)
    for n in range(30):
        for user in (f"cookie{n}", f"login{n}"):
            site.search("q", user)
        site.experiment.identify(f"cookie{n}", f"login{n}")
    assert [(c.check, c.ok) for c in result(site).health] == [("split", True), ("crossed", False)]


def test_an_action_named_like_a_value_does_not_take_its_place(pair):
    site, new, _ = pair
    site.search("q", new)
    site.experiment.convert(new, "x", value=50)
    site.experiment.convert(new, "x", action="purchase_value")
    site.wait(2)
    assert (per_user(site)["new"], per_user(site, "purchase_value:count")["new"]) == (50, 1)


def test_the_largest_values_fit_the_tallies(pair):
    site, new, old = pair
    for user, orders in ((new, 30), (old, 20)):
        site.search("q", user)
        site.experiment.record_conversions([{"user": user, "doc": "x", "value": 1e12}] * orders)
    site.wait(2)
    assert result(site).metrics["purchase_value"].lift == pytest.approx(0.5)


def test_a_gain_is_final_once_it_has_lasted_min_days(open_site):
    site = confirming(open_site, goal="purchase")
    visit = buys({"new": 0.9, "old": 0.3})
    site.receive(visit, 60, 2)
    assert (result(site).status, result(site).forecast.users > 0) == ("undecided", True)
    site.receive(visit, 160, 3)
    assert (result(site).status, result(site).final) == ("better", False)
    assert "must run on for 3 days" in result(site).forecast.text
    site.experiment.pause()
    site.wait(2)
    site.experiment.resume()
    site.receive(visit, 20, 2)
    assert not result(site).final
    site.receive(visit, 20, 2)
    found = result(site)
    assert (found.final, found.next, found.metric) == (True, "Promote new.", "purchase")
    assert found.metrics["purchase"].low < 2 < found.metrics["purchase"].high
    assert "BETTER: new is better than old" in str(site.experiment.report())


@pytest.mark.parametrize(("weigh_by", "status"), [("count", "better"), ("value", "worse")])
def test_more_orders_for_less_revenue_are_never_a_final_gain(open_site, weigh_by, status):
    def visit(site, user):
        is_cheap = arm(site.search("q", user)) == "new"
        orders = [{"user": user, "doc": "x", "value": 1 if is_cheap else 4}] * (1 + is_cheap)
        site.experiment.record_conversions(orders)

    site = confirming(open_site, goal="purchase", weigh_by=weigh_by)
    site.receive(visit, 120, 9)
    assert (result(site).status, result(site).final) == (status, status == "worse")


@pytest.mark.parametrize("hours", [20, 72])
def test_an_arm_that_only_buys_sooner_shows_no_lift(open_site, hours):
    site, due = confirming(open_site, goal="purchase"), []

    def visit(site, user):
        delay = timedelta(hours=hours if arm(site.search("q", user)) == "old" else 0)
        due.append((site.now + delay, user))
        for each in [each for each in due if each[0] <= site.now]:
            due.remove(each)
            site.experiment.convert(each[1], "x")

    for day in range(1, 5 if hours < 24 else 10):
        site.receive(visit, 25, 1)
        # Until some of the slow orders have come, nothing can tell them from lost ones.
        if hours < 24 or day > 5:
            assert result(site).status == "undecided"
    assert ("late" in [check.check for check in result(site).health]) == (hours > 24)


def test_nor_does_it_where_the_slow_arms_orders_follow_the_users_next_search(open_site):
    site = confirming(open_site, goal="purchase")
    arms = {f"u{n}": "" for n in range(100)}
    for turn in range(4):
        for user in arms:
            arms[user] = arm(site.search(f"q{turn}", user))
        site.experiment.record_conversions(
            {"user": u, "doc": "x"} for u in arms if arms[u] == "new"
        )
        site.wait(0.25)
        slow = [user for user in arms if arms[user] == "old" and turn]
        site.experiment.record_conversions({"user": user, "doc": "x"} for user in slow)
        site.wait(0.25)
    site.wait(0.6)
    purchase = result(site).metrics["purchase"]
    assert purchase.low < 0 and purchase.lift == pytest.approx(1 / 3)


def test_a_lopsided_split_voids_the_result(open_site):
    site = confirming(open_site)
    users = [f"u{n}" for n in range(140)]
    site.experiment.exclude([user for user in users if arm(site.search("q", user)) == "new"])
    assert (result(site).status, result(site).final) == ("invalid", False)


def test_a_ranker_that_often_fails_holds_the_result_back(open_site):
    site = confirming(open_site)
    for n in range(120):
        site.search("q", f"u{n}", LISTS | {"new": None} if n % 2 else LISTS)
    assert "The check 'Both rankers answer' must pass." in result(site).waiting_for
    assert site.experiment.report().breaches == []
