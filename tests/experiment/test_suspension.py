"""A ranker past a guardrail, from its pages to the report and the export."""

import time
from itertools import count
from types import SimpleNamespace

import pytest

import interleave
from interleave.errors import UnavailableError
from interleave.experiment import function_rankers
from interleave.reporting.html import render_page
from tests.experiment.test_outages import THREE, Switch

QUICK = {"min_days": 0, "attribution_hours": 0.001}
_users = count()


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level("CRITICAL", "interleave")


@pytest.fixture
def browse(advance):
    def browse(experiment, searches, seconds=1):
        """Users like c best, then b."""
        pages = []
        for _ in range(searches):
            pages.append(page := experiment.search("q", next(_users)))
            experiment.click(page.id, max(page.docs[:2]))
            advance(seconds=seconds)
        return pages

    return browse


@pytest.fixture
def slow(monkeypatch):
    """A ranker that takes 420 ms by the clock that times it."""
    lost = [0.0]
    monkeypatch.setattr(function_rankers, "time", SimpleNamespace(monotonic=lambda: lost[0]))

    def slow(request):
        lost[0] += 0.42
        return THREE["c"]

    return slow


def assert_export_agrees(experiment, tmp_path):
    (path := tmp_path / "log.jsonl").write_bytes(b"".join(experiment.export()))
    assert interleave.analyze(path).to_dict() == experiment.report().to_dict() | {"skipped": []}


def test_a_slow_favourite_leaves_the_pages_and_the_others_reach_a_verdict(
    make, browse, slow, tmp_path
):
    experiment = make(THREE | {"c": slow}, guardrails={"p95_ms": 300}, **QUICK)
    browse(experiment, 100)
    assert not any("c" in page.rankers for page in browse(experiment, 80))
    assert experiment.interleave("q", THREE).rankers == ["a", "b"]
    report = experiment.report()
    assert (report.verdict.winners, report.verdict.final) == (["b"], True)
    rows = [(row.name, row.suspended, row.median_ms, row.p95_ms) for row in report.rankers]
    assert rows == [("b", False, 1, 1), ("a", False, 1, 1), ("c", True, 450, 450)]
    assert report.standings.condorcet == "b"
    for view in (" ".join(str(report).split()), render_page(report, experiment.history())):
        assert "c is suspended: its 95th percentile" in view
        assert "450 450" in view or "450 ms median, 450 ms p95" in view
    assert_export_agrees(experiment, tmp_path)


def test_the_control_stays_and_the_report_says_that_it_is_slow(make, browse, slow):
    experiment = make({"c": slow, "a": THREE["a"]}, guardrails={"p95_ms": 300})
    assert browse(experiment, 70)[-1].rankers == ["a", "c"]
    report = experiment.report()
    assert "The control, c, is past a guardrail" in str(report)
    assert not any(row.suspended for row in report.rankers)


def test_a_promoted_winner_that_breaks_is_withdrawn_until_it_is_redefined(
    make, browse, tmp_path, monkeypatch
):
    monkeypatch.setattr("interleave.experiment.assignment.STILL_COMPARED", 0.5)
    rankers = {"a": THREE["a"], "c": (c := Switch("c"))}
    settings = {"on_verdict": "promote", "store": tmp_path / "store.db", **QUICK}
    experiment = make(rankers, **settings)
    browse(experiment, 60)
    assert experiment.state().promoted == "c"
    c.error = ConnectionError()
    browse(experiment, 180, seconds=10)
    c.error = None
    assert {tuple(page.rankers) for page in browse(experiment, 20)} == {("a",)}
    report = experiment.report()
    assert (experiment.state().promoted, report.verdict.winners) == (None, [])
    assert "c is suspended" in report.verdict.text
    assert "for c no longer stands" in report.verdict.text
    assert_export_agrees(experiment, tmp_path)
    mended = make(rankers, versions={"c": 2}, **settings)
    assert browse(mended, 5)[-1].rankers == ["a", "c"]


def test_a_final_verdict_outlasts_the_suspension_of_the_only_rival(make, browse):
    experiment = make({"c": THREE["c"], "a": (a := Switch("a"))}, **QUICK)
    browse(experiment, 60)
    a.error = ValueError()
    browse(experiment, 80, seconds=10)
    report = experiment.report()
    assert [row.suspended for row in report.rankers] == [False, True]
    assert (report.verdict.final, report.verdict.winners) == (True, ["c"])
    assert "nothing to compare" in render_page(report, experiment.history())


def test_a_brief_outage_of_a_young_experiment_suspends_nobody(make, browse):
    experiment = make({"a": THREE["a"], "c": (c := Switch("c"))})
    browse(experiment, 20)
    c.error = ConnectionError()
    browse(experiment, 2000, seconds=0.005)
    assert experiment.report().breaches == []


@pytest.mark.parametrize("feedback", ["clicks", "ratings", "reward"])
def test_a_long_outage_of_all_suspends_nobody_but_one_of_a_rival_does(
    make, advance, feedback, tmp_path
):
    rankers = {name: Switch(name) for name in THREE}
    experiment = make(rankers, feedback=feedback, policy=None)
    for ranker in rankers.values():
        ranker.error = ConnectionError()
    for _ in range(300):
        advance(seconds=10)
        with pytest.raises(UnavailableError):
            experiment.search("q", next(_users))
    assert not any(row.suspended for row in experiment.report().rankers)
    rankers["a"].error = rankers["b"].error = None
    deadline = time.monotonic() + 30
    while not any(row.suspended for row in experiment.report().rankers):
        assert time.monotonic() < deadline
        for _ in range(100):
            advance(seconds=10)
            experiment.search("q", next(_users))
    assert [row.name for row in experiment.report().rankers if row.suspended] == ["c"]
    assert not any(experiment.search("q", next(_users)).failures for _ in range(50))
    assert_export_agrees(experiment, tmp_path)
