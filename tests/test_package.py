import os
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import urllib3

import interleave
from testbed.commands import running
from tests.support import ROOT, unavailable


def test_every_public_name_loads():
    assert all(callable(getattr(interleave, name)) for name in interleave.__all__)


def test_an_experiment_loads_no_heavy_library():
    script = """
import sys, interleave
experiment = interleave.Experiment("home", ["a", "b"])
experiment.interleave("q", {"a": ["x"], "b": ["y"]})
experiment.report()
print(sorted({"duckdb", "flask", "matplotlib", "numba", "scipy"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    if not find_spec("hatchling"):
        unavailable("needs hatchling, from the dev extra")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    installed = tmp_path / "installed"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    tops = {path.name for path in installed.iterdir() if path.suffix != ".dist-info"}
    assert tops == {"interleave", "webdemo"}

    environment = os.environ | {"PYTHONPATH": str(installed)}
    with running("demo", cwd=tmp_path, env=environment) as (url, _):
        found = urllib3.request(
            "POST", f"{url}/v1/experiments/films/search", json={"query": "alien"}
        )
        pages = [
            urllib3.request("GET", url + path) for path in ("/", "/dashboard/", "/interleave.js")
        ]
    assert len(found.json()["results"]) == 10
    assert [page.status for page in pages] == [200, 200, 200]
