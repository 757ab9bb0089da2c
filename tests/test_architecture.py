"""What may import what, beyond the layers that import-linter holds."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest

from tests.support import ROOT

PACKAGES = "interleave", "webdemo", "testbed", "benchmarks"
LOGS = ROOT / "data" / "logs"


def test_no_files_import_each_other_in_a_circle():
    """Imports within a function, or under TYPE_CHECKING, count too."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert list(TopologicalSorter(imports).static_order())  # its error names the circle


def run_without(module, program, *arguments):
    blocked = f"import sys; sys.modules[{module!r}] = None\n{program}"
    done = subprocess.run(
        [sys.executable, "-c", blocked, *arguments], capture_output=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["analyze", LOGS / "flat.csv"],
        ["replay", LOGS / "rewards.csv.gz", "--target", "ltr"],
        [
            "compare",
            LOGS / "plain.csv.gz",
            "--run",
            LOGS / "ltr.run",
            "--topics",
            LOGS / "topics.csv",
        ],
        ["plan", "--preference", "0.55"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_help_and_offline_commands_need_no_fcntl(arguments):
    run_without("fcntl", "from interleave.cli.main import main; main()", *arguments)


def test_an_experiment_on_a_csv_catalogue_needs_no_duckdb(tmp_path):
    (tmp_path / "shop.csv").write_text("id,title\np1,red hat\n")
    (tmp_path / "shop.toml").write_text(
        """engines.shop = { kind = "embedded", path = "shop.csv" }
        [experiments.shop]
        engine = "shop"
        rankers = { a.fields = ["title"], b = { fields = ["title"], fuzziness = 1 } }"""
    )
    program = """from interleave.experiment.opening import open_experiments
with open_experiments(sys.argv[1]) as experiments:
    shop = experiments["shop"]
    shop.search("hat")
    assert shop.report().searches == 1"""
    run_without("duckdb", program, tmp_path / "shop.toml")
