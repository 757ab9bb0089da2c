"""Whom an A/B test serves what, and what the controls do to it."""

from csv import DictReader

import pytest
from msgspec.structs import replace

from interleave import Experiment, InputError
from interleave.service.app import create_app
from testbed.sites import LISTS, lists_of
from testbed.visitors import prefers
from tests.confirming.shoppers import SAME, arm, confirming, result, user_in

USERS = [f"u{n}" for n in range(120)]


def arms(site, query="q", users=USERS):
    return [arm(site.search(query, user)) for user in users]


def test_a_user_gets_one_rankers_whole_list_by_every_call(open_site):
    rankers = {name: lambda _, ids=ids: ids for name, ids in lists_of("new", "old", "odd").items()}
    home = confirming(open_site, 0.25, rankers=rankers).experiment
    for user in USERS[:60]:
        docs = home.search("a", user).docs
        selection = home.select("b", user)
        assert selection.rankers == ["new", "old"]
        assert home.interleave("b", LISTS, user, selection=selection).docs == docs
        assert home.interleave("c", LISTS, user).docs == docs
        assert docs in LISTS.values()
    found = home.report().confirmation
    assert (sum(found.users.values()), found.exposed) == (60, found.users)
    assert 5 < found.users["new"] < 25


def test_the_split_owes_nothing_to_enrolment_or_to_an_earlier_test(open_site):
    site = confirming(open_site, traffic=0.5)
    first = arms(site)
    assert min(result(site).users.values()) > 15 and sum(result(site).users.values()) < 80
    site.experiment.restart()
    site.experiment.confirm("new")
    twice = sum(a == b == "new" for a, b in zip(first, arms(site), strict=True))
    assert 5 < twice < 0.75 * first.count("new")


def test_searches_without_a_user_or_without_both_lists_take_no_part(open_site):
    site = confirming(open_site)
    pages = [site.search("q", None) for _ in range(20)]
    pages += [site.search("q", user, {"old": LISTS["old"]}) for user in USERS[:20]]
    assert {(arm(page), page.outcome) for page in pages} == {("old", "bypassed")}
    assert site.experiment.select("q").rankers == ["old"]
    assert result(site).users == {"old": 0, "new": 0}


@pytest.mark.parametrize("failed", ["new", "old"])
def test_a_failed_ranker_exposes_neither_arm(open_site, failed):
    site = confirming(open_site)
    for ranker in LISTS:
        page = site.search("q", user_in(site, ranker), LISTS | {failed: None})
        assert (arm(page) != failed, page.outcome) == (True, "degraded")
    assert (result(site).users, result(site).exposed) == (
        {"old": 1, "new": 1},
        {"old": 0, "new": 0},
    )


def test_lists_that_differ_only_further_down_expose_those_who_page_there(open_site):
    site = confirming(open_site)
    lists = {name: ["a", "b", "c", "d", *ids] for name, ids in LISTS.items()}
    pages = {name: site.search("q", user_in(site, name), lists) for name in LISTS}
    assert result(site).exposed == {"old": 0, "new": 0}
    for name, page in pages.items():
        more = {"k": 4, "offset": 4, "search": page.id}
        assert (
            site.experiment.interleave("q", lists, user_in(site, name), **more).docs == LISTS[name]
        )
    assert result(site).exposed == {"old": 1, "new": 1}


def test_a_repeat_exposes_both_arms_though_only_one_page_changes(open_site):
    site = confirming(open_site)
    for name in LISTS:
        first, again = (site.search("q", user_in(site, name), each) for each in (SAME, LISTS))
        assert (again.id, arm(again)) == (first.id, name)
    assert result(site).exposed == {"old": 1, "new": 1}


def test_pinned_results_stay_in_place_and_may_hide_the_only_difference(open_site):
    site = confirming(open_site)
    lists = {"old": list("abcd"), "new": list("dabc")}
    for name in LISTS:
        page = site.experiment.interleave("q", lists, user_in(site, name), k=4, pinned={1: "d"})
        assert page.docs == list("adbc")
    assert result(site).exposed == {"old": 0, "new": 0}


def test_a_search_does_not_repeat_one_from_the_other_stage(open_site):
    site = open_site(control="old")
    mixed = site.search("q", "u")
    site.experiment.confirm("new")
    alone = site.search("q", "u")
    site.experiment.resume()
    again = site.search("q", "u")
    assert len({mixed.id, alone.id, again.id}) == 3
    assert [len(page.rankers) for page in (mixed, alone, again)] == [2, 1, 2]


def test_the_interleavings_verdict_stays_as_it_was(open_site):
    site = open_site(control="old", on_verdict="promote")
    site.receive(prefers(1), 60, 9)
    site.wait(2)
    before = site.experiment.report()
    assert (before.verdict.final, site.experiment.state().promoted) == (True, "new")
    status = site.experiment.confirm("new")
    assert (status.status, status.confirming, status.promoted) == ("confirming", "new", None)
    for user in USERS[:20]:
        page = site.search("again", user)
        site.experiment.click(page.id, "old0")
        site.experiment.convert(user, "old0")
    site.wait(2)
    after = site.experiment.report()
    assert replace(after.verdict, next=before.verdict.next) == before.verdict
    for field in ("pairs", "searches", "period", "events", "goals", "rankers"):
        assert getattr(after, field) == getattr(before, field)
    assert all(check.ok for check in after.health) and after.conversions[0].clicked
    assert 4 < after.confirmation.users["old"] < 16


def test_a_pause_and_a_repeated_confirm_keep_the_split(open_site):
    site = confirming(open_site)
    first = arms(site, users=USERS[:20])
    assert site.experiment.pause().confirming == "new"
    assert set(arms(site, "paused", USERS[:20])) == {"old"}
    assert site.experiment.resume().status == site.experiment.confirm("new").status == "confirming"
    assert arms(site, "resumed", USERS[:20]) == first
    assert (result(site).number, result(site).ended) == (1, None)


@pytest.mark.parametrize(
    ("end", "status", "ended_by"),
    [
        (lambda site: site.experiment.promote("new"), "promoted", "promote"),
        (lambda site: site.experiment.resume(), "running", "resume"),
        (lambda site: site.experiment.restart(), "running", "restart"),
        (lambda site: site.reopen(versions={"new": 2}), "running", "setup"),
        (lambda site: site.reopen(control="new"), "running", "setup"),
    ],
)
def test_what_ends_a_test_leaves_its_report(open_site, store, end, status, ended_by):
    site = confirming(open_site, store=store)
    site.search("q", "u")
    end(site)
    site.search("q", "v")
    state, found = site.experiment.state(), site.experiment.report(run=1).confirmation
    assert (state.status, state.confirming, found.ended_by) == (status, None, ended_by)
    assert (sum(found.users.values()), found.ended is not None) == (1, True)
    assert (result(site) is None) == (ended_by == "restart")


def test_another_share_starts_the_next_test(open_site):
    site = confirming(open_site)
    site.search("q", "u")
    site.experiment.confirm("new", 0.1)
    report = site.experiment.report()
    [earlier], latest = report.earlier_confirmations, report.confirmation
    assert (earlier.ended_by, sum(earlier.users.values())) == ("confirm", 1)
    assert (latest.number, latest.share, sum(latest.users.values())) == (2, 0.1, 0)


def test_another_server_follows_at_its_next_search(open_site, store):
    site = open_site(control="old", store=store)
    with site.open() as other:
        other.interleave("q", LISTS, "u")
        site.experiment.confirm("new")
        assert other.interleave("r", LISTS, user_in(site, "new")).docs == LISTS["new"]
        site.experiment.promote("new")
        assert other.interleave("r", LISTS).docs == LISTS["new"]


def test_a_server_whose_rankers_are_outdated_starts_no_test(open_site, store):
    site = open_site(control="old", store=store)
    site.search("q", "u")
    with site.open(versions={"new": 2}) as newer:
        newer.interleave("q", LISTS, "v")
    with pytest.raises(InputError, match="other rankers or rules"):
        site.experiment.confirm("new")


@pytest.mark.parametrize(
    ("ranker", "share", "cause"),
    [
        ("old", 0.5, "is the control"),
        ("nwe", 0.5, "unknown ranker"),
        *(("new", share, "share") for share in (0, 1, 50, float("nan"), "half", None)),
    ],
)
def test_bad_input_names_the_cause_and_changes_nothing(ranker, share, cause):
    with Experiment("home", ["old", "new"]) as home:
        with pytest.raises(InputError, match=cause):
            home.confirm(ranker, share)
        assert home.state().status == "running"


def test_over_http():
    with Experiment("home", ["old", "new"]) as home:
        client = create_app({"home": home}, None, []).test_client()

        def post(call, **body):
            return client.post(f"/v1/experiments/home/{call}", json=body)

        assert post("confirm", ranker="new", share=1).status_code == 400
        assert post("confirm", ranker="new").json["status"] == "confirming"
        selection = post("select", query="q", user="u").json["selection"]
        page = post("interleave", query="q", user="u", rankings=LISTS, selection=selection).json
        assert page["docs"] in LISTS.values()
        found = client.get("/v1/experiments/home/report").json["confirmation"]
        assert (found["ranker"], found["control"], sum(found["users"].values())) == (
            "new",
            "old",
            1,
        )
        assert found["metrics"]["click"].keys() >= {"lift", "low", "high"}
        [row] = DictReader(
            client.get("/dashboard/experiments/home/export/lifts.csv").text[1:].splitlines()
        )
        assert (row["ranker"], row["metric"], row["lift"], row["verdict"]) == (
            "new",
            "click",
            "",
            "so far",
        )
