"""What goes into a vote."""

import pytest

from interleave.service.app import create_app
from testbed import visitors
from testbed.sites import LISTS
from tests.verdicts.reading import KINDS, NO_LUCK, logged, verdict, watch


def rankers_of(site):
    return {row.name: row for row in site.experiment.report().rankers}


def test_a_ranker_that_finds_nothing_on_some_queries_does_not_win_on_the_rest(open_site):
    site = open_site()
    seen = watch(site, visitors.meets_a_strict_ranker(0.04), 1500, 10)
    assert all(winners != ["new"] for _, winners, _ in seen)
    assert rankers_of(site)["new"].empty == pytest.approx(60, abs=25)
    assert site.experiment.report().pairs[0].coverage < -0.2


def test_a_ranker_that_also_answers_typos_wins_by_coverage(open_site):
    site = open_site()
    assert all(status != "invalid" for status, _, _ in watch(site, visitors.makes_typos, 500, 10))
    assert verdict(site) == ("winner", ["new"], True)
    typos = sum(not search["rankings"]["old"] for search in logged(site.experiment, "search"))
    rows = rankers_of(site)
    assert (rows["old"].empty, rows["new"].empty) == (typos, 0)
    assert (rows["new"].coverage_clicks, rows["old"].coverage_clicks) == (typos, 0)
    assert site.experiment.report().pairs[0].coverage == pytest.approx(0.5)
    assert "coverage" in str(site.experiment.report())


def test_keystrokes_use_up_no_vote(open_site):
    site = open_site()
    site.receive(visitors.types(0.98, 0.3), 150, 10)
    assert verdict(site)[:2] == ("winner", ["new"])
    (pair,) = site.experiment.report().pairs
    assert pair.wins + pair.losses == 150


def test_a_purchase_on_the_eleventh_search_counts(open_site):
    site = open_site(goal="purchase")
    site.receive(visitors.buys_on_the_eleventh_search, 40, 1)
    site.wait(1)
    (pair,) = site.experiment.report().pairs
    bought = [event["doc"] for event in logged(site.experiment, "click")]
    assert (pair.wins, pair.losses) == (bought.count("new0"), bought.count("old0"))
    assert len(bought) == 40


def test_a_rating_or_a_reward_on_the_eleventh_search_counts(open_site):
    rated, rewarded = open_site(feedback="ratings"), open_site(feedback="reward")
    for site in (rated, rewarded):
        for number in range(11):
            site.search(f"q{number}", "u")
    rated.send(rated.pages[-1], "rating", score=5)
    rewarded.send(rewarded.pages[-1], "reward", value=1)
    assert rankers_of(rated)[rated.pages[-1].rankers[0]].ratings == [0, 0, 0, 0, 1]
    assert rankers_of(rewarded)[rewarded.pages[-1].rankers[0]].reward["mean"] > 0


def test_a_revised_vote_is_one_vote_and_proves_less(open_site):
    """benchmarks/accuracy/revised_votes.py measures that this is enough."""

    def pair_after(wanted):
        site = open_site(method="team-draft")
        for user in range(100):
            for number, doc in enumerate(wanted):
                site.send(site.search(f"q{number}", f"u{user}"), "click", doc=doc)
        return site.experiment.report().pairs[0]

    steady, revised = pair_after(["new0"]), pair_after(["old0", "new0", "new0"])
    assert (revised.voters, revised.wins) == (steady.voters, steady.wins) == (100, 100)
    assert revised.low < steady.low


def test_reloads_do_not_dilute_rewards(open_site):
    site = open_site(feedback="reward")
    site.receive(visitors.reloads_new(0.9, 0.5), 600, 1)
    assert verdict(site)[:2] == ("winner", ["new"])
    assert site.experiment.report().searches == 600
    assert rankers_of(site)["new"].reward["mean"] == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("feedback", KINDS)
def test_reload_and_back_are_one_search(open_site, feedback):
    site = open_site(feedback=feedback)
    first, reloaded, _, back = [site.search(query, "u") for query in ("q", "q", "other", "q")]
    assert (first.id, first.docs) == (reloaded.id, reloaded.docs) == (back.id, back.docs)
    assert site.experiment.report().searches == 2


def test_a_rating_after_a_reload_replaces_the_first(open_site):
    site = open_site(feedback="ratings")
    for score in (5, 1):
        site.send(page := site.search("q", "u"), "rating", score=score)
    assert rankers_of(site)[page.rankers[0]].ratings == [1, 0, 0, 0, 0]


def test_being_rated_more_often_by_newcomers_makes_no_winner(open_site):
    site = open_site(feedback="ratings", alpha=NO_LUCK)
    seen = watch(site, visitors.rates_new_twice_as_often, 1000, 10)
    assert {status for status, _, _ in seen} == {"undecided"}
    assert site.experiment.report().pairs[0].preference == pytest.approx(0.5, abs=0.12)


def test_a_click_without_the_token_earns_no_money(open_site):
    site = open_site(feedback="reward", reward_range=(0, 200))
    client = create_app({"home": site.experiment}, "s3cret").test_client()
    page = site.search("q", "u")
    (ranker,) = page.rankers

    def sent(headers=None, **event):
        url = "/v1/experiments/home/events"
        status = client.post(url, json={"search": page.id, **event}, headers=headers).status_code
        return status, rankers_of(site)[ranker].reward["mean"]

    assert sent(type="click", doc=LISTS[ranker][0]) == (200, 0)
    assert sent(type="reward", value=80) == (401, 0)
    assert sent({"Authorization": "Bearer s3cret"}, type="reward", value=80) == (200, 80)
