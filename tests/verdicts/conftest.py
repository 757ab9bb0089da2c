import pytest

from interleave.experiment import pipeline
from testbed.sites import LiveSite


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A slow test machine must not turn pages into unlogged ones."""
    monkeypatch.setattr(pipeline, "TIMEOUT", 30)


@pytest.fixture
def open_site():
    sites = []

    def opened(*rankers, **settings):
        sites.append(LiveSite(*rankers, **settings))
        return sites[-1]

    yield opened
    for site in sites:
        site.experiment.close()


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"
