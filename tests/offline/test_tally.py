"""The bulk SQL against the running tally."""

import random
from collections import defaultdict

import pytest

import interleave
from interleave.statistics.rules import Rules
from tests.offline.messy import count_by_fold, count_in_bulk, messy_log, write_log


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


def test_the_fold_may_forget_voters_between_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("interleave.offline.sql.streamed._BATCH", 3)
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
