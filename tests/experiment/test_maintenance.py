import json
from contextlib import closing

import msgspec
import pytest

from interleave import InputError
from interleave.evidence.registry import LogEvent
from interleave.experiment.requests import SearchBody
from interleave.stores import checkpoints, cursors
from interleave.stores.state import State
from interleave.stores.store import Store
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


def shared_page(experiment, offset=0):
    """As the engine endpoint asks, for a caller without a user."""
    return experiment.answer(SearchBody(query="q", offset=offset).checked(shares_pages=True))


def test_forgetting_an_empty_id_takes_no_search_without_a_user(make):
    experiment = make()
    for _ in range(3):
        experiment.click(shared_page(experiment).id, "a0")
    with pytest.raises(InputError, match="user: give the id"):
        experiment.forget("")
    assert experiment.rebuild()


def test_a_later_page_without_a_user_continues_its_own_experiments(make, advance, shared_store):
    home, other = make(store=shared_store), make(name="other", store=shared_store)
    first = shared_page(home)
    advance(seconds=1)
    shared_page(other)
    assert shared_page(home, offset=10).id == first.id


def test_the_forget_command_leaves_no_bytes_in_any_experiment(make, tmp_path):
    config = tmp_path / "experiments.toml"
    config.write_text('[experiments.home]\nrankers = ["a", "b"]')
    for name in ("home", "no-longer-configured"):
        experiment = make(name=name, store=tmp_path / "interleave.db")
        for n in range(30):
            page = experiment.search(
                f"rash {n}" if n % 9 else "hats", user="ada@example" if n % 9 else n
            )
            experiment.click(page.id, "a0")
    result = run_command("forget", config, "ada@example", "--json")
    assert json.loads(result.stdout)["searches"] == 52
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("interleave.db*"))
    assert (b"hats" in stored, b"rash" in stored, b"ada@example" in stored) == (True, False, False)


def test_a_rebuild_mends_damaged_tallies(make, tmp_path, monkeypatch):
    monkeypatch.setattr(cursors, "_CHUNK", 7)
    experiment = make(store=tmp_path / "s.db")
    pages = [experiment.search(f"q{n}", user=n % 2) for n in range(25)]
    for page in pages:
        experiment.click(page.id, page.docs[0])
    before = experiment.report().to_dict()
    with closing(Store(str(tmp_path / "s.db"), "home")) as store, store.folding() as repository:
        damaged = checkpoints.load(repository, 1)
        damaged.so_far.totals.add(damaged.so_far.totals)
        checkpoints.save(repository, damaged.position, [damaged])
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


def test_the_log_holds_every_control_and_each_runs_rules(make, shared_store):
    experiment = make(store=shared_store, alpha=0.01)
    experiment.search("q", user="u")
    experiment.pause()
    experiment.promote("b")
    experiment.resume()
    experiment.set_traffic(0.5)
    experiment.forget("u")
    experiment.restart()
    experiment.promote("a")
    log = [json.loads(line) for line in experiment.export()]
    assert [event.get("action", event["type"]) for event in log] == [
        *("setup", "search", "pause", "promote", "resume", "traffic", "forget", "restart"),
        *("setup", "promote"),
    ]
    assert [(e.get("run", 1), e["rules"]["alpha"]) for e in log if e["type"] == "setup"] == [
        (1, 0.01),
        (2, 0.01),
    ]
    state = State()
    for event in log:
        state = state.after(msgspec.convert(event, LogEvent))
    assert (state.run, state.promoted, state.traffic) == (2, "a", (0.5, 1.0))


def test_opening_an_experiment_logs_nothing(make, tmp_path):
    make(store=tmp_path / "s.db").search("q")
    reader = make(store=tmp_path / "s.db", policy="rucb")
    reader.report()
    assert len(list(make(store=tmp_path / "s.db").export())) == 2


def test_no_request_waits_for_the_fold(make, shared_store):
    experiment = make(store=shared_store, seed=None)
    with closing(Store(shared_store, "home")) as store, store.folding():
        for user in range(20):
            experiment.click(experiment.search("q", user=user).id, "a0")
    assert experiment.report().pairs[0].wins == 20
