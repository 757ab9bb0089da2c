"""Which settings a tuned ranker is asked with, and what counts for what."""

import asyncio
import tomllib

import pytest

from interleave import AsyncExperiment, InputError
from interleave.service.app import create_app
from testbed.tuning_traffic import KNOBS, RANKERS, STARTS, at_random, ranked, tune, visit

SETTINGS = [f"tuned#{n}" for n in (1, 2, 3, 4)]


@pytest.fixture
def asked():
    return []


@pytest.fixture
def spied(make, asked):
    def tuned(request):
        asked.append(request.knobs)
        return RANKERS["tuned"](request)

    def plain(request):
        assert not request.knobs
        return RANKERS["plain"](request)

    return lambda searches, **more: make(
        {"plain": plain, "tuned": tuned}, tune=tune(searches), **more
    )


def freezes(experiment):
    return b"".join(experiment.export()).count(b'"action":"freeze"')


def test_it_tunes_freezes_and_then_wins_on_later_searches_alone(spied, asked, advance):
    experiment = spied(300, min_days=0)
    visit(experiment, range(200))
    report = experiment.report()
    assert (report.tuning.done, report.tuning.searches, report.searches) == (False, 200, 0)
    assert "still being tuned" in report.verdict.text
    assert len(asked) == 800
    for name, knob in KNOBS.items():
        assert all(knob["low"] <= each[name] <= knob["high"] for each in asked)

    visit(experiment, range(200, 500), seed=1)
    advance(days=2)
    report = experiment.report()
    tuning = report.tuning
    assert (tuning.done, freezes(experiment)) == (True, 1)
    assert 300 <= tuning.searches == 500 - report.searches < 350
    assert asked[-report.searches :] == [tuning.knobs] * report.searches
    assert tuning.knobs["good"] > 3 * STARTS["good"]
    assert tuning.knobs["bad"] < STARTS["bad"]
    assert {row.name: row.matters for row in tuning.findings}["good"]
    assert (report.verdict.winners, report.verdict.final) == (["tuned"], True)
    assert tuning.config in str(report)
    assert any("were frozen" in each.text for each in experiment.runs()[0].timeline)


def test_the_pasted_values_are_served_and_not_tuned(spied, asked, make):
    tuned = spied(20, name="a shop")
    visit(tuned, range(40))
    tuning = tuned.report().tuning
    pasted = make(RANKERS, **tomllib.loads(tuning.config)["experiments"]["a shop"])
    assert pasted.search("q1", "u").rankers == ["plain", "tuned"]
    assert pasted.report().tuning.knobs == tuning.knobs
    assert pasted.preview("q1", ["tuned"]).rankings["tuned"] == ranked("q1", tuning.knobs)[:10]


def test_repeats_and_later_pages_keep_their_settings_even_after_the_freeze(spied, asked):
    experiment = spied(5)
    first = experiment.search("q1", "u")
    settings = asked.copy()
    assert first.rankers == SETTINGS
    visit(experiment, range(20))
    assert experiment.report().tuning.done
    asked.clear()
    again, more = experiment.search("q1", "u"), experiment.search("q1", "u", offset=10)
    assert asked[-8:] == settings * 2
    assert (again.id, again.docs, more.id) == (first.id, first.docs, first.id)
    assert len({*first.docs, *more.docs}) == 20


def test_late_clicks_and_new_rules_leave_frozen_values_but_a_restart_tunes_afresh(spied, tmp_path):
    experiment = spied(30, store=tmp_path / "s.db")
    pages = visit(experiment, range(35), clicks=lambda *_: [])
    assert experiment.report().tuning.knobs == STARTS
    experiment.record([{"type": "click", "search": p.id, "doc": p.docs[0]} for p in pages])
    assert experiment.report().tuning.knobs == STARTS
    stricter = spied(30, store=tmp_path / "s.db", alpha=0.01)
    assert stricter.search("q1", "new").rankers == ["plain", "tuned"]
    assert (stricter.report().run, stricter.report().tuning.knobs) == (2, STARTS)
    stricter.restart()
    assert stricter.search("q1", "newer").rankers == SETTINGS


def test_two_servers_freeze_once_and_serve_the_same_values(spied, asked, tmp_path):
    one, other = (spied(20, store=tmp_path / "s.db", seed=seed) for seed in (0, 1))
    for user in range(15):
        visit(one, [f"a{user}"], user)
        visit(other, [f"b{user}"], user)
    frozen = one.report().tuning.knobs
    assert (other.report().tuning.knobs, freezes(one)) == (frozen, 1)
    asked.clear()
    for at, server in enumerate((one, other, spied(20, store=tmp_path / "s.db"))):
        server.search("q1", f"late{at}")
    assert asked == [frozen] * 3


def test_a_server_that_starts_goes_on_from_where_the_tuning_is(spied, tmp_path):
    first = spied(1000, store=tmp_path / "s.db")
    visit(first, range(40))
    first.promote("tuned")
    best = first.report().tuning.knobs
    assert best != STARTS
    assert spied(1000, store=tmp_path / "s.db").select("q1", "u").knobs == {"tuned": best}


def test_a_user_steers_no_further_with_more_searches(make, advance):
    experiment, steps = make(RANKERS, tune=tune(1000)), []
    for seed in range(4):
        visit(experiment, ["heavy"] * 15, seed, lambda query, docs, draw: docs[:1])
        steps.append((experiment.report().tuning.knobs, experiment.report().tuning.steps))
        advance(hours=1)
    assert steps[-1] == steps[0]


def test_a_user_uses_up_only_ten_of_the_searches_a_day(make, advance):
    experiment = make(RANKERS, tune=tune(20))
    for searches, is_done in (10, False), (20, True):
        for number in range(25):
            experiment.search(f"q{number}", "bot")
        tuning = experiment.report().tuning
        assert (tuning.searches, tuning.done) == (searches, is_done)
        advance(days=1, minutes=1)


@pytest.mark.parametrize("fault", [ValueError, list])
def test_a_setting_that_fails_or_finds_nothing_is_left_and_cuts_nothing_off(make, fault, caplog):
    caplog.set_level("CRITICAL")

    def fragile(request):
        if request.knobs["idle"] < 1.05:
            return ranked(request.query, STARTS)
        if fault is list:
            return []
        raise fault

    experiment = make({"plain": RANKERS["plain"], "tuned": fragile}, tune=tune(1000))
    pages = visit(experiment, range(200), clicks=at_random)
    report = experiment.report()
    assert all(len(page.docs) == 10 for page in pages)
    assert report.tuning.searches == 200
    assert report.tuning.failed + report.tuning.empty > 0
    assert report.tuning.knobs["idle"] < 0.9
    assert not (report.breaches or any(ranker.failed for ranker in report.rankers))


def test_an_outage_of_the_ranker_uses_up_no_searches(make, caplog):
    caplog.set_level("CRITICAL")

    def down(request):
        raise ConnectionError

    experiment = make({"plain": RANKERS["plain"], "tuned": down}, tune=tune(20))
    pages = visit(experiment, range(40))
    assert all(page.rankers == ["plain"] for page in pages)
    assert experiment.report().tuning.searches < 5


def test_async_rankers_get_their_knobs(asked):
    async def tuned(request):
        asked.append(request.knobs)
        return ranked(request.query, request.knobs)

    async def search():
        rankers = {**RANKERS, "tuned": tuned}
        settings = {"tune": tune(9, settings_per_page=2), "timeout_ms": 60_000}
        async with AsyncExperiment("home", rankers, **settings) as experiment:
            return await experiment.search("q1", "u")

    assert asyncio.run(search()).rankers == SETTINGS[:2]
    assert asked[0] != asked[1]


def test_select_names_the_settings_and_interleave_needs_its_selection(make):
    experiment = make(RANKERS, tune=tune(10))
    client = create_app({"home": experiment}, None, []).test_client()

    def post(call, **body):
        return client.post(f"/v1/experiments/home/{call}", json={"query": "q1", **body})

    def page(**body):
        chosen = post("select", **body).json
        assert post("select", **body).json["knobs"] == chosen["knobs"]
        lists = {n: ranked("q1", chosen["knobs"].get(n, STARTS)) for n in chosen["rankers"]}
        return chosen, post(
            "interleave", rankings=lists, selection=chosen["selection"], **body
        ).json

    chosen, first = page(user="u")
    assert chosen["rankers"] == list(chosen["knobs"]) == SETTINGS
    later, second = page(user="u", offset=10)
    assert (later["knobs"], second["id"]) == (chosen["knobs"], first["id"])
    assert experiment.report().tuning.searches == 1
    refused = post("interleave", rankings={"plain": ["a"], "tuned": ["b"]})
    assert (refused.status_code, "call select first" in refused.text) == (400, True)
    visit(experiment, range(20))
    frozen = experiment.report().tuning.knobs
    assert page(user="v")[0]["knobs"] == {"tuned": frozen}


def test_it_is_not_confirmed_before_it_is_frozen(make):
    with pytest.raises(InputError, match="still being tuned"):
        make(RANKERS, tune=tune(10)).confirm("tuned")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ranker": "tunde"}, "unknown ranker in tune: 'tunde'"),
        ({"ranker": "plain"}, "'plain' is the control"),
        ({"knobs": {}}, "1 to 20 knobs, not 0"),
        ({"knobs": {f"k{n}": KNOBS["good"] for n in range(21)}}, "1 to 20 knobs, not 21"),
        ({"knobs": {"a b": KNOBS["good"]}}, "a knob's name"),
        ({"knobs": {"x": {"start": 3, "low": 0, "high": 2}}}, r"knobs\.x.*start \(3\)"),
        ({"knobs": {"x": KNOBS["good"] | {"scale": "log"}}}, "low must be above 0"),
        ({"searches": -1}, "searches"),
        ({"step": 1}, "step"),
    ],
)
def test_bad_input_is_named(make, change, message):
    with pytest.raises(InputError, match=message):
        make(RANKERS, tune=tune(10) | change)
