"""Every policy of every family, through every driver."""

import random
from collections import Counter

import pytest

import interleave
from interleave.errors import InputError
from interleave.evidence.registry import KINDS
from interleave.offline.replay import replayer
from interleave.policies.base import PolicySetup
from interleave.policies.registry import make_policy, policies_for
from interleave.service.app import create_app
from interleave.simulation import runner
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies

POLICIES = [(feedback, name) for feedback in KINDS for name in policies_for(feedback)]
EXPLORERS = ("uniform", "borda-racing", "borda-ucb")  # they go on showing bad rankers by design
RANKERS = ("bad", "good", "poor")
SOURCES = {
    "clicks": {"matrix": [[0.5, 0.1, 0.5], [0.9, 0.5, 0.9], [0.5, 0.1, 0.5]]},
    "ratings": {"ratings": [[0.8, 0.1, 0.1], [0.1, 0.1, 0.8], [0.8, 0.1, 0.1]]},
    "reward": {"reward_rates": [0.1, 0.9, 0.1]},
}

pytestmark = [
    pytest.mark.parametrize(("feedback", "name"), POLICIES, ids=[n for _, n in POLICIES]),
    pytest.mark.usefixtures("lagging"),
]


def lists_of(rankers):
    return {ranker: [f"{ranker}:{rank}" for rank in range(4)] for ranker in rankers}


def answer(feedback, search, docs, rng):
    """What a user sends who likes the results of "good"; a fifth of them send nothing."""
    if rng.random() < 0.2:
        return []
    liked = [doc for doc in docs if doc.startswith("good")]
    if feedback == "clicks":
        return [{"type": "click", "search": search, "doc": (liked or [rng.choice(docs)])[0]}]
    if feedback == "ratings":
        return [
            {"type": "rating", "search": search, "score": rng.choice((4, 5) if liked else (1, 2))}
        ]
    return [{"type": "reward", "search": search, "value": 1.0 if liked else 0.0}]


def serve(experiment, searches, offered=3):
    """Feedback comes in late batches. Gives the rankers of each page."""
    rng, waiting, served = random.Random(0), [], []
    for search in range(1, searches + 1):
        page = experiment.interleave("shoes", lists_of(rng.sample(experiment.rankers, offered)))
        served.append(tuple(page.rankers))
        waiting += answer(experiment.rules.feedback, page.id, page.docs, rng)
        if search % 10 == 0:
            experiment.record(waiting)
            waiting = []
    return served


def favourite(served):
    return Counter(ranker for rankers in served for ranker in rankers).most_common(1)[0][0]


def not_compiled(function, *example):
    return function


def experiment_on(rankers, feedback, name, **options):
    return interleave.Experiment("e", rankers, feedback=feedback, policy=name, seed=0, **options)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """For each kind of feedback, traffic that showed every ranker alike."""
    paths = {feedback: tmp_path_factory.mktemp(feedback) / "log.jsonl" for feedback in SOURCES}
    for feedback, path in paths.items():
        policy = "uniform" if feedback == "clicks" else None
        with experiment_on(RANKERS, feedback, policy) as experiment:
            serve(experiment, 600, offered=3 if policy else 1)
            path.write_bytes(b"".join(experiment.export()))
    return paths


@pytest.mark.parametrize("k", [2, 3, 20])
def test_choices_are_well_formed_and_follow_from_their_seeds(feedback, name, k):
    rankers = tuple(f"r{number:02}" for number in range(k))
    runs = []
    for _ in range(2):
        policy = make_policy(name, PolicySetup(rankers, Rules(feedback=feedback)))
        policy.update(Tallies(rankers))
        runs.append([policy.choose(seed, "") for seed in (*range(30), 2**64 - 1)])
    assert runs[0] == runs[1]
    for choice in runs[0]:
        assert choice.rankers == tuple(sorted(set(choice.rankers) & set(rankers)))
        assert 1 <= len(choice.rankers) <= (2 if feedback == "clicks" else 1)
        assert choice.chance is None or 0 < choice.chance <= 1
        assert not choice.chances or sum(choice.chances.values()) == pytest.approx(1)


def test_an_unknown_parameter_is_refused(feedback, name):
    with pytest.raises(InputError, match="speed"):
        experiment_on(RANKERS, feedback, name, policy_parameters={"speed": 1})


def test_the_library_learns_from_late_feedback_as_rankers_come_and_go(feedback, name, tmp_path):
    store = tmp_path / "store.db"
    with experiment_on(["bad", "gone", "poor"], feedback, name, store=store) as experiment:
        serve(experiment, 20)
    with experiment_on(RANKERS, feedback, name, store=store) as experiment:
        served = serve(experiment, 250)
        report = experiment.report().to_dict()
    assert {ranker for rankers in served for ranker in rankers} <= set(RANKERS)
    assert report["standings"]["condorcet"] == "good"
    assert report["verdict"]["winners"] in ([], ["good"])
    assert name in EXPLORERS or favourite(served[-100:]) == "good"


def test_a_ranker_that_always_fails_does_not_keep_the_others_apart(feedback, name):
    rng = random.Random(0)
    unsteered = {} if feedback == "clicks" else {"explore": 0}
    with experiment_on(RANKERS, feedback, name, policy_parameters=unsteered) as experiment:
        for _ in range(250):
            page = experiment.interleave("shoes", lists_of(RANKERS) | {"bad": None})
            experiment.record(answer(feedback, page.id, page.docs, rng))
        report = experiment.report()
    assert report.searches > 30
    assert next(pair for pair in report.pairs if pair.a == "good").preference > 0.5


def test_users_who_have_spent_their_votes_still_meet_the_other_rankers(feedback, name):
    with experiment_on(RANKERS, feedback, name) as experiment:
        for search in range(250):
            page = experiment.interleave(f"query {search}", lists_of(RANKERS), user=search % 2)
            if feedback == "ratings":
                experiment.rate(page.id, 3)
            elif feedback == "clicks":  # only a search with feedback spends anything
                experiment.click(page.id, page.docs[0])
        assert all(pair.voters >= 2 for pair in experiment.report().pairs)


def test_the_service_serves_it(feedback, name):
    rng, url = random.Random(0), "/v1/experiments/e"
    with experiment_on(RANKERS, feedback, name) as experiment:
        client = create_app({"e": experiment}).test_client()
        for user in range(10):
            ask = {"query": "shoes", "user": str(user)}
            chosen = client.post(f"{url}/select", json=ask).json
            rankings = lists_of(chosen["rankers"])
            body = ask | {"rankings": rankings, "selection": chosen["selection"]}
            page = client.post(f"{url}/interleave", json=body).json
            assert {doc.partition(":")[0] for doc in page["docs"]} == set(rankings)
            events = answer(feedback, page["id"], page["docs"], rng)
            assert client.post(f"{url}/events", json=events).json == {"accepted": len(events)}
        assert client.get(f"{url}/report").json["searches"] == 10


def test_a_log_can_be_replayed(feedback, name, logs, monkeypatch):
    monkeypatch.setattr(replayer, "compiled", not_compiled)  # the simulation below compiles it
    (result,) = interleave.replay(logs[feedback], name).results
    assert result.steps == sum(choice.searches for choice in result.choices) > 100
    assert name in EXPLORERS or "good" in result.choices[0].rankers
    assert result.verdict is None or result.verdict.winners == ["good"]


def test_a_simulation_learns_and_compiling_changes_nothing(feedback, name, monkeypatch):
    def simulate(steps):
        options = {"policy": name, "steps": steps, "runs": 1, "seed": 0, "delay": 3, "workers": 1}
        return interleave.simulate(**SOURCES[feedback], **options).results[0]

    long, short = simulate(20_000), simulate(200)
    assert long.shares["1"] > (0.3 if name in EXPLORERS else 0.49 if name == "auto" else 0.8)
    assert long.verdicts.wrong == 0
    monkeypatch.setattr(runner, "compiled", not_compiled)
    assert simulate(200).runs[0].regret == pytest.approx(short.runs[0].regret)
