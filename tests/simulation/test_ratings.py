import numpy as np
import pandas as pd
import pytest

from interleave import InputError, simulate
from interleave.evidence.events import Search
from interleave.evidence.ratings import Rating, compare_pairs
from interleave.simulation.distributions import read_distributions
from interleave.simulation.ratings import no_ratings, record
from interleave.statistics.rules import Rules
from testbed.whole_log import tally_log
from tests.support import ROOT

SAMPLE = ROOT / "data" / "ratings.csv"
ROWS = [[0.2, 0.3, 0.5], [0.0, 0.4, 0.6]]


def result(ratings, **options):
    return simulate(ratings=ratings, seed=0, workers=1, **options).results[0]


def test_thompson_condorcet_has_far_less_regret_than_dueling():
    ours = result(SAMPLE, steps=10_000, runs=40)
    theirs = result(SAMPLE, policy="self-sparring", steps=10_000, runs=40)
    assert ours.regret.mean < 0.45 * theirs.regret.mean
    assert {run.shown.sum() for run in ours.runs + theirs.runs} == {10_000}


@pytest.mark.parametrize("delay", [0, 200])
def test_equal_rankers_seldom_get_a_winner(delay):
    verdicts = result([ROWS[0]] * 2, steps=3000, runs=400, delay=delay, until_verdict=True).verdicts
    assert 0 < verdicts.wrong <= 0.05


def test_until_verdict_steers_as_a_live_experiment_does():
    verdicts = result(SAMPLE, steps=10_000, runs=30, until_verdict=True).verdicts
    assert (verdicts.reached, verdicts.wrong) == (1, 0)


def test_rankers_in_a_cycle_end_as_one():
    dice = [[(n in die) / 3 for n in range(1, 10)] for die in ((2, 4, 9), (1, 6, 8), (3, 5, 7))]
    found = result(dice, steps=30_000, runs=20, until_verdict=True)
    assert (found.regret.kind, found.verdicts.statuses) == ("copeland", {"cycle": 20})


def test_the_simulator_keeps_the_same_tallies_as_the_log():
    rules, rng = Rules(feedback="ratings"), np.random.default_rng(0)
    tallies, events = no_ratings(2, rules), []
    for number in map(str, range(60)):
        ranker, level, chance = int(rng.integers(2)), int(rng.integers(5)), rng.random()
        weight = chance if ranker else 1 - chance
        record(
            tallies, {"a": ranker, "b": 1 - ranker, "level": level, "weight": weight}, True, True
        )
        page = {"rankers": ["ab"[ranker]], "docs": [], "teams": [], "rules": rules}
        events.append(Search(id=number, chances={"a": chance, "b": 1 - chance}, **page))
        events.append(Rating(search=number, score=level + 1))
    sums = compare_pairs(tally_log(events), rules, [("a", "b")])[0].sums
    for name in ("total", "squares", "magnitude"):
        assert getattr(tallies.votes, name)[0][1] == pytest.approx(getattr(sums, name))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("0.2,0.3,0.5\n0,0.4,0.6\n", ("0", "1")),
        ("1,2,3\n0.2,0.3,0.5\n0,0.4,0.6\n", ("0", "1")),
        ("bad,ok,good\n0.2,0.3,0.5\n0,0.4,0.6\n", ("0", "1")),
        ("a,0.2,0.3,0.5\nb,0,0.4,0.6\n", ("a", "b")),
        ("25,0.2,0.3,0.5\n41,0,0.4,0.6\n", ("25", "41")),
        (",0,1,2\n0,0.2,0.3,0.5\n1,0,0.4,0.6\n", ("0", "1")),
        (",a,0.2,,0.3,0.5\n,b,0,,0.4,0.6\n", ("a", "b")),
        ("Ranker,3,2,1\na,0.5,0.3,0.2\nb,0.6,0.4,0\n", ("a", "b")),
        ("name,5 stars,3 stars,1 star\na,0.5,0.3,0.2\nb,0.6,0.4,0\n", ("a", "b")),
        ("name,good (+1),ok (0),bad (-1)\na,0.5,0.3,0.2\nb,0.6,0.4,0\n", ("a", "b")),
        ("name,level-1,level-2,level-10\na,0.2,0.3,0.5\nb,0,0.4,0.6\n", ("a", "b")),
        ("Survey\n\nranker;bad;ok;good\na;20%;30%;50%\n\nb;0;0,4;0,6\n", ("a", "b")),
    ],
)
def test_a_file_is_read_however_it_is_labelled(tmp_path, text, names):
    (path := tmp_path / "ratings.csv").write_text(text)
    found = read_distributions(path)
    assert found[0] == names
    assert found[1] == pytest.approx(np.array(ROWS))


def test_a_first_row_of_certainties_is_no_header(tmp_path):
    (path := tmp_path / "ratings.csv").write_text("a,0,1\nb,1,0\nc,0.5,0.5\n")
    assert read_distributions(path)[0] == ("a", "b", "c")


def test_a_data_frames_levels_are_put_in_order():
    frame = pd.DataFrame(ROWS, columns=[1, 2, 3])
    assert read_distributions(frame[[3, 1, 2]])[1] == pytest.approx(np.array(ROWS))


def test_python_values_keep_their_names():
    for ratings in (dict(zip("xy", ROWS, strict=True)), pd.DataFrame(ROWS, index=["x", "y"])):
        assert read_distributions(ratings)[0] == ("x", "y")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,0.2,0.3,0.5\nb,0.5,0.4,0.6\n", "ranker 'b' add up to 1.5"),
        ("a,0.2,0.3,0.5\nb,0.4,0.6\n", "line 2: column 4 is empty"),
        ("a,0.2,0.3,0.5\nb,0.4,x,0.6\n", "line 2: column 3 is 'x'"),
        ("a,0.2,0.3,0.5\nb,-0.1,0.5,0.6\n", "probability of -0.1"),
        ("a,0.5,0.5\na,0.5,0.5\n", "two rankers are named 'a'"),
        ("a,0.5,0.5\n", "at least two rankers"),
        ("0.5,0.5\n" * 300, "more than 200 rankers"),
        ("ranker,bad,good\n", "at least two rankers"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (path := tmp_path / "ratings.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_distributions(path)
