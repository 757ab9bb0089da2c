"""The CPU of a search that tunes a ranker, beside an ordinary one with as many rankers.

    python -m benchmarks tuned_searches

Each is a search and its click, with four lists on the page and the store on disk. The rankers
return lists that were made beforehand, so all the time is ours: that of every thread, with the fold
and the closing of every window. The sides take turns, and each has the least of three rounds.
"""

import random
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from benchmarks.measure import Timing
from benchmarks.speed.size import new_store
from benchmarks.speed.wide_pages import RANKERS, SEARCHES, searches
from interleave import Experiment

WIDTH = 4


def measure(names: list[str], **settings: object) -> float:
    asked, rng, later, ready = list(searches(WIDTH)), random.Random(0), [timedelta()], []
    rankers = dict.fromkeys(names, lambda _: ready.pop())
    settings |= {"clock": lambda: datetime.now(UTC) + later[0]}
    with new_store(None) as store, Experiment("home", rankers, store=store, **settings) as home:
        began = time.process_time()
        for query, lists, user in asked:
            ready[:] = lists.values()
            page = home.search(query, user)
            home.click(page.id, rng.choice(page.docs))
        later[0] = timedelta(days=2)
        report, seconds = home.report(), time.process_time() - began
    if ((report.tuning or report).searches, len(page.rankers)) != (SEARCHES, WIDTH):
        raise RuntimeError("some searches were not counted")
    return seconds / SEARCHES


def tuned(knobs: int) -> float:
    ranges = {f"knob-{n}": {"start": 1, "low": 0, "high": 4} for n in range(knobs)}
    return measure(RANKERS[:2], tune={"ranker": RANKERS[1], "knobs": ranges})


def timings() -> Iterator[Timing]:
    rounds = [
        (measure(RANKERS[:WIDTH], rankers_per_page=WIDTH, policy="uniform"), tuned(3), tuned(20))
        for _ in range(3)
    ]
    ordinary, *others = map(min, zip(*rounds, strict=True))
    for knobs, seconds in zip((3, 20), others, strict=True):
        size = f"{knobs} knobs"
        yield Timing("tuned search and click", "library", size, seconds, "4 rankers", ordinary)
