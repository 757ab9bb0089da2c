import json

import pytest

import interleave
from interleave.cli.main import main
from interleave.experiment.opening import open_experiments
from interleave.statistics.calendar import DAY, Stretch
from testbed.forecasts import RUNNING, forecast_and_truth, simulated_median
from tests.evidence.tallied import duel, report_of


@pytest.mark.parametrize(("preference", "rankers"), [(0.5, 2), (0.55, 2), (0.7, 2), (0.6, 5)])
def test_a_plan_is_near_the_simulated_median(preference, rankers):
    planned = interleave.plan(preference, rankers=rankers, decisive=1).searches
    assert planned == pytest.approx(simulated_median(preference, rankers, runs=200), rel=0.3)


def test_a_running_experiments_forecast_is_near_what_it_took():
    scenario, _, looks = RUNNING["2 rankers, 0.6"]
    [(forecast, took)] = forecast_and_truth(scenario, 150, looks)
    assert forecast == pytest.approx(took, rel=0.3)


def test_ties_returning_users_and_traffic_scale_a_plan():
    plain = interleave.plan(0.55, decisive=1)
    scaled = interleave.plan(0.45, 500, decisive=0.25, searches_per_user=3)
    assert plain.days is None
    assert scaled.searches == pytest.approx(12 * plain.searches, rel=0.01)
    assert scaled.days == scaled.searches / 500
    assert f"{scaled.days:.0f} days at 500 searches a day" in str(scaled)


def test_a_quick_plan_says_when_its_verdict_can_be_final():
    assert "final before 8 days" in interleave.plan(0.55, 2000).text
    assert "final" not in interleave.plan(0.55, 100).text


def test_a_plan_says_what_a_wider_page_would_save():
    narrow, wide = (interleave.plan(0.55, rankers=8, rankers_per_page=n) for n in (2, 16))
    assert narrow.text.endswith(narrow.advice)
    assert "rankers_per_page = 8 it should take about 60% fewer" in narrow.advice
    assert wide.searches == pytest.approx(0.4 * narrow.searches, rel=0.15)
    assert wide.advice == interleave.plan(0.55).advice == ""


def test_equal_rankers_need_a_min_effect():
    assert interleave.plan(0.5, min_effect=0).searches is None
    assert interleave.plan(0.5, min_effect=0.1).searches < interleave.plan(0.5).searches


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preference": 55}, "such as 0.55"),
        ({"preference": float("nan")}, "preference"),
        ({"preference": "0.55"}, "preference"),
        ({"decisive": 0}, "decisive"),
        ({"rankers": 1}, "rankers"),
        ({"rankers_per_page": 17}, "rankers_per_page"),
        ({"rankers": 2.5}, "rankers"),
        ({"searches_per_day": 0}, "searches per day"),
        ({"searches_per_user": 0.5}, "searches per user"),
        ({"alpha": 5}, "alpha"),
    ],
)
def test_bad_guesses_are_refused(options, message):
    with pytest.raises(interleave.InputError, match=message):
        interleave.plan(**{"preference": 0.55, **options})


def test_the_forecast_waits_for_some_votes_and_takes_its_pace_from_the_log():
    assert report_of(duel("a", "b", 5, 3)).forecast.searches is None
    span = {"searched": {0: Stretch(501, 0, DAY - 1), 2: Stretch(500, 2 * DAY, 2 * DAY)}}
    forecast = report_of(duel("a", "b", 110, 90, 801), **span).forecast
    assert forecast.searches_per_day == 500
    assert f"{forecast.searches / 500:.0f} days at 500" in forecast.text
    assert forecast.days == 7  # as no verdict is final sooner


def test_a_cycle_in_the_making_has_a_forecast():
    duels = [("a", "b", 235, 165), ("b", "c", 235, 165), ("a", "c", 165, 235)]
    report = report_of(*(duel(*each) for each in duels))
    assert "each ranker seems to lose" in report.verdict.text
    assert 1 < report.forecast.searches < 1200


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["plan", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


def test_the_command_plans_from_a_guess(capsys):
    code, out, _ = run(capsys, "--preference", 0.55, "--traffic", 2000, "--rankers", 4, "--json")
    assert (code, json.loads(out)) == (0, interleave.plan(0.55, 2000, rankers=4).to_dict())


def test_the_command_gives_a_running_experiments_own_forecast(capsys, tmp_path):
    config = tmp_path / "experiments.toml"
    config.write_text('[experiments.home]\nrankers = ["a", "b"]\n')
    with open_experiments(config) as experiments:
        experiment = experiments["home"]
        pages = [experiment.interleave("hat", {"a": ["a"], "b": ["b"]}) for _ in range(40)]
        clicks = zip(pages, "aabab" * 8, strict=True)
        experiment.record([{"type": "click", "search": p.id, "doc": doc} for p, doc in clicks])
        forecast = experiment.report().to_dict()["forecast"]
    assert forecast["searches"] > 0
    assert json.loads(run(capsys, config, "home", "--json")[1]) == forecast
    paced = json.loads(run(capsys, config, "home", "--searches-per-day", 10, "--json")[1])
    assert paced["days"] == forecast["searches"] / 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give --preference"),
        (["experiments.toml"], "name after the config"),
        (["experiments.toml", "home", "--rankers", 3], "needs no --rankers"),
        (["--preference", 55], "such as 0.55"),
    ],
)
def test_the_command_says_what_is_missing(capsys, arguments, message):
    code, out, err = run(capsys, *arguments)
    assert (code, out) == (2, "")
    assert message in err
