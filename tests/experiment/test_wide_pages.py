"""Competitive blocks, live: the default for new runs, with up to 16 rankers a page."""

import json
import random

import pytest

import interleave
from interleave import InputError
from interleave.service.app import create_app

DOCS = [f"d{n}" for n in range(40)]


def ranker(noise):
    def rank(request):
        rng = random.Random(f"{request.query}{noise}")
        return sorted(DOCS, key=lambda doc: int(doc[1:]) + rng.gauss(0, noise))[: request.k]

    return rank


EIGHT = {f"r{n}": ranker(1 + 4 * n) for n in range(8)}


def liked(page, rng):
    return [doc for doc in page.docs if rng.random() < 0.6 * 0.7 ** int(doc[1:])]


def methods(experiment):
    log = map(json.loads, experiment.export())
    return [(event.get("run", 1), event["method"]) for event in log if event["type"] == "search"]


def test_a_run_under_way_keeps_its_method_and_a_new_one_gets_blocks(make, tmp_path):
    store = tmp_path / "s.db"
    make(store=store, method="competitive-pairs").search("q")
    one, two = make(store=store), make(store=store)
    for step in (lambda: None, one.restart):
        step()
        one.search("q"), two.search("q")
    pairs, blocks = (1, "competitive-pairs"), (2, "competitive-blocks")
    assert methods(one) == [pairs, pairs, pairs, blocks, blocks]


def test_a_wider_page_keeps_a_run_of_blocks_but_ends_one_of_pairs(make, tmp_path):
    store = tmp_path / "s.db"
    for options in ({"method": "competitive-pairs"}, {"rankers_per_page": 4}, {}):
        (experiment := make(EIGHT, store=store, **options)).search("q")
    assert methods(experiment)[1:] == [(2, "competitive-blocks")] * 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rankers_per_page": 17}, "from 2 to 16"),
        ({"rankers_per_page": 4, "method": "competitive-pairs"}, "merges two"),
        ({"rankers_per_page": 4, "policy": "rucb"}, "picks pairs"),
        ({"rankers_per_page": 4, "feedback": "reward", "policy": None}, "one ranker"),
    ],
)
def test_a_width_that_cannot_work_is_refused(make, options, cause):
    with pytest.raises(InputError, match=cause):
        make(EIGHT, **options)


@pytest.mark.parametrize("width", [2, 4, 8])
def test_the_best_ranker_wins_and_an_export_says_the_same(make, tmp_path, width):
    experiment, rng = make(EIGHT, policy=None, rankers_per_page=width), random.Random(0)
    for number in range(2500):
        page = experiment.search(f"q{number}", user=number // 2, k=rng.choice([3, 10, 15]))
        assert 2 <= len(page.rankers) <= width
        experiment.record({"type": "shown", "search": page.id, "docs": page.docs[:8]})
        for doc in liked(page, rng):
            experiment.click(page.id, doc)
        if number % 100 == 0 and experiment.report().verdict.winners:
            break
    live = experiment.report()
    assert (live.verdict.winners, all(check.ok for check in live.health)) == (["r0"], True)
    (tmp_path / "log.jsonl").write_bytes(b"".join(experiment.export()))
    assert interleave.analyze(tmp_path / "log.jsonl").to_dict() == live.to_dict() | {"skipped": []}


def test_select_and_interleave_take_sixteen_lists_over_http():
    lists = {f"r{n}": random.Random(n).sample(DOCS, 10) for n in range(20)}
    experiment = interleave.Experiment("home", list(lists), rankers_per_page=16)
    client, asked = create_app({"home": experiment}).test_client(), {"query": "q", "user": "u"}
    chosen = client.post("/v1/experiments/home/select", json=asked).json
    sent = {"selection": chosen["selection"], "rankings": {n: lists[n] for n in chosen["rankers"]}}
    page = client.post("/v1/experiments/home/interleave", json=asked | sent).json
    experiment.click(page["id"], page["docs"][0])
    explained = experiment.explain(page["id"])
    best = max(explained["margins"], key=explained["margins"].get)
    assert (len(explained["margins"]), page["docs"][0] in lists[best][:1]) == (16, True)


def test_later_pages_repeat_nothing_and_earn_what_one_long_page_would(make):
    experiment = make(EIGHT, rankers_per_page=4)
    pages = [experiment.search("q", k=7)]
    pages += [experiment.search("q", k=7, offset=at, search=pages[0].id) for at in (7, 14)]
    docs = [doc for page in pages for doc in page.docs]
    assert len(set(docs)) == 21
    later = experiment.explain(pages[0].id)["feedback"][0]
    place, row = next((place, row) for place, row in enumerate(later["credit"]) if any(row))
    experiment.click(pages[0].id, later["docs"][place])
    margins = experiment.explain(pages[0].id)["margins"]
    assert list(margins.values()) == [(4 * own - sum(row)) / 1000 for own in row]


def test_a_wide_page_with_a_failed_ranker_is_served_and_counts_for_nothing(make):
    experiment = make({**EIGHT, "r7": lambda request: 1 / 0}, rankers_per_page=8)
    page = experiment.search("q")
    experiment.click(page.id, page.docs[0])
    report = experiment.report()
    assert (len(page.docs), report.searches, report.events["degraded"]) == (10, 0, 1)


def test_an_empty_list_on_a_wide_page_loses_to_all_the_others(make):
    experiment = make({"a": DOCS, "b": DOCS, "c": []}, rankers_per_page=3)
    page = experiment.search("q")
    experiment.click(page.id, page.docs[0])
    report = experiment.report()
    assert [(pair.wins, pair.coverage) for pair in report.pairs] == [(0, 0), (1, 0.5), (1, 0.5)]
    assert {row.name: (row.empty, row.coverage_clicks) for row in report.rankers} == {
        "a": (0, 1),
        "b": (0, 1),
        "c": (1, 0),
    }


@pytest.mark.parametrize("width", [2, 4])
def test_a_site_that_drops_one_rankers_results_is_caught(make, width):
    lists = {name: [f"{name}{n}" for n in range(10)] for name in "abcd"[:width]}
    experiment, rng = make(lists, rankers_per_page=width), random.Random(0)
    for user in range(500):
        page = experiment.search("q", user=user)
        shown = [doc for doc in page.docs if doc[0] != "a" or rng.random() < 0.5]
        experiment.record({"type": "shown", "search": page.id, "docs": shown})
        experiment.click(page.id, rng.choice(shown))
        assert user % 10 or not experiment.report().verdict.winners
    assert experiment.report().verdict.status == "invalid"


@pytest.mark.parametrize(("wanted", "winner"), [(0.15, "hybrid"), (0.02, "old")])
def test_an_inserted_result_wins_only_if_it_is_worth_its_place(make, wanted, winner):
    old = DOCS[:10]
    appeal = dict(
        zip(old, (0.3, 0.2, 0.08, 0.04, 0.03, 0.02, 0.01, 0.01, 0.005, 0.005), strict=True)
    )
    appeal["new"] = wanted
    experiment = make({"old": old, "hybrid": [old[0], "new", *old[1:9]]}, policy=None)
    rng = random.Random(0)
    for user in range(20_000):
        page = experiment.search("q", user=user)
        for doc in page.docs:
            if rng.random() < appeal[doc]:
                experiment.click(page.id, doc)
            if rng.random() > 0.9:
                break
        if user % 200 == 0 and (winners := experiment.report().verdict.winners):
            break
    assert winners == [winner]


def test_the_forecast_says_what_a_wider_page_would_save(make):
    experiment, rng = (
        make({name: ranker(n + 5) for n, name in enumerate("abcd")}, policy=None),
        random.Random(0),
    )
    for user in range(1000):
        page = experiment.search(f"q{user}", user=user)
        experiment.click(page.id, rng.choice(page.docs))
    assert "rankers_per_page = 4" in experiment.report().forecast.text
