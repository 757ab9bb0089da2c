"""What competitive blocks promise."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interleave import competitive_blocks
from interleave.merging import competitive_blocks as module
from interleave.merging.competitive_blocks import list_depth

seeds = st.integers(0, 2**64 - 1)


def named(lists):
    return {f"r{number:02}": list(ids) for number, ids in enumerate(lists)}


@st.composite
def rankings(draw, shortest=0, longest=14, most=16):
    """Edits of one list, which make shifts, and lists that have nothing to do with it."""
    lists = []
    for _ in range(draw(st.integers(2, most))):
        ids = list(range(longest + 4))
        if draw(st.integers(0, 3)) == 0:
            ids = draw(st.permutations(ids))
        for source, target in draw(st.lists(st.tuples(*[st.sampled_from(ids)] * 2), max_size=2)):
            ids.insert(target, ids.pop(source))
        lists.append(ids[: draw(st.integers(shortest, longest))])
    return named(lists)


class Coin(int):
    """Notes how many sides it is asked for."""

    def __mod__(self, sides):
        self.sides = sides
        return int(self) % sides


def fair_part(page):
    return np.array(page.credit).reshape(-1, len(page.rankers)) - np.array(page.coverage or 0)


def pages_of(lists, k, tosses):
    with pytest.MonkeyPatch.context() as patch:
        for coins in tosses:
            patch.setattr(module, "toss_coins", lambda *_, coins=coins: coins)
            yield competitive_blocks(lists, k)


@given(rankings(shortest=4, longest=11, most=3), st.integers(1, 4))
@settings(max_examples=25, deadline=None)
def test_clicks_that_ignore_content_favour_nobody(lists, k):
    """Over every way that the coins can fall, each slot is worth nothing to each ranker."""
    coins = [Coin() for _ in range(k)]
    assert next(pages_of(lists, k, [coins])).coverage is None
    tosses = product(*(range(getattr(coin, "sides", 1)) for coin in coins))
    credit = np.mean([page.credit for page in pages_of(lists, k, tosses)], axis=0)
    assert np.abs(credit).max() < 1  # the rounding of a block's mean, which the next test covers


@given(rankings(shortest=10))
@settings(max_examples=25, deadline=None)
def test_rounding_favours_nobody(lists):
    first = Coin()
    next(pages_of(lists, 1, [[first]]))
    tosses = ([coin] for coin in range(getattr(first, "sides", 1) ** 2))
    assert not np.sum([page.credit for page in pages_of(lists, 1, tosses)], axis=0).any()


@pytest.mark.parametrize("lengths", [(10, 10, 10, 10), (0, 10, 10), (2, 5, 10), (4, 4)])
def test_but_for_coverage_every_slot_is_worth_nothing_on_average(lengths):
    rng = np.random.default_rng(0)
    lists = named(np.argsort(rng.normal(range(14), 2))[:length].tolist() for length in lengths)
    credit = np.array([fair_part(competitive_blocks(lists, 10, seed)) for seed in range(3000)])
    assert (np.abs(credit.mean(axis=0)) <= 4.5 * credit.std(axis=0) / np.sqrt(3000)).all()


@given(rankings(longest=45), st.integers(1, 45), seeds)
@settings(deadline=None)
def test_a_page_is_the_top_of_any_deeper_merge(lists, k, seed):
    deep = competitive_blocks(lists, 100, seed)
    page = competitive_blocks({name: ids[: list_depth(k)] for name, ids in lists.items()}, k, seed)
    assert (page.docs, page.credit, page.teams) == (deep.docs[:k], deep.credit[:k], deep.teams[:k])
    assert sorted(deep.docs) == sorted(set().union(*lists.values()))


def test_the_depth_doubles():
    assert [list_depth(k) for k in (1, 10, 11, 20, 21, 40, 41)] == [10, 10, 20, 20, 40, 40, 80]


@pytest.mark.parametrize("rank", [0, 8, 14, 37, 90])
def test_a_swap_earns_credit_at_any_depth(rank):
    old = list(range(100))
    new = [*old[:rank], rank + 1, rank, *old[rank + 2 :]]
    page = competitive_blocks({"old": old, "new": new}, 100, 0)
    assert (page.outcome([rank]).winner, page.outcome([rank + 1]).winner) == ("old", "new")
    assert page.teams.count(None) == 98
    credit = page.outcome([rank]).credit
    assert page.weights[page.docs.index(rank)] == pytest.approx(credit["old"] - credit["new"])


@given(rankings(), seeds)
def test_equal_lists_get_equal_credit(lists, seed):
    page = competitive_blocks(lists | {"twin": lists["r00"]}, 10, seed)
    assert all(row[0] == row[-1] for row in page.credit)


def test_lists_that_agree_are_shown_as_they_are():
    page = competitive_blocks(named(["abca", "abc"]))
    assert (page.docs, page.teams, page.credit) == (list("abc"), [None] * 3, [[0, 0]] * 3)


def test_what_only_the_longer_list_has_is_its_coverage():
    page = competitive_blocks({"long": list("abcd"), "short": list("ab")})
    assert (page.docs, page.short) == (list("abcd"), ("short",))
    assert page.teams == [None, None, "long", "long"]
    assert page.coverage == page.credit
    assert page.outcome(["c", "d"]).credit["short"] == 0


def test_an_empty_list_takes_no_side_between_the_others():
    full = named(["abcdefghij", "bcafgkdlem"])
    for seed in range(20):
        two, three = (competitive_blocks(lists, 10, seed) for lists in (full, full | {"z": []}))
        assert two.docs == three.docs
        margins = [np.subtract(*np.array(page.credit).T[:2]) for page in (two, three)]
        assert margins[0] == pytest.approx(margins[1], abs=1)
        assert all(row[0] == row[1] > row[2] == 0 for row in three.coverage)


def test_lists_of_one_length_have_no_coverage():
    assert competitive_blocks(named(["xy", "yz"])).coverage is None
