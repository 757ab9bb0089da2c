import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed.commands import bearer, command_line, free_port, run_command, running
from tests.service.traffic import Traffic, metric
from tests.support import eventually, unavailable


def test_a_search_on_one_server_and_its_click_on_another_count_once(config_for, postgres_url):
    config, traffic = config_for(postgres_url), Traffic()
    with running("serve", config) as (one, _), running("serve", config) as (two, _):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda urls: traffic.visit(*urls), [(one, two), (two, one)] * 20))
        for search in list(traffic.clicks):
            traffic.click(one, search)
    traffic.assert_each_kept_once(config)


def test_metrics_add_up_over_workers_and_a_shutdown_is_clean(config_for, tmp_path):
    config, traffic = config_for("store.db"), Traffic()
    with running("serve", config, "--workers", 2, stderr=subprocess.PIPE) as (url, server):
        for _ in range(40):
            # A connection of its own, which either worker may take.
            Traffic().post(url, "select", {"query": "q"})
        eventually(lambda: metric(url, bearer(config), "requests_total") == 40)
        with traffic.flowing(url):
            traffic.await_clicks(20)
            server.terminate()
        errors = server.communicate(timeout=30)[1].decode()
    assert (server.returncode, "Traceback" in errors) == (0, False)
    assert {status for _, status in traffic.statuses} == {200}
    traffic.assert_each_kept_once(config)


def test_workers_end_with_a_killed_main_process(config_for):
    def port_is_free(url):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0

    with running("serve", config_for("store.db")) as (url, server):
        busy = run_command("serve", config_for("store.db"), "--port", url.rpartition(":")[2])
        assert (busy.returncode, "--port" in busy.stderr) == (2, True)
        server.kill()
        eventually(lambda: port_is_free(url))


def test_the_port_is_open_once_the_address_is_printed(config_for):
    port = free_port()
    command = command_line("serve", config_for("store.db"), "--port", port)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        said = server.stderr.readline()
        with socket.socket() as probe:
            error = probe.connect_ex(("127.0.0.1", port))
        server.kill()
    assert (said, error) == (f"Serving home at http://127.0.0.1:{port}/\n", 0)


def test_schemathesis_finds_no_server_error(tmp_path):
    program = shutil.which("schemathesis", path=Path(sys.executable).parent)
    if not program:
        unavailable("needs schemathesis, from the dev extra")
    (tmp_path / "films.csv").write_text("id,title,year\n1,Alien,1979\n2,Aliens,1986\n3,Up,2009\n")
    (tmp_path / "experiments.toml").write_text("""
        [engines.films]
        kind = "embedded"
        path = "films.csv"
        [experiments.home]
        engine = "films"
        rankers.a = { fields = ["title"] }
        rankers.b = { fields = ["title"], fuzziness = 1 }
        filter = [{ range = { year = { gte = "{{params.from}}" } } }]
    """)
    examples = os.environ.get("INTERLEAVE_TEST_EXAMPLES", "15")
    with running("serve", tmp_path / "experiments.toml") as (url, _):
        command = [program, "run", f"{url}/openapi.json", "--seed", "1", "--max-examples", examples]
        command += ["--checks", "not_a_server_error,response_schema_conformance"]
        [header] = bearer(tmp_path / "experiments.toml").items()
        command += ["--header", ": ".join(header)]
        command += ["--phases", "coverage,fuzzing"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:]
