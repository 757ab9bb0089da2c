"""The speed of the simulator and of live dueling choices: python -m benchmarks.speed.simulation

DUELINGBANDITLIB and DUELINGBANDITS may each name a program, built at -O3 on that C++ library
(jkomiyama/duelingbanditlib, HuasenWu/DuelingBandits). `PROGRAM POLICY MATRIX STEPS RUNS` must play
the library's policy on a file of space-separated chances. Without one, the baseline is our own
kernel run as plain Python.
"""

import os
import resource
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import interleave
from benchmarks.measure import SHARED_DATA, Timing, cpu_seconds, print_timings
from interleave.policies.base import PolicySetup
from interleave.policies.registry import make_policy
from interleave.simulation import runner
from interleave.simulation.matrix_file import read_matrix
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import UNIT, Tallies

STEPS = 100_000
PEERS = {"rucb": "duelingbanditlib", "rmed1": "duelingbanditlib", "dts": "DuelingBandits"}
SAMPLE = Path(__file__).parents[2] / "data" / "rankers.csv"


def timings() -> Iterator[Timing]:
    public = [SHARED_DATA / "matrices" / f"{name}.csv" for name in ("arxiv6", "mslr32_nav")]
    for matrix in [path for path in public if path.exists()] or [SAMPLE]:
        for policy in PEERS:
            yield _duels(matrix, policy)
    yield _tiny_command()
    for policy in ("low-regret", "rucb", "dts"):
        for k in (4, 40):
            yield _live_choice(policy, k)


def _duels(matrix: Path, policy: str) -> Timing:
    """Ours includes reading the file, the verdict's test and the summary."""
    chances = read_matrix(matrix)[1]
    runs = 10 if len(chances) < 10 else 1
    simulate = partial(interleave.simulate, matrix, policy=policy, seed=0, workers=1)
    simulate(steps=1, runs=1)
    ours = cpu_seconds(lambda: simulate(steps=STEPS, runs=5 * runs), 1) / (5 * runs)
    if program := os.environ.get(PEERS[policy].upper()):
        baseline = f"{PEERS[policy]} (C++)"
        with TemporaryDirectory() as folder:
            np.savetxt(file := Path(folder, "matrix.txt"), chances, "%.8f")
            theirs = _child_seconds(program, policy, file, STEPS, runs) / runs
    else:
        baseline = "the same source, not compiled (from 2,000 duels)"
        with patch.object(runner, "compiled", lambda function, *example: function):
            theirs = cpu_seconds(lambda: simulate(steps=2000, runs=1), 1) * STEPS / 2000
    size = f"{STEPS:,} duels on {matrix.stem}"
    return Timing(f"simulate {policy}", "library", size, ours, baseline, theirs)


def _tiny_command() -> Timing:
    command = sys.executable, "-m", "interleave", "simulate", "--matrix", SAMPLE, "--steps", 1000
    ours = min(_child_seconds(*command) for _ in range(3))
    with TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        cold = _child_seconds(*command)
    return Timing("simulate", "command", "20 runs of 1,000", ours, "with an empty cache", cold)


def _live_choice(name: str, k: int) -> Timing:
    rankers = tuple(f"r{number:02}" for number in range(k))
    counts = {("searches", "", "", "", ""): 100 * k * k}
    for a, b in combinations(rankers, 2):
        sums = {"clicked": 100, "wins": 55, "losses": 45, "total": 10 * UNIT}
        counts |= {(statistic, a, b, "click", ""): value for statistic, value in sums.items()}
    policy = make_policy(name, PolicySetup(rankers, Rules()))
    policy.update(Tallies(rankers, counts))
    seeds = range(1000)
    ours = cpu_seconds(lambda: [policy.choose(seed, "") for seed in seeds], 3)
    plain = cpu_seconds(lambda: [np.random.default_rng(s).choice(k, 2, False) for s in seeds], 3)
    baseline = "a seeded random pair from numpy"
    return Timing(f"choose by {name}", "library", f"{k} rankers", ours / 1e3, baseline, plain / 1e3)


def _child_seconds(*command: object) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


if __name__ == "__main__":
    print_timings(timings())
