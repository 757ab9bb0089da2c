"""Simulated tuning of the weights of LETOR features."""

import json

import numpy as np
import pytest

import interleave
from interleave.cli.main import main
from interleave.merging.competitive_blocks import competitive_blocks
from interleave.policies.tuning.tuner import Tuner, settings_of
from interleave.simulation.judged import rank_queries
from interleave.simulation.letor import scaled_queries
from interleave.simulation.searchers import browse, make_searcher
from interleave.simulation.weighted import ndcgs, new_workspace, pool_of
from interleave.statistics.knobs import Knob
from interleave.statistics.slopes import ballot, count_votes
from interleave.statistics.tallies import add_counts
from tests.support import ROOT

SAMPLE = ROOT / "data" / "judged.txt"  # each feature is noisier than the one before
FEATURES = [1, 2, 3, 4, 5]


def simulate(tune=FEATURES, letor=SAMPLE, **options):
    return interleave.simulate_tuning(
        letor, tune, **{"runs": 8, "seed": 0, "steps": 4000} | options
    )


@pytest.fixture
def run(capsys):
    def run(*flags):
        with pytest.raises(SystemExit) as stop:
            main(["simulate", "--letor", str(SAMPLE), "--seed", "0", *flags])
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_ranking_afresh_gives_the_ndcg_of_ranking_once():
    queries, columns = list(scaled_queries([SAMPLE], 5)), np.array([4, 0, 2])
    queries[0] = queries[0]._replace(grades=np.array([1, 0]), features=np.array([[0.0], [1.0]]))
    weights = np.vstack([np.random.default_rng(0).normal(size=(5, 3)), np.zeros(3)])
    found = ndcgs(new_workspace(pool_of(queries, columns), "perfect", 2), weights)
    assert found == pytest.approx(rank_queries(queries, columns, weights).ndcg)


@pytest.mark.parametrize("options", [{}, {"delay": 500}, {"rankers_per_page": 2}])
def test_the_noisiest_feature_loses_its_weight(options):
    tuned = simulate(**options)
    clean, noisy = tuned.weights["1"], tuned.weights["5"]
    assert 0 <= noisy.least <= noisy.most < 1 < clean.least <= clean.most <= 4
    assert tuned.ndcg[-1] > tuned.ndcg[0] + 0.04


def test_the_live_functions_tune_as_quickly_as_their_compiled_form():
    queries, rng = list(scaled_queries([SAMPLE], 5)), np.random.default_rng(0)
    knobs, searcher = dict.fromkeys("abcde", Knob(1, 0, 4)), make_searcher("navigational", 2)
    counts, clicks = {}, [False] * 10
    for seed in range(1000):
        if seed % 10 == 0:
            tuner = Tuner(knobs, counts, "r")
        trial, query = tuner.propose(seed), queries[rng.integers(len(queries))]
        lists = {
            str(at): np.argsort(-query.features @ list(values.values())).tolist()
            for at, values in enumerate(settings_of(knobs, trial))
        }
        page = competitive_blocks(lists, seed=seed)
        if browse(searcher, query.grades, page.docs, 10, rng, clicks):
            credit = (np.array(clicks) @ page.credit).tolist()
            add_counts(counts, count_votes([[ballot(trial, credit)]], "r"))
    [live] = rank_queries(queries, np.arange(5), np.array([[*tuner.best().values()]])).ndcg
    ends = [each.ndcg[-1] for each in simulate(steps=1000, runs=40).runs]
    assert min(ends) <= live <= max(ends)


def test_a_feature_that_is_always_zero_does_not_matter(tmp_path):
    (file := tmp_path / "judged.txt").write_text(SAMPLE.read_text().replace("\n", " 6:0\n"))
    weights = simulate([1, 2, 5, 6], file, runs=40).weights
    assert (weights["2"].matters, weights["5"].matters) == (1, 1)
    assert weights["6"].matters <= 0.05


def test_feedback_that_never_arrives_moves_nothing():
    tuned = simulate(steps=50, delay=50)
    assert {(each.least, each.most) for each in tuned.weights.values()} == {(1, 1)}


def test_the_command_gives_what_the_library_does_on_any_number_of_workers(run):
    flags = "--tune", "1,5=1:0.01:10:log", "--steps", "500", "--runs", "3"
    knobs, heard = {1: None, 5: {"start": 1, "low": 0.01, "high": 10, "scale": "log"}}, []
    tuned = simulate(knobs, steps=500, runs=3, workers=1, progress=heard.append)
    assert json.loads(run(*flags, "--workers", "2", "--json")[1]) == tuned.to_dict()
    assert (run(*flags), heard[-1]) == ((0, f"{tuned}\n"), 1)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--tune 1", "2 to 20 features"),
        ("--tune 1,1", "twice"),
        ("--tune 0,1", "whole numbers from 1"),
        ("--tune 1,9", "the last in the files is 5"),
        ("--tune 1,2=1:0", "START:LOW:HIGH"),
        ("--tune 1,2=5:0:4", "feature 2: start (5)"),
        ("--tune 1,2=1:1:4:cubic", "feature 2.scale"),
        ("--tune 1,2 --features 1,2", "--features does not go with --tune"),
        ("--tune 1,2 --policy auto", "--policy does not go with --tune"),
        ("--tune 1,2 --rankers-per-page 1", "from 2 to 16"),
    ],
)
def test_bad_options_are_named(run, flags, problem):
    code, said = run(*flags.split())
    assert (code, problem in said) == (2, True), said
