import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from interleave import Experiment, InputError, UnavailableError

FOUR = {name: [f"{name}{n}" for n in range(60)] for name in "abcd"}


def broken(request):
    raise TimeoutError("too slow")


def test_the_better_ranker_wins_and_stays_mixed_with_its_rivals(make):
    experiment, rng = make(FOUR, policy=None), random.Random(0)
    pages = []
    for user in range(3000):
        pages.append(page := experiment.search("q", user=user))
        for doc in page.docs:
            if rng.random() < (0.2 if doc[0] == "c" else 0.1):
                experiment.click(page.id, doc)
    verdict = experiment.report().verdict
    assert (verdict.status, list(verdict.winners)) == ("winner", ["c"])
    assert sum("c" in page.rankers and len(page.rankers) == 2 for page in pages[-500:]) == 500


def test_a_seed_repeats_the_pages_but_never_the_ids(make):
    first, second = ([make(FOUR).search("q", user="u")] for _ in range(2))
    assert first[0].docs == second[0].docs
    assert first[0].id != second[0].id


def test_reopening_with_the_same_seed_tosses_new_coins(make, tmp_path):
    pages = {tuple(make(store=tmp_path / "s.db").search("q").docs) for _ in range(6)}
    assert len(pages) > 1


def test_a_repeated_query_gets_the_same_page_on_any_server_for_30_minutes(
    make, shared_store, advance
):
    one, two = make(FOUR, store=shared_store), make(FOUR, store=shared_store, seed=1)
    before = [one.search("q", user=user).docs for user in range(8)]
    advance(minutes=29)
    assert [two.search("q", user=user).docs for user in range(8)] == before
    assert [two.interleave("q", FOUR, user=user).docs for user in range(8)] == before
    assert [two.search("q", user=user, params={"x": 1}).docs for user in range(8)] != before
    advance(minutes=2)
    assert [two.search("q", user=user).docs for user in range(8)] != before


def test_simultaneous_repeats_get_the_same_page(make, tmp_path):
    servers = [make(FOUR, store=tmp_path / "s.db", seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(8) as pool:
        pages = pool.map(lambda server: server.search("q", user="u"), servers * 2)
    assert len({tuple(page.docs) for page in pages}) == 1


def test_select_repeats_its_choice_on_any_server(make, shared_store):
    one, two = make(FOUR, store=shared_store), make(FOUR, store=shared_store, seed=1)
    chosen = [one.select("q", user=user).rankers for user in range(8)]
    assert [two.select("q", user=user).rankers for user in range(8)] == chosen
    assert [two.search("q", user=user).rankers for user in range(8)] == chosen


@pytest.mark.parametrize("user", [None, "u"])
def test_select_names_the_lists_that_interleave_merges(user):
    experiment = Experiment("home", list(FOUR), seed=0)
    for query in "pqrs":
        chosen = experiment.select(query, user=user)
        lists = {name: FOUR[name] for name in chosen.rankers}
        page = experiment.interleave(query, lists, user=user, selection=chosen.selection)
        assert sorted(set(page.teams)) == page.rankers == chosen.rankers
    with pytest.raises(InputError, match="needs the list"):
        experiment.interleave("s", dict([lists.popitem()]), user=user, selection=chosen)
    with pytest.raises(InputError, match="selection"):
        experiment.interleave("s", FOUR, selection="nonsense")


def test_a_reused_selection_does_not_reuse_its_coins():
    experiment = Experiment("home", ["a", "b"], seed=0)
    chosen, lists = experiment.select("q", user="u"), {name: FOUR[name] for name in "ab"}
    pages = [experiment.interleave("q", lists, user=n, selection=chosen) for n in range(20)]
    assert {page.teams[0] for page in pages} == {"a", "b"}


def test_the_policy_picks_among_the_lists_given():
    experiment = Experiment("home", list(FOUR), seed=0, policy="uniform")
    given = {name: FOUR[name] for name in "bcd"}
    pairs = {tuple(experiment.interleave("q", given).rankers) for _ in range(40)}
    assert pairs == {("b", "c"), ("b", "d"), ("c", "d")}


@pytest.mark.parametrize("method", ["competitive-pairs", "team-draft"])
@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [0, 3, 1, 4, 2, 1]])
def test_pages_in_any_order_repeat_and_skip_nothing(make, method, order):
    docs = [f"d{n}" for n in range(33)]
    experiment = make({"a": docs, "b": random.Random(1).sample(docs, 33)}, method=method)
    first = experiment.search("q", k=7)
    pages = {n: experiment.search("q", k=7, offset=7 * n, search=first.id).docs for n in order}
    assert pages[0] == first.docs
    assert sorted(doc for page in pages.values() for doc in page) == sorted(docs)
    assert experiment.report().searches == 1


def test_page_two_repeats_nothing_after_the_index_changed(make):
    lists = {name: list(FOUR[name]) for name in "ab"}
    experiment = make(lists)
    first = experiment.search("q", user="u")
    lists["a"].insert(0, "new")
    second = experiment.search("q", user="u", offset=10)
    assert second.id == first.id
    assert "new" in second.docs
    assert not set(first.docs) & set(second.docs)


def test_a_click_on_page_two_follows_its_document(make):
    experiment = make()
    first = experiment.search("q")
    second = experiment.search("q", offset=10, search=first.id)
    experiment.click(second.id, second.docs[0])
    assert experiment.explain(first.id)["margins"][second.docs[0][0]] > 0


def test_a_search_id_continues_only_its_own_query(make):
    experiment = make()
    first = experiment.search("q")
    for query, search in [("other", first.id), ("q", "unknown")]:
        with pytest.raises(InputError, match="search:"):
            experiment.search(query, offset=10, search=search)


@pytest.mark.parametrize("failure", [broken, lambda request: None, lambda request: [None]])
def test_a_failing_ranker_leaves_the_other_list_and_counts_for_nothing(make, failure):
    experiment = make({"a": failure, "b": FOUR["b"]})
    page = experiment.search("q")
    experiment.click(page.id, "b0")
    assert (page.docs, set(page.teams)) == (FOUR["b"][:10], {None})
    assert experiment.search("q", offset=10, search=page.id).docs == FOUR["b"][10:20]
    tallies = experiment.tallies()
    assert (tallies.count("failed", "a"), tallies.count("voters", "a", "b")) == (1, 0)


def test_when_both_rankers_fail_the_control_answers(make):
    experiment = make({"a": broken, "b": broken, "c": FOUR["c"]}, control="c")
    assert {tuple(experiment.search("q").docs) for _ in range(20)} == {tuple(FOUR["c"][:10])}


def test_with_no_ranker_left_the_error_is_clear_and_health_knows(make):
    experiment = make({"a": broken, "b": broken})
    with pytest.raises(UnavailableError, match="no ranker answered"):
        experiment.search("q")
    assert experiment.tallies().count("degraded") == 1


def test_a_sorted_search_bypasses_the_experiment(make):
    experiment = make(control="b")
    page = experiment.search("q", sort="price")
    experiment.click(page.id, "b0")
    assert (page.docs, experiment.report().searches) == (FOUR["b"][:10], 0)
    assert b'click","time' not in b"".join(experiment.export())


def test_traffic_enrols_a_stable_share_of_users(make):
    experiment = make(traffic=0.3)

    def enrolled():
        return {user for user in range(600) if len(experiment.search("q", user=user).rankers) == 2}

    few = enrolled()
    assert 140 < len(few) < 220
    experiment.set_traffic(0.6)
    assert few < enrolled()


def test_controls_reach_every_server_at_once(make, shared_store):
    one, two = make(store=shared_store), make(store=shared_store)
    lists = {name: FOUR[name] for name in "ab"}
    earlier = two.search("q", user="u")
    for control, expected in [
        (one.pause, ["a"]),
        (one.resume, ["a", "b"]),
        (lambda: one.promote("b"), ["b"]),
        (one.restart, ["a", "b"]),
        (lambda: one.set_traffic(0), ["a"]),
    ]:
        control()
        assert two.interleave("q", lists, user="u").rankers == expected
        assert two.search("q", user="u").rankers == expected
    two.click(earlier.id, "a0")
    [pair] = one.report().pairs
    assert (pair.searches, pair.wins, one.tallies().count("orphans")) == (1, 0, 0)


def test_a_changed_ranker_starts_afresh_and_says_so(make, tmp_path):
    old = make(store=tmp_path / "s.db")
    old.click(old.search("q").id, "a0")
    report = make(store=tmp_path / "s.db", versions={"b": "2"}).report()
    assert report.pairs[0].voters == 0
    assert any(check.severity == "note" and "b" in check.text for check in report.health)
    assert make(store=tmp_path / "s.db").report().pairs[0].wins == 1


def test_an_experiment_survives_a_fork(make, tmp_path):
    experiment = make(store=tmp_path / "s.db")
    experiment.search("q")
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=experiment.search, args=("q",)) for _ in range(2)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert experiment.report().searches == 3


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"k": 0}, "k"),
        ({"user": "u", "params": {"a": {1: 2}}}, "params"),
        ({"k": 600, "offset": 600}, "offset"),
        ({"segmnt": "x"}, "did you mean 'segment'"),
        ({"query": "x" * 2001}, "query"),
        ({"query": "\udc00"}, "query"),
    ],
)
def test_a_bad_request_is_named_and_changes_nothing(make, options, named):
    experiment = make()
    with pytest.raises(InputError, match=named):
        experiment.search(**{"query": "q", **options})
    assert list(experiment.export()) == []


def test_odd_text_is_stored_as_it_is(make, shared_store):
    experiment = make({"<b>'": ["\0", "%s"], "日本": ["?", '"']}, store=shared_store)
    page = experiment.search("'; --\0" + "語" * 1500, user="\0'", segment="\0")
    experiment.click(page.id, "\0")
    experiment.click("\0", "\0")
    assert experiment.report().pairs[0].wins == 1
    assert experiment.rebuild()


def test_the_store_stays_the_same_file_after_a_change_of_folder(make, tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    experiment = make(store="home.db")
    page = experiment.search("q")
    experiment.close()
    monkeypatch.chdir("elsewhere")
    experiment.click(page.id, "a0")
    assert experiment.report().pairs[0].wins == 1


def test_a_store_that_vanishes_is_down_and_not_made_anew(make, tmp_path):
    experiment = make(store=tmp_path / "home.db")
    page = experiment.search("q")
    experiment.close()
    (tmp_path / "home.db").rename(tmp_path / "away.db")
    assert experiment.search("q").docs == FOUR["a"][:10]
    with pytest.raises(UnavailableError):
        experiment.click(page.id, "a0")
    (tmp_path / "away.db").rename(tmp_path / "home.db")
    experiment.click(page.id, "a0")
    assert experiment.report().pairs[0].wins == 1


def test_a_page_that_cannot_be_logged_is_still_served(make):
    assert make({"a": ["\udc80"], "b": ["x"]}).search("q").docs


def test_a_restart_leaves_a_pause_in_force(make):
    experiment = make()
    experiment.pause()
    assert experiment.restart().status == "paused"


def test_null_and_empty_options_are_as_good_as_none(make):
    experiment = make()
    for _ in range(2):
        page = experiment.search("q", float("nan"), k=None, offset=None, search="", segment=3)
    assert (len(page.docs), experiment.report().voters) == (10, 2)
