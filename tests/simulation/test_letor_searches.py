"""Simulated searches on judged queries."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import interleave
from interleave import InputError
from interleave.merging.methods import ALL_METHODS, BLOCKS
from interleave.simulation import runner
from interleave.simulation.drafts import draft_of, new_world
from interleave.simulation.duels import DUEL, duel_environments
from interleave.simulation.judged import Judged, rank_queries, scaled
from interleave.simulation.letor_file import Query, read_queries
from interleave.simulation.pages import plays
from interleave.simulation.problem import Users
from interleave.simulation.searchers import Searcher, browse, make_searcher
from interleave.statistics.rules import Rules
from tests.support import ROOT, call_command, shared_data

SAMPLE, LINEAR = ROOT / "data" / "judged.txt", ROOT / "data" / "linear.csv"


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(runner, "compiled", lambda function, *example: function)


def simulate(letor=SAMPLE, **options):
    return interleave.simulate(letor=letor, **{"runs": 1, "seed": 0, "workers": 1} | options)


def test_ndcg_of_a_worked_example():
    query = Query(np.array([0, 2, 1]), np.array([[3.0, 0], [2, 2], [1, 1]]))
    barren = Query(np.array([0]), np.zeros((1, 1)))
    judged = rank_queries([query, barren], np.arange(2), np.eye(2))
    third = 1 / np.log2(3)
    assert judged.ndcg == pytest.approx([(3 * third + 0.5) / (3 + third) / 2, 0.5])
    assert judged.lists[0, :, :3].tolist() == [[0, 1, 2], [1, 2, 0]]
    assert judged.lengths.tolist() == [[3, 3], [1, 1]]


def test_scaling_and_the_order_of_a_file():
    rng = np.random.default_rng(0)
    query = scaled(Query(np.arange(3), np.array([[-5, 7, np.nan], [0, 7, 1], [15, 7, 3]])), rng)
    assert query.features[query.grades.argsort()].tolist() == [[0, 0, 0], [0.25, 0, 0], [1, 0, 1]]
    best_first = Query(np.array([1] + [0] * 49), np.zeros((50, 1)))
    queries = [scaled(best_first, rng) for _ in range(100)]
    assert rank_queries(queries, np.arange(1), np.eye(1)).ndcg[0] < 0.2


@pytest.mark.parametrize(
    ("user", "top_grade", "rates"),
    [
        ("navigational", 2, [0.5, 0.75 * 0.95, 0.75 * 0.145 * 0.05]),
        ("informational", 4, [0.6, 0.88 * 0.7, 0.88 * 0.79 * 0.4]),
        ("perfect", 2, [0.5, 1, 0]),
        ("position-based", 4, [0.68 * 0.16, 0.61 * 0.28, 0.48 * 0.1]),
        ("random", 2, [0.5, 0.5, 0.5]),
    ],
)
def test_click_rates(user, top_grade, rates):
    searcher, rng = make_searcher(user, top_grade), np.random.default_rng(0)
    clicks = np.zeros((6000, 3), bool)
    for row in clicks:
        assert browse(searcher, [1, 2, 0], range(3), 3, rng, row) == row.any()
    assert clicks.mean(axis=0) == pytest.approx(rates, abs=0.02)


@pytest.mark.parametrize(
    "name", ["competitive-blocks", "competitive-pairs", "team-draft", "optimized", "balanced"]
)
def test_a_simulated_page_is_the_page_of_the_public_function(name, monkeypatch):
    rng = np.random.default_rng(0)
    judged = rank_queries([next(read_queries(SAMPLE))], np.arange(3), np.eye(3))
    world = new_world(judged, make_searcher("informational", 2), 1.0, np.array([2, 0, 1]))
    method = getattr(interleave, name.replace("-", "_"))
    monkeypatch.setattr(f"{method.__module__}.toss_coins", lambda *_: world.coins.tolist())
    observations = np.zeros(1, DUEL)
    for _ in range(50):
        plays(draft_of(name))[0](world, (0, 1), rng, observations, np.zeros(3))
        page = method({"a": judged.lists[0, 2], "b": judged.lists[0, 0]})
        credit = page.outcome(world.docs[:10][world.clicks]).credit
        margin = credit["b"] - credit["a"]
        assert page.docs == world.docs[:10].tolist()
        expected = np.sign(margin) if name == "balanced" else np.clip(margin, -2, 2)
        assert observations[0].tolist()[:3] == pytest.approx((1, 0, expected))


def judged_lists(lists, grades):
    """One query, with a list of document numbers for each ranker."""
    padded, ranks = (
        np.zeros((1, len(lists), 10), np.int32),
        np.full((len(lists), len(grades)), 99, np.int8),
    )
    for ranker, docs in enumerate(lists):
        padded[0, ranker, : len(docs)], ranks[ranker, docs] = docs, range(len(docs))
    lengths = np.array([list(map(len, lists))])
    return Judged(
        padded, lengths, ranks, np.array(grades, np.int8), np.zeros(len(lists)), max(grades)
    )


@pytest.mark.parametrize("method", sorted(ALL_METHODS.keys() - {BLOCKS}))
@pytest.mark.parametrize(("short", "margin"), [([], 1), ([0, 1], 1), ([0, 1, 2, 4], 0)])
def test_a_result_that_only_the_longer_list_could_supply_is_its_point(method, short, margin):
    judged = judged_lists([short, [0, 1, 2, 3]], grades=[0, 0, 0, 1, 0])
    draft, observations = draft_of(method), np.zeros(1, DUEL)
    world = new_world(judged, make_searcher("perfect", 1), 0.0, np.arange(2))  # no other credit
    plays(draft)[0](world, (0, 1), np.random.default_rng(0), observations, np.zeros(2))
    assert observations[0].tolist() == (1, 0, margin, 1)


@pytest.mark.parametrize("method", ALL_METHODS)
def test_every_method_finds_the_better_ranker(method, request):
    if method != "probabilistic":  # its masses must also fit the compiler's 64 bits
        request.getfixturevalue("uncompiled")
    options = {"features": [5, 1, 4], "click_model": "Perfect", "until_verdict": True}
    (run,) = simulate(method=method, steps=6000, **options).results[0].runs
    assert (run.status, run.winners) == ("winner", (1,))


def test_random_users_name_no_winner_and_a_winner_stays_on_every_page():
    result = simulate(weights=LINEAR, click_model="random", steps=20_000, runs=100).results[0]
    assert result.verdicts.wrong <= 0.05
    result = simulate(weights=LINEAR, steps=1_000_000).results[0]
    assert result.shares["tuned"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("lengths", [(10, 10, 10), (0, 10, 4), (3, 3, 7)])
def test_a_simulated_block_page_has_the_credit_of_the_public_function(lengths, monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(
        "interleave.merging.competitive_blocks.toss_coins", lambda *_: world.coins.tolist()
    )
    for _ in range(50):
        lists = [np.argsort(rng.normal(range(14), 2))[:length].tolist() for length in lengths]
        world = new_world(judged_lists(lists, [0] * 14), make_searcher("random", 0), 1, range(3))
        plays(draft_of(BLOCKS))[1](world, (range(3), 3), rng, np.zeros(3, DUEL), np.zeros(3))
        page = interleave.competitive_blocks(dict(zip("abc", lists, strict=True)))
        assert page.credit == world.points[: len(page.docs), :3].tolist()


def test_a_wider_page_needs_fewer_searches():
    options = {"features": [1, 2, 3, 4, 5], "runs": 40, "until_verdict": True}
    narrow, wide = (simulate(rankers_per_page=n, **options).results[0].verdicts for n in (2, 5))
    assert (narrow.wrong, wide.wrong, wide.reached) == (0, 0, 1)
    assert wide.median_steps < narrow.median_steps


@pytest.mark.parametrize("width", [2, 4])
@pytest.mark.parametrize(("wanted", "winner"), [(0.15, 1), (0.02, 0)])
def test_an_inserted_result_is_judged_against_those_it_pushes_down(width, wanted, winner):
    """Ranker 1 inserts a result at rank 2. On the wider page two others insert a useless one."""
    shares = np.array([0.3, 0.2, 0.08, 0.04, 0.03, 0.02, 0.01, 0.01, 0.005, 0.005, wanted, 0, 0])
    old = list(range(10))
    lists = [old, [0, 10, *old[1:9]], [11, *old[:9]], [0, 1, 12, *old[2:9]]][:width]
    judged = judged_lists(lists, grades=range(13))
    start = partial(new_world, judged, Searcher(0.9 ** np.arange(10), shares, np.zeros(13)), 1.0)
    users = [Users(start, play, 6) for play in plays(draft_of(BLOCKS))]
    environment = duel_environments(*users, width)["auto"]
    config = runner.RunConfig(
        environment, Rules(), {}, np.zeros(width), np.array([50_000]), 0, True, 0
    )
    runs = runner.play_runs(config, range(50), lambda steps: None)
    assert {(run.status, run.winners) for run in runs} == {("winner", (winner,))}


def test_the_command():
    done = call_command("simulate", "--letor", SAMPLE, "--features", "4,1", "--seed", 1, "--json")
    answer = json.loads(done.stdout)
    assert answer["best"] == ["1"]
    assert answer["results"][0]["verdicts"]["statuses"] == {"winner": 20}


def test_weights_in_any_form_and_at_any_scale(uncompiled):
    by_feature = simulate(features=[1, 3], steps=200).results[0].regret.mean
    by_weights = simulate(weights=[[1e-300, 0, 0], [0, 0, 1e300]], steps=200).results[0]
    assert by_weights.regret.mean == by_feature > 0
    assert simulate(features=[2, 2], steps=5).rankers == ("2", "2 (2)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "features or weights"),
        ({"features": [1, 2], "weights": LINEAR}, "features or weights"),
        ({"features": [1]}, "2 to 1,000 rankers"),
        ({"features": [0, 1]}, "from 1"),
        ({"features": "1,2"}, "list of whole numbers"),
        ({"features": [1, 6]}, "feature 6, but the last in the files is 5"),
        ({"weights": [[1, 2], [3]]}, "one length"),
        ({"features": [1, 2], "method": "teamdraft"}, "did you mean 'team-draft'"),
        ({"features": [1, 2], "rankers_per_page": 17}, "from 2 to 16"),
        ({"features": [1, 2], "method": "balanced", "rankers_per_page": 3}, "two rankers a page"),
        ({"features": [1, 2, 3], "policy": "dts", "rankers_per_page": 3}, "auto or uniform"),
        ({"features": [1, 2], "click_model": "navigation"}, "did you mean 'navigational'"),
        ({"features": [1, 2], "letor": "absent.txt"}, "cannot read"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**options)


def test_the_headline_benchmark_runs():
    options = "--tuning --sets 1 --runs 1 --sizes 2 --families mid --widths 2 --rivals D-TS"
    command = [sys.executable, "-m", "benchmarks.accuracy.headline", "--data", shared_data("letor")]
    rows = subprocess.check_output([*command, *options.split()], cwd=ROOT, text=True).splitlines()
    assert rows[2].startswith("| competitive blocks, 2 a page |")
    assert "| 0 of 6 | 0 |" in rows[2]
