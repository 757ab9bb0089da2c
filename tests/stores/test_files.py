"""A SQLite store's files: private, watched, copied and purged."""

import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from interleave import InputError, UnavailableError
from interleave.cli.main import main
from interleave.evidence.events import user_digest
from interleave.stores import sqlite
from interleave.stores.backup import back_up
from interleave.stores.store import Store
from tests.stores.traffic import bytes_of, searching, visit, write_config

FULL_DISK = """
import resource, sys, interleave
experiment = interleave.Experiment("home", ["a", "b"], store=sys.argv[1])
page = lambda user: experiment.interleave("q", {"a": ["a"], "b": ["b"]}, user)
first, (_, most) = page(0), resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (1, most))
for call in (experiment.probe, lambda: experiment.click(first.id, "a")):
    try:
        call()
    except interleave.UnavailableError:
        print("refused")
print(page(1).outcome)
resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
experiment.probe()
print(experiment.tallies().count("searches"))
"""


def mode(file):
    return file.stat().st_mode & 0o777


def test_a_probe_leaves_the_log_as_it_was(make, shared_store):
    experiment = make(store=shared_store)
    experiment.probe(30)
    visit(experiment, 1)
    log = list(experiment.export())
    experiment.probe(30)
    assert list(experiment.export()) == log


def test_a_disk_that_takes_no_more_fails_the_probe_and_acknowledges_nothing(tmp_path):
    said = subprocess.check_output([sys.executable, "-c", FULL_DISK, tmp_path / "s.db"], text=True)
    assert said.split() == ["refused", "refused", "unlogged", "1"]


@pytest.mark.parametrize("fault", ["*", "s.db", "s.db-wal", "replaced"])
def test_nothing_is_acknowledged_once_the_files_are_gone(make, tmp_path, fault):
    store = tmp_path / "s.db"
    experiment, other = make(store=store), make(store=store)
    page = experiment.search("q")
    os.utime(tmp_path, (0, 0))  # as after a long time without a change
    experiment.probe()
    if fault == "replaced":
        shutil.move(shutil.copy(store, tmp_path / "copy"), store)
    for file in tmp_path.glob(fault):
        file.unlink()
    with pytest.raises(UnavailableError, match="deleted or replaced"):
        experiment.click(page.id, "a0")
    for _ in range(5):
        with pytest.raises(UnavailableError, match="deleted or replaced"):
            experiment.probe()
    assert other.search("q").outcome == "unlogged"


def test_every_file_of_a_new_store_is_private(make, tmp_path):
    visit(make(store=tmp_path / "s.db"), 1)
    assert {mode(file) for file in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o664, 0o660), (0o640, 0o640)])
def test_an_open_store_is_made_private_but_keeps_its_group(make, tmp_path, before, after):
    store = tmp_path / "s.db"
    sqlite3.connect(store).close()
    store.chmod(before)
    visit(make(store=store), 1)
    assert {mode(file) for file in tmp_path.iterdir()} == {after}


@pytest.mark.parametrize("command", ["report", "export", "rebuild", "forget", "backup"])
def test_a_mistyped_store_is_an_error_and_is_not_created(tmp_path, capsys, command):
    config = write_config(tmp_path, "typo.db")
    with pytest.raises(SystemExit, match="2"):
        main([command, str(config), "home"])
    assert "there is no store at" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [config]


def test_a_backup_under_traffic_is_private_and_whole(make, tmp_path, capsys):
    config, copy = write_config(tmp_path), tmp_path / "copy.db"
    experiment = make(store=tmp_path / "interleave.db", seed=None)
    with searching(experiment) as pages:
        acknowledged = {page.id for page in pages}
        with pytest.raises(SystemExit, match="0"):
            main(["backup", str(config), str(copy), "--json"])
    assert json.loads(capsys.readouterr().out)["bytes"] == copy.stat().st_size
    assert mode(copy) == 0o600
    restored = make(store=copy)
    assert acknowledged <= {json.loads(line).get("id") for line in restored.export()}
    assert restored.rebuild()


def test_a_backup_overwrites_nothing_and_leaves_no_bad_copy(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("my notes " * 100)
    with pytest.raises(InputError, match="already there"):
        back_up(str(notes), notes)
    with pytest.raises(UnavailableError, match="not a database"):
        back_up(str(notes), tmp_path / "copy.db")
    with pytest.raises(InputError, match="pg_dump"):
        back_up("postgresql://user@127.0.0.1/db", tmp_path / "copy.db")
    assert list(tmp_path.iterdir()) == [notes]


def test_forget_fails_while_a_reader_keeps_the_old_rows(make, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_PURGE_SECONDS", 0.1)
    experiment = make(store=tmp_path / "s.db")
    experiment.click(experiment.search("itchy rash", user="ada").id, "a0")
    experiment.tallies()
    with closing(sqlite3.connect(tmp_path / "s.db")) as reader:
        reader.execute("BEGIN")
        [(row,)] = reader.execute("SELECT body FROM interleave_log WHERE type = 'search'")
        traces = [row, user_digest("ada"), b"itchy rash"]
        with pytest.raises(UnavailableError, match="another reader"):
            experiment.forget("ada")
        assert all(trace in bytes_of(tmp_path) for trace in traces)
    experiment.forget("ada")
    assert not any(trace in bytes_of(tmp_path) for trace in traces)


def test_a_purge_clears_the_copies_that_rearranged_pages_kept(tmp_path):
    rng = random.Random(0)
    queries = [rng.randbytes(rng.randint(6, 30)).hex() for _ in range(6000)]
    kept, gone = queries[::2], queries[1::2]

    def left_of(texts):
        stored = bytes_of(tmp_path)
        starts = {found[1] for found in re.finditer(rb"(?=<([0-9a-f]{12}))", stored)}
        return sum(text[:12].encode() in starts for text in texts)

    with closing(Store(str(tmp_path / "s.db"), "home")) as store:
        for sign, texts in ((1, queries), (-1, gone)):
            with store.appending() as repository:
                repository.query_sums.add({(1, "a", "", f"<{q}"): (sign, sign) for q in texts})
        with closing(sqlite3.connect(tmp_path / "s.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            assert left_of(gone) > 0
            store.purge()
            assert (left_of(gone), left_of(kept)) == (0, len(kept))
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_forgetting_under_traffic_loses_no_search(make, tmp_path):
    experiment = make(store=tmp_path / "s.db", seed=None)
    with searching(experiment) as pages:
        for user in range(4):
            experiment.click(experiment.search(f"rash {user}", user=user).id, "a0")
            assert experiment.forget(user) == 1
    assert (experiment.tallies().count("searches"), experiment.rebuild()) == (len(pages) + 4, True)
    with closing(sqlite3.connect(tmp_path / "s.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
