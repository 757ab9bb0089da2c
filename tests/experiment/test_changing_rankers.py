"""Searches that stay outside the experiment, servers on two configs, and a ranker left alone."""

import pytest

from interleave import Experiment
from interleave.cli.main import main
from interleave.errors import InputError
from interleave.service.app import create_app
from tests.experiment.conftest import LISTS

EVERY = {name: [f"{name}{n}" for n in range(20)] for name in "abc"}


def test_a_search_that_is_not_enrolled_gets_the_default_page_uncounted(make):
    experiment = make(control="b")
    experiment.search("q", "ann")
    for offset in (0, 10):
        page = experiment.search("q", "ann", enrol=False, offset=offset)
        assert (page.docs, page.outcome) == (LISTS["b"][offset : offset + 10], "bypassed")
        experiment.click(page.id, page.docs[0])
    assert experiment.select("q", "bot", enrol=False).rankers == ["b"]
    chosen = experiment.select("q", "bot")
    assert experiment.interleave("q", LISTS, "bot", selection=chosen, enrol=False).rankers == ["b"]
    experiment.promote("a")
    assert experiment.interleave("q", LISTS, enrol=False).rankers == ["a"]
    report = experiment.report()
    assert (report.searches, sum(report.events.values())) == (1, 0)


@pytest.mark.parametrize(
    ("rankers", "settings"),
    [
        (["a", "c"], {}),
        (["c"], {}),
        (["a", "b"], {"versions": {"b": 2}}),
        (["a", "b"], {"goal": "purchase"}),
        (["a", "b", "c"], {"feedback": "reward"}),
    ],
)
@pytest.mark.parametrize("backwards", [False, True])
def test_a_selection_from_another_config_gives_a_page_that_counts_for_nothing(
    tmp_path, rankers, settings, backwards
):
    store = tmp_path / "store.db"
    with (
        Experiment("home", ["a", "b"], store=store) as old,
        Experiment("home", rankers, store=store, **settings) as new,
    ):
        old.select("q"), new.select("q")
        first, second = (old, new) if backwards else (new, old)
        for user in ("ann", None):
            chosen = first.select("q", user)
            lists = {name: EVERY[name] for name in chosen.rankers}
            page = second.interleave("q", lists, user, selection=chosen)
            assert (page.docs, page.outcome) == (EVERY[page.rankers[0]][:10], "bypassed")
            first.click(page.id, page.docs[0])
        assert old.report().searches == new.report().searches == 0


def test_a_server_counts_a_selection_of_a_run_that_it_has_yet_to_hear_of(tmp_path):
    one, two = (Experiment("home", ["a", "b"], store=tmp_path / "store.db") for _ in range(2))
    with one, two:
        two.select("q")
        one.restart()
        assert two.interleave("q", LISTS, selection=one.select("q")).outcome == "counted"


def test_a_misspelt_ranker_is_still_an_error(make):
    experiment, lists = make(), {"a": LISTS["a"], "bb": LISTS["b"]}
    with pytest.raises(InputError, match="ranker in rankings: 'bb'"):
        experiment.interleave("q", lists)
    with pytest.raises(InputError, match="needs the list of 'b'"):
        experiment.interleave("q", lists, selection=experiment.select("q"))


@pytest.mark.parametrize("feedback", ["clicks", "ratings", "reward"])
def test_one_ranker_serves_and_says_that_there_is_nothing_to_compare(make, feedback):
    experiment = make({"a": LISTS["a"]}, feedback=feedback, policy=None)
    client = create_app({"home": experiment}).test_client()
    sent = {
        "clicks": (experiment.click, "a0"),
        "ratings": (experiment.rate, 5),
        "reward": (experiment.reward, 1),
    }
    for searches in (0, 250):
        for user in range(searches):
            page = experiment.search("q", user)
            send, value = sent[feedback]
            send(page.id, value)
        report = experiment.report()
        assert (report.searches, report.verdict.status) == (searches, "undecided")
        for text in (
            str(report),
            report._repr_html_(),
            client.get("/dashboard/experiments/home").text,
        ):
            assert "nothing to compare" in text
        assert client.get("/dashboard/").status_code == 200
        assert client.get("/dashboard/experiments/home/compare?query=q").status_code == 200
    assert page.docs == LISTS["a"][:10]
    assert [check for check in report.health if not check.ok] == []


def test_one_ranker_passes_check_but_a_bad_policy_does_not(tmp_path, capsys):
    (tmp_path / "items.csv").write_text("id,title\n1,red shoes\n2,blue shoes\n")
    config = tmp_path / "experiments.toml"
    config.write_text(
        'engines.e = { kind = "embedded", path = "items.csv" }\n'
        'experiments.home = { engine = "e", rankers.a.fields = ["title"] }\n'
    )
    with pytest.raises(SystemExit, match="0"):
        main(["check", str(config)])
    assert "nothing to compare" in capsys.readouterr().out
    with pytest.raises(InputError, match="policy"):
        Experiment("home", ["a"], policy="none")
