"""From the states of pairs to a verdict, and the policies that work toward one."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import interleave
from interleave.policies.base import PolicySetup
from interleave.policies.registry import make_policy
from interleave.statistics.rules import Rules
from interleave.statistics.sequential import EQUIVALENT, LOST, OPEN, WON, mirrored
from interleave.statistics.tallies import UNIT, Tallies
from interleave.statistics.verdict import STATUS_NAMES, decide

NAMES = "abcd"
SIGNS = {">": WON, "<": LOST, "=": EQUIVALENT}
# Wins and losses that make a pair open, won, won but not firmly, lost, equivalent.
RECORDS = [(0, 0), (30, 25), (300, 100), (239, 161), (100, 300), (161, 239), (40_000, 40_000)]


def table(results, k):
    states = [[OPEN] * k for _ in range(k)]
    for a, sign, b in results.split():
        states[NAMES.index(a)][NAMES.index(b)] = SIGNS[sign]
        states[NAMES.index(b)][NAMES.index(a)] = mirrored(SIGNS[sign])
    return states


def verdict(results, k, strict=None):
    winners = [1] * k
    status = decide(table(results, k), table(results if strict is None else strict, k), winners)
    return STATUS_NAMES[status], "".join(NAMES[place] for place in np.flatnonzero(winners))


@pytest.mark.parametrize(
    ("results", "k", "expected"),
    [
        ("", 2, ("undecided", "")),
        ("a<b", 2, ("winner", "b")),
        ("a>b a>c", 3, ("winner", "a")),
        ("a>b b>c", 3, ("undecided", "")),
        ("a=b", 2, ("equivalent", "ab")),
        ("a=b a>c", 3, ("undecided", "")),
        ("a=b a>c b>c", 3, ("equivalent", "ab")),
        ("a=b a=c", 3, ("equivalent", "abc")),
        ("a=b a=c b>c", 3, ("equivalent", "ab")),
        ("a=b a>c c>b", 3, ("equivalent", "ab")),
        ("a>b b>c c>a", 3, ("cycle", "abc")),
        ("a>b b>c c>a a>d", 4, ("undecided", "")),
        ("a>b b>c c>a a>d b>d d>c", 4, ("cycle", "ab")),
        ("a>b b>c c>a d>a d>b d>c", 4, ("winner", "d")),
    ],
)
def test_verdicts(results, k, expected):
    assert verdict(results, k) == expected


def test_a_cycle_needs_firm_results():
    assert verdict("a>b b>c c>a", 3, strict="a>b b>c") == ("undecided", "")


def policy_after(records, name="auto", k=4, width=2):
    """`records` holds wins and losses by pair."""
    counts = {}
    for (a, b), (wins, losses) in records.items():
        votes = wins + losses
        sums = {"clicked": votes, "wins": wins, "losses": losses, "total": (wins - losses) * UNIT}
        sums |= {"squares": votes * UNIT**2, "magnitude": votes * UNIT}
        counts |= {(statistic, a, b, "click", ""): value for statistic, value in sums.items()}
    counts["searches", "", "", "", ""] = sum(map(sum, records.values()))
    rankers = tuple(NAMES[:k])
    policy = make_policy(name, PolicySetup(rankers, Rules(), width))
    policy.update(Tallies(rankers, counts))
    return policy


def served(policy, searches=2000):
    return Counter("".join(policy.choose(seed, "").rankers) for seed in range(searches))


@pytest.mark.parametrize("name", ["auto", "uniform"])
def test_without_votes_every_pair_is_as_likely(name):
    pairs = served(policy_after({}, name), 6000)
    assert len(pairs) == 6
    assert all(900 < times < 1100 for times in pairs.values())


def test_the_leader_meets_its_open_rivals_and_the_closest_most():
    pairs = served(policy_after({"ab": (300, 100), "ac": (55, 45), "ad": (60, 40)}))
    assert set(pairs) == {"ac", "ad"}
    assert pairs["ac"] > 3 * pairs["ad"]


@pytest.mark.parametrize("width", [2, 3, 4])
def test_a_winner_goes_on_meeting_all_its_rivals(width):
    records = {"ab": (300, 100), "ac": (3000, 100), "ad": (3000, 2500)}
    pages = served(policy_after(records, width=width))
    assert set(pages) == {"a" + "".join(rivals) for rivals in combinations("bcd", width - 1)}
    assert min(pages.values()) > 600


def test_a_wide_page_holds_the_leader_and_its_open_rivals_the_closest_most():
    assert set(served(policy_after({}, width=4))) == {"abcd"}
    assert set(served(policy_after({"bc": (300, 100)}, width=4))) == {"abd"}
    records = dict.fromkeys(["ab", "bc", "ad"], (300, 100))
    assert set(served(policy_after(records, width=4))) == {"ac"}
    pages = served(policy_after({"ab": (52, 48), "ac": (53, 47), "ad": (62, 38)}, width=3))
    assert set(pages) <= {"abc", "abd", "acd"}
    assert pages["abc"] > 1600


@given(
    st.lists(st.sampled_from(RECORDS), min_size=6, max_size=6),
    st.integers(2, 4),
    st.sampled_from(["auto", "uniform"]),
)
def test_in_any_state_the_stated_chances_are_the_real_ones(records, width, name):
    policy = policy_after(
        dict(zip(combinations(NAMES, 2), records, strict=True)), name, width=width
    )
    choices = [policy.choose(seed, "") for seed in range(500)]
    times = Counter(choice.rankers for choice in choices)
    for choice in choices:
        assert 2 <= len(choice.rankers) <= width
        if choice.chance is None:  # its rivals were drawn by weight
            assert (name, width) == ("auto", 3)
            continue
        assert times[choice.rankers] / 500 == pytest.approx(choice.chance, abs=0.09)


@pytest.mark.parametrize(
    ("matrix", "status"),
    [
        ([[0.5, 0.6, 0.4], [0.4, 0.5, 0.6], [0.6, 0.4, 0.5]], "cycle"),
        ([[0.5, 0.55, 0.6], [0.45, 0.5, 0.9], [0.4, 0.1, 0.5]], "winner"),
        ([[0.5, 0.5, 0.7], [0.5, 0.5, 0.7], [0.3, 0.3, 0.5]], "equivalent"),
    ],
)
def test_auto_reaches_each_kind_of_verdict(matrix, status):
    options = {"steps": 300_000, "runs": 200, "seed": 0, "workers": 1, "until_verdict": True}
    verdicts = interleave.simulate(matrix, **options).results[0].verdicts
    assert verdicts.reached == 1
    assert verdicts.statuses[status] >= 190
