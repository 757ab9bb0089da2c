"""Searches to a right verdict: the default against its rivals, on simulated users.

Run `python -m benchmarks.accuracy.headline --help`. docs/method.md describes the protocol.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.headline_returning import DELAY, with_returning_users
from benchmarks.accuracy.headline_rivals import CONTESTANTS, DEFAULT, Contestant, environment_of
from benchmarks.accuracy.headline_sets import (
    DATASETS,
    FAMILIES,
    PENALTY,
    SIZES,
    USERS,
    Cell,
    RankerSet,
    draw_sets,
)
from benchmarks.measure import SHARED_DATA
from interleave.simulation.problem import Floats
from interleave.simulation.runner import RunConfig, play_runs
from interleave.statistics.rules import Rules

CAP = 2_000_000  # searches; also what a wrong verdict, or none, is charged
RULES = Rules(min_effect=0.0)  # every set has a best ranker, and only naming it alone counts


class Score(NamedTuple):
    """One contestant on one set."""

    cell: Cell
    searches: float  # the median of its runs, as is `calls`
    calls: float
    runs: int
    wrong: int
    unfinished: int


def race(contestant: Contestant, ranker_set: RankerSet, runs: int, returning: bool) -> Score:
    cell, judged = ranker_set.cell, ranker_set.judged
    environment = environment_of(contestant, judged, cell.user)
    config = RunConfig(
        environment=with_returning_users(environment) if returning else environment,
        rules=RULES,
        parameters={},
        costs=np.zeros(cell.size),
        marks=np.array([CAP // 2 if contestant.searches_are_calls else CAP]),
        delay=DELAY if returning else 0,
        until_verdict=True,
        seed=ranker_set.play_seed,
    )
    searches, calls, wrong, unfinished = [], [], 0, 0
    for run in play_runs(config, range(runs), lambda steps: None):
        spent = run.shown.sum() if contestant.searches_are_calls else run.steps
        ended = run.verdict_step is not None and spent <= CAP
        right = ended and run.status == "winner" and run.winners == (judged.ndcg.argmax(),)
        searches.append(spent if right else CAP)
        calls.append(searches[-1] * run.shown.sum() / spent)
        wrong += ended and not right
        unfinished += not ended
    return Score(cell, float(np.median(searches)), float(np.median(calls)), runs, wrong, unfinished)


def _kept(sets: Iterator[RankerSet], reasons: Counter[str]) -> Iterator[RankerSet]:
    for ranker_set in sets:
        reasons[ranker_set.dropped or "kept"] += 1
        if not ranker_set.dropped:
            yield ranker_set


def _print_tables(scores: dict[str, list[Score]]) -> None:
    cells = [score.cell for score in scores[DEFAULT]]
    logs = {name: np.log([score.searches for score in own]) for name, own in scores.items()}
    calls = {name: np.mean(np.log([score.calls for score in own])) for name, own in scores.items()}

    print("| | searches | times the default's (95%) | engine calls | wrong | no verdict |")
    print("|---|---|---|---|---|---|")
    for name, own in scores.items():
        ratios = logs[name] - logs[DEFAULT]
        reach = 1.96 * ratios.std() / np.sqrt(max(len(ratios) - 1, 1))
        ratio, low, high = np.exp(ratios.mean() + np.array([0, -reach, reach]))
        runs = sum(score.runs for score in own)
        print(
            f"| {name} | {np.exp(logs[name].mean()):,.0f} "
            f"| {'' if name == DEFAULT else f'{ratio:.2f} ({low:.2f} to {high:.2f})'} "
            f"| {np.exp(calls[name]):,.0f} | {sum(score.wrong for score in own)} of {runs:,} "
            f"| {sum(score.unfinished for score in own)} |"
        )

    columns = {
        str(value): np.array([value in cell for cell in cells])
        for value in (*SIZES, *FAMILIES, *DATASETS, *USERS)
        if 0 < sum(value in cell for cell in cells) < len(cells)
    }
    print("\n| | " + " | ".join(columns) + " |\n|---" + "|---" * len(columns) + "|")
    _print_row(f"{DEFAULT}, searches", logs[DEFAULT], columns, "{:,.0f}".format)
    for name in list(scores)[1:]:
        _print_row(name, logs[name] - logs[DEFAULT], columns, "{:.2f}".format)


def _print_row(
    name: str, logs: Floats, columns: dict[str, np.ndarray], spell: Callable[[float], str]
) -> None:
    cells = (spell(np.exp(logs[chosen].mean())) for chosen in columns.values())
    print(f"| {name} | {' | '.join(cells)} |")


def _options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=SHARED_DATA / "letor", help="holds mq2008/ and mslr_5k/")
    add("--sets", type=int, default=6, help="per data set, family, size and user")
    add("--runs", type=int, default=3, help="per set; the two slowest rivals get one")
    add("--sizes", type=int, nargs="+", choices=SIZES, default=SIZES)
    add("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    add("--rivals", nargs="+", default=[""], help="parts of their names")
    add("--penalty", type=float, default=PENALTY, help="of the fit behind mid and near rankers")
    add("--returning", action="store_true", help="returning users and late clicks")
    add("--tuning", action="store_true", help="the even seeds, in place of the odd ones")
    add("--rival-scale", type=float, default=1.0, help="multiplies the rivals' margins")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    options = _options(arguments)
    contestants = {DEFAULT: CONTESTANTS[DEFAULT]}
    for name, each in list(CONTESTANTS.items())[1:]:
        # An A/B test gives a user one ranker, so it has no votes on pairs to revise.
        if any(map(name.__contains__, options.rivals)) and not (
            options.returning and each.searches_are_calls
        ):
            scale = each.scale * (1 if each.knows_best else options.rival_scale)
            contestants[name] = each._replace(scale=scale)
    scores: dict[str, list[Score]] = {name: [] for name in contestants}
    reasons: Counter[str] = Counter()
    for cell in map(Cell._make, product(DATASETS, options.families, options.sizes, USERS)):
        print(*cell, file=sys.stderr, flush=True)
        sets = draw_sets(options.data, cell, 0 if options.tuning else 1, options.penalty)
        for ranker_set in islice(_kept(sets, reasons), options.sets):
            for name, contestant in contestants.items():
                runs = 1 if contestant.slow and cell.size > 2 else options.runs
                scores[name].append(race(contestant, ranker_set, runs, options.returning))
    _print_tables(scores)
    print(
        f"\nOf {reasons.total():,} sets:", "; ".join(f"{n:,} {why}" for why, n in reasons.items())
    )


if __name__ == "__main__":
    main()
