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

Lists = list[list[str]]


def _overlapping(count: int, length: int, rng: random.Random) -> Lists:
    pool = [f"doc-{number}" for number in range(length * 3 // 2)]
    return [rng.sample(pool, length) for _ in range(count)]


def _textbook(lists: Lists) -> None:
    rng = random.Random(1)
    teams: dict[str, int] = {}
    rests = list(map(iter, lists))
    while len(teams) < len(lists[0]):
        for team in rng.sample(range(len(lists)), len(lists)):
            if doc := next((doc for doc in rests[team] if doc not in teams), None):
                teams[doc] = team
    docs = list(teams)
    sum(teams[doc] for doc in (docs[0], docs[3]))


def _baseline() -> tuple[str, Callable[[Lists], None]]:
    if not (path := os.environ.get("INTERLEAVING_PATH")):
        return "a textbook Team-Draft, no checks", _textbook
    sys.path.append(path)
    peer = import_module("interleaving").TeamDraft

    def merge_and_score(lists: Lists) -> None:
        peer.evaluate(peer(lists).interleave(), [0, 3])

    return "mpkato/interleaving's Team-Draft", merge_and_score


def _ours(name: str) -> Callable[[Lists], None]:
    method = getattr(interleave, name)

    def merge_and_score(lists: Lists) -> None:
        rankings = dict(zip("abcdefgh", lists))  # noqa: B905
        page = method(rankings, k=len(lists[0]), seed=0x9E3779B97F4A7C15)
        page.outcome([page.docs[0], page.docs[3]])

    return merge_and_score


def _each(work: Callable[[Lists], None], searches: list[Lists]) -> float:
    return cpu_seconds(lambda: list(map(work, searches)), 1) / len(searches)


def timings() -> Iterator[Timing]:
    baseline, theirs = _baseline()
    for count, length, pages in (
        (2, 10, 300),
        (8, 10, 300),
        (2, 100, 20),
        (8, 100, 20),
        (2, 1000, 1),
    ):
        rng = random.Random(length)
        searches = [_overlapping(count, length, rng) for _ in range(pages)]
        names = ["competitive_blocks", "team_draft", *["competitive_pairs"] * (count == 2)]
        # Taking turns lets a slow spell of the machine hit all alike.
        rounds = [
            [_each(work, searches) for work in (theirs, *map(_ours, names))]
            for _ in range(2 if length > 100 else 20)
        ]
        slow, *fast = map(min, zip(*rounds, strict=True))
        for name, seconds in zip(names, fast, strict=True):
            size = f"{count} lists of {length:,}"
            yield Timing(f"{name}, merge and score", "library", size, seconds, baseline, slow)


if __name__ == "__main__":
    print_timings(timings())
