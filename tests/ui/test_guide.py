"""docs/live.md from its first step to its last, on a real OpenSearch and in a real browser.

Each command runs in a shell as it is printed, and must say what the guide shows below it. Only the
addresses, the index, the engine's deadline and the ids of a search are the test's own.
"""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from itertools import count, product
from random import Random

import pytest

from testbed.commands import free_port, wait_until_up
from testbed.engine_servers import call, opensearch_index
from tests.support import ROOT, eventually, unavailable

GUIDE = (ROOT / "docs" / "live.md").read_text()
SECTIONS = {part.split()[0].rstrip("."): part for part in GUIDE.split("\n## ")}
COLOURS, KINDS = ("red", "blue", "green", "black"), ("shoes", "jacket", "socks", "hat")


def products():
    """Some name other products in their descriptions, which misleads the current ranker."""
    draw, found = Random(0), {}
    for number, (colour, kind, _) in enumerate(product(COLOURS, KINDS, range(30))):
        other = f"Goes with {draw.choice(COLOURS)} {draw.choice(KINDS)}"
        description = "Made to last, and just right for long days" if number % 4 else other
        title = f"{colour} running {kind}"
        found[f"sku-{number}"] = {"title": title, "description": description, "price": 20 + number}
    return found


class Reader:
    """Someone who follows the guide in one folder."""

    def __init__(self, folder, replacements, stack):
        self.folder, self.replacements, self._stack = folder, replacements, stack
        self.config = folder / "experiments.toml"
        self._environment = {k: v for k, v in os.environ.items() if k != "INTERLEAVE_TOKEN"}
        self._variables = ""

    def blocks(self, section, language):
        text = SECTIONS[section]
        for printed, own in self.replacements.items():
            text = text.replace(printed, own)
        return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)

    def commands(self, section):
        """Each with the lines that it is shown to print."""
        text = "".join(self.blocks(section, "console")).replace("\\\n", "")
        return [each.splitlines() for each in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]

    def run(self, command, *shown):
        if re.fullmatch(r"\w+=\$\(.*\)", command):
            self._variables += command + "\n"
        said = (process := self._start(command)).communicate()[0]
        assert (process.returncode, missing(shown, said)) == (0, []), said
        return said

    def follow(self, section):
        return [self.run(*each) for each in self.commands(section)]

    def serve(self, command, *shown):
        server = self._stack.enter_context(self._start(f"exec env {command}"))
        self._stack.callback(server.terminate)
        said = "".join(server.stdout.readline() for _ in shown)
        assert missing(shown, said) == [], said
        return server, said

    def _start(self, command):
        program = f"{shlex.quote(sys.executable)} -m interleave "
        script = self._variables + re.sub(r"(?<!\S)interleave ", lambda _: program, command)
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(
            script, shell=True, cwd=self.folder, env=self._environment, **options
        )


def missing(shown, said):
    """An ellipsis stands for any text."""
    patterns = {line: ".*".join(map(re.escape, line.split("…"))) for line in shown}
    return [line for line, pattern in patterns.items() if not re.search(pattern, said)]


def reload(server):
    server.send_signal(signal.SIGHUP)
    assert "the config was reloaded" in next(line for line in server.stdout if "reloaded" in line)


class Shoppers:
    """Each clicks the first results whose titles fit the query, and buys one of those."""

    def __init__(self, service, token):
        self._service, self._headers = service, {"Authorization": f"Bearer {token}"}
        self._draw, self._users = Random(0), (f"user-{number}" for number in count())

    def call(self, method, path, body=None):
        return call(method, f"{self._service}/v1/{path}", body, self._headers)

    def visit(self):
        user, words = next(self._users), [self._draw.choice(COLOURS), self._draw.choice(KINDS)]
        page = self.call(
            "POST", "experiments/home/search", {"query": " ".join(words), "user": user}
        )
        liked = [each for each in page["results"][:4] if each["title"].split()[::2] == words]
        for each in liked:
            click = {"type": "click", "search": page["id"], "doc": each["id"]}
            self.call("POST", "experiments/home/events", click)
        for each in liked[:1]:
            self.call("POST", "conversions", {"user": user, "doc": each["id"], "value": 50})

    def report(self):
        return self.call("GET", "experiments/home/report")

    def come_until(self, part, status):
        for _ in range(50):
            for _ in range(40):
                self.visit()
            if self.report()[part]["status"] == status:
                return
        raise AssertionError(self.report()[part])


@pytest.fixture
def reader(tmp_path):
    url = os.environ.get("INTERLEAVE_TEST_OPENSEARCH")
    if not url:
        unavailable("needs INTERLEAVE_TEST_OPENSEARCH: see .ci/servers")
    with opensearch_index(url, products()) as index, ExitStack() as stack:
        port = free_port()
        replacements = {
            "http://localhost:9200": url,
            "--index products": f"--index {index}",
            '"products"': f'"{index}"',
            "timeout_ms = 1000": "timeout_ms = 60000",
            "serve experiments.toml": f"serve experiments.toml --port {port}",
            "10.0.0.5": "127.0.0.1",
            "localhost:8000": f"127.0.0.1:{port}",
            "127.0.0.1:8000": f"127.0.0.1:{port}",
        }
        yield Reader(tmp_path, replacements, stack)


def test_the_guide_leads_from_a_cluster_to_a_confirmed_launch(reader, serve, page):
    def results_page(_, start):
        start("200 OK", [("Content-Type", "text/html")])
        return [reader.blocks("6", "html")[0].encode()]

    site = reader.replacements["http://localhost:3000"] = serve(results_page)
    reader.follow("2")
    [config] = reader.blocks("2", "toml")
    written, shown = (tomllib.loads(text) for text in (reader.config.read_text(), config))
    assert written["engines"]["main"].keys() <= shown["engines"]["main"].keys()
    assert [*written["experiments"]["home"]["rankers"]] == ["current", "candidate"]
    reader.config.write_text(config)
    reader.follow("3")

    start, read_token = reader.commands("4")
    server, said = reader.serve(*start)
    service, link = re.findall(r"http\S+", said)
    reader.run(*read_token)
    shoppers = Shoppers(
        service.rstrip("/"), (reader.folder / "interleave.db.token").read_text().strip()
    )
    page.goto(link)
    page.get_by_role("link", name="home").wait_for()

    found = json.loads(re.search(r"{.*}", reader.follow("5")[0])[0])
    reader.replacements |= {"SEARCH_ID": found["id"], "sku-9": found["results"][0]["id"]}
    page.goto(site)
    page.get_by_role("link").click()
    eventually(lambda: shoppers.report()["events"]["answered"] == 1)
    page.goto("about:blank")
    reader.follow("6")
    reader.follow("7")
    assert [each["received"] for each in shoppers.report()["conversions"]] == [1]

    server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    start, restart = reader.commands("8")
    server, _ = reader.serve(*start)
    wait_until_up(service.rstrip("/"), server)
    reader.run(*restart)
    shoppers.come_until("verdict", "winner")
    reader.follow("9")

    reader.config.write_text(config + reader.blocks("Rehearsing", "toml")[0])
    reload(server)
    shoppers.come_until("verdict", "winner")
    eventually(lambda: shoppers.visit() or shoppers.report()["verdict"]["final"])
    confirm, read_result = reader.commands("10")
    reader.run(*confirm)
    shoppers.come_until("confirmation", "better")
    eventually(lambda: shoppers.visit() or shoppers.report()["confirmation"]["final"])
    reader.run(*read_result)
    reader.follow("11")
    assert "candidate is better than current" in (reader.folder / "launch.html").read_text()

    reader.config.write_text(config.partition("[experiments")[0] + reader.blocks("12", "toml")[0])
    reader.follow("12")
    reload(server)
    assert '"status":"running"' in reader.run(restart[0])
    shoppers.visit()
    assert {each["name"]: each["searches"] for each in shoppers.report()["rankers"]} == {
        "candidate": 1,
        "typos": 1,
    }
