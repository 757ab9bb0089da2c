"""Runs policies against simulated users."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from interleave.errors import InputError, unknown
from interleave.policies.dueling.kernels import WIDE_KERNELS
from interleave.policies.kernel import resolve
from interleave.simulation.options import MAX_WAITING, Meter, Progress, plain, read_effort, whole
from interleave.simulation.problem import MAX_RANKERS, Problem
from interleave.simulation.results import Simulation, summarise
from interleave.simulation.runner import Run, RunConfig, play_runs
from interleave.statistics.rules import Rules
from interleave.validation import convert

_MARKS = 100  # points on a regret curve


def simulate(
    matrix: Any = None,
    *,
    ratings: Any = None,
    reward_rates: Any = None,
    letor: Any = None,
    features: Any = None,
    weights: Any = None,
    click_model: str | None = None,
    method: str | None = None,
    rankers_per_page: int | None = None,
    alpha: float = Rules().alpha,
    min_effect: float = Rules().min_effect,
    policy: str | Sequence[str] | None = None,
    parameters: Mapping[str, float] | None = None,
    steps: int = 100_000,
    runs: int = 20,
    seed: int | None = None,
    workers: int | None = None,
    delay: int = 0,
    until_verdict: bool = False,
    regret: str | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """Plays each policy `runs` times for `steps` searches, on exactly one source.

    The source is a preference `matrix`, `ratings` (level probabilities per ranker),
    `reward_rates`, or `letor` files with `features` or `weights`. Feedback arrives `delay`
    searches late. `progress` hears the share of the work that is done. A seed gives the same
    result whatever the number of `workers`, which is one per core by default.
    """
    rules = convert({"alpha": plain(alpha), "min_effect": plain(min_effect)}, Rules)
    given = {"matrix": matrix, "ratings": ratings, "reward_rates": reward_rates, "letor": letor}
    options = {"features": features, "weights": weights, "click_model": click_model}
    options |= {"method": method, "rankers_per_page": plain(rankers_per_page)}
    problem = _open_problem(given, options, rules, until_verdict)
    if len(problem.rankers) > MAX_RANKERS:
        raise InputError(f"a simulation takes at most {MAX_RANKERS:,} rankers")
    steps, runs, seed, jobs = read_effort(steps, runs, seed, workers)
    kind = next(iter(problem.regrets)) if regret is None else regret
    if kind not in problem.regrets:
        raise InputError(
            " ".join([*problem.remarks, str(unknown("regret", kind, problem.regrets))])
        )
    costs = np.asarray(problem.regrets[kind], np.float64)
    marks = np.unique(np.geomspace(1, steps, _MARKS).round().astype(np.int64))
    configs, names = {}, _policies(problem, policy)
    if (rankers_per_page or 2) > 2 and WIDE_KERNELS.keys().isdisjoint(names):
        raise InputError(
            f"more than two rankers a page need the policy {' or '.join(WIDE_KERNELS)}"
        )
    for name, own in _share_out(names, parameters or {}, problem).items():
        environment = problem.environments[name]
        lag = whole("delay", delay, 0, MAX_WAITING // environment.users.observations_per_page)
        resolve(environment.kernel.parameters, own)  # refuses bad values before any work
        configs[name] = RunConfig(
            environment, problem.rules, own, costs, marks, lag, until_verdict, seed
        )
    played = _play_all(list(configs.values()), runs, jobs, progress)
    results = [
        summarise(name, kind, played[place * runs : (place + 1) * runs], problem)
        for place, name in enumerate(configs)
    ]
    best = tuple(problem.rankers[ranker] for ranker in np.flatnonzero(costs == costs.min()))
    return Simulation(problem.rankers, best, steps, runs, seed, problem.remarks, results, marks)


def _open_problem(
    given: dict[str, Any], options: dict[str, Any], rules: Rules, until_verdict: bool
) -> Problem:
    """Each kind of source is imported on demand, which keeps a small simulation quick."""
    kinds = [kind for kind, value in given.items() if value is not None]
    if len(kinds) != 1:
        raise InputError("give exactly one source: a matrix, ratings, reward rates or LETOR files")
    kind, value = kinds[0], given[kinds[0]]
    if kind == "letor":
        from interleave.simulation.letor import letor_problem

        return letor_problem(value, rules=rules, **options)
    for option, setting in options.items():
        if setting is not None:
            raise InputError(f"the option {option.replace('_', ' ')!r} is only for LETOR files")
    if kind == "ratings":
        from interleave.simulation.ratings import ratings_problem

        return ratings_problem(value, rules, steered=until_verdict)
    if kind == "reward_rates":
        from interleave.simulation.rewards import rewards_problem

        return rewards_problem(value, rules, steered=until_verdict)
    from interleave.simulation.matrix import matrix_problem

    return matrix_problem(value, rules)


def _policies(problem: Problem, asked: str | Sequence[str] | None) -> list[str]:
    names = [asked] if isinstance(asked, str) else list(asked or list(problem.environments)[:1])
    for name in names:
        if name not in problem.environments:
            raise unknown("policy for this source:", name, problem.environments)
    return list(dict.fromkeys(names))


def _share_out(
    names: list[str], parameters: Mapping[str, float], problem: Problem
) -> dict[str, dict[str, float]]:
    """Each policy gets the parameters that it knows; one that nobody knows is an error."""
    known = {name: problem.environments[name].kernel.parameters for name in names}
    everyones = {key for keys in known.values() for key in keys}
    for key in sorted(parameters.keys() - everyones):
        if not everyones:
            raise InputError(f"{' and '.join(names)} can take no parameters, but got {key!r}")
        raise unknown("policy parameter", key, everyones)
    return {
        name: {key: plain(value) for key, value in parameters.items() if key in known[name]}
        for name in names
    }


def _play_all(
    configs: list[RunConfig], runs: int, jobs: int, progress: Progress | None
) -> list[Run]:
    """Compiled code frees the GIL, so threads will do, unless joblib is set to another backend."""
    batch = -(-runs // (4 * effective_n_jobs(jobs)))
    batches = [range(first, min(first + batch, runs)) for first in range(0, runs, batch)]
    with Meter(progress, runs * sum(int(config.marks[-1]) for config in configs)) as meter:
        play = delayed(play_runs)
        tasks = (play(config, each, meter.advance) for config in configs for each in batches)
        return [run for done in Parallel(jobs, prefer="threads")(tasks) for run in done]
