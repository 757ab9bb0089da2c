"""Duels decided by a preference matrix."""

from functools import partial
from os import PathLike
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from interleave.arrays import Row, Table
from interleave.errors import InputError
from interleave.simulation.duels import duel_environments
from interleave.simulation.matrix_file import read_matrix
from interleave.simulation.problem import Floats, Order, Problem, Users
from interleave.simulation.regret import preference_regrets
from interleave.statistics.rules import Rules
from interleave.statistics.winners import check_matrix, in_row_order
from interleave.tables import FilePath


class World(NamedTuple):
    chances: Table


def matrix_problem(matrix: FilePath | ArrayLike, rules: Rules) -> Problem:
    """`matrix` is a CSV file, rows of numbers, or a data frame."""
    if isinstance(matrix, str | PathLike):
        names, chances = read_matrix(matrix)
    else:
        matrix = in_row_order(matrix)
        chances = check_matrix(matrix)
        names = tuple(map(str, getattr(matrix, "columns", range(len(chances)))))
    if len(chances) < 2:
        raise InputError("a preference matrix needs at least two rankers")
    # Halves of a pair that were rounded apart meet in the middle; equal entries give exactly 1/2.
    chances = 0.5 + (chances - chances.T) / 2
    environments = duel_environments(Users(partial(_shuffled, chances), play))
    return Problem(names, rules, environments, chances, *preference_regrets(chances))


def _shuffled(chances: Floats, order: Order) -> World:
    return World(chances[np.ix_(order, order)])


def play(
    world: World, picks: tuple[int, int], rng: Generator, observations: Row, shown: Row
) -> int:
    a, b = picks
    shown[a] += 1
    shown[b] += 1
    if a == b:
        return 0
    observation = observations[0]
    observation["a"], observation["b"], observation["clicked"] = a, b, 1.0
    observation["margin"] = 1.0 if rng.random() < world.chances[a][b] else -1.0
    return 1
