from datetime import timedelta

import pytest

from interleave import Experiment
from interleave.experiment import pipeline
from interleave.stores import batch

LISTS = {"a": [f"a{n}" for n in range(60)], "b": [f"b{n}" for n in range(60)]}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A slow test machine must not turn pages into unlogged ones."""
    monkeypatch.setattr(pipeline, "PATIENCE", 30)


@pytest.fixture
def make():
    """Makes experiments whose rankers give fixed lists; a ranker's documents bear its name."""
    made = []

    def make(lists=LISTS, name="home", **options):
        rankers = {
            ranker: ids if callable(ids) else lambda request, ids=ids: ids[: request.k]
            for ranker, ids in lists.items()
        }
        made.append(Experiment(name, rankers, **{"seed": 0, "policy": "uniform", **options}))
        return made[-1]

    yield make
    for experiment in made:
        experiment.close()


@pytest.fixture
def advance(monkeypatch):
    """Moves the experiment's clock, which otherwise stands still."""
    clock = [batch.now()]
    monkeypatch.setattr(batch, "now", lambda: clock[0])

    def advance(**time):
        clock[0] += timedelta(**time)

    return advance
