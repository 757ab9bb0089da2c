from datetime import UTC, datetime, timedelta

import pytest

from interleave import Experiment
from interleave.experiment import pipeline

LISTS = {"a": [f"a{n}" for n in range(60)], "b": [f"b{n}" for n in range(60)]}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A slow test machine must not turn pages into unlogged ones."""
    monkeypatch.setattr(pipeline, "TIMEOUT", 30)


@pytest.fixture
def now():
    return [datetime(2027, 1, 4, 12, tzinfo=UTC)]


@pytest.fixture
def advance(now):
    """Moves the experiments' clock, which otherwise stands still."""

    def advance(**time):
        now[0] += timedelta(**time)

    return advance


@pytest.fixture
def make(now):
    """Makes experiments whose rankers give fixed lists; a ranker's documents bear its name."""
    made = []

    def make(lists=LISTS, name="home", **options):
        rankers = {
            ranker: ids if callable(ids) else lambda request, ids=ids: ids[: request.k]
            for ranker, ids in lists.items()
        }
        usual = {"seed": 0, "policy": "uniform", "clock": lambda: now[0]}
        made.append(Experiment(name, rankers, **usual | options))
        return made[-1]

    yield make
    for experiment in made:
        experiment.close()
