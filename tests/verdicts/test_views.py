"""Every view of a verdict says the same of it."""

import csv
import html
import io
import json
import re

import pytest

from interleave.cli.main import main
from interleave.service.app import create_app
from testbed.sites import LISTS
from testbed.visitors import prefers
from tests.verdicts.reading import KINDS, exported

PAGE = "/dashboard/experiments/home"
SHIPS = re.compile(r"Serve (\w+ to everyone|whichever)|or serve|(Promote|Confirm) new|Winner found")


class Views:
    def __init__(self, experiment):
        get = create_app({"home": experiment}).test_client().get
        report = experiment.report()
        self.pages = {
            "text": " ".join(str(report).split()),
            "notebook": words(report._repr_html_()),
            "dashboard": words(get(PAGE).text),
            "list": words(get("/dashboard/").text),
        }
        self.json = get("/v1/experiments/home/report").json
        assert get(f"{PAGE}/export/report.json").json == self.json
        self.csv = rows(get(f"{PAGE}/export/pairs.csv").data.decode("utf-8-sig"))
        self.metrics = get("/metrics").text


def words(page):
    page = re.sub(r"(?s)<(style|svg)\b.*?</\1>", "", page)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    assert not stop.value.code


@pytest.mark.parametrize("feedback", KINDS)
def test_every_view_says_so_far_until_the_verdict_is_final(open_site, feedback):
    site = open_site(feedback=feedback)
    site.receive(prefers(0.95, feedback), 200, 3)
    views = Views(site.experiment)
    verdict = views.json["verdict"]
    assert (verdict["status"], verdict["final"]) == ("winner", False)
    for name, page in (views.pages | {"json": json.dumps(verdict)}).items():
        assert "so far" in page, name
        assert not SHIPS.search(page), name
        assert name == "list" or verdict["waiting_for"][0] in page, name
    assert [row["verdict"] for row in views.csv] == ["so far"]
    assert 'interleave_verdict_final{experiment="home"} 0.0' in views.metrics

    site.receive(prefers(0.95, feedback), 30, 6)
    views = Views(site.experiment)
    for name, page in views.pages.items():
        assert SHIPS.search(page), name
        assert "Waiting for" not in page, name
    assert "so far" not in views.json["verdict"]["text"]
    assert [row["verdict"] for row in views.csv] == ["final"]
    assert 'interleave_verdict_final{experiment="home"} 1.0' in views.metrics


def test_equivalence_so_far_gives_no_advice_either(open_site):
    site = open_site(min_effect=0.6, alpha=0.001)
    site.receive(prefers(0.5), 400, 1)
    views = Views(site.experiment)
    assert views.json["verdict"]["status"] == "equivalent"
    assert all("so far" in page and not SHIPS.search(page) for page in views.pages.values())


def test_the_commands_and_their_files_say_so_far(open_site, store, tmp_path, capsys):
    site = open_site(store=store)
    site.now = site.now.replace(year=2020)  # the command reads the real clock
    site.receive(prefers(1), 60, 1)
    config, page, table = (tmp_path / name for name in ("c.toml", "report.html", "pairs.csv"))
    config.write_text(f'store = "{store.name}"\n[experiments.home]\nrankers = ["new", "old"]\n')
    run("report", config, "home")
    run("analyze", exported(site.experiment, tmp_path), "--html", page, "--csv", table)
    printed = capsys.readouterr().out
    assert printed.count("WINNER SO FAR") == printed.count("Waiting for:") == 2
    assert "Ahead so far" in words(page.read_text())
    assert not SHIPS.search(printed + words(page.read_text()))
    assert rows(table.read_text("utf-8-sig"))[0]["verdict"] == "so far"


def test_no_view_of_a_void_verdict_says_won(open_site):
    def sees_only_new(site, user):
        page = site.experiment.interleave("q", LISTS, user, k=4, segment="app")
        site.send(page, "shown", docs=[doc for doc in page.docs if doc.startswith("new")])
        for action in ("click", "purchase"):
            site.send(page, "click", doc="new0", action=action)

    site = open_site(on_verdict="promote")
    site.receive(sees_only_new, 150, 10)
    views = Views(site.experiment)
    assert (views.json["verdict"]["status"], views.json["verdict"]["final"]) == ("invalid", False)
    assert views.json["segments"] and len(views.json["goals"]) == 2
    assert not re.search(r'"(won|lost)"', json.dumps([views.json, views.csv]))
    assert {(row["beats"], row["loses_to"]) for row in views.json["rankers"]} == {(0, 0)}
    for name, page in views.pages.items():
        assert "cannot be trusted" in page, name
        assert not SHIPS.search(page) and "a wins" not in page, name
    assert "Nothing counts as proven" in views.pages["dashboard"]
    assert 'interleave_verdict{experiment="home",status="invalid"} 1.0' in views.metrics
    assert site.experiment.state().promoted is None
