import json

import pytest

from interleave import InputError
from tests.stores.traffic import analysis_of, live_days, visit


@pytest.mark.parametrize(
    "rules", [{}, {"voter": "user-day"}, {"feedback": "ratings"}, {"feedback": "reward"}], ids=str
)
def test_an_export_gives_the_live_report_without_them(make, advance, tmp_path, monkeypatch, rules):
    for module in ("log", "recounting"):
        monkeypatch.setattr(f"interleave.stores.{module}.SEARCHES_AT_ONCE", 3)
    experiment = make(policy=None, **rules)
    visit(experiment, 1)
    live_days([experiment], advance, 5, visits=6)
    before = experiment.report().searches
    assert experiment.exclude([1, "2", 2, "never seen"]) == 3
    visit(experiment, 1, "later")
    live = experiment.report().to_dict()
    assert 0 < live["searches"] < before
    assert analysis_of(experiment, tmp_path) == live | {"skipped": []}
    assert (experiment.rebuild(), experiment.report().to_dict()) == (True, live)


def test_they_stay_out_of_open_and_closed_windows_and_after_forget(make, advance, shared_store):
    experiment = make(store=shared_store)
    for user, doc in (("bot-7", "b0"), ("ada", "a0"), ("bot-7", "b1")):
        page = experiment.search(doc, user=user)
        experiment.click(page.id, doc)
        advance(hours=15)
    assert experiment.tallies().closed.sums("a", "b", "click").clicked == 2
    experiment.exclude(["bot-7"])
    experiment.click(page.id, "b2")
    experiment.click(experiment.search("later", user="bot-7").id, "b0")
    advance(days=2)
    tallies = experiment.tallies()
    for each in (tallies, tallies.closed):
        assert (each.count("searches"), each.sums("a", "b", "click")[:3]) == (1, (1, 1, 0))
    log = map(json.loads, experiment.export())
    assert [event["user"] for event in log if event.get("action") == "exclude"] == ["bot-7"]

    assert experiment.forget("bot-7") == 3
    experiment.click(page.id, "b3")
    assert b"bot-7" not in b"".join(experiment.export())
    assert (experiment.tallies(), experiment.rebuild()) == (tallies, True)


@pytest.mark.parametrize("users", ["bot", 7, [None], [""], ["x" * 300]])
def test_bad_users_are_refused(make, users):
    with pytest.raises(InputError, match="user"):
        make().exclude(users)
