import json

import numpy as np
import pandas as pd
import pytest

from interleave import InputError, replay
from interleave.policies.registry import policies_for
from tests.support import ROOT, call_command, shared_data

LOGS = ROOT / "data" / "logs"
SAMPLES = {"clicks": "events.jsonl.gz", "ratings": "ratings.jsonl.gz", "reward": "rewards.csv.gz"}


def confounded_log(size=40_000):
    """`worse` gets most of the eager traffic, so its plain mean is the higher."""
    rng = np.random.default_rng(0)
    eager = rng.random(size) < 0.5
    worse = rng.random(size) < np.where(eager, 0.9, 0.1)
    rate = np.where(eager, 0.6, 0.1) + np.where(worse, 0.0, 0.1)
    return pd.DataFrame(
        {
            "ranker": np.where(worse, "worse", "better"),
            "chance": np.where(worse == eager, 0.9, 0.1),
            "reward": rng.random(size) < rate,
            "segment": np.where(eager, "eager", "idle"),
        }
    )


@pytest.mark.parametrize("feedback", SAMPLES)
def test_the_default_policy_finds_the_best_ranker_on_part_of_the_log(feedback):
    replayed = replay(LOGS / SAMPLES[feedback])
    [result] = replayed.results
    assert result.verdict.winners == ["ltr"]
    assert "ltr" in result.choices[0].rankers
    assert result.verdict.steps < result.verdict.log_searches < replayed.searches
    assert sum(choice.searches for choice in result.choices) == result.steps
    assert replay(LOGS / SAMPLES[feedback]).results[0].choices == result.choices


@pytest.mark.parametrize("feedback", SAMPLES)
def test_every_policy_replays(feedback, monkeypatch):
    # As plain Python: the simulator's tests compile every kernel.
    monkeypatch.setattr("interleave.offline.replay.replayer.compiled", lambda loop, *_: loop)
    for result in replay(LOGS / SAMPLES[feedback], list(policies_for(feedback))).results:
        assert result.steps > 300, result.policy
        assert result.verdict is None or result.verdict.winners == ["ltr"], result.policy


def test_unequal_chances_do_not_bias_a_replay_or_an_estimate():
    log = confounded_log()
    means = log.groupby("ranker")["reward"].mean()
    assert means["worse"] > means["better"] + 0.1
    replayed = replay(log, "ts", target="better")
    assert replayed.results[0].verdict.winners == ["better"]
    assert replayed.results[0].mean_reward == pytest.approx(0.45, abs=0.03)
    assert abs(replayed.estimate.ipw - 0.45) < 3 * replayed.estimate.stderr < 0.03


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log.drop(columns="chance"), "do not give the chance"),
        (lambda log: log.assign(chance=1.0), "only about 50% of the searches"),
        (lambda log: log.assign(chance=log["chance"].mask(log.index == 0, 1e-6)), "fell to 1e-06"),
        (lambda log: log.assign(chance=0), "above 0 and up to 1"),
        (lambda log: log.assign(reward=7), "--reward-range"),
    ],
)
def test_a_replay_that_could_mislead_is_refused(spoil, message):
    with pytest.raises(InputError, match=message):
        replay(spoil(confounded_log()), "ts")


def test_a_returning_user_is_one_vote():
    pages = [{"search": f"s{n}", "user": f"u{n % 3}"} for n in range(500)]
    rows = [
        page | {"doc": team, "ranker": team, "clicked": team == "a"}
        for page in pages
        for team in "ab"
    ]
    assert replay(pd.DataFrame(rows)).results[0].verdict is None
    assert replay(pd.DataFrame(rows).drop(columns="user")).results[0].verdict.winners == ["a"]


def test_a_target_that_the_log_never_tried_in_a_segment_is_no_result():
    log = confounded_log()
    log.loc[log["segment"] == "eager", ["ranker", "chance"]] = "worse", 1.0
    estimate = replay(log, target={"better": 1}).estimate
    assert not estimate.reliable
    assert "weights average 0.5" in estimate.text


@pytest.mark.parametrize(
    ("campaign", "target", "ipw", "normalised", "stderr", "size", "reliable"),
    [
        ("all", "uniform", 0.002360, 0.002334, 0.00087, 340, True),
        ("men", "uniform", 0.003009, 0.003189, 0.00077, 656, True),
        ("women", "uniform", 0.007438, 0.002373, 0.00412, 2, False),
        ("all", "frequency", 0.005035, 0.005253, 0.00128, 2639, True),
        ("men", "frequency", 0.005656, 0.005740, 0.00140, 2869, True),
        ("women", "frequency", 0.005806, 0.005833, 0.00120, 3492, True),
        ("all", (51, 39, 7), 0, 0, 0, 107, False),
        ("men", (13, 23, 0), 0.003400, 0.003425, 0.00340, 292, False),
        ("women", (26, 2, 14), 0.009200, 0.009479, 0.00651, 211, False),
    ],
)
def test_the_open_bandit_estimates_match_obp(
    tmp_path, campaign, target, ipw, normalised, stderr, size, reliable
):
    bts = shared_data(f"obd/bts_{campaign}.csv.gz")
    log = bts if target == "uniform" else shared_data(f"obd/random_{campaign}.csv.gz")
    if target == "frequency":
        shares = pd.read_csv(bts).groupby("position")["item_id"].value_counts(normalize=True)
        target = tmp_path / "target.csv"
        shares.rename("chance").rename_axis(["position", "ranker"]).to_csv(target)
    elif target != "uniform":
        target = {position: {item: 1} for position, item in enumerate(target, 1)}
    found = replay(log, target=target).estimate
    assert (round(found.ipw, 6), round(found.self_normalised, 6)) == (ipw, normalised)
    assert (round(found.stderr, 5), round(found.effective_sample_size)) == (stderr, size)
    assert found.reliable == reliable != found.text.startswith("No estimate")


def test_the_command_takes_a_target_and_parameters(tmp_path):
    flags = "--target", "ltr=50%,bm25=0.5", "--policy", "ts", "--parameter", "explore=0"
    done = call_command(
        "replay", LOGS / "rewards.csv.gz", *flags, "--csv", tmp_path / "c.csv", "--json"
    )
    result = json.loads(done.stdout)
    assert result["estimate"]["reliable"]
    assert result["results"][0]["verdict"] is None
    assert (tmp_path / "c.csv").read_text().splitlines()[1].startswith("ts,ltr,")
