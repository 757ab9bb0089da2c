import math
import os
import random
import subprocess
import sys
from collections import Counter
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interleave import InputError, balanced, optimized, pairwise_preference, probabilistic

METHODS = [balanced, probabilistic, optimized, pairwise_preference]
every_method = pytest.mark.parametrize("merge", METHODS)
lists = st.lists(st.sampled_from("abcdefghij"), max_size=9)


def two(a, b):
    return {"a": list(a), "b": list(b)}


def pages(merge, rankings, k, number):
    return [merge(rankings, k, seed) for seed in range(number)]


def margin(page, clicked, rival="b"):
    credit = page.outcome(clicked).credit
    return credit["a"] - credit[rival]


def is_noise(margins):
    return abs(sum(margins)) <= 3.8 * math.sqrt(sum(each**2 for each in margins)) + 1e-6


@every_method
@given(a=lists, b=lists, k=st.integers(1, 12), seed=st.integers(0, 1000))
def test_a_page_is_full_and_holds_nothing_twice(merge, a, b, k, seed):
    page = merge(two(a, b), k, seed)
    assert len(page.docs) == len(set(page.docs)) == min(k, len({*a, *b}))
    assert set(page.docs) <= {*a, *b}
    assert len(page.teams) == len(page.weights) == len(page.docs)
    assert [team is None for team in page.teams] == [weight == 0 for weight in page.weights]
    assert page.outcome([]).winner is None
    assert all(map(math.isfinite, page.outcome(page.docs[::2]).credit.values()))
    assert page == merge({"b": b, "a": a}, k, seed)


@every_method
@pytest.mark.parametrize(("a", "b"), [("ab", "cdefgh"), ("a", "bcd"), ("a", "ab"), ("", "abc")])
def test_a_short_list_loses_nothing_to_random_clicks(merge, a, b):
    drawn = pages(merge, two(a, b), 6, 400)
    winners = Counter(page.outcome([doc]).winner for page in drawn for doc in page.docs)
    assert is_noise([1] * winners["a"] + [-1] * winners["b"])
    assert bool(winners["a"]) == (b[0] != "a")
    for page in drawn:
        assert page.short == ("a",)
        assert page.teams[-1] is None
        assert page.outcome(page.docs[-1:]).winner is None


@every_method
def test_identical_lists_always_tie(merge):
    for page in pages(merge, two("abc", "abc"), 10, 50):
        assert merge is probabilistic or page.docs == list("abc")
        assert {page.outcome(clicked).winner for clicked in (["a"], ["c"], ["a", "b"])} == {None}


@every_method
def test_the_last_slot_of_an_odd_page_is_fair(merge):
    drawn = pages(merge, two("abcde", "fghij"), 5, 1000)
    margins = [margin(page, page.docs[-1:]) for page in drawn]
    assert any(margins)
    assert is_noise(margins)


@every_method
def test_ids_match_as_text(merge):
    page = merge({"a": [1, "007", 1], "b": ["7", "1"]}, seed=0)
    assert sorted(page.docs) == ["007", "1", "7"]
    assert page.outcome([1]) == page.outcome(["1", "1", "unknown"])


def test_a_seed_gives_the_same_page_under_any_hash_seed():
    script = (
        "import interleave\n"
        f"for name in {[merge.__name__ for merge in METHODS]}:\n"
        "    print(getattr(interleave, name)({'x': list('abcde'), 'y': list('ecfghijk')}, 12, 3))"
    )
    printed = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | hashing)
        for hashing in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    }
    assert len(printed) == 1


@every_method
def test_long_lists_with_many_clicks(merge):
    rng = random.Random(0)
    a, b = (rng.sample(range(1500), 1000) for _ in "ab")
    page = merge(two(a, b), 2000, 0)
    assert sorted(page.docs) == sorted({*a, *b})
    assert page.outcome(a[:100]).winner == "a"


@pytest.mark.parametrize("merge", [balanced, optimized])
def test_pair_methods_refuse_three_rankings(merge):
    with pytest.raises(InputError, match="two rankings"):
        merge({"a": ["x"], "b": ["y"], "c": ["z"]})


@pytest.mark.parametrize("merge", [probabilistic, optimized, pairwise_preference])
@pytest.mark.parametrize(("a", "b"), [("abcd", "bcda"), ("abcdef", "gcabhd"), ("abcde", "bdefa")])
def test_no_slot_favours_a_ranker(merge, a, b):
    drawn = pages(merge, two(a, b), 7, 1200)
    for slot in range(len(drawn[0].docs)):
        assert is_noise([margin(page, [page.docs[slot]]) for page in drawn])


@pytest.mark.parametrize("merge", [probabilistic, pairwise_preference])
def test_multileaving_is_fair_and_finds_the_better_ranker(merge):
    drawn = pages(merge, two("abcdef", "bcdefa") | {"c": list("bdcfea")}, 5, 1500)
    assert is_noise([margin(page, page.docs[1::2], "c") for page in drawn])
    liked = [margin(page, ["a"], "c") for page in drawn]
    assert sum(liked) > 0
    assert not is_noise(liked)


def test_balanced_is_biased_as_published():
    drawn = pages(balanced, two("abcd", "bcda"), 4, 20)
    assert {"".join(page.docs) for page in drawn} == {"abcd", "bacd"}
    for page in drawn:
        assert [page.outcome([doc]).winner for doc in "abcd"] == list("abbb")
        assert page.outcome(["a", "c"]).credit == {"a": 1, "b": 1}


def chance_of_drawing(ranking, doc, placed):
    mass = {each: (rank + 1) ** -3 for rank, each in enumerate(ranking) if each not in placed}
    return mass.get(doc, 0) / sum(mass.values())


def test_probabilistic_credit_is_the_sum_over_all_assignments():
    rankings = two("abcdefg", "cgaxfbd")
    for page in pages(probabilistic, rankings, 5, 20):
        chances = Counter()
        for teams in product("ab", repeat=5):
            winner = max("ab", key=teams[::2].count)
            chances[winner] += math.prod(
                chance_of_drawing(rankings[team], page.docs[slot], page.docs[:slot])
                for slot, team in enumerate(teams)
            )
        expected = {team: chance / chances.total() for team, chance in chances.items()}
        assert page.outcome(page.docs[::2]).credit == pytest.approx(expected)


def test_probabilistic_draws_by_the_cube_of_the_rank():
    a, b = "abcde", "ecdba"
    drawn = Counter("".join(page.docs) for page in pages(probabilistic, two(a, b), 2, 4000))
    for first, second in ("ab", "ae", "ea", "ec", "ba", "ad"):
        expected = 1000
        for doc, placed in ((first, ""), (second, first)):
            expected *= chance_of_drawing(a, doc, placed) + chance_of_drawing(b, doc, placed)
        assert abs(drawn[first + second] - expected) < 4 * math.sqrt(expected)


@given(a=st.permutations("abcdefgh"), b=st.permutations("abcdefgh"), seed=st.integers(0, 1000))
def test_optimized_keeps_to_the_allowed_pages(a, b, seed):
    rankings = two(a[:6], b[:6])
    page = optimized(rankings, 10, seed)
    for slot, (doc, team) in enumerate(zip(page.docs, page.teams, strict=True)):
        offers = [[each for each in ids if each not in page.docs[:slot]] for ids in (a[:6], b[:6])]
        assert doc in offers[0][:1] + offers[1][:1]
        ranks = {name: [*ids, doc].index(doc) for name, ids in rankings.items()}
        assert team is None or ranks[team] < max(ranks.values())


def test_optimized_solves_the_program_where_it_has_one_solution():
    drawn = pages(optimized, two("abcd", "bcda"), 4, 4000)
    places = Counter(page.docs.index("a") for page in drawn)
    assert [places[slot] / 4000 for slot in range(4)] == pytest.approx([0.25] * 4, abs=0.025)


def test_pairwise_preference_makes_up_for_pairs_that_it_seldom_compares():
    # `a` meets `c` in the pool only if it lost slot 0, so that pair counts double.
    drawn = pages(pairwise_preference, two("acb", "bca"), 3, 100)
    page = next(page for page in drawn if page.docs == list("bac"))
    assert page.outcome(["c"]).credit == pytest.approx({"a": -2, "b": 2})
