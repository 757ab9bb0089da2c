import csv
import io
import re

import pytest

from interleave import Experiment
from interleave.service.app import create_app
from interleave.service.dashboard import chart_cache
from testbed.shop import ODD, browse, shop

PAGE = "/dashboard/experiments/shop"


def client_of(experiment):
    return create_app({experiment.name: experiment}).test_client()


def charts_of(client):
    return re.findall(r'<img src="([^"]*/charts/[^"]*)"', client.get(PAGE).text)


def test_charts_are_drawn_apart_from_the_page_and_only_when_they_change(monkeypatch):
    drawn = []
    monkeypatch.setattr(chart_cache, "draw_trend", lambda name, *_: drawn.append(name) or b"<svg/>")
    experiment = shop(searches=100)
    client = client_of(experiment)
    first = charts_of(client)
    assert drawn == []
    for address in [*first, *first, first[0] + "stale"]:
        assert client.get(address).data == b"<svg/>"
    assert drawn == ["preference", "traffic"]

    browse(experiment, 10)
    later = charts_of(client)
    assert not set(later) & set(first)
    client.get(later[0])
    assert drawn == ["preference", "traffic", "preference"]


def test_a_comparison_records_nothing_and_marks_what_moved():
    lists = {"a": ["x", "y", "z"], "b": ["z", "y", "w"]}
    experiment = Experiment("shop", {name: lambda _, n=name: lists[n] for name in lists})
    text = client_of(experiment).get(f"{PAGE}/compare?query=shoes").text
    assert "Results in common: 2 of 3" in text
    assert re.findall(r'<span class="chip[^"]*">([^<]*)', text) == [
        *("only here", "same place", "▼ from 1"),
        *("▲ from 3", "same place", "only here"),
    ]
    assert list(experiment.export()) == []
    assert "lists are the same" in client_of(experiment).get(f"{PAGE}/compare?query=&a=a&b=a").text


def test_a_comparison_names_a_ranker_that_failed():
    experiment = Experiment("shop", {"a": lambda _: ["x"], "b": lambda _: 1 / 0})
    text = client_of(experiment).get(f"{PAGE}/compare?query=shoes").text
    assert "This ranker failed" in text
    assert "only here" not in text


def test_a_comparison_needs_an_engine():
    client = client_of(Experiment("shop", ["bm25", ODD]))
    assert "no engine here" in client.get(f"{PAGE}/compare?query=shoes").text


def test_exports():
    experiment = shop(rankers=(ODD, "-1+1"), searches=30)
    client = client_of(experiment)
    report = experiment.report().to_dict()

    table = client.get(f"{PAGE}/export/pairs.csv")
    assert table.headers["Content-Disposition"] == "attachment; filename=shop-pairs.csv"
    (row,) = csv.DictReader(io.StringIO(table.data.decode("utf-8-sig")))
    assert (row["a"], row["b"]) == ("'-1+1", f"'{ODD}")
    assert float(row["preference"]) == report["pairs"][0]["preference"]

    assert client.get(f"{PAGE}/export/report.json").json == report
    assert client.get(f"{PAGE}/export/log.jsonl").data == b"".join(experiment.export())
    assert "data:image/svg+xml" in client.get(f"{PAGE}/export/report.html").text


def test_a_restart_needs_its_confirmation():
    experiment = shop(searches=5)
    client = client_of(experiment)
    assert "cannot be undone" in client.get(f"{PAGE}/restart").text
    assert experiment.report().searches == 5
    client.post(f"{PAGE}/restart")
    assert experiment.report().searches == 0


def test_promoting_without_a_verdict_warns_and_suggests_nobody():
    text = client_of(shop(searches=5)).get(f"{PAGE}/promote").text
    assert "do not show that any ranker is the best" in text
    assert " checked" not in text


@pytest.mark.parametrize(
    ("method", "path", "status", "message"),
    [
        ("GET", "/dashboard/experiments/shoe", 404, "did you mean &#39;shop&#39;"),
        ("GET", f"{PAGE}/charts/traffic.svg", 404, "no such chart"),
        ("GET", f"{PAGE}/export/pairs.cvs", 404, "pairs.csv"),
        ("GET", f"{PAGE}/compare?query=x&a=nwe", 400, "Unknown ranker"),
        ("GET", f"{PAGE}/compare?query={'x' * 3000}", 400, "Query"),
        ("POST", f"{PAGE}/promote", 400, "Unknown ranker"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_bad_request_gets_a_page_that_says_why(method, path, status, message):
    experiment = shop()
    reply = client_of(experiment).open(path, method=method)
    assert (reply.status_code, reply.mimetype) == (status, "text/html")
    assert message in reply.text
    assert experiment.state().status == "running"


def test_the_buttons_work_under_a_path_prefix():
    text = client_of(shop(searches=5)).get(PAGE, base_url="http://localhost/tools").text
    addresses = re.findall(r'(?:href|src|action)="([^"]*)"', text)
    assert addresses
    assert [address for address in addresses if not address.startswith("/tools/")] == []


@pytest.mark.parametrize("path", ["/dashboard/", PAGE, "/dashboard/experiments/nothing"])
def test_without_the_token_every_page_is_the_sign_in_and_names_no_experiment(path):
    reply = create_app({"shop": shop()}, "s3cret").test_client().get(path)
    assert reply.status_code == 401
    assert 'name="token"' in reply.text
    assert "shop" not in reply.text.replace(f'value="{path}"', "")


def test_a_pause_after_a_promotion_shows_as_a_pause():
    experiment = shop()
    experiment.promote(experiment.rankers[-1])
    experiment.pause()
    text = client_of(experiment).get(PAGE).text
    assert "Paused: the control" in text
    assert "promoted" not in text.partition("<main")[2].lower()
    assert "stays paused" in client_of(experiment).get(f"{PAGE}/restart").text
