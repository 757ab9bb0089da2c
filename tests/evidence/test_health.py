import csv
from random import Random

import pytest

import interleave
from interleave.evidence.clicks import Click
from interleave.evidence.events import Guardrails, Search
from interleave.reporting.report import Run, build_report
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import COINS, SHOWN
from testbed.made_up_traffic import Scenario, Trial
from testbed.whole_log import tally_log
from tests.evidence.tallied import check, duel, leaning, of_ranker, overall, report_of, tallies_of
from tests.support import shared_data

A_WINS = duel("a", "b", 600, 400)


def played(scenario, seed=0):
    trial = Trial(scenario, seed)
    for _ in trial.play():
        pass
    return trial.report()


def troubles(report):
    return {each.check: each.severity for each in report.health if not each.ok}


def test_a_sound_experiment_passes_every_check():
    report = played(Scenario(400, rankers=3, users=1000, k=7))
    assert troubles(report) == {}
    assert len(report.health) == 10


def test_a_biased_coin_voids_the_verdict():
    report = report_of(A_WINS, leaning("a", "b", COINS, {1: 300}))
    assert (report.verdict.status, report.verdict.winners) == ("invalid", [])
    assert troubles(report) == {"coins": "invalid"}
    assert "a came before b on 800 of 1,300 pages" in report.verdict.next
    assert report.forecast.searches is None


def test_dropped_results_void_the_verdict_whoever_loses_them():
    for gap in (1, -1):
        report = report_of(A_WINS, leaning("a", "b", SHOWN, {gap: 200}))
        assert report.verdict.status == "invalid"
        assert troubles(report) == {"balance": "invalid"}


def test_a_few_dropped_results_cannot_void_a_wide_lead():
    report = report_of(duel("a", "b", 6000, 4000), leaning("a", "b", SHOWN, {1: 40}))
    assert report.verdict.status == "winner"
    assert troubles(report) == {"balance": "warning"}
    assert "health warnings" in report.verdict.next


def test_gaps_of_two_show_through_the_noise_of_odd_pages():
    odd_pages = {1: 480, -1: 500}
    assert troubles(report_of(A_WINS, leaning("a", "b", SHOWN, odd_pages))) == {}
    report = report_of(A_WINS, leaning("a", "b", SHOWN, {**odd_pages, 2: 60}))
    assert troubles(report) == {"balance": "invalid"}


def test_a_suspicious_imbalance_holds_back_only_the_winner_that_it_favours():
    early = duel("a", "b", 40, 5)
    report = report_of(early, leaning("a", "b", SHOWN, {2: 7}))
    assert report.verdict.status == "undecided"
    assert check(report, "balance").holds
    assert report_of(early, leaning("a", "b", SHOWN, {-2: 7})).verdict.status == "winner"


def test_the_living_labs_shop_gets_no_winner():
    """Its first round dropped results after the merge, so that equal rankers scored 0.28."""
    with shared_data("living_labs/outcomes.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if (r["round"], r["site"]) == ("1", "product")]
    assert len(rows) >= 4
    random = Random(0)
    for row in rows:
        events = []
        for number in range(int(row["impressions"])):
            lists = {name: random.sample(range(1000), 10) for name in ("site", "system")}
            page = interleave.team_draft(lists, seed=random.getrandbits(32))
            shown = [
                (str(doc), team)
                for doc, team in zip(page.docs, page.teams, strict=True)
                if team == "site" or random.random() < 0.28 / 0.72
            ]
            docs, teams = map(list, zip(*shown, strict=True))
            events.append(Search(id=str(number), rankers=list(lists), docs=docs, teams=teams))
            if number >= int(row["ties"]):
                events.append(Click(search=str(number), doc=random.choice(docs)))
        report = build_report("shop", tally_log(events), Rules())
        assert (report.pairs[0].low > 0.5, report.pairs[0].state) == (True, "open")
        assert "a wins" not in str(report)
        assert (report.verdict.status, report.verdict.winners) == ("invalid", [])
        assert not check(report, "balance").ok


@pytest.mark.parametrize(
    ("counter", "name"), [("orphans", "orphans"), ("strays", "orphans"), ("late", "late")]
)
def test_junk_and_late_feedback_warn_but_void_nothing(counter, name):
    report = report_of(A_WINS, overall(**{counter: 1_000_000}))
    assert troubles(report) == {name: "warning"}
    assert report.verdict.winners == ["a"]
    few = report_of(A_WINS, overall(**{counter: 3}))
    assert troubles(few) == {}
    assert "3" in check(few, name).text
    assert few.events[counter] == 3


def test_silence_is_reported_and_never_read_as_no_difference():
    assert troubles(played(Scenario(50, logged_until=0))) == {}
    report = played(Scenario(300, identical=True, logged_until=0))
    assert report.verdict.status == "undecided"
    assert "No clicks have arrived for 300 searches" in report.verdict.next
    assert report.forecast.searches is None


def test_a_goal_that_never_arrives_is_named():
    report = report_of(A_WINS, rules=Rules(goal="purchase"))
    assert report.verdict.status == "undecided"
    assert "(click)" in report.verdict.next
    assert "'purchase'" in report.verdict.next


@pytest.mark.parametrize(
    ("failed", "expected"),
    [
        ({"a": 2}, {}),
        ({"a": 50}, {"failures": "warning"}),
        ({"b": 1000}, {"failures": "warning"}),
        ({"a": 1000, "b": 1000}, {"failures": "warning"}),
        ({"a": 1000}, {"failures": "invalid"}),
    ],
)
def test_failures_void_only_a_win_that_rests_on_them(failed, expected):
    parts = (of_ranker(name, failed=n, failed_users=n) for name, n in failed.items())
    unguarded = Run(guardrails=Guardrails(failure_rate=1))
    report = build_report("home", tallies_of(A_WINS, *parts), Rules(), unguarded)
    assert troubles(report) == expected


@pytest.mark.parametrize(("short", "severity"), [(10, "ok"), (500, "note")])
def test_shortfalls_are_told_and_void_nothing(short, severity):
    report = report_of(A_WINS, of_ranker("a", short=short, surplus_clicks=7, empty=3))
    found = check(report, "shortfalls")
    assert (troubles(report), found.severity) == ({}, severity)
    assert "7 clicks" in found.text and "nothing at all 3 times" in found.text


@pytest.mark.parametrize("feedback", ["clicks", "ratings", "reward"])
@pytest.mark.parametrize(
    ("crowd", "expected"),
    [
        ({"users": 10_000, "heavy": 0.3}, {"heavy_user": "warning"}),
        ({"users": 10_000, "heavy": 0.8}, {"heavy_user": "warning"}),
        ({"users": 6}, {"few_users": "warning"}),
        ({"heavy": 1.0}, {"few_users": "warning"}),
        ({"users": 500}, {}),
    ],
)
def test_one_busy_user_is_told_from_too_few_users(feedback, crowd, expected):
    assert troubles(played(Scenario(600, feedback=feedback, **crowd))) == expected


def test_a_heavy_users_share_is_about_right():
    text = check(played(Scenario(2000, heavy=0.3)), "heavy_user").text
    assert any(f"about {share}%" in text for share in range(27, 34))


def test_rankers_that_barely_differ_are_pointed_out():
    assert troubles(played(Scenario(300, identical=True))) == {"similarity": "warning"}


def test_changed_rankers_get_a_note():
    note = check(report_of(A_WINS, retired=("b", "old")), "changes")
    assert (note.ok, note.severity) == (True, "note")
    assert note.text.startswith("b was redefined; old was removed.")
