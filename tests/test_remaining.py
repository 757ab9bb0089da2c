import os
import subprocess
import sys

TESTS = """
import os, pytest

def test_anywhere(): pass

def test_with_a_server():
    if "SERVER" not in os.environ:
        pytest.skip()

@pytest.fixture
def unclean():
    yield
    assert "SERVER" in os.environ

def test_that_fails_afterwards(unclean): pass

if "SERVER" in os.environ:
    def test_collected_only_with_a_server(): pass
"""


def test_the_second_run_takes_every_test_that_did_not_pass_the_first(tmp_path):
    def run(option, **variables):
        command = [sys.executable, "-m", "pytest", "-qq", "-rp", "-p", "tests.remaining", option]
        environment = os.environ | {"PYTEST_ADDOPTS": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment | variables, capture_output=True, text=True
        )
        lines = done.stdout.splitlines()
        return {line.partition("::test_")[2] for line in lines if line.startswith("PASSED")}

    (tmp_path / "test_some.py").write_text(TESTS)
    assert run("--save-passed=passed.json") == {"anywhere", "that_fails_afterwards"}
    assert run("--except-passed=passed.json", SERVER="1") == {
        "with_a_server",
        "that_fails_afterwards",
        "collected_only_with_a_server",
    }
