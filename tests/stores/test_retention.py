import json
import random

import pytest

from interleave.stores import maintenance, query_sums
from tests.stores.traffic import analysis_of, bytes_of, live_days, visit


def log_of(experiment, tag="search"):
    return [event for event in map(json.loads, experiment.export()) if event["type"] == tag]


def report_of(experiment):
    """Without the rankers' timings, which no two experiments share."""
    return without_timings(experiment.report().to_dict())


def without_timings(value):
    if isinstance(value, dict):
        return {k: without_timings(v) for k, v in value.items() if not k.endswith("_ms")}
    return list(map(without_timings, value)) if isinstance(value, list) else value


def test_half_a_year_keeps_the_log_level_and_the_report_whole(make, advance):
    whole, trimmed = make(), make(retention_days=30)
    sizes = []
    for days in (45, 135):
        live_days([whole, trimmed], advance, days, visits=1)
        sizes.append(len(log_of(trimmed)))
    assert all(30 <= size <= 33 for size in sizes)
    assert report_of(trimmed) == report_of(whole)
    assert trimmed.rebuild()
    assert report_of(trimmed) == report_of(whole)
    assert trimmed.history()[0].tallies.count("searches") == 10


@pytest.mark.parametrize("feedback", ["clicks", "ratings", "reward"])
def test_no_tally_changes_for_any_kind_of_feedback(make, advance, feedback):
    whole, trimmed = (
        make(feedback=feedback, policy=None, retention_days=days) for days in (None, 2)
    )
    live_days([whole, trimmed], advance, 10)
    assert len(log_of(trimmed)) <= 16
    assert (trimmed.rebuild(), report_of(trimmed)) == (True, report_of(whole))


def test_earlier_runs_go_too_but_not_setups_or_controls(make, advance, shared_store, monkeypatch):
    monkeypatch.setattr(query_sums, "SUMS_AT_ONCE", 3)
    whole, trimmed = make(), make(store=shared_store, retention_days=2)
    live_days([whole, trimmed], advance, 2, visits=2)
    for experiment in (whole, trimmed):
        experiment.select("never merged", user="u")
        experiment.click("no-such-search", "a0")
        experiment.restart()
    live_days([whole, trimmed], advance, 9, visits=2)
    assert {event.get("run") for event in log_of(trimmed) + log_of(trimmed, "click")} == {2}
    assert log_of(trimmed, "control")[-1]["action"] == "restart"
    assert len(log_of(trimmed, "setup")) == 2
    before = trimmed.report().to_dict()
    assert (trimmed.rebuild(), trimmed.report().to_dict()) == (True, before)
    assert report_of(trimmed) == report_of(whole)


@pytest.mark.parametrize("days", [400, -400])
def test_a_wrong_clock_drops_nothing_recent(make, advance, days):
    experiment = make(retention_days=3)
    live_days([experiment], advance, 8)
    recent = {search["id"] for search in log_of(experiment)[-12:]}
    advance(days=days)
    for user in range(5):
        advance(minutes=2)
        recent.add(visit(experiment, user, "meanwhile").id)
    advance(days=-days)
    for user in range(5):
        advance(minutes=2)
        visit(experiment, user, "afterwards")
    assert recent <= {search["id"] for search in log_of(experiment)}
    assert (experiment.tallies().count("searches"), experiment.rebuild()) == (42, True)


def test_a_click_on_a_dropped_search_is_an_orphan(make, advance):
    experiment = make(retention_days=2)
    page = visit(experiment, 1)
    live_days([experiment], advance, 6)
    pairs = experiment.report().pairs
    experiment.click(page.id, page.docs[0])
    assert (experiment.report().pairs, experiment.tallies().count("orphans")) == (pairs, 1)
    live_days([experiment], advance, 6)
    assert (experiment.rebuild(), experiment.tallies().count("orphans")) == (True, 1)


def test_forget_finds_the_queries_of_dropped_searches(make, advance, tmp_path):
    experiment = make(store=tmp_path / "s.db", retention_days=2)
    for user, query in (("ada", "itchy rash"), ("ada", "warm hats"), ("bob", "warm hats")):
        experiment.click(experiment.search(query, user=user).id, "a0")
    live_days([experiment], advance, 6, visits=2)
    before = experiment.tallies()
    assert b"itchy rash" in bytes_of(tmp_path)
    assert experiment.forget("ada") == 0
    stored = bytes_of(tmp_path)
    assert (b"itchy rash" in stored, b"warm hats" in stored) == (False, True)
    assert (experiment.rebuild(), experiment.tallies()) == (True, before)
    assert "itchy" not in json.dumps(experiment.report().to_dict())


def test_exclude_finds_the_votes_of_dropped_searches(make, advance):
    whole, trimmed = make(), make(retention_days=2)
    live_days([whole, trimmed], advance, 10)
    for days in (0, 6):
        for experiment in (whole, trimmed):
            experiment.exclude([1, 2])
        live_days([whole, trimmed], advance, days)
        for _ in range(2):
            own, right = trimmed.tallies(), whole.tallies()
            assert own.sums("a", "b", "click") == right.sums("a", "b", "click")
            assert own.closed.sums("a", "b", "click") == right.closed.sums("a", "b", "click")
            assert trimmed.rebuild()


def test_the_analysis_of_a_trimmed_export_says_that_it_is_partial(make, advance, tmp_path):
    experiment = make(retention_days=2)
    live_days([experiment], advance, 6)
    analysis = analysis_of(experiment, tmp_path)
    assert analysis["health"][0]["check"] == "partial"
    assert analysis["searches"] < experiment.report().searches


def test_an_export_that_retention_overtakes_says_so(make, advance, monkeypatch):
    monkeypatch.setattr(maintenance, "_LINES_AT_ONCE", 2)
    experiment = make(retention_days=2)
    live_days([experiment], advance, 2, visits=2)
    assert b'"trim"' not in next(lines := experiment.export())
    live_days([experiment], advance, 4, visits=2)
    assert b"".join(lines).count(b'"trim"') == 1


@pytest.mark.usefixtures("unlagged")
def test_conversions_are_dropped_while_no_search_is_logged(make, advance):
    both = whole, trimmed = make(), make(retention_days=2)
    live_days(both, advance, 1)
    for day in range(8):
        for experiment in both:
            experiment.pause()
            experiment.convert(day, "a0", value=5)
        advance(days=1)
    assert (log_of(trimmed), len(log_of(trimmed, "conversion"))) == ([], 5)
    assert (trimmed.rebuild(), report_of(trimmed)) == (True, report_of(whole))


@pytest.mark.parametrize("voter", ["user", "user-day", "search"])
def test_any_mix_of_upkeep_and_traffic_survives_a_rebuild(make, advance, voter):
    rng, experiment = random.Random(voter), make(retention_days=2, voter=voter)
    pages = [experiment.search("q")]
    actions = {
        lambda user: pages.append(experiment.search(f"q{rng.randrange(6)}", user=user)): 45,
        lambda _: experiment.click(rng.choice(pages[-rng.choice([1, 3, 50]) :]).id, "a0"): 45,
        lambda user: experiment.exclude([user]): 3,
        experiment.forget: 4,
    }
    for action in rng.choices(list(actions), list(actions.values()), k=150):
        advance(minutes=rng.choice([0, 1, 60, 700]))
        action(rng.randrange(12))
    before = experiment.report().to_dict()
    assert len(log_of(experiment)) < before["searches"]
    assert (experiment.rebuild(), experiment.report().to_dict()) == (True, before)
