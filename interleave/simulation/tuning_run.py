"""One simulated tuning: the live method's own functions, compiled, on judged queries."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from interleave.arrays import Row, Table
from interleave.merging.inputs import COIN_RANGE
from interleave.merging.methods import BLOCKS
from interleave.merging.page import UNIT
from interleave.policies.tuning.ascent import (
    Ascent,
    advance,
    deal,
    new_ascent,
    place_of,
    reset,
    stage_after,
)
from interleave.policies.tuning.tuner import Finding, find
from interleave.simulation.compiler import compiled
from interleave.simulation.drafts import draft_of
from interleave.simulation.problem import Floats, Order
from interleave.simulation.searchers import browse
from interleave.simulation.weighted import (
    Pool,
    Workspace,
    ndcgs,
    new_workspace,
    search,
    value_table,
)
from interleave.statistics.knobs import Knob
from interleave.statistics.slopes import BALLOTS, add_ballot, columns, patterns_for

_LAG = 0.01  # the share of the traffic by which a policy's tallies may lag, as they do live
_CHUNK = 100_000  # searches between chances to be interrupted
_fill, _credit = draft_of(BLOCKS)[:2]


class TuningConfig(NamedTuple):
    pool: Pool
    knobs: Sequence[Knob]  # the weight of each of the pool's features
    click_model: str
    settings: int  # on a page
    marks: Order  # the searches after which the best values are noted
    delay: int = 0


class TuningRun(NamedTuple):
    findings: list[Finding]  # by knob, with a path by mark
    ndcg: Floats  # of the best values so far, by mark


class _State(NamedTuple):
    starts: Row
    values: Table  # by knob and place
    offsets: Table  # by pattern and setting
    stages: Table
    coins: Row
    work: Row
    # The pages whose feedback is on its way, in a ring.
    page_stages: Row  # -1 for a page without clicks
    page_patterns: Table
    page_credit: Table


def play_tuning(
    config: TuningConfig, rng: Generator, count: Callable[[int], None] = lambda _: None
) -> TuningRun:
    """`count` hears of the searches as they are played."""
    knobs, steps = len(config.knobs), int(config.marks[-1])
    starts, ring = [knob.place(knob.start) for knob in config.knobs], min(config.delay, steps) + 1
    offsets = np.array(patterns_for(config.settings))
    state = _State(
        np.array(starts),
        value_table(config.knobs),
        offsets,
        stages=np.zeros((stage_after(steps) + 1, columns(knobs)), np.int64),
        coins=np.zeros(knobs + 1, np.int64),
        work=np.zeros(len(offsets), np.int64),
        page_stages=np.full(ring, -1),
        page_patterns=np.zeros((ring, knobs + 1), np.int64),
        page_credit=np.zeros((ring, config.settings), np.int64),
    )
    ascent = Ascent._make(map(np.array, new_ascent(starts)))
    space = new_workspace(config.pool, config.click_model, config.settings)
    play, path, done = compiled(_play, space, state, ascent, rng, 0, 0), [], 0
    for stop in config.marks.tolist():
        while done < stop:
            reached = play(space, state, ascent, rng, done, min(stop, done + _CHUNK))
            count(reached - done)
            done = reached
        path.append(ascent.best.tolist())
    findings = find(config.knobs, ascent, path)
    weights = np.array([each.path for each in findings], float).T.copy()
    return TuningRun(findings, ndcgs(space, weights))


def _play(
    space: Workspace, state: _State, ascent: Ascent, rng: Generator, done: int, stop: int
) -> int:
    ring = len(state.page_stages)
    while done < stop:
        stage = stage_after(ascent.totals[BALLOTS])
        for _ in range(min(stop - done, 1 + int(_LAG * done))):
            page, oldest = done % ring, (done + 1) % ring
            patterns, credit = state.page_patterns[page], state.page_credit[page]
            clicked = _serve(space, state, ascent, rng, patterns, credit)
            state.page_stages[page] = stage if clicked else -1
            if state.page_stages[oldest] >= 0:
                patterns, credit = state.page_patterns[oldest], state.page_credit[oldest]
                sums = state.stages[state.page_stages[oldest]]
                add_ballot(state.offsets, patterns, credit, state.work, sums)
            done += 1
        reset(ascent, state.starts)
        for sums in state.stages[: stage + 1]:
            if sums[BALLOTS]:
                advance(ascent, sums)
    return done


def _serve(
    space: Workspace, state: _State, ascent: Ascent, rng: Generator, patterns: Row, credit: Row
) -> bool:
    """Shows one page. Writes its patterns and each setting's credit, and tells if it had clicks."""
    world = space.world
    for knob in range(len(patterns)):
        state.coins[knob] = int(rng.random() * COIN_RANGE)
    deal(state.coins, len(state.offsets), patterns)
    for knob in range(len(state.starts)):
        for setting in world.rankers:
            place = place_of(ascent, knob, state.offsets[patterns[knob]][setting])
            space.weights[setting][knob] = state.values[knob][place]
    search(space, rng)
    size = _fill(world, world.judged.lists[0], world.judged.lengths[0], world.rankers)
    clicked = browse(world.searcher, world.judged.grades, world.docs, size, rng, world.clicks)
    _credit(world, world.rankers, size)
    for setting in world.rankers:
        credit[setting] = round(UNIT * world.credit[setting])
    return clicked
