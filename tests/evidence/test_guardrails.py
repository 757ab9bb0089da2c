"""When a ranker is proven past a guardrail, and what the verdict makes of that."""

from collections import Counter

import numpy as np
import pytest

from interleave.evidence import latency
from interleave.evidence.events import Decision, Guardrails, Search
from interleave.evidence.guardrails import find_breaches, is_proven_above
from interleave.evidence.judging import judge
from interleave.evidence.scoring import count_search
from interleave.statistics.pair import winners_bar
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies, add_counts

GUARDED = Guardrails(p95_ms=300)


def pages(number, **times):
    """Pages of these rankers, for as many users; one whose time is None failed."""
    failed = [name for name, took in times.items() if took is None]
    search = Search(id="", rankers=sorted(times), docs=[], teams=[], degraded=failed)
    timed = {name: took for name, took in times.items() if took is not None}
    counts = Counter({("failed_users", name, "", "", ""): number for name in failed})
    add_counts(counts, count_search(search) | latency.count_times(search, timed), number)
    return counts


def breached(*parts):
    tallies = Tallies(("a", "b", "c"), sum(parts, Counter()))
    return [(b.ranker, b.guardrail, b.suspends) for b in find_breaches(tallies, GUARDED, "a")]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([pages(900, a=9, b=9), pages(100, a=9, b=None)], [("b", "failure_rate", True)]),
        ([pages(900, a=9, b=9), pages(100, a=None, b=9)], [("a", "failure_rate", False)]),
        ([pages(900, a=9, b=9), pages(100, a=9, b=301)], [("b", "p95_ms", True)]),
        ([pages(100, a=9), pages(100, b=900)], [("b", "p95_ms", True)]),
        ([pages(100, a=9, b=None, c=None)], [(name, "failure_rate", True) for name in "bc"]),
        ([pages(1000, a=9, b=300)], []),
        ([pages(30, a=9, b=None), pages(30, a=9, c=5000)], []),  # a handful
        ([pages(940, a=9, b=9), pages(60, a=9, b=None)], []),  # past it, but perhaps by chance
        # An outage while the policy happened to favour b and c:
        ([pages(5000, a=9, b=9), pages(900, b=None, c=None), pages(900, b=800, c=900)], []),
        ([pages(500, a=9, b=9), pages(500, a=700, b=900)], [("a", "p95_ms", False)]),
        ([pages(500, a=700), pages(500, b=900)], [("a", "p95_ms", False)]),
    ],
)
def test_only_a_rankers_own_proven_fault_suspends_it(parts, expected):
    assert breached(*parts) == expected


def test_one_users_odd_queries_suspend_nobody():
    odd = pages(500, a=9, b=None)
    odd["failed_users", "b", "", "", ""] = 1
    assert breached(odd, pages(100, a=9, b=9), Counter({("voters", "a", "b", "", ""): 100})) == []


@pytest.mark.parametrize(("rate", "least", "most"), [(0.05, 0, 1), (0.08, 200, 200)])
def test_a_ranker_at_its_limit_is_not_suspended_however_often_one_looks(rate, least, most):
    failed = np.random.default_rng(0).binomial(20, rate, (200, 500)).cumsum(axis=1).tolist()
    alarms = sum(
        any(is_proven_above(count, 20 * look, 0.05) for look, count in enumerate(run, 1))
        for run in failed
    )
    assert least <= alarms <= most


def test_quantiles_are_the_ends_of_their_buckets():
    tallies = Tallies(("a",), pages(50, a=0) + pages(45, a=110) + pages(5, a=10**9))
    histogram = latency.histograms(tallies)["a"]
    assert [latency.quantile(histogram, q) for q in (0.5, 0.95, 1)] == [1, 120, 900_000]
    assert latency.quantile({}, 0.5) is None


def test_a_suspended_ranker_has_had_its_try_as_a_removed_one_has():
    three, rules = Tallies(("a", "b", "c")), Rules()
    removed = Tallies(("a", "b"), retired=("c",))
    assert winners_bar(three.suspending({"c"}), rules) == winners_bar(removed, rules)


def test_a_final_verdict_falls_when_a_ranker_that_it_left_out_is_let_back():
    standing = Decision(status="winner", winners=["a"], fingerprints={}, suspended=["c"])
    tallies = Tallies(("a", "b", "c"), pages(100, a=9, c=None))
    breaches = find_breaches(tallies, GUARDED, "a")
    assert judge(tallies, Rules(), standing, breaches).final
    lifted = judge(tallies, Rules(), standing)
    assert (lifted.final, lifted.is_news) == (False, True)
