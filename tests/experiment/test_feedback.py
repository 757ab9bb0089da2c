import json
import random

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from interleave import InputError
from interleave.evidence.events import SearchEvent
from interleave.evidence.fold import Change, Fold
from interleave.evidence.registry import LogEvent
from interleave.statistics.calendar import microseconds
from interleave.statistics.rules import Rules
from interleave.stores import budget
from testbed.whole_log import tally_log


def votes(experiment):
    [pair] = experiment.report().to_dict()["pairs"]
    return pair["voters"], pair["wins"], pair["losses"], pair["ties"]


def log_of(experiment):
    """The searches and their feedback."""
    log = [msgspec.json.decode(line, type=LogEvent) for line in experiment.export()]
    return [event for event in log if isinstance(event, SearchEvent)]


def test_clicks_become_a_win_a_loss_or_a_tie(make):
    experiment = make()
    for clicked in (["a0"], ["a0"], ["b1"], ["a2", "b2"], []):
        page = experiment.search("q")
        for doc in clicked:
            experiment.click(page.id, doc)
    assert votes(experiment) == (5, 2, 1, 2)


def test_a_repeated_click_and_a_retried_batch_count_once(make):
    experiment = make()
    page = experiment.search("q")
    click = {"type": "click", "search": page.id, "doc": "a0"}
    assert [experiment.record([click] * 3) for _ in range(2)] == [3, 3]
    experiment.click(page.id, "b0")
    assert votes(experiment) == (1, 0, 0, 1)
    assert len(log_of(experiment)) == 3


def test_a_click_on_another_server_counts_once(make, shared_store):
    one, two = make(store=shared_store), make(store=shared_store)
    page = one.search("q", user="u")
    two.click(page.id, "b0")
    one.click(page.id, "b0")
    assert votes(one) == votes(two) == (1, 0, 1, 0)


def test_a_click_ahead_of_its_search_counts_once_the_search_is_there(make):
    experiment = make()
    experiment.click(experiment.search("q", user="u").id, "a0")
    search, click = log_of(experiment)
    fold = Fold()
    fold.add([Change([], [click])])
    assert fold.totals[1].counts == {("orphans", "", "", "", ""): 1}
    fold.add([Change([click], [click, search])])
    assert {key: n for key, n in fold.totals[1].counts.items() if n} == experiment.tallies().counts


def test_orphans_and_strays_earn_nothing_and_are_counted(make):
    experiment = make()
    page = experiment.search("q")
    experiment.click("no-such-search", "a0")
    experiment.click(page.id, "a59")
    events = experiment.report().to_dict()["events"]
    assert (events["orphans"], events["strays"], votes(experiment)) == (1, 1, (1, 0, 0, 1))


def test_orphans_cannot_fill_the_store(make, monkeypatch):
    monkeypatch.setattr(budget, "MAX_ORPHANS", 5)
    experiment = make()
    junk = [{"type": "click", "search": f"junk{n}", "doc": "a0"} for n in range(20)]
    assert experiment.record(junk) == 5
    experiment.click(experiment.search("q").id, "a0")
    assert (len(log_of(experiment)), votes(experiment)) == (7, (1, 1, 0, 0))


def test_one_search_holds_a_bounded_number_of_events(make):
    experiment = make()
    page = experiment.search("q")
    junk = [{"type": "click", "search": page.id, "doc": f"junk{n}"} for n in range(600)]
    assert experiment.record(junk) == budget.MAX_FOLLOW_UPS


def test_one_user_who_reloads_and_clicks_500_times_is_one_vote(make):
    experiment = make()
    for _ in range(500):
        experiment.click(experiment.search("q", user="u").id, "a0")
    assert votes(experiment) == (1, 1, 0, 0)


def test_a_users_first_ten_searches_with_feedback_vote_whenever_it_comes(make):
    experiment = make()
    pages = [experiment.search(f"q{n}", user="u") for n in range(30)]
    experiment.click(pages[29].id, "a0")
    assert votes(experiment) == (1, 1, 0, 0)
    for page in pages[10:20]:
        experiment.click(page.id, "a0")
        experiment.click(page.id, "b0")
    assert votes(experiment) == (1, 0, 0, 1)
    experiment.click(pages[0].id, "b0")
    assert votes(experiment) == (1, 0, 1, 0)


@pytest.mark.parametrize("nobody", ["", "undefined", "NULL"])
def test_a_stand_in_is_no_user(make, nobody):
    experiment = make()
    for _ in range(3):
        experiment.search("q", user=nobody)
    assert votes(experiment)[0] == 3


@pytest.mark.parametrize(("voter", "expected"), [("user", 1), ("user-day", 2)])
def test_user_day_gives_a_new_vote_daily(make, advance, voter, expected):
    experiment = make(voter=voter)
    experiment.search("q", user="u")
    advance(days=1)
    experiment.search("q", user="u")
    assert votes(experiment)[0] == expected


def test_feedback_after_the_window_is_late(make, advance):
    experiment = make(attribution_hours=2)
    page = experiment.search("q")
    advance(minutes=119)
    experiment.click(page.id, "a0")
    advance(minutes=2)
    experiment.click(page.id, "b0")
    assert (votes(experiment), experiment.tallies().count("late")) == ((1, 1, 0, 0), 1)


def test_the_goal_names_the_action_that_decides(make, advance):
    experiment = make(goal="purchase")
    page = experiment.search("q")
    experiment.click(page.id, "a0")
    experiment.click(page.id, "b0", action="purchase")
    assert (votes(experiment), experiment.report().pending) == ((0, 0, 0, 0), 1)
    advance(hours=25)
    assert (votes(experiment), experiment.report().pending) == ((1, 0, 1, 0), 0)
    assert experiment.tallies().sums("a", "b", "click").wins == 1


@pytest.mark.parametrize("scale", [[1, 2, 3, 4, 5], [1, 2, 3, 4, 100], list("vwxyz")])
def test_ratings_of_results_compare_by_order_and_the_latest_counts(make, scale):
    experiment = make(goal="rating", scale=scale)
    page = experiment.search("q")
    for doc, level in [("a0", 2), ("a0", 5), ("a1", 2)]:
        experiment.rate(page.id, scale[level - 1], doc=doc)
    assert experiment.tallies().sums("a", "b", "rating").clicked == 0
    for doc, level in [("b0", 3), ("b1", 2)]:
        experiment.rate(page.id, scale[level - 1], doc=doc)
    assert experiment.tallies().sums("a", "b", "rating").total == 0.25


def test_a_short_ranker_and_the_clicks_on_its_rivals_surplus_are_reported(make):
    experiment = make({"a": list("ab"), "b": list("cdefgh")})
    page = experiment.search("q", k=6)
    experiment.click(page.id, page.docs[-1])
    short = {row["name"]: row for row in experiment.report().to_dict()["rankers"]}["a"]
    assert (len(page.docs), short["short"], short["surplus_clicks"]) == (6, 1, 1)
    assert votes(experiment) == (1, 0, 1, 0)
    assert experiment.report().pairs[0].coverage == -0.5


def test_a_site_that_drops_one_teams_results_gets_no_winner_and_keeps_dueling(make):
    experiment, rng = make(policy="auto"), random.Random(0)
    for _ in range(400):
        page = experiment.search("q")
        displayed = [doc for doc in page.docs if doc[0] == "a" or rng.random() < 0.4]
        experiment.record([{"type": "shown", "search": page.id, "docs": displayed}])
        experiment.click(page.id, rng.choice(displayed))
    report = experiment.report()
    assert (report.verdict.status, report.pairs[0].state) == ("invalid", "open")
    assert report.pairs[0].searches > 390


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"type": "click"}, "doc"),
        ({"type": "clik", "doc": "a0"}, "type"),
        ({"type": "search"}, "type"),
        ({"type": "click", "doc": "a0", "acton": "x"}, "did you mean 'action'"),
        ({"type": "click", "doc": "\ud800"}, "doc"),
        ({"type": "rating", "score": 6}, "score"),
        ({"type": "reward", "value": float("nan")}, "value"),
        ({"type": "reward", "value": 2}, "reward_range"),
    ],
)
def test_a_bad_event_is_named_and_its_whole_batch_changes_nothing(make, bad, named):
    experiment = make()
    page = experiment.search("q")
    good = {"type": "click", "search": page.id, "doc": "a0"}
    with pytest.raises(InputError, match=named):
        experiment.record([good, {"search": page.id, **bad}])
    assert len(log_of(experiment)) == 1


def test_actions_and_segments_are_bounded(make):
    experiment = make()
    pages = [experiment.search("q", segment=f"s{n}") for n in range(60)]
    for n in range(budget.MAX_ACTIONS):
        experiment.click(pages[0].id, "a0", action=f"action{n}")
    with pytest.raises(InputError, match="one too many"):
        experiment.click(pages[0].id, "a0", action="another")
    experiment.click(pages[0].id, "a0", action="purchase")
    assert experiment.tallies().count("searches", segment="(other)") == 10


STEP = st.tuples(st.sampled_from("ssccrpt"), st.integers(0, 99), st.integers(0, 11))


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    steps=st.lists(STEP, min_size=20, max_size=80),
    options=st.sampled_from(
        [
            {},
            {"method": "team-draft-multileave", "voter": "user-day", "policy": None},
            {"feedback": "ratings", "policy": None},
            {"feedback": "reward", "policy": None},
        ]
    ),
    shuffle=st.randoms(),
)
def test_the_running_tallies_equal_those_of_the_log_in_any_order(
    make, now, advance, steps, options, shuffle
):
    experiment = make({"a": list("abcdefghij"), "b": list("cbafedz"), "c": list("jihg")}, **options)
    pages = [experiment.search("q", k=4)]
    for kind, pick, n in steps:
        page = pages[pick % len(pages)]
        if kind == "s":
            user, segment = [None, "u", "v"][pick % 3], ["", "phone"][n % 2]
            pages.append(experiment.search("q", user, k=4, params={"n": n % 4}, segment=segment))
        elif kind == "c":
            experiment.click(page.id if n else "unknown", "abcdefghijz?"[n])
        elif kind == "r":
            experiment.rate(page.id, 1 + n % 5, doc=None if pick % 2 else page.docs[n % 4])
        elif kind == "p":
            experiment.search("q", k=4, offset=4, search=page.id)
        else:
            advance(hours=n)
            experiment.tallies()
    live, log = experiment.tallies(), log_of(experiment)
    shuffle.shuffle(log)
    rebuilt = tally_log(log, microseconds(now[0]) - experiment.rules.window)
    if rebuilt.rankers == live.rankers:
        assert rebuilt == live
    assert experiment.rebuild()
    assert experiment.tallies() == live


def test_the_log_holds_what_another_system_needs(make):
    experiment = make()
    page = experiment.search("red shoes", user="u1", k=4, segment="phone")
    experiment.click(page.id, "a0")
    setup, search, click = map(json.loads, experiment.export())
    assert {"version", "method", "rankings", "weights", "chance"} < search.keys()
    assert [
        search[key] for key in ("type", "id", "experiment", "user", "query", "docs", "teams")
    ] == [*("search", page.id, "home", "u1", "red shoes", page.docs, page.teams)]
    assert setup["rules"] == search["rules"] and len(search["rules"]) == len(
        Rules.__struct_fields__
    )
    assert (click["search"], click["doc"]) == (page.id, "a0")
    assert click["time"] > search["time"]
