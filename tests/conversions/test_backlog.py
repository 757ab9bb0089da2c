"""Who folds a large import, and what reports do meanwhile."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest

from interleave import UnavailableError
from interleave.experiment import decisions
from interleave.service.api import describe_error
from interleave.statistics.calendar import DAY, microseconds
from interleave.stores import checkpoints, follower
from interleave.stores.cursors import close_some, fold_some
from interleave.stores.sqlite import SqliteConnection
from interleave.stores.store import Store


@pytest.mark.usefixtures("unlagged")
def test_a_standby_leaves_the_backlog_to_a_process_that_is_folding_it(make, tmp_path, monkeypatch):
    worker, main = make(store=tmp_path / "s.db"), Store(str(tmp_path / "s.db"), "home")
    worker.leave_folding()
    worker.record_conversions({"user": n, "doc": "a0"} for n in range(1000))
    with main.folding() as repository:
        assert fold_some(repository)  # one step does not take them all
        reached = checkpoints.load_cursor(repository)

    def cursor_after_a_search(user):
        worker.search("q", user)
        with main.reading() as repository:
            return checkpoints.load_cursor(repository)

    monkeypatch.setattr(follower, "_ABANDONED", 100)
    monkeypatch.setattr(follower, "_ALIVE_SECONDS", 3600)
    assert cursor_after_a_search("u") == reached
    monkeypatch.setattr(follower, "_ALIVE_SECONDS", 0)
    assert cursor_after_a_search("v") > reached
    main.close()


def test_a_worker_says_what_is_left_to_count_and_a_program_waits(
    make, tmp_path, monkeypatch, caplog
):
    worker, program = (make(store=tmp_path / "s.db") for _ in range(2))
    worker.leave_folding()
    monkeypatch.setattr(follower, "_REPORT_SECONDS", -1)
    with closing(Store(str(tmp_path / "s.db"), "home")) as main, main.folding():
        worker.record_conversions({"user": n, "doc": "a0"} for n in range(9))
    for read in (worker.report, lambda: next(worker.export())):
        with pytest.raises(UnavailableError) as refusal:
            read()
        status, message = describe_error(refusal.value)
        assert (status, "10 events left to count" in message) == (503, True)
    assert program.report().conversions[0].received == 9
    assert "10 events left to count; waiting" in caplog.text


def test_a_report_waits_only_for_the_events_before_it(make, tmp_path, monkeypatch):
    experiment, is_waiting = make(store=tmp_path / "s.db"), Event()
    monkeypatch.setattr(SqliteConnection, "fold_activity", lambda _: is_waiting.set() or object())
    with (
        ThreadPoolExecutor() as pool,
        closing(Store(str(tmp_path / "s.db"), "home")) as main,
        main.folding() as repository,
    ):
        experiment.convert("u", "a0")
        tallies = pool.submit(experiment.tallies)
        assert is_waiting.wait(60)
        fold_some(repository)
        experiment.convert("v", "a0")
        assert tallies.result(60).count("received", topic="purchase") == 1


def vote(experiment, users, doc):
    for user in users:
        experiment.click(experiment.search("q", user).id, doc)


def decisions_after_a_look(worker):
    """As when it finds the tallies where another process has got to."""
    worker._follower.read(1)
    worker._results._decisions.after_fold(worker._follower.recent)
    return [decision.winners for decision in worker._state().decisions]


def test_tallies_in_the_midst_of_an_import_decide_nothing(make, advance, monkeypatch):
    monkeypatch.setattr(follower.Follower, "notice", lambda *_: None)
    monkeypatch.setattr(decisions, "_FAR_BEHIND", 5)
    vote(worker := make(min_days=0), range(40), "b0")
    advance(days=2)
    worker.tallies()
    worker.record_conversions({"user": n, "doc": "a0"} for n in range(9))
    assert decisions_after_a_look(worker) == []
    worker.tallies()
    assert decisions_after_a_look(worker) == [["b"]]


def test_tallies_in_the_midst_of_a_rebuild_bring_back_no_earlier_winner(
    make, now, advance, monkeypatch
):
    monkeypatch.setattr(follower.Follower, "notice", lambda *_: None)
    vote(worker := make(min_days=0), range(30), "a0")
    advance(days=2)
    first_day = microseconds(now[0]) - DAY
    vote(worker, range(30, 200), "b0")
    advance(days=2)
    assert worker.report().verdict.final
    with worker._store.folding() as repository:
        with repository.saving():
            repository.drop_tallies()
        while fold_some(repository) or close_some(repository, 1, first_day):
            pass
    assert decisions_after_a_look(worker) == [["b"]]
