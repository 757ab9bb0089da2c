"""What the dashboard and the saved reports say in each state of an experiment."""

import html
import json
import re
import shlex
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from unittest.mock import Mock
from urllib.parse import unquote

import pytest

import interleave
from interleave import Experiment
from interleave.errors import CatchingUpError
from interleave.reporting.html import render_page
from interleave.service.app import create_app
from testbed.shop import ODD, shop
from testbed.tuning_traffic import tune

PAGE = "/dashboard/experiments/shop"
TOKEN = {"Authorization": "Bearer s3cret"}


def client_of(experiment, token=None):
    return create_app({experiment.name: experiment}, token).test_client()


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def commands_on(reply):
    blocks = re.findall(r"<pre>(curl .*?)</pre>", reply.text, re.S)
    return [command for block in blocks for command in html.unescape(block).split("\n\n")]


def run_curl(client, command):
    _, address, *rest = shlex.split(
        command.replace("\\\n", "").replace("$INTERLEAVE_TOKEN", "s3cret")
    )
    headers = [value.split(": ") for flag, value in pairwise(rest) if flag == "-H"]
    reply = client.post(address, headers=headers, data=rest[-1])
    assert reply.status_code == 200, reply.text
    return reply.json


@pytest.mark.parametrize(
    "make",
    [
        shop,
        lambda: shop(goal="purchase"),
        lambda: shop(feedback="ratings"),
        lambda: shop(feedback="reward"),
        lambda: Experiment("shop", ["it's", ODD, "third"]),
    ],
    ids=["engine", "goal", "ratings", "reward", "own lists"],
)
def test_the_first_steps_work_as_shown_and_stay_until_feedback_counts(make):
    experiment = make()
    client = client_of(experiment, "s3cret")

    def commands():
        return commands_on(client.get(PAGE, headers=TOKEN))

    page = run_curl(client, commands()[0])
    result = page["results"][0]["id"] if experiment.has_engine else ""
    run_curl(client, commands()[1].replace("SEARCH_ID", page["id"]).replace("RESULT_ID", result))
    assert experiment.report().events["answered"] == 1
    assert commands() == []


def test_the_first_steps_of_a_tuning_work_as_shown():
    experiment = Experiment("shop", ["plain", "tuned"], tune=tune(100))
    client = client_of(experiment)
    assert experiment.report().verdict.next.startswith("Send searches")
    select, merge, click = commands_on(client.get(PAGE))
    page = run_curl(client, merge.replace("SELECTION", run_curl(client, select)["selection"]))
    run_curl(client, click.replace("SEARCH_ID", page["id"]))
    assert experiment.report().tuning.answered == 1
    text = words(client.get(PAGE).text)
    assert "their pages mix several settings of tuned" in text
    assert "Waiting for: The tuning of tuned must end" in text
    assert "curl" not in text


def test_with_one_ranker_left_the_page_says_who_serves_and_promises_nothing(caplog):
    caplog.set_level("CRITICAL", "interleave")
    experiment = Experiment("shop", ["new", "old"], control="old", seed=0)
    for user in range(120):
        experiment.interleave("q", {"new": None if user % 2 else ["b"], "old": ["a"]}, user)
    text = words(client_of(experiment).get(PAGE).text.partition("<main")[2])
    assert "all their pages come from old" in text
    assert "What to do next: Mend new." in text
    assert "More searches will not help" in text
    assert "`" not in text
    assert "Start the test" not in client_of(experiment).get(f"{PAGE}/confirm").text


def test_the_list_outlasts_one_experiment_that_is_catching_up(monkeypatch):
    experiments = {name: shop(name) for name in ("busy", "shop")}
    monkeypatch.setattr(experiments["busy"], "report", Mock(side_effect=CatchingUpError("wait")))
    text = words(create_app(experiments).test_client().get("/dashboard/").text)
    assert ("No report yet: wait" in text, "No searches yet" in text) == (True, True)


def test_an_experiment_without_searches_for_a_month_does_not_look_alive():
    then = datetime.now(UTC) - timedelta(days=30, hours=1)
    client = client_of(shop(searches=5, clock=lambda: then))
    text = words(client.get(PAGE).text)
    assert "The last search that counted was 30 days ago" in text
    assert "What to do next: Check that your site still sends" in text
    assert "Running" not in text
    assert "No search for 30 days" in client.get("/dashboard/").text


@pytest.mark.parametrize(
    ("steer", "served", "advice"),
    [
        (lambda it: None, "their pages mix results from new and old", "Keep it running"),
        (lambda it: it.set_traffic(0.05), "5% of users are enrolled", "Keep it running"),
        (lambda it: it.set_traffic(0), "No user is enrolled", "Raise the traffic"),
        (lambda it: it.pause(), "Paused: the control, old, answers", "Resume to go on"),
        (lambda it: it.promote("new"), "new is promoted", "Resume to compare again"),
        (lambda it: (it.promote("new"), it.pause()), "Paused: the control", "Resume to serve new"),
    ],
)
def test_every_view_says_who_is_served_and_gives_advice_that_fits(steer, served, advice, tmp_path):
    experiment = shop(searches=5)
    steer(experiment)
    report = experiment.report()
    assert report.verdict.next.startswith(advice)
    for view in (client_of(experiment).get(PAGE).text, render_page(report), str(report)):
        assert served in words(view)
        assert report.verdict.next in words(view)
    log = tmp_path / "log.jsonl"
    log.write_bytes(b"".join(experiment.export()))
    offline = interleave.analyze(log)
    assert (offline.verdict, offline.serving) == (report.verdict, report.serving)


def test_a_promoted_winner_is_not_to_be_served_again():
    now = [datetime.now(UTC)]
    experiment = shop(searches=150, min_days=0, clock=lambda: now[0])
    now[0] += timedelta(days=2)
    assert experiment.report().verdict.next.startswith("Confirm new in an A/B test")
    experiment.promote("new")
    assert experiment.report().verdict.next.startswith("Nothing: new is promoted")
    experiment.promote("old")
    assert experiment.report().verdict.next.startswith("Promote new instead")
    experiment.pause()
    assert experiment.report().verdict.next.startswith("Promote new instead")


def test_a_stale_restart_page_asks_again():
    experiment = shop(searches=5)
    client = client_of(experiment)

    def form_of(reply):
        return {"seen": re.search(r'name="seen" value="([^"]*)"', reply.text)[1]}

    stale = form_of(client.get(f"{PAGE}/restart"))
    experiment.restart()
    again = client.post(f"{PAGE}/restart", data=stale)
    assert (again.status_code, experiment.state().run) == (409, 2)
    assert "nothing was done" in again.text
    client.post(f"{PAGE}/restart", data=form_of(again))
    assert experiment.state().run == 3


@pytest.mark.parametrize("feedback", ["clicks", "ratings", "reward"])
def test_the_standings_figures_agree_with_their_order(feedback):
    experiment = shop(rankers=list("abcde"), searches=60, feedback=feedback)
    figures = [(row.loses_to, -row.ahead_of) for row in experiment.report().rankers]
    assert figures == sorted(figures)
    shown = re.findall(r'"figure">(\d) of 4<', client_of(experiment).get(PAGE).text)
    assert shown == [str(-ahead) for _, ahead in figures]


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [(f"{PAGE}/runs?x=1", f"{PAGE}/runs?x=1"), ("//example.com/dashboard/", "/"), ("", "/")],
)
def test_signing_in_leads_on_only_to_the_dashboard(wanted, reached):
    reply = client_of(shop(), "s3cret").post("/sign-in", data={"token": "s3cret", "next": wanted})
    assert reply.location == reached


@pytest.mark.parametrize(("path", "status"), [(f"{PAGE}/", 200), (f"{PAGE}/nothing/", 404)])
def test_a_trailing_slash_or_a_wrong_address_gives_a_page(path, status):
    reply = client_of(shop()).get(path)
    assert (reply.status_code, reply.mimetype) == (status, "text/html")


def test_an_export_keeps_a_japanese_name():
    reply = client_of(shop("検索")).get("/dashboard/experiments/検索/export/report.json")
    assert unquote(reply.headers["Content-Disposition"]).endswith("*=UTF-8''検索-report.json")
    assert json.loads(reply.data)["name"] == "検索"
