"""The examples in the docs, and in the released docs, run as they are printed."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_configs_are_toml(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for block in blocks(page, "toml"):
        assert tomllib.loads(block)
