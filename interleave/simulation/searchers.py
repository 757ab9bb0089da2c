"""Simulated searchers: how they click on a page of graded results."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row
from interleave.errors import unknown

PAGE_SIZE = 10

# The cascade users of the online learning-to-rank literature: by the number of grades, the chance
# of a click on each grade and the chance of leaving after that click.
_CASCADES = {
    "navigational": {
        2: ((0.05, 0.95), (0.2, 0.9)),
        3: ((0.05, 0.5, 0.95), (0.2, 0.5, 0.9)),
        5: ((0.05, 0.3, 0.5, 0.7, 0.95), (0.2, 0.3, 0.5, 0.7, 0.9)),
    },
    "informational": {
        2: ((0.4, 0.9), (0.1, 0.5)),
        3: ((0.4, 0.7, 0.9), (0.1, 0.3, 0.5)),
        5: ((0.4, 0.6, 0.7, 0.8, 0.9), (0.1, 0.2, 0.3, 0.4, 0.5)),
    },
    "perfect": {
        2: ((0.0, 1.0), (0.0,) * 2),
        3: ((0.0, 0.5, 1.0), (0.0,) * 3),
        5: ((0.0, 0.2, 0.4, 0.8, 1.0), (0.0,) * 5),
    },
    "random": {grades: ((0.5,) * grades, (0.0,) * grades) for grades in (2, 3, 5)},
}
_EXAMINATION = (0.68, 0.61, 0.48, 0.34, 0.28, 0.20, 0.11, 0.10, 0.08, 0.06)  # as in ULTRA

CLICK_MODELS = (*_CASCADES, "position-based")


class Searcher(NamedTuple):
    looks: Row  # per position
    clicks: Row  # per grade, once looked at
    leaves: Row  # per grade, after a click


def make_searcher(name: str, top_grade: int) -> Searcher:
    grades = 2 if top_grade < 2 else 3 if top_grade == 2 else 5
    if name == "position-based":
        gains = 2.0 ** np.arange(grades) - 1
        return Searcher(np.array(_EXAMINATION), 0.1 + 0.9 * gains / gains[-1], np.zeros(grades))
    if name not in _CASCADES:
        raise unknown("click model", name, CLICK_MODELS)
    clicks, leaves = _CASCADES[name][grades]
    return Searcher(np.ones(PAGE_SIZE), np.array(clicks), np.array(leaves))


def browse(
    searcher: Searcher, grades: Row, docs: Row, filled: int, rng: Generator, clicks: Row
) -> bool:
    """Reads a page from the top. Sets a flag per slot in `clicks`, and tells if any is set."""
    reading, clicked = True, False
    for slot in range(filled):
        clicks[slot] = False
        if reading:
            grade = grades[docs[slot]]
            chance = searcher.looks[slot] * searcher.clicks[grade]
            draw = rng.random()
            if draw < chance:
                clicks[slot] = clicked = True
                # Below `chance` the draw is uniform again, so it can decide this too.
                reading = draw >= chance * searcher.leaves[grade]
    return clicked
