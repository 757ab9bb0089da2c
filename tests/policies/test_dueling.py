"""What is particular to the dueling policies. The contract suite holds the rest."""

import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import beta

from interleave.policies.base import PolicySetup
from interleave.policies.dueling import rcs
from interleave.policies.dueling.kernels import KERNELS
from interleave.policies.dueling.posterior import mass_above_half
from interleave.policies.registry import make_policy
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import UNIT, Tallies

LEARNERS = [name for name in KERNELS if name not in ("uniform", "borda-racing")]


def tallies_of(rankers, records, searches=None):
    """`records` maps a pair, such as "ab", to its wins, losses and ties."""
    counts = {}
    for (a, b), (wins, losses, ties) in records.items():
        decisive = wins + losses
        sums = {
            "clicked": decisive,
            "wins": wins,
            "losses": losses,
            "total": (wins - losses) * UNIT,
            "squares": decisive * UNIT**2,
            "magnitude": decisive * UNIT,
        }
        counts |= {(name, a, b, "click", ""): value for name, value in sums.items() if value}
        counts["voters", a, b, "", ""] = decisive + ties
    counts["searches", "", "", "", ""] = searches or sum(map(sum, records.values()))
    return Tallies(tuple(rankers), counts)


def policy_on(name, tallies):
    policy = make_policy(name, PolicySetup(tallies.rankers, Rules()))
    policy.update(tallies)
    return policy


def picks(policy, count):
    return Counter("".join(policy.choose(seed, "").rankers) for seed in range(count))


def serve(name, rankers, odds, searches, records=None, lag=20, before=0):
    """Plays live duels; `odds` maps a pair to its chances of a win and of a loss."""
    rng = random.Random(1)
    records = {pair: [0, 0, 0] for pair in odds} | (records or {})
    policy, served = make_policy(name, PolicySetup(tuple(rankers), Rules())), []
    for search in range(searches):
        if search % lag == 0:
            policy.update(tallies_of(rankers, records, before + search))
        pair = "".join(policy.choose(rng.getrandbits(64), "").rankers)
        served.append(pair)
        if len(pair) == 2:
            win, loss = odds[pair]
            records[pair][rng.choices(range(3), (win, loss, 1 - win - loss))[0]] += 1
    return served


def share(ranker, served, name=""):
    if name == "auto":  # its favourite is on every page, but never alone
        return sum(ranker in pair and len(pair) == 2 for pair in served) / len(served)
    return sum(pair.count(ranker) / len(pair) for pair in served) / len(served)


@pytest.mark.parametrize("name", KERNELS)
def test_the_best_ranker_prevails_when_most_duels_tie(name):
    odds = {"ab": (0.15, 0.15), "ac": (0.02, 0.3), "bc": (0.02, 0.3)}
    served = serve(name, "abc", odds, 4000)[-1000:]
    assert share("c", served, name) > (0.3 if name in ("uniform", "borda-racing") else 0.9)


@pytest.mark.parametrize("name", LEARNERS)
def test_twins_that_always_tie_do_not_starve_a_better_ranker(name):
    odds = {"ab": (0, 0), "ac": (0.2, 0.8), "bc": (0.2, 0.8)}
    assert share("c", serve(name, "abc", odds, 2000)[-500:], name) > 0.9


@pytest.mark.parametrize("name", [name for name in KERNELS if name != "uniform"])
def test_a_restart_carries_on_from_the_tallies(name):
    records = {"ab": (2000, 3000, 500), "ac": (2500, 2500, 0), "bc": (4000, 1000, 9000)}
    if name == "borda-racing":
        records = {pair: (9 * w, 9 * lost, 0) for pair, (w, lost, _) in records.items()}
    assert (
        share("b", list(picks(policy_on(name, tallies_of("abc", records)), 200).elements()), name)
        > 0.95
    )


@pytest.mark.parametrize("name", [n for n in LEARNERS if n not in ("merge-dts", "auto")])
def test_votes_that_change_sides_change_the_favourite(name):
    policy = policy_on(name, tallies_of("ab", {"ab": (700, 300, 0)}))
    assert picks(policy, 50)["a"] > 45
    policy.update(tallies_of("ab", {"ab": (300, 700, 0)}))
    assert picks(policy, 50)["b"] > 45


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "auto"])
def test_many_narrow_wins_count_for_less_than_a_few_wide_ones(name):
    tallies = tallies_of("ab", {"ab": (7000, 3000, 0)})
    sums = {"total": (700 - 1800) * UNIT, "magnitude": (700 + 1800) * UNIT}  # of 0.1 and 0.6 points
    tallies.counts.update({(key, "a", "b", "click", ""): value for key, value in sums.items()})
    assert picks(policy_on(name, tallies), 50)["b"] > 45


@pytest.mark.parametrize("name", LEARNERS)
def test_a_restarted_experiment_forgets_its_losers(name):
    policy = policy_on(name, tallies_of("ab", {"ab": (700, 300, 0)}))
    picks(policy, 10)
    policy.update(Tallies(("a", "b")))
    assert picks(policy, 50)["ab"] > 10


@pytest.mark.parametrize("name", LEARNERS)
def test_a_ranker_added_midway_can_win(name):
    odds = {"ab": (0.7, 0.3), "ac": (0.2, 0.8), "bc": (0.1, 0.9)}
    served = serve(name, "abc", odds, 2000, {"ab": [350, 150, 0]}, before=5000)
    assert share("c", served[-500:], name) > 0.8


@pytest.mark.parametrize("name", ["rucb", "uniform"])
def test_the_stated_chance_is_how_often_a_pair_is_picked(name):
    records = dict.fromkeys(combinations("abcd", 2), (6, 5, 0))
    records |= {("a", "d"): (400, 100, 0), ("b", "c"): (2, 3, 1)}
    tallies = tallies_of("abcd", records, 10**6)
    policy = policy_on(name, tallies)
    choices = [policy.choose(seed, "") for seed in range(6000)]
    seen = Counter(choice.rankers for choice in choices)
    assert len(seen) > 1
    for choice in choices:
        assert seen[choice.rankers] / 6000 == pytest.approx(choice.chance, abs=0.025)


def test_low_regret_returns_to_a_best_ranker_that_began_unluckily():
    def served(before):
        return serve("low-regret", "ab", {"ab": (0.7, 0.3)}, 1000, {"ab": [15, 45, 0]}, 5, before)

    assert share("a", served(before=10**4)) == 0
    assert share("a", served(before=10**7)[-200:]) > 0.9


def test_low_regret_heeds_a_winner_that_beats_everyone_narrowly():
    odds = {"ab": (0.58, 0.42), "ac": (0.58, 0.42), "ad": (0.58, 0.42), "cd": (0.5, 0.5)}
    odds |= {"bc": (0.95, 0.05), "bd": (0.95, 0.05)}
    records = {pair: [200 * win, 200 * loss, 0] for pair, (win, loss) in odds.items()}
    assert share("a", serve("low-regret", "abcd", odds, 8000, records)[-500:]) > 0.9


def test_the_posterior_mass_is_as_close_as_it_claims():
    shapes = [1, 1.025, 1.5, 2, 3, 4, 4.5, 7, 30, 31, 1000, 1040, 1e7, 1e7 + 3000]
    for a in shapes:
        for b in shapes:
            error = abs(mass_above_half(a, b) - beta.sf(0.5, a, b))
            assert error < (0.0002 if min(a, b) >= 4 else 0.005)


def test_a_knock_out_finds_champions_as_often_as_a_whole_tournament():
    upper = np.triu(np.random.default_rng(0).uniform(0.2, 0.8, (4, 4)), 1)
    ahead = upper + np.tril(1 - upper.T, -1) + np.eye(4)
    rng, table = np.random.default_rng(1), ahead.tolist()
    found = Counter(rcs._sample_champion(table, rng) for _ in range(20_000))
    shares = [found[ranker, True] / 20_000 for ranker in range(4)]
    assert shares == pytest.approx(ahead.prod(axis=1), abs=0.01)
