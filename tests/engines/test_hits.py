"""Which hits are one result, and which sorts are the rankers' own order."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import interleave
from interleave.engines.hits import Hit, results_of
from interleave.engines.solr.hits import collapse_field

SAME = {"a": "shop", "b": "shop"}


def ids(lists, searched=SAME):
    return {name: list(results) for name, results in results_of(lists, searched).items()}


def test_a_group_is_shown_as_the_member_that_stands_highest():
    def hits(*keys):
        return [Hit(key, {"is": key}, "shop", key[0]) for key in keys]

    results = results_of({"a": hits("x1", "y1", "z1"), "b": hits("y2", "x2", "z2")}, SAME)
    assert [list(results[name]) for name in "ab"] == [["x1", "y2", "z1"], ["y2", "x1", "z1"]]
    assert all(content == {"is": key} for name in "ab" for key, content in results[name].items())


def test_an_id_is_one_document_in_rival_indexes_and_two_within_one_search():
    book, film = Hit("1", {}, "books"), Hit("1", {}, "films")
    assert ids({"a": [book], "b": [film]}, {"a": "books", "b": "films"}) == {"a": ["1"], "b": ["1"]}
    assert ids({"a": [book, film], "b": [film]}) == {"a": ["1", "films/1"], "b": ["films/1"]}


DOCUMENTS = [(str(key), index) for key in range(6) for index in ("books", "films")]


@given(st.permutations(DOCUMENTS), st.permutations(DOCUMENTS), st.integers(1, 11), st.booleans())
def test_longer_lists_begin_with_the_ids_of_shorter_ones(a, b, depth, collapses):
    def hits(documents):
        found = {}
        for key, index in documents:
            group = (int(key) // 2, index) if collapses else None
            found.setdefault(group or (key, index), Hit(key, {}, index, group))
        return list(found.values())

    lists = {"a": hits(a), "b": hits(b)}
    whole = ids(lists)
    assert len(whole["a"]) == len(lists["a"])
    assert set(whole["a"]) == set(whole["b"])
    short = ids({name: found[:depth] for name, found in lists.items()})
    assert short == {name: found[:depth] for name, found in whole.items()}


@pytest.mark.parametrize(
    ("params", "field"),
    [
        ({"fq": "{!collapse field=family}"}, "family"),
        ({"fq": ["a:b", "{!tag=c type=collapse sort='price asc' field='family'}"]}, "family"),
        ({"fq": "{!collapse field=$by}", "by": "family"}, "family"),
        ({"group": True, "group.field": "family"}, "family"),
        ({"group": "true", "group.field": "family", "group.limit": 3}, None),
        ({"group": False, "group.field": "family", "fq": "{!term field=collapse}x"}, None),
    ],
)
def test_solr_collapses_by_a_filter_or_by_grouping(params, field):
    assert collapse_field(params) == field


@pytest.mark.parametrize(
    ("sort", "outcome"),
    [
        ("_score desc", "counted"),
        ("_score", "counted"),
        ([{"_score": {"order": "desc"}}], "counted"),
        ("_score asc", "bypassed"),
        ("_score desc, price", "bypassed"),
        ("the newest first", "bypassed"),
    ],
)
def test_a_sort_by_score_alone_takes_part(sort, outcome):
    with interleave.Experiment("home", ["a", "b"]) as home:
        assert home.interleave("q", {"a": [1, 2], "b": [2, 1]}, "u", sort=sort).outcome == outcome
