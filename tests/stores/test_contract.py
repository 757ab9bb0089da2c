"""What every store must do."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from interleave import InputError
from interleave.evidence.clicks import Click
from interleave.stores.rows import search_key, to_row
from interleave.stores.store import Store


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def store(request, tmp_path):
    if request.param == "postgres":
        location = request.getfixturevalue("postgres_url")
    else:
        location = ":memory:" if request.param == "memory" else str(tmp_path / "store.db")
    with closing(Store(location, "home")) as store:
        yield store


def click(search, number=0):
    return Click(search=search, doc=f"d{number}", time=datetime(2027, 1, 1, tzinfo=UTC))


def append(store, events, request=None):
    with store.appending() as repository:
        first = repository.head().position + 1
        repository.append(to_row(at, event, request) for at, event in enumerate(events, first))


def test_the_log_keeps_its_order_over_many_statements(store):
    events = [click(f"s{n % 7}", n) for n in range(1200)]
    append(store, events)
    with store.reading() as repository:
        assert dict(repository.numbered_events(0, 1200, 700)) == dict(enumerate(events[:700], 1))
        assert dict(repository.numbered_events(700, 1200, 700)) == dict(
            enumerate(events[700:], 701)
        )
        assert repository.events_of(["s3", "unknown"]) == {"s3": events[3::7], "unknown": []}
        assert repository.events_of(["s3"], until=11) == {"s3": events[3:11:7]}


def test_searches_whose_keys_collide_stay_apart(store):
    assert search_key("plumless") == search_key("buckeroo")
    append(store, [click("plumless"), click("buckeroo")])
    with store.reading() as repository:
        assert repository.events_of(["plumless"]) == {"plumless": [click("plumless")]}


def test_the_log_is_found_by_user_and_request(store):
    for number, request in enumerate([b"ada-q1", b"ada-q1", b"ada\xff\x00", b"bob-q1"]):
        append(store, [click("s", number)], request)
    with store.reading() as repository:
        assert list(repository.events_by(b"ada")) == [1, 2, 3]
        assert repository.latest_of([b"ada-q1", b"eve"], 0) == {b"ada-q1": click("s", 1)}
        assert repository.latest_of([b"ada-q1"], 2**60) == {}


def test_a_failed_transaction_leaves_nothing(store):
    with pytest.raises(KeyError), store.appending() as repository:
        repository.append([to_row(1, click("s"))])
        repository.put({"key": b"value"})
        raise KeyError
    with pytest.raises(KeyError), store.folding() as repository, repository.saving():
        repository.put({"key": b"value"})
        raise KeyError
    with store.appending() as repository:
        assert (dict(repository.numbered_events(0, 9, 9)), repository.get("key")) == ({}, {})


def test_checkpoints_sort_by_their_bytes_and_stay_text(store):
    with store.appending() as repository:
        repository.put({"a/b": b"old", "a/B": b"'); DROP TABLE ?", "a/c": b"%s $1", "b": b"out"})
        repository.put({"a/b": b"new"})
        assert repository.get_all("a/") == [b"'); DROP TABLE ?", b"new", b"%s $1"]


def test_queries_rank_by_margin_then_text_and_leave_when_empty(store):
    among = (1, "bm25", "click")
    sums = {(*among, q): (1, margin) for q, margin in zip("abcde", (5, 9, 5, -1, -3), strict=True)}
    with store.appending() as repository:
        repository.query_sums.add(sums)
        assert [row[0] for row in repository.query_sums.extremes(among, 2)] == ["b", "a", "e", "d"]
        repository.query_sums.add({(*among, "b"): (-1, -9)})
        assert [row[0] for row in repository.query_sums.extremes(among, 9)] == ["a", "c", "e", "d"]


def test_writers_take_turns_so_positions_have_no_gaps(store):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: append(store, [click("s", number)]), range(60)))
    with store.reading() as repository:
        assert len(dict(repository.numbered_events(0, 99, 99))) == repository.head().position == 60


def test_one_server_folds_at_a_time_while_others_append(shared_store):
    with closing(Store(shared_store, "home")) as one, closing(Store(shared_store, "home")) as two:
        with one.folding(), two.folding_if_free() as refused:
            append(two, [click("s")])
        with two.folding_if_free() as granted:
            assert (refused, granted.head().position) == (None, 1)


def test_experiments_do_not_see_each_other(shared_store):
    with closing(Store(shared_store, "one")) as one:
        append(one, [click("s")], b"ada")
        with one.appending() as repository:
            repository.put({"state": b"{}"})
    with closing(Store(shared_store, "two")) as two, two.reading() as repository:
        assert (repository.events_of(["s"]), repository.get("state")) == ({"s": []}, {})
        assert (repository.events_by(b"ada"), repository.latest_of([b"ada"], 0)) == ({}, {})
        assert repository.experiments() == ["one"]


def open_and_read(location):
    with closing(Store(str(location), "home")) as store:
        store.open()


def test_a_newer_format_is_refused(tmp_path):
    open_and_read(tmp_path / "store.db")
    with closing(sqlite3.connect(tmp_path / "store.db")) as database, database:
        database.execute("UPDATE interleave_format SET version = 99")
    with pytest.raises(InputError, match="format 99"):
        open_and_read(tmp_path / "store.db")


def test_a_file_that_is_no_store_is_named_and_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes " * 100)
    with pytest.raises(InputError, match=r"notes\.txt"):
        open_and_read(notes)
    assert (list(tmp_path.iterdir()), notes.read_text()) == ([notes], "my notes " * 100)
