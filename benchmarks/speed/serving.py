"""`/interleave` beside a Flask endpoint that only echoes the same JSON. Needs wrk on PATH.

python -m benchmarks.speed.serving [POSTGRESQL_URL]
"""

import multiprocessing
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import urllib3
from flask import Flask, request

from benchmarks.measure import Timing
from interleave.experiment.opening import open_experiments
from interleave.service.app import create_app
from interleave.service.server import serve
from interleave.service.worker import OpenApp
from testbed.commands import bearer, free_port, running

WORKERS = 2


class Load(NamedTuple):
    requests: int
    per_second: float
    median_ms: float
    p99_ms: float
    catching_up_ms: float = 0.0  # that a report took right afterwards, which waits for the fold


@contextmanager
def echo_app() -> Iterator[Flask]:
    app = Flask(__name__)
    app.post("/v1/experiments/<name>/interleave")(lambda name: request.get_json())
    yield app


@contextmanager
def open_app(config: Path) -> Iterator[Flask]:
    """The service of a config, without a token."""
    with open_experiments(config) as experiments:
        yield create_app(experiments)


@contextmanager
def served(opener: OpenApp, workers: int = WORKERS) -> Iterator[tuple[str, int]]:
    """Yields the URL and the main process's id, once the server answers."""
    port = free_port()
    process = multiprocessing.get_context("spawn").Process(
        target=serve, args=(opener,), kwargs={"port": port, "workers": workers}
    )
    process.start()
    url = f"http://127.0.0.1:{port}"
    try:
        for _ in range(3000):
            try:
                urllib3.request("GET", f"{url}/healthz", retries=False, timeout=30)
                break
            except urllib3.exceptions.HTTPError:
                time.sleep(0.01)
        yield url, process.pid
    finally:
        process.terminate()
        process.join()


def service(config: Path):
    return running("serve", config, "--workers", WORKERS, stderr=subprocess.DEVNULL)


def load(url: str, name: str, connections: int, seconds: int) -> Load:
    script = Path(__file__).with_name("new_searchers.lua")
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(script)]
    command += [f"{url}/v1/experiments/{name}/interleave", "--", secrets.token_hex(4)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    requests, micros, median, p99, errors = map(int, output.splitlines()[-1].split())
    if errors:
        raise RuntimeError(f"{errors} requests failed:\n{output}")
    return Load(requests, requests / micros * 1e6, median / 1000, p99 / 1000)


def write_config(folder: Path, store: str, name: str, policy: str = "auto") -> Path:
    config = folder / "experiments.toml"
    experiment = f'[experiments.{name}]\nrankers = ["bm25", "ltr"]\npolicy = "{policy}"\n'
    config.write_text(f'store = "{store}"\n{experiment}')
    return config


def compare(store: str, connections: int, rounds: int, seconds: int) -> tuple[Load, Load]:
    """The median round of the service and of the echo, which take turns."""
    name = f"load_{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory() as folder:
        config = write_config(Path(folder), store, name)
        with service(config) as (ours, _), served(echo_app) as (echo, _):
            loads = []
            for _ in range(1 + rounds):
                measured, began = load(ours, name, connections, seconds), time.perf_counter()
                report = urllib3.request(
                    "GET", f"{ours}/v1/experiments/{name}/report", headers=bearer(config)
                ).json()
                measured = measured._replace(catching_up_ms=(time.perf_counter() - began) * 1000)
                loads.append((measured, load(echo, name, connections, seconds)))
    # A page served without being logged would flatter the figure.
    if report["searches"] < sum(pair[0].requests for pair in loads):
        raise RuntimeError("some pages were not logged")
    return tuple(
        Load(*map(statistics.median, zip(*side, strict=True)))
        for side in zip(*loads[1:], strict=True)
    )


def timings() -> Iterator[Timing]:
    for connections in (1, 64) if shutil.which("wrk") else ():
        ours, echo = compare("load.db", connections, rounds=2, seconds=2)
        size = f"{connections} connection" + "s" * (connections > 1)
        yield Timing(
            "/interleave, on disk",
            "HTTP",
            size,
            1 / ours.per_second,
            "Flask echo",
            1 / echo.per_second,
        )


def main() -> None:
    print("| store | connections | requests/s | median | p99 | next report | echo's | ratio |")
    print("|---|---|---|---|---|---|---|---|")
    for label, store in zip(("SQLite", "PostgreSQL"), ("load.db", *sys.argv[1:]), strict=False):
        for connections in (64, 1):
            ours, echo = compare(store, connections, rounds=3, seconds=4)
            print(
                f"| {label} | {connections} | {ours.per_second:,.0f} | {ours.median_ms:.1f} ms "
                f"| {ours.p99_ms:.1f} ms | {ours.catching_up_ms:.0f} ms | {echo.per_second:,.0f} "
                f"| {ours.per_second / echo.per_second:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
