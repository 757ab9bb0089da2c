"""The examples in the docs, and in the released docs, run as they are printed."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from typing import get_args

import pytest
import typer

import interleave
from interleave.cli.main import COMMANDS
from interleave.evidence.registry import LogEvent
from interleave.experiment.config import Config
from interleave.experiment.requests import SearchBody
from interleave.experiment.settings import Settings
from interleave.service.calls import CALLS
from tests.support import ROOT, call_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SELF_CONTAINED = re.compile(r"interleave (analyze|replay|compare|plan|simulate)\b")


RELEASED = json.loads((ROOT / "tests/released/format_1/examples.json").read_text())


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if SELF_CONTAINED.match(line)]


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    return tmp_path


def programs():
    """Each page's Python, and that of the released page where it has changed since."""
    found = {page.name: "\n".join(blocks(page, "python")) for page in PAGES}
    changed = {name: code for name, code in RELEASED["python"].items() if code != found.get(name)}
    found |= {f"released {name}": code for name, code in changed.items()}
    return [pytest.param(code, id=name) for name, code in found.items() if code]


@pytest.mark.parametrize("code", programs())
def test_python_examples_run(code, checkout):
    (checkout / "example.py").write_text(code)
    command = [sys.executable, "example.py"]
    result = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr


@pytest.mark.parametrize(
    "line", sorted({*RELEASED["commands"], *(line for page in PAGES for line in commands(page))})
)
def test_commands_run(line, checkout):
    result = call_command(*shlex.split(line, comments=True)[1:], cwd=checkout)
    assert (result.returncode, bool(result.stdout)) == (0, True), result.stderr


def anchors(page):
    """Those that GitHub gives the page's headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose.lower(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere_and_configs_are_toml(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(link, page)] == []
    for block in blocks(page, "toml"):
        assert tomllib.loads(block)


def test_the_reference_names_all_that_a_user_can_write_or_read():
    app = typer.Typer(add_completion=False)
    for name in COMMANDS:
        app.command(name)(import_module(f"interleave.cli.{name}").command)
    commands = typer.main.get_command(app).commands.values()
    options = {name for each in commands for option in each.params for name in option.opts}
    structs = Config, Settings, SearchBody, *get_args(LogEvent)
    names = {*COMMANDS, *CALLS, *interleave.__all__, *(o for o in options if o.startswith("--"))}
    names.update(*(struct.__struct_fields__ for struct in structs))
    code = " ".join(re.findall(r"`([^`]+)`", (ROOT / "docs" / "reference.md").read_text()))
    written = set(re.findall(r"[\w-]+", code))
    assert names - written == set()
    assert {word for word in written if word.startswith("--")} - options == {"--help"}
