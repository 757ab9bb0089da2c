"""Times experiments on ratings. No public library has these policies, so the baselines are
Thompson Condorcet sampling as one would write it in numpy, and our own experiments on clicks."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.measure import Timing, cpu_seconds, print_timings
from interleave import Experiment, simulate

PAGES = 1000


def in_numpy(shares, pages):
    rng = np.random.default_rng(0)
    counts, limits = np.ones_like(shares), shares.cumsum(axis=1)[:, :-1]
    for _ in range(pages):
        drawn = rng.standard_gamma(counts)
        not_below = drawn @ drawn.cumsum(axis=1).T
        ranker = (not_below > not_below.T).sum(axis=1).argmax()
        counts[ranker, limits[ranker].searchsorted(rng.random())] += 1


def live(feedback, k, pages):
    docs = [f"doc{number}" for number in range(k + 10)]
    rankers = {f"r{n}": lambda request, n=n: docs[n : n + 10] for n in range(k)}
    experiment = Experiment("timed", rankers, feedback=feedback, seed=0)
    for number in range(pages):
        page = experiment.search("query", user=f"user{number}")
        if feedback == "ratings":
            experiment.rate(page.id, 1 + number % 5)
        else:
            experiment.click(page.id, page.docs[number % 5])
    experiment.report()
    experiment.close()


def timings() -> Iterator[Timing]:
    for k in (3, 30):
        ours, clicks = (
            cpu_seconds(partial(live, feedback, k, PAGES), 2) / PAGES
            for feedback in ("ratings", "clicks")
        )
        yield Timing("search and rate", "library", f"{k} rankers", ours, "search and click", clicks)
    for k in (5, 50):
        shares, steps = np.random.default_rng(0).dirichlet([3] * 5, k), 500_000 // k
        run = partial(simulate, ratings=shares, steps=steps, runs=2, workers=1, seed=0)
        yield Timing(
            "a simulated rating, `thompson-condorcet`",
            "library",
            f"{k} rankers",
            cpu_seconds(run, 3) / (2 * steps),
            "a numpy loop with no verdicts",
            cpu_seconds(partial(in_numpy, shares, 3 * PAGES), 3) / (3 * PAGES),
        )


if __name__ == "__main__":
    print_timings(timings())
