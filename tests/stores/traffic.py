"""Searches and feedback that are the same for every experiment that gets them."""

import random
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import interleave


def visit(experiment, user, query="shoes", seed=0):
    rng = random.Random(f"{user}/{query}/{seed}")
    page = experiment.search(query, user=user, k=4)
    if rng.random() < 0.8:
        match experiment.rules.feedback:
            case "clicks":
                experiment.click(page.id, rng.choice(page.docs))
            case "ratings":
                experiment.rate(page.id, rng.randint(1, 5))
            case "reward":
                experiment.reward(page.id, rng.random())
    return page


def live_days(experiments, advance, days, visits=4):
    """A few regulars with a few queries, and now and then a visitor without an id."""
    rng = random.Random(days)
    for day in range(days):
        for _ in range(visits):
            advance(hours=24 / visits)
            user, query = rng.choice([None, *range(7)]), f"q{rng.randrange(5)}"
            for experiment in experiments:
                visit(experiment, user, query, day)


def analysis_of(experiment, folder):
    (folder / "log.jsonl").write_bytes(b"".join(experiment.export()))
    return interleave.analyze(folder / "log.jsonl").to_dict()


def write_config(folder, store="interleave.db"):
    config = folder / "experiments.toml"
    config.write_text(f'store = "{store}"\n[experiments.home]\nrankers = ["a", "b"]')
    return config


def bytes_of(folder):
    """Read by another process: closing the database here would drop this one's locks on it."""
    return subprocess.check_output(["cat", *folder.glob("*.db*")])


@contextmanager
def searching(experiment, threads=3):
    """Gives the pages served so far, of which there are already some."""
    pages, stop, begun = [], threading.Event(), threading.Event()

    def search(thread):
        while not stop.is_set():
            pages.append(experiment.search("q", user=f"{thread}/{len(pages)}"))
            begun.set()

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(search, thread) for thread in range(threads)]
        try:
            assert begun.wait(30)
            yield pages
        finally:
            stop.set()
    for future in futures:
        future.result()
