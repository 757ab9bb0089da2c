import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from interleave import Bandit, InputError
from interleave.policies.plain import players
from interleave.policies.plain.methods import METHODS

# Jubatus 1.1.1's own policy classes gave these, from seed 42.
TRACES = [
    (
        "epsilon_greedy",
        {"epsilon": 0.3},
        "aaaaacccccaaccbabbbbbbabbbbcbb",
        [(41, 9), (230, 171), (29, 16)],
    ),
    (
        "epsilon_decreasing",
        {"decreasing_rate": 0.9},
        "acaabacaabbababbacacaaaabccbaa",
        [(80, 21), (163, 125), (57, 28)],
    ),
    ("ucb1", {}, "abcabbbbcacbacacbbbbaacbbbbbaa", [(50, 21), (164, 105), (86, 46)]),
    ("softmax", {"tau": 0.5}, "bccbbbacbbaccbbbbbbbbbbbbcbbba", [(58, 14), (159, 120), (83, 41)]),
    (
        "exp3",
        {"gamma": 0.1},
        "bccbaaacbcaccaaaabbabaabbcabba",
        [(58, 3.364822911), (170, 6.9826756), (72, 5.879635324)],
    ),
]


def make(method, arms="abc", assume_unrewarded=False, seed=42, **own):
    own = own or {name: each.default for name, each in METHODS[method].parameters.items()}
    if method != "ucb1":
        own["seed"] = seed
    parameter = {"assume_unrewarded": assume_unrewarded, **own}
    bandit = Bandit.from_config({"method": method, "parameter": parameter})
    for arm in arms:
        bandit.register_arm(arm)
    return bandit


def play(bandit, rounds, reward):
    chosen = ""
    for t in range(rounds):
        chosen += bandit.select_arm("p")
        bandit.register_reward("p", chosen[-1], reward(t, chosen[-1]))
    return chosen


def periodic(t, arm):
    return t % 4 < {"a": 1, "b": 3, "c": 2}[arm]


def shares(bandit, draws):
    chosen = Counter(bandit.select_arm("p") for _ in range(draws))
    return [chosen[arm] / draws for arm in bandit.players.arms]


@pytest.mark.parametrize("assume_unrewarded", [False, True])
@pytest.mark.parametrize(("method", "own", "start", "final"), TRACES)
def test_seeded_runs_repeat_those_of_jubatus(method, own, start, final, assume_unrewarded):
    bandit = make(method, assume_unrewarded=assume_unrewarded, **own)
    assert play(bandit, 300, periodic).startswith(start)
    expected = [(trials, pytest.approx(weight, abs=1e-8)) for trials, weight in final]
    assert list(bandit.get_arm_info("p").values()) == expected


def test_ts_picks_each_arm_as_often_as_its_posterior_is_the_highest():
    bandit = make("ts")
    for arm, rewards in {"a": [1, 0], "b": [1, 1, 0]}.items():
        for reward in rewards:
            bandit.register_reward("p", arm, reward)
    x = np.linspace(0, 1, 10_001)
    densities = np.array([6 * x * (1 - x), 12 * x * x * (1 - x), np.ones_like(x)])
    below = densities.cumsum(axis=1) / len(x)
    exact = [(densities[i] * np.delete(below, i, axis=0).prod(axis=0)).mean() for i in range(3)]
    assert shares(bandit, 30_000) == pytest.approx(exact, abs=0.01)


def test_the_ts_run_of_jubatus_is_a_typical_one_of_ours():
    runs = [Counter(play(make("ts", seed=seed), 300, periodic)) for seed in range(100)]
    for arm, trials in {"a": 8, "b": 247, "c": 45}.items():
        low, high = np.percentile([run[arm] for run in runs], [2.5, 97.5])
        assert low <= trials <= high


@pytest.mark.parametrize("method", METHODS)
def test_chances_are_those_of_the_choice(method):
    bandit = make(method, **{"softmax": {"tau": 0.5}}.get(method, {}))
    play(bandit, 12 if method == "ts" else 600, periodic)
    player, rng = bandit.players.find("p", create=False), np.random.default_rng(0)
    rows = np.zeros((100, 3))
    for row in rows:
        METHODS[method].chances(
            player.trials, player.scores, player.total, bandit.config.parameter, rng, row
        )
    assert rows.sum(axis=1) == pytest.approx(1)
    assert shares(bandit, 10_000) == pytest.approx(rows.mean(axis=0), abs=0.025)


def test_exp3_survives_a_long_run():
    bandit = make("exp3", gamma=0.1)
    chosen = play(bandit, 100_000, lambda _, arm: arm == "a")
    assert all(math.isfinite(info.weight) for info in bandit.get_arm_info("p").values())
    assert chosen[50_000:].count("a") / 50_000 == pytest.approx(0.9333, abs=0.005)


@pytest.mark.parametrize("rewards", [(36, 0, 0), (-38, -50, -60), (1e308, 0, -1e308)])
def test_softmax_finds_the_best_arm_at_any_scale(rewards):
    bandit = make("softmax", tau=0.05)
    for arm, reward in zip("abc", rewards, strict=True):
        bandit.register_reward("p", arm, reward)
    assert shares(bandit, 200) == [1, 0, 0]


def test_softmax_chances_of_close_means():
    bandit = make("softmax", "ab", tau=1)
    bandit.register_reward("p", "a", 0.50)
    bandit.register_reward("p", "b", 0.51)
    chances = bandit.players.find("p", create=False).scores
    assert chances == pytest.approx([0.4975, 0.5025], abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("reward", [math.nan, math.inf, -math.inf, 10**400, "1", None])
def test_a_reward_that_is_no_finite_number_changes_nothing(method, reward):
    bandit = make(method)
    with pytest.raises(InputError, match="reward"):
        bandit.register_reward("p", "a", reward)
    assert bandit.reset("p") is False


def test_a_sum_that_would_overflow_is_refused():
    bandit = make("ucb1")
    bandit.register_reward("p", "a", 1e308)
    with pytest.raises(InputError, match="too large"):
        bandit.register_reward("p", "a", 1e308)
    assert bandit.get_arm_info("p")["a"] == (1, 1e308)


def test_ucb1_tries_each_arm_once_without_waiting_for_rewards():
    bandit = make("ucb1", assume_unrewarded=True)
    assert [bandit.select_arm("p") for _ in range(3)] == ["a", "b", "c"]


def test_ucb1_prefers_the_less_tried_arm_and_tries_a_new_one():
    bandit = make("ucb1", "ab")
    for arm in "a" * 100 + "b":
        bandit.register_reward("p", arm, 0.5)
    assert bandit.select_arm("p") == "b"
    bandit.register_arm("c")
    assert bandit.select_arm("p") == "c"


def test_ts_with_more_rewards_than_trials_still_favours_that_arm():
    bandit = make("ts", assume_unrewarded=True)
    for _ in range(5):
        bandit.register_reward("p", "a", 1.0)
    info = bandit.get_arm_info("p")["a"]
    assert info == (0, 5.0)
    trials, successes, rng = [0, 0, 0], [5.0, 0.0, 0.0], np.random.default_rng(0)
    picks = [METHODS["ts"].choose(trials, successes, 0, 0.0, rng) for _ in range(4000)]
    assert picks.count(0) / 4000 == pytest.approx(6 / 8, abs=0.03)  # Beta(6, 1) against 2 flat


@pytest.mark.parametrize("method", METHODS)
def test_a_reward_for_an_unknown_arm(method):
    bandit = make(method)
    if method in ("exp3", "ts"):
        assert bandit.register_reward("p", "x", 1.0) is False
    else:
        with pytest.raises(InputError, match="arm_id is not registered: x"):
            bandit.register_reward("p", "x", 1.0)
    assert bandit.reset("p") is (method not in ("exp3", "ts"))


def test_ts_checks_the_reward_before_the_arm():
    with pytest.raises(InputError, match=r"reward is not in \{0,1\}"):
        make("ts").register_reward("p", "x", 0.5)


def test_clear_drops_the_arms_and_the_stream_carries_on():
    cleared, kept = make("epsilon_greedy", epsilon=1), make("epsilon_greedy", epsilon=1)
    assert shares(cleared, 5) == shares(kept, 5)
    assert cleared.clear()
    with pytest.raises(InputError, match="arm is not registered"):
        cleared.select_arm("p")
    for arm in "abc":
        assert cleared.register_arm(arm)
    assert play(cleared, 30, periodic) == play(kept, 30, periodic)


@pytest.mark.parametrize("method", METHODS)
def test_a_pickled_bandit_carries_on_alike(method):
    bandit = make(method)
    play(bandit, 20, periodic)
    copy = pickle.loads(pickle.dumps(bandit))
    assert play(copy, 50, periodic) == play(bandit, 50, periodic)


CALLS = st.tuples(
    st.sampled_from(["register_arm", "delete_arm", "reset", *["select", "reward"] * 3]),
    st.sampled_from("pqrs"),
    st.sampled_from("abc"),
)


@given(calls=st.lists(CALLS, min_size=20, max_size=60), assume_unrewarded=st.booleans())
def test_packed_players_keep_the_counts_of_a_plain_table(calls, assume_unrewarded):
    bandit, arms, table = make("softmax", "ab", assume_unrewarded), {"a", "b"}, {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(players, "_OPEN_CELLS", 10)
        for call, player, arm in calls:
            if call == "register_arm":
                assert bandit.register_arm(arm) is (arm not in arms)
                arms.add(arm)
            elif call == "delete_arm":
                assert bandit.delete_arm(arm) is (arm in arms)
                arms.discard(arm)
                for counts in table.values():
                    del counts[arm, "trials"], counts[arm, "weight"]
            elif call == "reset":
                assert bandit.reset(player) is (table.pop(player, None) is not None)
            elif call == "select" and arms:
                chosen = bandit.select_arm(player)
                if assume_unrewarded:
                    table.setdefault(player, Counter())[chosen, "trials"] += 1
            elif arm in arms:
                bandit.register_reward(player, arm, 0.5)
                earned = {(arm, "trials"): not assume_unrewarded, (arm, "weight"): 0.5}
                table.setdefault(player, Counter()).update(earned)
        for player in "pqrs":
            counts = table.get(player, Counter())
            expected = [
                (arm, (counts[arm, "trials"], counts[arm, "weight"])) for arm in sorted(arms)
            ]
            assert list(bandit.get_arm_info(player).items()) == expected
            total = sum(counts[arm, "trials"] for arm in arms)
            assert bandit.players.find(player, create=False).total == total


@pytest.mark.parametrize(
    ("method", "parameter", "message"),
    [
        ("ucb", {}, "did you mean 'ucb1'"),
        ("ucb1", {"seed": 1}, "takes no seed"),
        ("ucb1", {"assume_unrewarded": 0}, "assume_unrewarded: Expected `bool`"),
        ("softmax", {}, "needs 'tau'"),
        ("softmax", {"tau": 0}, "tau must be above 0"),
        ("softmax", {"tau": math.nan}, "tau must be above 0"),
        ("softmax", {"tau": "1"}, "tau must be a number"),
        ("softmax", {"tau": 1, "gamma": 1}, "unknown parameter"),
        ("exp3", {"gamma": 0}, "gamma must be above 0"),
        ("epsilon_greedy", {"epsilon": 1.1}, "from 0 to 1"),
        ("epsilon_decreasing", {"decreasing_rate": 1}, "below 1"),
        ("ts", {"seed": 2**32}, "seed must be from 0"),
        ("ts", {"seed": 1.5}, "seed: Expected `int`"),
    ],
)
def test_a_bad_config_names_its_fault(method, parameter, message):
    config = {"method": method, "parameter": {"assume_unrewarded": True, **parameter}}
    with pytest.raises(InputError, match=message):
        Bandit.from_config(config)


@pytest.mark.parametrize(
    "config", ['{"method": "ts"}', "{", "[" * 100_000, None, "[]"], ids=range(5)
)
def test_a_config_of_the_wrong_shape_is_refused(config):
    with pytest.raises(InputError, match="config"):
        Bandit.from_config(config)
