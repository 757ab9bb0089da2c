import gc
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest

from interleave import Experiment, InputError, UnavailableError
from interleave.evidence.clicks import Click
from interleave.evidence.fold import Fold
from interleave.stores.admission import Record, Steer
from interleave.stores.statements import _parts
from interleave.stores.store import Store
from interleave.stores.writer import Writer
from tests.support import eventually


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


def submit_together(store, writer, jobs):
    """Another writer holds the store until all of them wait."""
    with ThreadPoolExecutor(len(jobs)) as pool, store.appending():
        futures = [pool.submit(writer.submit, job, 60) for job in jobs]
        eventually(lambda: len(writer._waiting) == len(jobs))
    return futures


def clicks(search, count=1):
    return Record([Click(search=search, doc=str(number)) for number in range(count)])


def test_jobs_that_wait_share_a_commit_and_get_their_own_results(store, writer, commits):
    futures = submit_together(store, writer, [clicks(f"s{n}", n) for n in range(20)])
    assert [future.result() for future in futures] == list(range(20))
    assert len(commits) < 10


def test_a_stuck_store_holds_only_the_first_caller_and_logs_neither(store, writer):
    with store.appending():
        with pytest.raises(UnavailableError, match="within"):
            writer.submit(clicks("first"), 0.1)
        eventually(lambda: writer._busy)
        with pytest.raises(UnavailableError, match="not answering"):
            writer.submit(clicks("refused"), 30)
    for _ in range(1000):
        try:
            writer.submit(clicks("later"), 30)
            break
        except UnavailableError:
            time.sleep(0.01)
    with store.reading() as repository:
        assert [event.search for _, event in repository.numbered_events(0, 9, 9)] == ["later"]


def test_one_bad_job_does_not_sink_its_batch(store, writer):
    jobs = [clicks("a"), Steer(lambda state: 1 / 0), clicks("b")]
    futures = submit_together(store, writer, jobs)
    assert [future.exception() is None for future in futures] == [True, False, True]
    assert writer.position == 2


def test_rows_go_in_few_sizes_of_statement_and_none_is_lost():
    splits = [list(_parts(list(range(count)))) for count in range(1200)]
    for count, parts in enumerate(splits):
        assert [row for part in parts for row in part] == list(range(count))
    assert len({len(part) for parts in splits for part in parts}) < 25


def test_neither_a_refused_request_nor_a_fold_waits_for_the_garbage_collector():
    """The service collects seldom, so each cycle would swell it for minutes."""

    def count():
        return sum(type(each) in (Fold, Record) for each in gc.get_objects())

    with closing(Experiment("home", {"a": lambda _: [1, 2], "b": lambda _: [2, 1]})) as experiment:
        page = experiment.search("q", user="u")
        too_many = [Click(search=page.id, doc="1", action=f"a{n}") for n in range(30)]
        gc.disable()
        try:
            before = count()
            with suppress(InputError):
                experiment.record(too_many)
            experiment.click(page.id, 1)
            assert experiment.report().searches == 1
            assert count() <= before
        finally:
            gc.enable()
