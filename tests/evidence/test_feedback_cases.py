"""Awkward feedback, from the public interface to the report."""

from random import Random

import interleave
from tests.evidence.tallied import check

LISTS = {"a": list("abcdef"), "b": list("uvwxyz")}


def experiment(**settings):
    return interleave.Experiment("home", list(LISTS), seed=0, **settings)


def first_of(page, team):
    return page.docs[page.teams.index(team)]


def test_one_user_who_reloads_and_clicks_500_times_has_one_vote():
    with experiment() as exp:
        for number in range(500):
            page = exp.interleave(f"query {number % 250}", LISTS, user="fan")
            exp.click(page.id, first_of(page, "a"))
        report = exp.report()
    assert (report.pairs[0].voters, report.pairs[0].wins) == (1, 1)
    assert report.verdict.status == "undecided"
    assert not check(report, "few_users").ok


def test_repeated_and_misdirected_clicks_earn_nothing_and_show_under_health():
    with experiment() as exp:
        page = exp.interleave("hat", LISTS)
        for _ in range(3):
            exp.click(page.id, first_of(page, "a"))
        exp.click(page.id, first_of(page, "b"))
        exp.click(page.id, "not on the page")
        exp.click("no such search", "a")
        report = exp.report()
    assert (report.pairs[0].ties, report.events["feedback"]) == (1, 2)
    assert "1 named an unknown search, and 1 a result" in check(report, "orphans").text


def test_a_site_that_drops_one_teams_results_gets_no_winner():
    random = Random(0)
    with experiment() as exp:
        for number in range(150):
            page = exp.interleave(f"query {number}", LISTS, k=7)
            shown = [doc for doc in page.docs if doc in LISTS["a"] or random.random() < 0.5]
            exp.record([{"type": "shown", "search": page.id, "docs": shown}])
            exp.click(page.id, shown[0])
            assert exp.report().verdict.winners == []
        report = exp.report()
    assert report.verdict.status == "invalid"
    assert not check(report, "balance").ok


def test_only_the_latest_rating_counts():
    with experiment(feedback="ratings") as exp:
        page = exp.interleave("hat", LISTS)
        exp.rate(page.id, 2)
        exp.rate(page.id, 5)
        ratings = {row.name: row.ratings for row in exp.report().rankers}
    assert ratings[page.rankers[0]] == [0, 0, 0, 0, 1]


def test_relabelled_scores_give_the_same_comparisons():
    def pairs(scale):
        random = Random(0)
        with experiment(feedback="ratings", scale=scale) as exp:
            for number in range(100):
                exp.rate(exp.interleave(f"query {number}", LISTS).id, random.choice(scale))
            return exp.report().pairs

    plain = pairs([1, 2, 3, 4, 5])
    assert plain[0].preference is not None
    assert plain == pairs([1, 2, 3, 4, 100])


def test_a_redefined_ranker_starts_afresh_with_a_note(tmp_path):
    with experiment(store=tmp_path / "home.db") as exp:
        page = exp.interleave("hat", LISTS)
        exp.click(page.id, first_of(page, "b"))
        assert exp.report().pairs[0].losses == 1
    with experiment(store=tmp_path / "home.db", versions={"b": 2}) as exp:
        report = exp.report()
    assert report.pairs[0].voters == 0
    assert "b was redefined" in check(report, "changes").text


def test_the_report_on_an_export_is_the_live_one(tmp_path):
    random = Random(0)
    with experiment() as exp:
        for _ in range(200):
            query, user = f"query {random.randrange(30)}", random.randrange(150)
            page = exp.interleave(query, LISTS, user=user, k=5, segment=random.choice("xy"))
            exp.click(page.id, random.choice(page.docs), random.choice(["click", "purchase"]))
        (tmp_path / "home.jsonl").write_bytes(b"".join(exp.export()))
        live = exp.report().to_dict()
    analysed = interleave.analyze(tmp_path / "home.jsonl").to_dict()
    assert {key: analysed[key] for key in live} == live
