import random
from collections import Counter

import pytest

from interleave import Experiment, InputError
from interleave.evidence.clicks import Click
from interleave.evidence.events import Search
from interleave.evidence.rewards import FINE, PLAYER, Reward, compare_pairs, mean_reward
from interleave.evidence.weighing import weigh
from interleave.policies.base import PolicySetup
from interleave.policies.plain.methods import METHODS
from interleave.policies.registry import make_policy
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import OPEN, WON
from interleave.statistics.tallies import Tallies
from testbed.reward_traffic import TRAFFIC, false_winners
from testbed.whole_log import tally_log
from tests.evidence.limits import allowed, keeps_alpha, relax

RULES = Rules(feedback="reward")


def page(number, ranker="a", chance=0.5, rules=RULES, **fields):
    other = "b" if ranker == "a" else "a"
    chances = {ranker: chance, other: 1 - chance}
    return Search(
        id=str(number),
        rankers=[ranker],
        docs=["d"],
        teams=[ranker],
        chance=chance,
        chances=chances,
        rules=rules,
        **fields,
    )


def reward(number, value=1.0):
    return Reward(search=str(number), value=value)


CLICK = Click(search="0", doc="d")


@pytest.mark.parametrize(
    ("feedback", "reward_range", "mean"),
    [
        ([], (0, 1), 0),
        ([CLICK, CLICK], (0, 1), 1),
        ([Click(search="0", doc="d", action="cart")], (0, 1), 0),
        ([reward(0, 0.9), reward(0, 0.25)], (0, 1), 0.25),
        ([reward(0, 0.25), CLICK], (0, 1), 0.25),
        ([CLICK, reward(0, 0.0)], (0, 1), 0),
        ([], (-10, 30), 0),
        ([reward(0, -5)], (-10, 30), -5),
        ([CLICK], (-10, 30), 0),
        ([], (2, 5), 2),
    ],
)
def test_what_a_page_counts_for(feedback, reward_range, mean):
    rules = Rules(feedback="reward", reward_range=reward_range)
    found = mean_reward(tally_log([page(0, rules=rules), *feedback]), rules, "a")
    assert found.mean == pytest.approx(mean)
    assert (found.low, found.high) == reward_range


def test_counters_fit_63_bits_after_100_million_pages():
    events = [event for n in range(10) for event in (page(n, chance=1e-12, user="u"), reward(n))]
    counts = tally_log([*events, page(10, "b")]).counts
    assert all(isinstance(value, int) for value in counts.values())
    assert max(map(abs, counts.values())) * 10**7 < 2**63


def test_exp3_weighs_a_reward_by_its_logged_chance():
    setup = PolicySetup(("a", "b"), RULES, False, {"gamma": 0.2, "explore": 0})
    policy = make_policy("exp3", setup)
    policy.update(tally_log([page(0, chance=0.1), page(1, "b", chance=0.9), reward(0)]))
    # The weight of a is 0.2 / (2 * 0.1) = 1, and e / (e + 1) = 0.7311.
    assert policy.choose(0, "").chances["a"] == pytest.approx(0.8 * 0.7311 + 0.1, abs=1e-4)


def test_pages_without_a_segment_are_a_player_of_their_own():
    events = [page(0, "a"), reward(0), page(1, "b")]
    for n in range(2, 20):
        events += [page(n, "b", segment="app"), reward(n), page(-n, "a", segment="app")]
    setup = PolicySetup(("a", "b"), RULES, False, {"epsilon": 0, "explore": 0})
    policy = make_policy("epsilon_greedy", setup)
    policy.update(tally_log(events))
    assert [policy.choose(0, segment).rankers for segment in ("", "app")] == [("a",), ("b",)]


@pytest.mark.parametrize("name", METHODS)
def test_choices_come_as_often_as_their_logged_chances_say(name):
    events = [page(n, "ab"[n % 2]) for n in range(30)] + [reward(n) for n in range(0, 12, 2)]
    policy = make_policy(name, PolicySetup(("a", "b", "c"), RULES, False, {"explore": 0.2}))
    policy.update(tally_log(events))
    rng = random.Random(0)
    choices = [policy.choose(rng.getrandbits(64), "") for _ in range(5000)]
    seen = Counter(choice.rankers[0] for choice in choices)
    assert {ranker: seen[ranker] / 5000 for ranker in "abc"} == pytest.approx(
        choices[0].chances, abs=0.025
    )
    assert all(choice.chance == choice.chances[choice.rankers[0]] for choice in choices)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("softmax", {"tau": 0}, "tau must be above 0"),
        ("ucb1", {"explor": 1}, "did you mean 'explore'"),
        ("ts", {"explore": 2}, "explore must be from 0 to 1"),
    ],
)
def test_bad_parameters_are_refused(name, parameters, message):
    with pytest.raises(InputError, match=message):
        make_policy(name, PolicySetup(("a", "b"), RULES, False, parameters))


def serve(policy, rates, pages):
    """The report, and the rankers of the last 300 pages by segment."""
    rng, served = random.Random(0), Counter()
    rankers = {name: lambda request: ["d"] for name in next(iter(rates.values()))}
    experiment = Experiment("x", rankers, feedback="reward", policy=policy, seed=0)
    try:
        for number in range(pages):
            segment = rng.choice(list(rates))
            shown = experiment.search("q", user=str(number), segment=segment)
            served[segment, *shown.rankers] += number >= pages - 300
            if rng.random() < rates[segment][shown.rankers[0]]:
                experiment.reward(shown.id, 1.0)
        return experiment.report().to_dict(), served
    finally:
        experiment.close()


@pytest.mark.parametrize("policy", METHODS)
@pytest.mark.usefixtures("lagging")
def test_an_experiment_finds_the_winner_and_then_serves_it(policy):
    rates = {"a": 0.1, "b": 0.5, "c": 0.2}
    report, served = serve(policy, {"": rates}, 900)
    assert (report["verdict"]["status"], report["verdict"]["winners"]) == ("winner", ["b"])
    assert 0.88 * 300 <= served["", "b"] <= 0.95 * 300
    for ranker in report["rankers"]:
        assert ranker["reward"]["low"] <= rates[ranker["name"]] <= ranker["reward"]["high"]


def test_each_segment_is_served_its_own_best_ranker():
    rates = {"app": {"a": 0.6, "b": 0.1}, "web": {"a": 0.1, "b": 0.6}}
    report, served = serve("ts", rates, 1200)
    assert report["verdict"]["status"] == "undecided"
    assert served["app", "a"] + served["web", "b"] >= 0.8 * 300
    assert {part["name"]: part["leader"] for part in report["segments"]} == {"app": "a", "web": "b"}


def test_no_winner_from_a_small_segment_that_was_tested_more_than_a_large_one():
    rng, events = random.Random(0), []
    for n in range(6000):
        segment, chance, rates = (
            ("small", 0.5, (0.6, 0.3)) if n % 3 == 0 else ("large", 0.03, (0.2, 0.7))
        )
        side = rng.random() >= chance
        events.append(page(n, "ab"[side], abs(side - chance), segment=segment, baseline=0.45))
        if rng.random() < rates[side]:
            events.append(reward(n))
    tallies = tally_log(events)
    assert compare_pairs(tallies, RULES, [("a", "b")])[0].state == OPEN
    # Without the segments, the same sums would have made a the winner.
    blind = {key: value for key, value in tallies.counts.items() if key[3] != PLAYER}
    assert compare_pairs(Tallies(("a", "b"), blind), RULES, [("a", "b")])[0].state == WON


@pytest.mark.parametrize("reward_range", [(0, 1), (-1, 1)])
def test_rewards_that_never_arrive_do_not_make_rankers_equivalent(reward_range):
    rules = Rules(feedback="reward", reward_range=reward_range)
    tallies = tally_log([page(n, "ab"[n % 2], rules=rules) for n in range(10)])
    many = Tallies(tallies.rankers, {key: 10**6 * value for key, value in tallies.counts.items()})
    assert weigh(many, rules).status == "undecided"


def test_a_user_who_reloads_500_times_has_one_vote():
    events = [event for n in range(500) for event in (page(n, user="bot"), reward(n))]
    tallies = tally_log([*events, page(500, "b")])
    assert weigh(tallies, RULES).status == "undecided"
    assert tallies.count("earned", "a") == 10 * FINE


def test_traffic_that_fools_plain_means_seldom_makes_a_false_winner():
    runs, names = 75, ["one user makes 40%", "rate drifts from 0.1 to 0.7"]
    found = [
        false_winners(TRAFFIC[name], "uneven", runs, 600, n * runs) for n, name in enumerate(names)
    ]
    ours, plain = ([round(runs * rate) for rate in row] for row in zip(*found, strict=True))
    assert keeps_alpha(sum(ours), 2 * runs)
    assert max(ours) <= allowed(runs) < min(plain)


def test_a_threshold_that_errs_in_one_run_of_five_would_be_noticed(monkeypatch):
    relax(monkeypatch, 1.1)
    rate, _ = false_winners(TRAFFIC["rate drifts from 0.1 to 0.7"], "default", 150, 400)
    assert rate <= 0.3
    assert not keeps_alpha(round(150 * rate), 150)
