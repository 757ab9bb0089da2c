"""When a policy is overruled. The contract suite shows that this frees every policy."""

from collections import Counter

import pytest

import interleave
from interleave.policies.base import PolicySetup
from interleave.policies.fallback import FallbackPolicy
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies

RANKERS = ("a", "b", "c")
LISTS = {name: [f"{name}1", f"{name}2"] for name in RANKERS}


def tallies_of(failed, answered=0):
    counts = {("failed", "a", "", "", ""): failed, ("searches", "a", "", "", ""): answered}
    return Tallies(RANKERS, counts)


def test_a_detour_logs_its_own_chances_and_ends_when_the_ranker_answers():
    setup = PolicySetup(RANKERS, Rules(feedback="reward"), parameters={"explore": 0})
    policy = FallbackPolicy("ucb1", setup)

    def choices(tallies):
        return [policy.choose(tallies, seed, "") for seed in range(300)]

    assert {choice.rankers for choice in choices(tallies_of(failed=1))} == {("a",)}
    stalled = choices(tallies_of(failed=40))
    for name, seen in Counter(choice.rankers[0] for choice in stalled).items():
        assert seen == pytest.approx(sum(choice.chances[name] for choice in stalled), abs=5)
    assert len({choice.rankers for choice in stalled}) == 3
    assert {choice.rankers for choice in choices(tallies_of(41, answered=1))} == {("a",)}


def test_a_failing_ranker_does_not_spoil_every_multileaved_page():
    with interleave.Experiment("e", RANKERS, method="team-draft-multileave", seed=0) as experiment:
        for _ in range(150):
            experiment.interleave("shoes", LISTS | {"a": None})
        report = experiment.report()
    assert report.pairs[-1].voters > 15
    assert report.verdict.text == "No verdict yet: a failed on every search."
    assert report.forecast.text.startswith("More searches will not help")
