import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest

from interleave import UnavailableError
from interleave.evidence.clicks import Click
from interleave.stores.admission import Record, Steer
from interleave.stores.statements import _parts
from interleave.stores.store import Store
from interleave.stores.writer import Writer


@pytest.fixture
def store(tmp_path):
    with closing(Store(str(tmp_path / "s.db"), "home")) as store:
        yield store


@pytest.fixture
def commits():
    return []


@pytest.fixture
def writer(store, commits):
    return Writer(store, lambda: commits.append(1) or datetime.now(UTC))


@contextmanager
def locked(store, seconds):
    """Another writer holds the store for so long."""
    held = threading.Event()

    def hold():
        with store.appending():
            held.set()
            time.sleep(seconds)

    (thread := threading.Thread(target=hold)).start()
    held.wait()
    yield
    thread.join()


def clicks(search, count=1):
    return Record([Click(search=search, doc=str(number)) for number in range(count)])


def test_jobs_that_wait_share_a_commit_and_get_their_own_results(store, writer, commits):
    with locked(store, 0.3), ThreadPoolExecutor(20) as pool:
        results = list(pool.map(lambda n: writer.submit(clicks(f"s{n}", n), 30), range(20)))
    assert results == list(range(20))
    assert len(commits) < 10


def test_a_stuck_store_holds_only_the_first_caller_and_logs_neither(store, writer):
    with locked(store, 0.6):
        with pytest.raises(UnavailableError, match="within"):
            writer.submit(clicks("first"), 0.1)
        with pytest.raises(UnavailableError, match="not answering"):
            writer.submit(clicks("refused"), 30)
    for _ in range(1000):
        try:
            writer.submit(clicks("later"), 30)
            break
        except UnavailableError:
            time.sleep(0.01)
    with store.reading() as repository:
        assert [event.search for event in repository.events_after(0, 9)] == ["later"]


def test_one_bad_job_does_not_sink_its_batch(store, writer):
    jobs = [clicks("a"), Steer(lambda state: 1 / 0), clicks("b")]
    with locked(store, 0.3), ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(writer.submit, job, 30) for job in jobs]
    assert [future.exception() is None for future in futures] == [True, False, True]
    assert writer.position == 2


def test_rows_go_in_few_sizes_of_statement_and_none_is_lost():
    splits = [list(_parts(list(range(count)))) for count in range(1200)]
    for count, parts in enumerate(splits):
        assert [row for part in parts for row in part] == list(range(count))
    assert len({len(part) for parts in splits for part in parts}) < 80
