"""Searches to a right verdict: the default against its rivals, on simulated users.

Run `python -m benchmarks.accuracy.headline --help`. docs/method.md describes the protocol.
"""

import argparse
import sys
from collections.abc import Iterable
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.accuracy.headline_returning import DELAY, with_returning_users
from benchmarks.accuracy.headline_rivals import (
    CONTESTANTS,
    DEFAULT,
    USAGE,
    Contestant,
    environment_of,
)
from benchmarks.accuracy.headline_sets import (
    DATASETS,
    FAMILIES,
    SIZES,
    USERS,
    Cell,
    RankerSet,
    draw_sets,
)
from benchmarks.measure import SHARED_DATA, print_table
from interleave.simulation.runner import RunConfig, play_runs
from interleave.statistics.rules import Rules

CAP = 500_000  # searches; also what a wrong verdict, or none, is charged
RULES = Rules(min_effect=0.0)  # every set has a best ranker, and only naming it alone counts

# Of one run: the logarithms of its searches and engine calls, the share of the best ranker's
# attraction that its pages lacked, and whether it named a wrong winner, or none.
SCORE = np.dtype([(name, np.float64) for name in ("searches", "calls", "lack", "wrong", "open")])

Scores = dict[Contestant, Any]  # by set and run


def race(
    contestant: Contestant, ranker_set: RankerSet, runs: int, returning: bool, cap: int = CAP
) -> Any:
    usage, scores = np.zeros(1, USAGE), np.zeros(runs, SCORE)
    environment = environment_of(contestant, ranker_set, usage)
    config = RunConfig(
        environment=with_returning_users(environment) if returning else environment,
        rules=RULES,
        parameters={},
        costs=np.zeros(ranker_set.cell.size),
        marks=np.array([cap if contestant.draft else cap // 2]),  # an A/B step is a round
        delay=DELAY if returning else 0,
        until_verdict=True,
        seed=ranker_set.play_seed,
    )
    best = ranker_set.attraction.argmax()
    for number in range(runs):
        usage[0] = 0
        (run,) = play_runs(config, [number], lambda steps: None)
        searches, calls, attraction = usage[0].tolist()
        named = run.status == "winner" and searches <= cap
        charged = searches if named and run.winners == (best,) else cap
        lack = 1 - attraction / searches / ranker_set.attraction[best]
        wrong = named and run.winners != (best,)
        scores[number] = np.log(charged), np.log(charged * calls / searches), lack, wrong, not named
    return scores


def _print_table(header: list[str], rows: Iterable[list[object]]) -> None:
    print_table(iter([header, *rows]))


def _summary(contestant: Contestant, scores: Scores, baseline: Contestant) -> list[object]:
    own = scores[contestant]
    logs = scores[baseline]["searches"].mean(axis=1) - own["searches"].mean(axis=1)
    reach = 1.96 * logs.std() / np.sqrt(max(len(logs) - 1, 1))
    share, low, high = np.exp(logs.mean() + np.array([0, -reach, reach]))
    searches, lack = np.exp(own["searches"].mean()), own["lack"].mean()
    return [
        contestant,
        f"{searches:,.0f}",
        "" if contestant == baseline else f"{share:.2f} ({low:.2f} to {high:.2f})",
        f"{np.exp(own['calls'].mean()):,.0f}",
        f"{lack:.1%}",
        f"{searches * lack:,.0f}",
        f"{own['wrong'].sum():.0f} of {own.size:,}",
        f"{own['open'].sum():.0f}",
    ]


def _print_tables(scores: Scores, cells: list[Cell]) -> None:
    ours = {each.width: each for each in scores if each.name == DEFAULT}
    _print_table(
        [
            "",
            "searches",
            "the default needs (95%)",
            "engine calls",
            "relevance lost",
            "in pages",
            "wrong",
            "no winner",
        ],
        (_summary(each, scores, ours[each.width]) for each in scores),
    )
    chosen = {
        str(value): np.array([value in cell for cell in cells]) for value in (*SIZES, *FAMILIES)
    }
    chosen = {name: mask for name, mask in chosen.items() if mask.any()}
    _print_table(
        ["searches", *chosen],
        (
            [each, *(f"{np.exp(own['searches'][mask].mean()):,.0f}" for mask in chosen.values())]
            for each, own in scores.items()
        ),
    )
    families = {name: mask for name, mask in chosen.items() if name in FAMILIES}
    _print_table(
        ["wrong winners", *families],
        (
            [each, *(f"{own['wrong'][mask].mean():.1%}" for mask in families.values())]
            for each, own in scores.items()
        ),
    )


def _options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=SHARED_DATA / "letor", help="holds mq2008/ and mslr_5k/")
    add("--sets", type=int, default=2, help="per data set, family, size and user")
    add("--runs", type=int, default=2, help="of the default on each set")
    add("--rival-runs", type=int, default=1)
    add("--sizes", type=int, nargs="+", choices=SIZES, default=SIZES)
    add("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    add("--widths", type=int, nargs="+", choices=SIZES, default=SIZES, help="rankers a page")
    add("--rivals", nargs="*", default=[""], help="parts of their names")
    add("--returning", action="store_true", help="returning users and late clicks")
    add("--tuning", action="store_true", help="the even seeds, in place of the odd ones")
    add("--rival-scale", type=float, default=1.0, help="multiplies the rivals' margins")
    return parser.parse_args(arguments)


def _contestants(options: argparse.Namespace) -> Iterable[Contestant]:
    for each in CONTESTANTS:
        # An A/B test gives a user one ranker, so it has no votes on pairs to revise.
        if each.width not in options.widths or (options.returning and each.draft is None):
            continue
        if each.name == DEFAULT:
            yield each
        elif any(part in str(each) for part in options.rivals):
            yield each._replace(scale=each.scale * options.rival_scale)


def main(arguments: list[str] | None = None) -> None:
    options = _options(arguments)
    scores: Scores = {each: [] for each in _contestants(options)}
    cells = []
    for cell in map(Cell._make, product(DATASETS, options.families, options.sizes, USERS)):
        print(*cell, file=sys.stderr, flush=True)
        sets = draw_sets(options.data, cell, 0 if options.tuning else 1)
        for ranker_set in islice(sets, options.sets):
            cells.append(cell)
            raced = {}  # pages wider than the set are all the same
            for each, own in scores.items():
                runs = options.runs if each.name == DEFAULT else options.rival_runs
                same = each._replace(width=min(each.width, cell.size))
                if same not in raced:
                    raced[same] = race(same, ranker_set, runs, options.returning)
                own.append(raced[same])
    _print_tables({each: np.array(own) for each, own in scores.items()}, cells)


if __name__ == "__main__":
    main()
