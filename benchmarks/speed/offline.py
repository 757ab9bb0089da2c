"""Times `analyze`, `replay` and `compare`.

python -m benchmarks.speed.offline                 the usual timings, in CPU time
python -m benchmarks.speed.offline 3000000         `analyze` on so many searches, by the clock:
                                                   against pandas, and by kind of feedback
python -m benchmarks.speed.offline 50000000 alone  clicks alone; pandas would need some 80 GB

PYCLICK may name a checkout of github.com/markovi/PyClick, as the peer for click models.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.measure import SHARED_DATA, Timing, cpu_seconds, print_timings
from benchmarks.speed.offline_logs import write_log
from interleave.offline.replay.replay import replay_traffic
from interleave.offline.replay.traffic import Traffic
from interleave.offline.screening.click_models import Pages, PositionBased
from interleave.statistics.rules import Rules
from testbed.yandex import Page, read_sample

FORMS = {"Parquet": "log.parquet", "JSON Lines": "log.jsonl"}
OTHER_FEEDBACK = [(feedback, rankers) for feedback in ("ratings", "rewards") for rankers in (2, 8)]


class Finished(NamedTuple):
    result: Any
    wall: float
    user: float
    system: float
    megabytes: float

    @property
    def cpu(self) -> float:
        return self.user + self.system

    def over(self, other: "Finished") -> str:
        return f"{self.wall / other.wall:.2f} by the clock, {self.cpu / other.cpu:.2f} in CPU time"

    def __str__(self) -> str:
        times = f"{self.wall:.1f} s ({self.user:.1f} user, {self.system:.1f} system)"
        return f"{times}, {self.megabytes:,.0f} MB"


def timings() -> Iterator[Timing]:
    for size in 60, 1_000_000:
        work = f"{size:,} searches"
        for form, ours, theirs in side_by_side(size):
            yield Timing(
                f"analyze {form}", "command", work, ours.cpu, "a pandas script", theirs.cpu
            )
    for name, done in other_feedback(size):
        yield Timing(
            f"analyze {name}", "command", work, done.cpu, "as many searches with clicks", ours.cpu
        )
    yield from _replays()
    yield from _click_models()


def side_by_side(size: int, alone: bool = False) -> Iterator[tuple[str, Finished, Any]]:
    for form, name in FORMS.items():
        with TemporaryDirectory() as folder:
            log = write_log(size, Path(folder) / name)
            ours = _quickest("interleave", "analyze", log, "--json")
            theirs = None if alone else _quickest("benchmarks.speed.offline_pandas", log)
        for key in ("searches", "voters", "wins", "losses") if theirs else ():
            assert ours.result["pairs"][0][key] == theirs.result[key]
        yield form, ours, theirs


def other_feedback(size: int) -> Iterator[tuple[str, Finished]]:
    """As JSON Lines, the last of the `FORMS`."""
    for feedback, rankers in OTHER_FEEDBACK:
        with TemporaryDirectory() as folder:
            log = write_log(size, Path(folder) / "log.jsonl", feedback, rankers)
            done = _quickest("interleave", "analyze", log, "--json")
        assert len(done.result["pairs"]) == rankers * (rankers - 1) // 2
        assert all(pair["voters"] for pair in done.result["pairs"])
        yield f"{feedback} of {rankers} rankers", done


def by_the_clock(size: int, alone: bool) -> Iterator[str]:
    for form, ours, theirs in side_by_side(size, alone):
        yield f"{form}: analyze {ours}"
        if theirs:
            yield f"{form}: pandas {theirs}; over analyze, {theirs.over(ours)}"
    for name, done in () if alone else other_feedback(size):
        yield f"{name}: analyze {done}; over clicks, {done.over(ours)}"


def _quickest(*command: object) -> Finished:
    """Of three runs, once the new log is on disk: a virtual machine is slow to lend new memory."""
    os.sync()
    return min((_run(*command) for _ in range(3)), key=lambda done: done.wall)


def _run(*command: object) -> Finished:
    began = time.monotonic()
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, command)], stdout=subprocess.PIPE
    ) as run:
        output = run.stdout.read()
        usage = os.wait4(run.pid, 0)[2]
    wall = time.monotonic() - began
    return Finished(json.loads(output), wall, usage.ru_utime, usage.ru_stime, usage.ru_maxrss / 1e3)


def generated_traffic(feedback: str, size: int, rankers: int = 5) -> Traffic:
    """Equal rankers, so that no early verdict lets a policy rest."""
    rng = np.random.default_rng(0)
    arms = list(combinations(range(rankers), 2 if feedback == "clicks" else 1))
    outcomes = {"clicks": [-1, np.nan, 1], "ratings": [0, 1, 2, 3, 4], "reward": [0, 0, 0, 1]}
    return Traffic(
        *(Rules(feedback=feedback), tuple(map(str, range(rankers))), arms, [""]),
        arm=rng.integers(len(arms), size=size),
        value=rng.choice(np.array(outcomes[feedback], float), size),
        chance=np.full(size, 1 / len(arms)),
        voter=np.arange(size),
        context=np.zeros(size, int),
    )


def _replays() -> Iterator[Timing]:
    size, sample = 1_000_000, 20_000
    for feedback, policy in ("clicks", "auto"), ("ratings", "thompson-condorcet"), ("reward", "ts"):
        whole, part = (
            partial(replay_traffic, generated_traffic(feedback, n), [policy], {}, 0)
            for n in (size, sample)
        )
        part()  # compiles
        with patch("interleave.offline.replay.replayer.compiled", lambda loop, *_: loop):
            plain = cpu_seconds(part, 1) * size / sample
        yield Timing(
            *(f"replay {policy}", "library", f"{size:,} loaded searches", cpu_seconds(whole, 2)),
            *(f"the loop in plain Python, scaled from {sample:,}", plain),
        )


def _click_models() -> Iterator[Timing]:
    if "PYCLICK" not in os.environ or not (SHARED_DATA / "yandex_wscd").exists():
        return
    sys.path.insert(0, os.environ["PYCLICK"])
    from pyclick.click_models.PBM import PBM
    from pyclick.search_session.SearchResult import SearchResult
    from pyclick.search_session.SearchSession import SearchSession

    pages = read_sample(SHARED_DATA / "yandex_wscd", 150)
    sessions = [SearchSession(query) for query, _, _ in pages]
    for session, (_, docs, clicks) in zip(sessions, pages, strict=True):
        session.web_results = [SearchResult(doc, int(doc in clicks)) for doc in docs]
    yield Timing(
        *("fit a position-based model", "library", f"{len(pages):,} pages"),
        cpu_seconds(lambda: PositionBased.fit(_numbered(pages))),
        *("PyClick", cpu_seconds(lambda: PBM().train(sessions), 1)),
    )


def _numbered(pages: list[Page]) -> Pages:
    numbers: dict[tuple[str, str], int] = {}
    items = [[numbers.setdefault((q, doc), len(numbers)) for doc in docs] for q, docs, _ in pages]
    clicks = [[doc in clicked for doc in docs] for _, docs, clicked in pages]
    return Pages(np.array(items), np.array(clicks), len(numbers))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print_timings(timings())
    else:
        for line in by_the_clock(int(sys.argv[1]), "alone" in sys.argv):
            print(line, flush=True)
