import json
import subprocess
import sys
from itertools import combinations

import pytest

from interleave.evidence.weighing import compare_pairs
from interleave.reporting.report import build_report
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import QueryTally, Tallies
from testbed.made_up_traffic import Scenario, Trial
from tests.evidence.tallied import duel, report_of, tallies_of
from tests.support import ROOT


def test_the_report_counts_from_the_first_names_side():
    report = report_of(duel("bm25", "ltr", 140, 260, 800)).to_dict()
    (pair,) = report["pairs"]
    assert report["searches"] == pair["searches"] == pair["voters"] == 1200
    assert (pair["a"], pair["wins"], pair["losses"], pair["ties"]) == ("bm25", 140, 260, 800)
    assert 0.25 < pair["low"] < pair["preference"] == pytest.approx(0.35)
    assert pair["preference"] < pair["high"] < 0.45
    assert report["standings"] == {
        "condorcet": "ltr",
        "copeland": {"bm25": 0, "ltr": 1},
        "borda": pytest.approx({"bm25": 0.45, "ltr": 0.55}),
    }
    assert [(r["name"], r["beats"], r["share"]) for r in report["rankers"]] == [
        ("ltr", 1, 0.5),
        ("bm25", 0, 0.5),
    ]


@pytest.mark.parametrize(
    ("duels", "status", "winners", "words"),
    [
        ([("a", "b", 12, 10)], "undecided", [], "a is ahead, but that could be chance."),
        ([("a", "b", 10, 10)], "undecided", [], "no ranker is ahead"),
        ([("a", "b", 140, 260)], "winner", ["b"], "Users prefer b to a so far: it earns 65.0%"),
        (
            [("a", "b", 300, 100), ("a", "c", 260, 140)],
            "winner",
            ["a"],
            "against the closest, c",
        ),
        ([("a", "b", 300, 100), ("a", "c", 9, 5)], "undecided", [], "1 of 3 rankers is beaten"),
        (
            [("a", "b", 20_000, 20_000), ("a", "c", 300, 100), ("b", "c", 300, 100)],
            "equivalent",
            ["a", "b"],
            "a and b do not differ enough to matter",
        ),
        (
            [("a", "b", 300, 100), ("b", "c", 300, 100), ("a", "c", 100, 300)],
            "cycle",
            ["a", "b", "c"],
            "No ranker beats all the others so far; a, b and c lose to the fewest.",
        ),
    ],
)
def test_each_verdict_has_its_sentence(duels, status, winners, words):
    report = report_of(*(duel(*each) for each in duels))
    assert (report.verdict.status, report.verdict.winners) == (status, winners)
    assert words in report.verdict.text
    assert report.verdict.next.endswith(".")
    assert (report.forecast.searches == 0) == (status != "undecided")


def test_an_untried_ranker_is_no_condorcet_winner():
    tallies = tallies_of(duel("b", "c", 5, 1))
    report = build_report("home", Tallies(("a", "b", "c"), tallies.counts), Rules())
    assert report.standings.condorcet is None
    assert report.rankers[0].name == "b"
    assert (report.pairs[0].preference, report.pairs[0].low, report.pairs[0].high) == (None, 0, 1)


def test_each_retired_ranker_raises_the_bar():
    narrow = duel("a", "b", 237, 163)
    assert report_of(narrow).verdict.status == "winner"
    assert report_of(narrow, retired=("b",) * 20).verdict.status == "undecided"


def test_only_the_goal_decides():
    parts = duel("a", "b", 300, 100), duel("a", "b", 20, 120, goal="purchase")
    for goal, winner in (("click", "a"), ("purchase", "b")):
        report = report_of(*parts, rules=Rules(goal=goal))
        assert report.verdict.winners == [winner]
        assert [(each.decides, each.exploratory) for each in report.goals] == [
            (True, False),
            (False, True),
        ]
        assert {each.name: each.leader for each in report.goals} == {"click": "a", "purchase": "b"}


def test_segments_may_disagree_with_the_verdict():
    report = report_of(
        duel("a", "b", 900, 300, segment="phone"), duel("a", "b", 20, 120, segment="desk")
    )
    assert report.verdict.winners == ["a"]
    assert [(s.name, s.searches, s.leader, s.pairs[0].state) for s in report.segments] == [
        ("phone", 1200, "a", "won"),
        ("desk", 140, "b", "lost"),
    ]
    assert all(segment.exploratory for segment in report.segments)


def test_queries_come_five_each_way_whatever_their_order():
    rows = [QueryTally("a", f"q{margin}", 3, float(margin)) for margin in range(-7, 8)]
    tallies = tallies_of(duel("a", "b", 3, 1))
    report = build_report("home", tallies, Rules(), queries=[*rows, QueryTally("gone", "x", 1, 1)])
    (own,) = report.queries
    assert [row.margin for row in own.best + own.worst] == [7, 6, 5, 4, 3, -7, -6, -5, -4, -3]
    assert report == build_report("home", tallies, Rules(), queries=rows[::-1] * 2)


def test_a_pair_can_be_read_from_either_side():
    tallies = tallies_of(duel("a", "b", 300, 100))
    ours, theirs = compare_pairs(tallies, Rules(), [("a", "b"), ("b", "a")])
    assert (theirs.a, theirs.wins, theirs.preference) == ("b", 100, 0.25)
    assert theirs.low == pytest.approx(1 - ours.high)


@pytest.mark.parametrize("feedback", ["clicks", "ratings", "reward"])
def test_every_kind_of_feedback_gives_one_shape(feedback):
    trial = Trial(Scenario(4000, rankers=3, feedback=feedback, preference=0.8), seed=0)
    empty = trial.report().to_dict()
    trial.watch(until="winner")
    report = trial.report()
    data = report.to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert data.keys() == empty.keys()
    assert report.verdict.winners == ["r0"]
    assert (report.rankers[0].ratings is not None) == (feedback == "ratings")
    assert (report.rankers[0].reward is not None) == (feedback == "reward")
    assert {"clicks": "a won", "ratings": "rated 5", "reward": "mean reward"}[feedback] in str(
        report
    )
    assert "r0" in report._repr_html_()


@pytest.mark.parametrize("feedback", ["clicks", "ratings", "reward"])
@pytest.mark.parametrize("rankers", [(), ("a",), ("a", "b")])
def test_an_empty_experiment_has_a_report(feedback, rankers):
    report = build_report("new", Tallies(rankers), Rules(feedback=feedback))
    assert ("nothing to compare" if len(rankers) == 1 else "No searches yet.") in str(report)
    assert all(check.ok for check in report.health)


def test_the_text_stays_short_and_aligned_with_thirty_rankers():
    names = [f"r{number:02}" for number in range(29)] + ["検索"]
    lines = str(report_of(*(duel(a, b, 6, 4) for a, b in combinations(names, 2)))).splitlines()
    assert len(lines) < 80
    assert max(map(len, lines)) <= 100
    first, last = (next(x for x in lines if x.startswith(name)) for name in ("r00", "検索"))
    assert len(first) == len(last) + 2  # two characters that are each two cells wide


def test_a_searchers_text_cannot_steer_the_terminal():
    tallies = tallies_of(duel("a", "b", 3, 1, segment="x\x1b[2J"))
    queries = [QueryTally("a", "hat\x1b[31m\nWINNER: b", 1, 1.0)]
    text = str(build_report("home", tallies, Rules(), queries=queries))
    assert "\x1b" not in text
    assert "\nWINNER" not in text


def test_a_report_loads_no_heavy_library():
    program = """
import sys
from interleave.reporting.report import build_report
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies
for feedback in ("clicks", "ratings", "reward"):
    str(build_report("home", Tallies(("a", "b")), Rules(feedback=feedback)))
assert not {"scipy", "numba", "matplotlib", "duckdb"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)
