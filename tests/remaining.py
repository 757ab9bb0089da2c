"""A plugin with which .ci/run's second run of the tests leaves out those that passed the first."""

import json
from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--save-passed", type=Path, help="write the ids of the tests that pass here")
    parser.addoption("--except-passed", type=Path, help="leave out the tests that this file names")


def pytest_terminal_summary(terminalreporter, config):
    if path := config.option.save_passed:
        passed, broken = (
            {report.nodeid for report in terminalreporter.stats.get(outcome, ())}
            for outcome in ("passed", "error")
        )
        path.write_text(json.dumps(sorted(passed - broken)))


def pytest_collection_modifyitems(config, items):
    if path := config.option.except_passed:
        passed = set(json.loads(path.read_text()))
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in passed])
        items[:] = [item for item in items if item.nodeid not in passed]
