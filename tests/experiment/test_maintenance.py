import json
import sqlite3
from contextlib import closing

from interleave.stores import maintenance
from testbed.commands import run_command


def test_forgetting_removes_the_user_and_their_queries_but_no_vote(make, shared_store):
    experiment = make(store=shared_store)
    pages = [experiment.search(query, user="ada@example") for query in ("rash", "shoes")]
    pages.append(experiment.search("shoes", user="other"))
    for page in pages:
        experiment.click(page.id, "a0")
    before = experiment.tallies()

    assert experiment.forget("ada@example") == 2
    remains = b"".join(experiment.export()).decode() + json.dumps(experiment.report().to_dict())
    assert "ada@example" not in remains
    assert "rash" not in remains
    assert experiment.tallies() == before
    assert experiment.report().to_dict()["queries"][0]["best"][0]["searches"] == 1

    experiment.click(pages[0].id, "b0")
    assert experiment.report().pairs[0].voters == 2
    assert experiment.rebuild()


def test_the_forget_command_leaves_no_bytes_in_any_experiment(make, tmp_path):
    config = tmp_path / "experiments.toml"
    config.write_text('[experiments.home]\nrankers = ["a", "b"]')
    for name in ("home", "no-longer-configured"):
        experiment = make(name=name, store=tmp_path / "interleave.db")
        for n in range(30):
            page = experiment.search(
                "rash" if n % 9 else "hats", user="ada@example" if n % 9 else n
            )
            experiment.click(page.id, "a0")
    result = run_command("forget", config, "ada@example", "--json")
    assert json.loads(result.stdout)["searches"] == 52
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("interleave.db*"))
    assert (b"hats" in stored, b"rash" in stored, b"ada@example" in stored) == (True, False, False)


def test_a_rebuild_mends_damaged_tallies(make, tmp_path, monkeypatch):
    monkeypatch.setattr(maintenance, "_CHUNK", 7)
    experiment = make(store=tmp_path / "s.db")
    pages = [experiment.search(f"q{n}", user=n % 2) for n in range(25)]
    for page in pages:
        experiment.click(page.id, page.docs[0])
    before = experiment.report().to_dict()
    with closing(sqlite3.connect(tmp_path / "s.db")) as database, database:
        database.execute("UPDATE interleave_tallies SET value = value + 1")
    assert not experiment.rebuild()
    assert experiment.report().to_dict() == before


def test_history_is_dense_at_first_and_then_sparse(make):
    experiment = make()
    for _ in range(1000):
        experiment.search("q")
    sizes = [snapshot.tallies.count("searches") for snapshot in experiment.history()]
    assert sizes[:3] == [10, 20, 30]
    assert sizes == sorted(sizes)
    assert len(sizes) < 40 and sizes[-1] > 900
