"""Helpers that many tests share."""

import io
import os
import time
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from interleave.cli.main import main

ROOT = Path(__file__).parent.parent


def shared_data(relative):
    """The path of public data kept beside the checkout."""
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        unavailable(f"needs the public data at ../shared/data/{relative}")
    return path


def unavailable(reason):
    """A missing server, program or data set fails in CI and skips elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def call_command(*arguments, cwd="."):
    """Like `run_command`, but in this process, which saves half a second of imports."""
    stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        chdir(cwd),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
        pytest.raises(SystemExit) as stop,
    ):
        main(list(map(str, arguments)))
    said = (each.buffer.getvalue().decode() for each in (stdout, stderr))
    return CompletedProcess(arguments, stop.value.code, *said)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def on_any_time_scale(check, shortest):
    """Gives `check` a time limit in seconds, and a longer one each time that it fails.

    A busy machine may miss a short limit. Code that ignores or doubles its limit misses them all.
    """
    for factor in 1, 3, 9:
        with suppress(AssertionError):
            return check(shortest * factor)
    return check(shortest * 27)
