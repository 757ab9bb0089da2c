"""Dueling bandit gradient descent (Yue and Joachims, 2009) and multileave gradient descent with
the mean-winner update (Schuth, Oosterhuis, Whiteson and de Rijke, 2016).

Both follow Oosterhuis's OnlineLearningToRank: candidates are uniform on a sphere, Team-Draft
credits nobody for the top that all lists share, and the weights move toward the mean of the
candidates with more clicks than they have. Here every point is also projected into the ranges.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.accuracy.tuning_problems import Problem
from interleave.arrays import Row, Table
from interleave.merging.team_draft import draft_teams
from interleave.simulation.compiler import compiled
from interleave.simulation.problem import Floats, Order
from interleave.simulation.searchers import browse
from interleave.simulation.weighted import Workspace, ndcgs, new_workspace, search, value_table
from interleave.statistics.knobs import PLACES


class Descent(NamedTuple):
    rankers: int  # on a page: 2 is the dueling method
    radius: float  # of the sphere, in ranges
    rate: float  # the share of the way to the winners that a step goes


def descend(problem: Problem, descent: Descent, marks: Order) -> Floats:
    """The nDCG after each of `marks` searches."""
    space = new_workspace(problem.pool, problem.cell.user, descent.rankers)
    offsets = np.zeros((descent.rankers, len(problem.knobs)))
    centre = np.array([knob.place(knob.start) for knob in problem.knobs])
    path, rng = np.zeros((len(marks), len(centre))), np.random.default_rng(problem.seed)
    arguments = space, descent, value_table(problem.knobs), centre, offsets, marks, path, rng
    compiled(_descend, *arguments)(*arguments)
    return ndcgs(space, path)


def _descend(
    space: Workspace,
    descent: Descent,
    values: Table,
    centre: Row,
    offsets: Table,
    marks: Row,
    path: Table,
    rng: Generator,
) -> None:
    knobs, credit, searches = range(len(centre)), space.world.credit, 0
    for mark in range(len(marks)):
        while searches < marks[mark]:
            searches += 1
            for ranker in range(descent.rankers):
                if ranker:
                    _draw_offset(offsets[ranker], descent.radius * PLACES, rng)
                for knob in knobs:
                    place = _within(centre[knob] + offsets[ranker][knob])
                    space.weights[ranker][knob] = values[knob][round(place)]
            _multileave(space, search(space, rng), rng)
            winners = 0
            for points in credit:
                winners += points > credit[0]
            for knob in range(len(centre) if winners else 0):
                total = 0.0
                for ranker in range(descent.rankers):
                    total += offsets[ranker][knob] * (credit[ranker] > credit[0])
                centre[knob] = _within(centre[knob] + descent.rate * total / winners)
        for knob in knobs:
            path[mark][knob] = values[knob][round(centre[knob])]


def _within(place: float) -> float:
    return min(float(PLACES), max(0.0, place))


def _draw_offset(offset: Row, length: float, rng: Generator) -> None:
    squares = 0.0
    for knob in range(len(offset)):
        offset[knob] = rng.standard_normal()
        squares += offset[knob] ** 2
    for knob in range(len(offset)):
        offset[knob] *= length / squares**0.5


def _multileave(space: Workspace, size: int, rng: Generator) -> None:
    """Shows one page, and leaves each ranker's clicks in the world's `credit`."""
    world = space.world
    lists, lengths, docs, teams = (
        world.judged.lists[0],
        world.judged.lengths[0],
        world.docs,
        world.teams,
    )
    shared = size
    for ranker in world.rankers:
        world.credit[ranker], world.cursors[ranker], world.order[ranker] = 0.0, 0, ranker
        rank = 0
        while rank < shared and lists[ranker][rank] == lists[0][rank]:
            docs[rank] = lists[0][rank]
            rank += 1
        shared = rank
    rankers = lists[:, shared:], lengths, world.numbers, world.order, world.cursors, world.marks
    draft_teams(*rankers, True, size - shared, world.coins, docs[shared:], teams, world.weights)
    browse(world.searcher, world.judged.grades, docs, size, rng, world.clicks)
    for slot in range(shared, size):
        world.marks[docs[slot]] = 0
        world.credit[teams[slot - shared]] += world.clicks[slot]
