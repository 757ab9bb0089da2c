"""Real servers whose workers die, whose temp folder goes, and whose config is edited."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import urllib3

from interleave.experiment.config import read_config
from interleave.experiment.opening import open_experiments
from interleave.service.configured import accept
from interleave.stores import checkpoints
from interleave.stores.store import Store
from testbed.commands import bearer, running, workers_of
from testbed.engine_servers import serving
from tests.service.traffic import Traffic, metric
from tests.support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")

MORE = '[experiments.more]\nrankers = ["x", "y"]\n'


def served(url, config):
    """On a connection of its own, which either worker may take."""
    with urllib3.PoolManager(retries=False) as pool:
        reply = pool.request("GET", f"{url}/v1/experiments", headers=bearer(config))
    return {each["name"]: each["rankers"] for each in reply.json()["experiments"]}


def test_workers_that_keep_dying_come_back_on_the_accepted_config(config_for, tmp_path):
    config, temp = config_for("store.db"), tmp_path / "temp"
    temp.mkdir()
    with running("serve", config, env={**os.environ, "TMPDIR": str(temp)}) as (url, server):
        assert Traffic().visit(url)
        eventually(lambda: metric(url, bearer(config), "pages_total") == 1)
        assert list(temp.iterdir()) == []  # so it cannot matter if its disk is full
        shutil.rmtree(temp)
        config.write_text(config.read_text() + MORE)
        killed = []
        for _ in range(2):
            eventually(lambda: set(workers_of(server)) - set(killed))
            killed.extend(workers_of(server))
            os.kill(killed[-1], signal.SIGKILL)
        # Sent while no worker runs, and neither refused nor retried.
        assert Traffic().visit(url)
        assert served(url, config) == {"home": ["a", "b"]}
        eventually(lambda: metric(url, bearer(config), "pages_total") == 2)
    assert server.returncode == 0


def test_sighup_takes_up_a_good_config_and_fails_no_request(config_for, tmp_path):
    config, traffic, log = config_for("store.db"), Traffic(), tmp_path / "log"
    first = config.read_text()

    def reload(text, logged):
        config.write_text(text)
        os.killpg(server.pid, signal.SIGHUP)
        eventually(lambda: logged in log.read_text())

    with (
        log.open("w") as stderr,
        running("serve", config, "--workers", 2, stderr=stderr) as (url, server),
    ):
        eventually(lambda: len(workers_of(server)) == 2 and all(map(serves, workers_of(server))))
        workers = workers_of(server)
        with traffic.flowing(url):
            reload(first + "trafic = 1\n" + MORE, "did you mean 'traffic'")
            reload(first.replace("store.db", "other.db"), "restart the service")
            assert served(url, config) == {"home": ["a", "b"]}
            reload(first.replace('"b"', '"b", "c"') + MORE, "the config was reloaded")
            traffic.await_clicks(20)
        assert {status for _, status in traffic.statuses} == {200}
        assert (traffic.broken, traffic.unlogged, workers_of(server)) == (0, 0, workers)
        body = {"query": "q", "rankings": {"x": ["1"], "y": ["2"]}}
        urllib3.request("POST", f"{url}/v1/experiments/more/interleave", json=body)
        eventually(lambda: folded(tmp_path / "store.db", "more") == 1)
        for _ in range(10):
            assert served(url, config) == {"home": ["a", "b", "c"], "more": ["x", "y"]}
    traffic.assert_each_kept_once(config)


def serves(worker):
    """Whether it has come so far that it ignores a SIGHUP to the whole process group."""
    ignored = Path(f"/proc/{worker}/status").read_text().partition("SigIgn:")[2].split()[0]
    return int(ignored, 16) & 1


def folded(path, experiment):
    with Store(str(path), experiment).reading() as repository:
        return checkpoints.load(repository, 1).so_far.searches


def test_an_accepted_config_keeps_the_request_bodies_that_it_named(tmp_path):
    path, body = tmp_path / "experiments.toml", tmp_path / "body.json"
    body.write_text('{"query": {"match": {"title": "{{query}}"}}}')
    with serving(lambda request: request.reply({})) as engine:
        path.write_text(f"""
            engines.main = {{ kind = "elasticsearch", url = "{engine.url}", index = "shop" }}
            [experiments.home]
            engine = "main"
            rankers = {{ a.body_file = "body.json", b.query.match_all = {{}} }}
        """)
        accept(path, config := read_config(path))
        body.write_text("{half an edit")
        with open_experiments(path, config=config) as experiments:
            experiments["home"].preview("hat", ["a"])
    assert b'{"match":{"title":"hat"}}' in engine.seen[-1][2]
