"""Merging and scoring one page through the public functions.

The peer is mpkato/interleaving: name its checkout in INTERLEAVING_PATH. Without it, the baseline
is a textbook Team-Draft with no checks.
"""

import os
import random
import sys
from collections.abc import Callable, Iterator
from importlib import import_module

import interleave
from benchmarks.measure import Timing, cpu_seconds, print_timings

Lists = tuple[list[str], list[str]]


def _overlapping(length: int, rng: random.Random) -> Lists:
    pool = [f"doc-{number}" for number in range(length * 3 // 2)]
    return rng.sample(pool, length), rng.sample(pool, length)


def _textbook(a: list[str], b: list[str]) -> None:
    rng = random.Random(1)
    teams: dict[str, int] = {}
    lists = iter(a), iter(b)
    while len(teams) < len(a):
        for team in rng.sample((0, 1), 2):
            if doc := next((doc for doc in lists[team] if doc not in teams), None):
                teams[doc] = team
    docs = list(teams)
    sum(teams[doc] for doc in (docs[0], docs[3]))


def _baseline() -> tuple[str, Callable[[list[str], list[str]], None]]:
    if not (path := os.environ.get("INTERLEAVING_PATH")):
        return "a textbook Team-Draft, no checks", _textbook
    sys.path.append(path)
    peer = import_module("interleaving").TeamDraft

    def merge_and_score(a: list[str], b: list[str]) -> None:
        peer.evaluate(peer([a, b]).interleave(), [0, 3])

    return "mpkato/interleaving", merge_and_score


def _ours(name: str) -> Callable[[list[str], list[str]], None]:
    method = getattr(interleave, name)

    def merge_and_score(a: list[str], b: list[str]) -> None:
        page = method({"a": a, "b": b}, k=len(a), seed=0x9E3779B97F4A7C15)
        page.outcome([page.docs[0], page.docs[3]])

    return merge_and_score


def _each(work: Callable[[list[str], list[str]], None], pairs: list[Lists]) -> float:
    return cpu_seconds(lambda: [work(a, b) for a, b in pairs], 1) / len(pairs)


def timings() -> Iterator[Timing]:
    baseline, theirs = _baseline()
    for length, pages in ((10, 300), (100, 20), (1000, 1)):
        rng = random.Random(length)
        pairs = [_overlapping(length, rng) for _ in range(pages)]
        names = ("competitive_pairs", "team_draft")
        # Taking turns lets a slow spell of the machine hit all three alike.
        rounds = [
            [_each(work, pairs) for work in (theirs, *map(_ours, names))]
            for _ in range(2 if length > 100 else 40)
        ]
        slow, *fast = map(min, zip(*rounds, strict=True))
        for name, seconds in zip(names, fast, strict=True):
            size = f"two lists of {length:,}"
            yield Timing(f"{name}, merge and score", "library", size, seconds, baseline, slow)


if __name__ == "__main__":
    print_timings(timings())
