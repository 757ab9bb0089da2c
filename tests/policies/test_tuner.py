"""The tuning method, on made-up credit."""

from random import Random

import msgspec
import pytest

from interleave.errors import InputError
from interleave.policies.tuning.tuner import Tuner, settings_of
from interleave.statistics.knobs import MAX_KNOBS, PLACES, Knob, values_of
from interleave.statistics.slopes import (
    LIMIT,
    SLOPES,
    Trial,
    ballot,
    cast,
    count_votes,
    read_stages,
)
from interleave.statistics.tallies import add_counts
from interleave.validation import convert

BOOST = Knob(2, 0, 10)


def tune(knobs, liking, pages, seed=0, settings=4, fails=None, every=10):
    """Each page has its own user, with a taste of their own that `liking` is told."""
    rng, counts = Random(seed), {}
    for _ in range(pages // every):
        tuner, votes = Tuner(knobs, counts, "r"), []
        for _ in range(every):
            trial = tuner.propose(rng.getrandbits(53), settings)
            shown, taste = settings_of(knobs, trial), rng.gauss(0, 2)
            credit = [round(liking(each, taste) + rng.gauss(0, 100)) for each in shown]
            votes.append([ballot(trial, credit, [fails(each) for each in shown] if fails else ())])
        add_counts(counts, count_votes(votes, "r"))
    return Tuner(knobs, counts, "r")


def test_a_knob_that_is_not_shown_to_matter_is_at_no_edge():
    idle = tune({"idle": Knob(0, 0, 10)}, lambda values, taste: 0, 0).findings()["idle"]
    assert (idle.value, idle.matters, idle.edge) == (0, False, None)


@pytest.mark.parametrize("settings", [2, 3, 4, 16])
def test_it_finds_a_peak_an_edge_and_the_knob_that_does_nothing(settings):
    knobs = {"peak": BOOST, "idle": BOOST, "more": Knob(1, 0.01, 100, "log")}

    def liking(values, taste):
        return -20 * (values["peak"] - 6 - taste) ** 2 + knobs["more"].place(values["more"]) / 5

    tuner = tune(knobs, liking, 1200, settings=settings, every=20)
    peak, idle, more = map(tuner.findings().get, knobs)
    assert peak.value == pytest.approx(6, abs=0.7)
    assert (more.value, more.edge, peak.edge) == (100, "high", None)
    assert (peak.matters, more.matters, idle.matters) == (True, True, False)
    assert (peak.importance + more.importance, idle.importance) == (pytest.approx(1), 0)
    assert (peak.path[0], len(peak.path), tuner.ballots[-1]) == (2, len(tuner.ballots), 1200)
    assert tuner.best() == {"peak": peak.value, "idle": idle.value, "more": 100}


def test_a_knob_that_starts_at_its_best_still_matters():
    """Some queries want more of it and some less, so its slopes are large and add up to nothing."""
    knobs, rng, counts = {"right": Knob(5, 0, 10), "idle": BOOST}, Random(0), {}
    tuner = Tuner(knobs, counts, "r")
    for seed in range(200):
        trial, way = tuner.propose(seed), (-1) ** seed
        credit = [way * 30 * v["right"] + rng.gauss(0, 50) for v in settings_of(knobs, trial)]
        add_counts(counts, count_votes([[ballot(trial, list(map(round, credit)))]], "r"))
    found = Tuner(knobs, counts, "r").findings()
    assert (found["right"].matters, found["idle"].matters) == (True, False)


def test_knobs_that_do_nothing_are_seldom_said_to_matter():
    knobs = dict.fromkeys("abcd", BOOST)
    runs = [tune(knobs, lambda *_: 0, 100, seed, every=25).findings() for seed in range(100)]
    assert sum(any(each.matters for each in run.values()) for run in runs) <= 9


def test_settings_that_rank_alike_leave_the_start_as_it_was_written():
    knobs = {"a": Knob(1 / 3, 0, 10), "b": Knob(0.7, 0.1, 30, "log")}
    votes = [[ballot(Tuner(knobs, {}, "r").propose(seed), [70] * 4)] for seed in range(20)]
    assert Tuner(knobs, count_votes(votes, "r"), "r").best() == {"a": 1 / 3, "b": 0.7}


@pytest.mark.parametrize(("start", "last_sound"), [(2, 7), (8, 7), (10, 0.5)])
def test_it_moves_away_from_settings_that_fail(start, last_sound):
    knobs = {"a": Knob(start, 0, 10), "b": BOOST}
    tuner = tune(knobs, lambda v, _: 20 * v["a"], 600, fails=lambda v: v["a"] > last_sound)
    assert last_sound - 4 < tuner.best()["a"] <= last_sound


def test_queries_without_results_do_not_widen_the_search_where_feedback_is_rare():
    knobs = dict.fromkeys("abcd", Knob(5, 0, 10))
    trial = Tuner(knobs, {}, "r").propose(0)
    blanks, answer = [[ballot(trial, None, [True] * 4)]] * 500, [[ballot(trial, [0] * 4)]]
    lost, patient = (
        Tuner(knobs, count_votes(votes, "r"), "r").propose(1) for votes in (blanks, blanks + answer)
    )
    assert set(lost.places[0]) <= {0, PLACES}
    assert set(patient.places[0]).isdisjoint({0, PLACES})


def test_a_flood_of_late_feedback_takes_no_step_past_what_was_tried():
    knobs = dict.fromkeys("abcdefgh", BOOST)
    tried = max(each["a"] for each in settings_of(knobs, Tuner(knobs, {}, "r").propose(0)))
    tuner = tune(knobs, lambda values, _: 100 * values["a"], 1000, every=1000)
    assert tuner.best()["a"] == pytest.approx(tried, abs=0.011)


@pytest.mark.parametrize(
    "knob",
    [
        Knob(0, 0, 1e-300),
        Knob(1, 1, 1 + 1e-15),
        Knob(0.1234, 0.1234, 0.98765),
        Knob(0, -1e300, 1e300),
        Knob(1, 1e-300, 1e300, "log"),
        Knob(3.3, 3.3, 3.3001, "log"),
    ],
)
def test_values_rise_from_low_to_high(knob):
    values = values_of(knob)
    assert (values[0], values[PLACES], list(values)) == (knob.low, knob.high, sorted(values))


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"start": 11, "low": 0, "high": 10}, r"start \(11\) must be from 0 to 10"),
        ({"start": 1, "low": 1, "high": 1}, "must be below high"),
        ({"start": 1, "low": 0, "high": float("inf")}, "finite"),
        ({"start": 1, "low": 0, "high": 10, "scale": "log"}, "low must be above 0"),
    ],
)
def test_a_bad_knob_is_refused(given, problem):
    with pytest.raises(InputError, match=problem):
        convert(given, Knob)


@pytest.mark.parametrize("settings", range(2, 17))
def test_proposals_follow_from_the_seed_and_survive_the_log(settings):
    knobs = {f"k{number}": Knob(number % 11, 0, 10) for number in range(MAX_KNOBS)}
    trial = Tuner(knobs, {}, "r").propose(7, settings)
    assert trial == Tuner(dict(reversed(knobs.items())), {}, "r").propose(7, settings)
    assert trial == msgspec.json.decode(msgspec.json.encode(trial), type=Trial)
    assert len({tuple(row) for row in trial.places}) == settings
    assert all(0 <= place <= PLACES for row in trial.places for place in row)


def test_a_vote_is_the_same_in_any_order_and_no_larger_than_one_page_can_be():
    knobs, rng = {"a": BOOST, "b": BOOST}, Random(0)
    trials = [Tuner(knobs, {}, "r").propose(seed) for seed in range(50)]
    pushes = [[500 * (each["a"] > 2) for each in settings_of(knobs, trial)] for trial in trials]
    tallies = []
    for _ in range(3):
        vote = []
        for order in rng.sample(range(50), 50):
            first = ballot(trials[order], [0, 0, 0, 1])
            cast(vote, order, first, None)
            cast(vote, order, ballot(trials[order], pushes[order]), first)
        tallies.append(count_votes([vote], "r"))
    assert tallies[0] == tallies[1] == tallies[2]
    assert 0.98 * LIMIT <= read_stages(tallies[0], "r", 2)[0][SLOPES] <= LIMIT
    assert ballot(trials[0], [1000 * each for each in pushes[0]]).row[SLOPES] == LIMIT
