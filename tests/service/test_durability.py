"""Real servers that are killed, run out of room or lose their database."""

import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from testbed.commands import bearer, free_port, running
from tests.service.traffic import Traffic, health, metric
from tests.support import eventually, unavailable

KILLS = int(os.environ.get("INTERLEAVE_TEST_KILLS", 3))


def test_kill_9_under_load_loses_nothing_acknowledged(config_for, shared_store):
    config, traffic = config_for(shared_store), Traffic()
    for kill in range(KILLS):
        with running("serve", config, "--workers", 2) as (url, server):
            traffic.retry_clicks(url)
            with traffic.flowing(url):
                traffic.await_clicks(30 + 7 * kill)
                os.killpg(server.pid, signal.SIGKILL)
    with running("serve", config) as (url, _):
        traffic.retry_clicks(url)
    traffic.assert_each_kept_once(config)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit a server")
def test_a_full_disk_loses_nothing_acknowledged(config_for):
    config, traffic = config_for("store.db"), Traffic()

    def limit_files(server, size):
        children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        for child in children:
            resource.prlimit(int(child), resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with running("serve", config, stderr=subprocess.DEVNULL) as (url, server):
        earlier = traffic.post(url, "interleave", traffic.next_search()).json()["id"]
        with traffic.flowing(url):
            traffic.await_clicks(20)
            limit_files(server, 4096)
            eventually(lambda: traffic.visit(url) is None)
            assert traffic.click(url, earlier) == 503
            eventually(lambda: health(url) == "down")
            assert metric(url, bearer(config), "pages_total", outcome="unlogged")
            limit_files(server, resource.RLIM_INFINITY)
            traffic.await_clicks(20)
        traffic.retry_clicks(url)
    traffic.assert_each_kept_once(config)


@pytest.fixture
def own_postgres():
    """A server that the test may stop: its URL, and functions that run pg_ctl and start it."""
    programs = os.environ.get("INTERLEAVE_TEST_POSTGRES_BIN")
    if not programs:
        unavailable("needs PostgreSQL: set INTERLEAVE_TEST_POSTGRES_BIN, as .ci/servers does")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments, check=True):
            command = [f"{programs}/pg_ctl", "-D", "data", "-l", "log", "-w", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=check, stdout=subprocess.DEVNULL)

        def start():
            pg_ctl("-o", f"-p {port} -c listen_addresses=127.0.0.1 -k {folder}", "start")

        pg_ctl("-o", "-U postgres -A trust -E UTF8 --no-sync", "init")
        start()
        try:
            yield f"postgresql://postgres:hunter2@127.0.0.1:{port}/postgres", pg_ctl, start
        finally:
            pg_ctl("-m", "immediate", "stop", check=False)


def test_a_postgres_crash_loses_nothing_acknowledged(config_for, own_postgres, tmp_path):
    store, pg_ctl, start = own_postgres
    config, traffic, log = config_for(store), Traffic(), tmp_path / "log"
    with (
        log.open("w") as stderr,
        running("serve", config, "--workers", 2, stderr=stderr) as (url, _),
    ):
        earlier = traffic.post(url, "interleave", traffic.next_search()).json()["id"]
        with traffic.flowing(url):
            traffic.await_clicks(30)
            pg_ctl("-m", "immediate", "stop")
            assert traffic.visit(url) is None
            assert traffic.click(url, earlier) == 503
            eventually(lambda: health(url) == "down")
            start()
            traffic.await_clicks(30)
        traffic.retry_clicks(url)
    traffic.assert_each_kept_once(config)
    assert {status for call, status in traffic.statuses if call == "interleave"} == {200}
    assert "the store failed" in log.read_text()
    assert "hunter2" not in log.read_text()
