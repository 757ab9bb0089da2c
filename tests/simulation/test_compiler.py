"""The cache of machine code on disk."""

import os
import runpy
import subprocess
import sys
import time
from unittest.mock import patch

import numba
import pytest

from interleave.simulation import compiler

OUTER = """
import os, inner
from interleave.simulation.compiler import compiled

def make(scaled):
    def middle(x):
        return scaled(x) + inner.ONE

    middle.differs_between_processes = os.getpid()
    return lambda x: middle(x)

fast = compiled(make(inner.scaled), 1)
print(result := (fast(10), sum(fast.stats.cache_hits.values())))
"""
INNER = "from factor import FACTOR\nONE = 1\ndef scaled(x):\n    return x {} FACTOR\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "outer.py").write_text(OUTER)
    (tmp_path / "inner.py").write_text(INNER.format("*"))
    (tmp_path / "factor.py").write_text("FACTOR = 2")
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    return tmp_path


def run(folder):
    """The result, and whether it came from the cache. Nothing is kept in memory between runs."""
    try:
        with patch.object(compiler, "_compiled", {}):
            return runpy.run_path(str(folder / "outer.py"), run_name="__main__")["result"]
    finally:
        del sys.modules["inner"], sys.modules["factor"]


def test_the_cache_is_used_until_anything_that_was_compiled_changes(folder):
    other_process = subprocess.check_output([sys.executable, "-B", "outer.py"], cwd=folder)
    assert (other_process, run(folder)) == (b"(21, 0)\n", (21, 1))
    (folder / "inner.py").write_text(INNER.format("-"))
    assert run(folder) == (9, 0)
    (folder / "factor.py").write_text("FACTOR = 3")
    assert run(folder) == (8, 0)


def test_only_code_in_recent_use_is_kept(folder):
    run(folder)
    cache = folder / "__pycache__"
    own = set(cache.iterdir())
    ages = {f"outer.compiled_{number:024}-1.py311": number for number in range(250)}
    for stem, seconds in (ages | {"other.function-1.py311": 10**8}).items():
        for file in (cache / f"{stem}.nbi", cache / f"{stem}.1.nbc"):
            file.touch()
            os.utime(file, (time.time() - 60 - seconds,) * 2)
    others = set(cache.glob("other.*"))
    assert run(folder) == (21, 1)
    assert len(list(cache.glob("outer.*"))) == 2 * 200
    assert not list(cache.glob(f"*_{199:024}-*"))
    for file in cache.iterdir():
        os.utime(file, (0, 0))
    assert run(folder) == (21, 1)
    assert set(cache.iterdir()) == own | others


def test_code_runs_where_no_cache_can_be_written(folder, monkeypatch):
    # A file in the folder's place stops root too, which permissions would not.
    (blocked := folder / "__pycache__").touch()
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(blocked))
    assert [run(folder), run(folder)] == [(21, 0), (21, 0)]
