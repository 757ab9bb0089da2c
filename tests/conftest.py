import gc
import os
import secrets
import sys

import pytest
from hypothesis import settings
from xdist.scheduler import LoadFileScheduling

from interleave.stores.follower import Follower
from tests.support import ROOT, unavailable

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The many programs that tests start run this checkout, and share its bytecode and machine code.
os.environ["PYTHONPATH"] = str(ROOT)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin, and each core has a worker

gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    return 1 + (yield)  # one more than the cores, as many tests wait


class Scheduling(LoadFileScheduling):
    """A file to a worker, and to one of them the tests that would each compile the same code."""

    COMPILING = (
        "tests/offline/test_identity.py::test_a_reward_tables_stand_ins",
        "tests/offline/test_replay.py",
        "tests/policies/test_contract.py::test_a_simulation",
        *(f"tests/simulation/test_{name}.py" for name in ("ratings", "rewards", "simulate")),
        "tests/test_docs.py",
    )

    def _split_scope(self, nodeid):
        return "compiling" if nodeid.startswith(self.COMPILING) else super()._split_scope(nodeid)


def pytest_xdist_make_scheduler(config, log):
    return Scheduling(config, log)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through all that was imported


@pytest.fixture
def lagging(monkeypatch):
    """Folds in larger batches from the start, as a busy experiment does."""
    lag = Follower._lag
    monkeypatch.setattr(Follower, "_lag", lambda follower: max(16, lag(follower)))


@pytest.fixture
def unlagged(monkeypatch):
    """Folds after every request, for a test that counts on when the fold runs."""
    monkeypatch.setattr(Follower, "_lag", lambda _: 1)


@pytest.fixture
def postgres_url(request):
    """A database of the test's own. An indirect parameter gives its encoding."""
    server = os.environ.get("INTERLEAVE_TEST_POSTGRES")
    if not server:
        unavailable("needs PostgreSQL: set INTERLEAVE_TEST_POSTGRES, as .ci/servers does")
    import psycopg

    name = f"test_{secrets.token_hex(6)}"
    encoding = getattr(request, "param", None)
    options = f" ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}" + options * bool(encoding))
        yield f"{server.rpartition('/')[0]}/{name}"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def shared_store(request, tmp_path):
    """Each kind of store that several processes can open."""
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres_url")
