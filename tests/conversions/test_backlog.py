"""Who folds a large import."""

import pytest

from interleave.stores import checkpoints, follower
from interleave.stores.cursors import fold_some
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
