"""The bulk SQL against the running tally."""

import random
from collections import defaultdict

import pytest

import interleave
from interleave.evidence.events import Search
from interleave.statistics.rules import Rules
from tests.offline.messy import RANKERS, count_by_fold, count_in_bulk, messy_log, write_log


@pytest.mark.parametrize(
    "rules",
    [
        Rules(),
        Rules(voter="user-day", goal="purchase", attribution_hours=1.0),
        Rules(voter="search"),
        Rules(goal="rating", scale=("bad", "fair", "good")),
        Rules(feedback="ratings", scale=(1, 2.5, 4)),
        Rules(feedback="reward", voter="user-day"),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_bulk_counters_equal_the_running_tally(tmp_path, rules, version):
    events = messy_log(0, rules, version=version)
    expected = count_by_fold(events, rules)
    assert count_in_bulk(write_log(tmp_path / "log.jsonl", events))[0] == expected
    assert all(map(expected.count, ("late", "strays", "orphans", "degraded")))
    assert 0 < expected.closed.count("searches") < expected.count("searches")


@pytest.mark.parametrize(
    ("rules", "version", "given"),
    [
        (Rules(feedback="ratings"), 0, 0.5),
        (Rules(feedback="ratings", voter="search"), 2, 0.8),
        (Rules(feedback="reward", reward_range=(-1, 7)), 0, 0.5),
        (Rules(feedback="reward"), 2, 0.8),
    ],
)
def test_pages_of_one_ranker_count_in_sql_as_in_the_fold(
    tmp_path, monkeypatch, rules, version, given
):
    rng, events = random.Random(0), messy_log(4, rules, version=version)
    searches = {event.id: event for event in events if isinstance(event, Search)}
    for search in searches.values():
        kept = RANKERS if rng.random() < given else rng.sample(RANKERS, rng.choice([0, 0, 2]))
        search.chances = {name: search.chances[name] * rng.choice([0, 1, 1, 1]) for name in kept}
    events = [event for event in events if not isinstance(event, Search)]
    log = write_log(tmp_path / "log.jsonl", [*searches.values(), *events])
    with monkeypatch.context() as patch:
        patch.delattr("interleave.offline.analyze.fold_log")
        in_sql = count_in_bulk(log, whole=True)
    monkeypatch.setattr("interleave.offline.analyze._IN_BULK", {})
    assert in_sql == count_in_bulk(log, whole=True)


@pytest.mark.parametrize("wrong", [{"chance": "high"}, {"chances": {"a": "high"}}])
def test_a_chance_that_is_no_number_is_named(tmp_path, wrong):
    log = write_log(
        tmp_path / "log.jsonl", [{"type": "search", "id": 1, "rankers": ["a"], "docs": []} | wrong]
    )
    with pytest.raises(interleave.InputError, match=r"must be numbers.*high"):
        interleave.analyze(log)


def test_the_fold_may_forget_voters_between_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("interleave.offline.sql.streamed._BATCH", 3)
    monkeypatch.setattr("interleave.offline.analyze._IN_BULK", {})
    events = messy_log(2, Rules(feedback="reward"))
    assert count_in_bulk(write_log(tmp_path / "log.jsonl", events))[0] == count_by_fold(
        events, Rules()
    )


def test_a_large_log_is_counted_alike_in_separate_steps(tmp_path, monkeypatch):
    log = write_log(tmp_path / "log.jsonl", messy_log(1, Rules()))
    tallies, queries = count_in_bulk(log)
    monkeypatch.setattr("interleave.offline.sql.tally._SEARCHES_AT_ONCE", 100)
    stepwise = count_in_bulk(log)
    assert (stepwise[0], sorted(stepwise[1])) == (tallies, sorted(queries))


def _ranker(shift):
    def rank(request):
        docs = list(range(8 if shift < 2 or len(request.query) > 2 else 3))
        random.Random(f"{request.query}{shift}").shuffle(docs)
        return docs

    return rank


@pytest.mark.parametrize(
    "settings",
    [{}, {"method": "team-draft-multileave"}, {"feedback": "ratings"}, {"feedback": "reward"}],
)
def test_an_exported_log_gives_the_live_report(tmp_path, settings):
    rng = random.Random(0)
    rankers = {name: _ranker(shift) for shift, name in enumerate("abc")}
    experiment = interleave.Experiment("home", rankers, seed=0, **settings)
    tastes = defaultdict(rng.random)
    for number in range(400):
        if number == 30:
            experiment.restart()
        user, segment = rng.choice([None, f"u{rng.randrange(40)}"]), rng.choice(["app", "web"])
        page = experiment.search(f"q{rng.randrange(40)}", user=user, k=6, segment=segment)
        for doc in page.docs:
            if rng.random() < tastes[doc] / 2:
                experiment.click(page.id, doc)
        if settings.get("feedback") == "ratings":
            experiment.rate(page.id, rng.randint(1, 5))
    live = experiment.report().to_dict()
    (tmp_path / "log.jsonl").write_bytes(b"".join(experiment.export()))
    experiment.close()
    offline = interleave.analyze(tmp_path / "log.jsonl", control=live["control"]).to_dict()
    assert offline == live | {"skipped": []}
    assert live["searches"] > 300
    assert bool(live["queries"]) == ("feedback" not in settings)
