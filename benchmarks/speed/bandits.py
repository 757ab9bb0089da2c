"""Times plain bandits beside river and MABWiser.

Install `river` and `mabwiser` to compare with them. Without either, the baseline is a bare
epsilon-greedy loop with no players and no checks.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

from benchmarks.measure import Timing, cpu_seconds, print_timings
from interleave import Bandit
from interleave.policies.plain.methods import METHODS

ROUNDS = 10_000
Player = Callable[[list[dict[str, float]]], None]  # plays a round for each row of rewards


def config(method: str) -> dict[str, object]:
    own = {name: each.default for name, each in METHODS[method].parameters.items()}
    return {"method": method, "parameter": {"assume_unrewarded": False, **own}}


def ours(method: str, rounds: list[dict[str, float]]) -> None:
    bandit = Bandit.from_config(config(method))
    for arm in rounds[0]:
        bandit.register_arm(arm)
    for rewards in rounds:
        arm = bandit.select_arm("player")
        bandit.register_reward("player", arm, rewards[arm])


def river(method: str, rounds: list[dict[str, float]]) -> None:
    from river import bandit, proba

    policy = {
        "epsilon_greedy": lambda: bandit.EpsilonGreedy(epsilon=0.1),
        "epsilon_decreasing": lambda: bandit.EpsilonGreedy(epsilon=1.0, decay=0.001),
        "ucb1": lambda: bandit.UCB(delta=1),
        "ts": lambda: bandit.ThompsonSampling(reward_obj=proba.Beta()),
        "exp3": lambda: bandit.Exp3(gamma=0.1),
    }[method]()
    arms = list(rounds[0])
    for rewards in rounds:
        arm = policy.pull(arms)
        policy.update(arm, rewards[arm])


def mabwiser(method: str, rounds: list[dict[str, float]]) -> None:
    from mabwiser.mab import MAB, LearningPolicy

    policy = {
        "epsilon_greedy": LearningPolicy.EpsilonGreedy(0.1),
        "softmax": LearningPolicy.Softmax(0.05),
        "ucb1": LearningPolicy.UCB1(),
        "ts": LearningPolicy.ThompsonSampling(),
    }[method]
    model = MAB(list(rounds[0]), policy)
    model.fit(list(rounds[0]), list(rounds[0].values()))
    for rewards in rounds:
        arm = model.predict()
        model.partial_fit([arm], [rewards[arm]])


def bare(rounds: list[dict[str, float]]) -> None:
    trials, means = dict.fromkeys(rounds[0], 0), dict.fromkeys(rounds[0], 0.0)
    arms = list(means)
    for rewards in rounds:
        arm = random.choice(arms) if random.random() < 0.1 else max(means, key=means.get)
        trials[arm] += 1
        means[arm] += (rewards[arm] - means[arm]) / trials[arm]


def rivals(method: str) -> dict[str, tuple[Player, int]]:
    """Each peer that has the policy, and the rounds that it needs for a steady timing."""
    found: dict[str, tuple[Player, int]] = {}
    if find_spec("river") and method != "softmax":
        found["river"] = partial(river, method), ROUNDS
    if find_spec("mabwiser") and method not in ("exp3", "epsilon_decreasing"):
        found["MABWiser"] = partial(mabwiser, method), ROUNDS // 40
    return found or {"a bare epsilon-greedy loop": (bare, ROUNDS)}


def timings() -> Iterator[Timing]:
    rng = random.Random(0)
    for arms, share in ((10, 1), (100, 5)):
        rates = {f"arm{i}": rng.uniform(0.05, 0.6) for i in range(arms)}
        rounds = [
            {arm: float(rng.random() < rate) for arm, rate in rates.items()}
            for _ in range(ROUNDS // share)
        ]
        for method in METHODS:
            players = {"": (partial(ours, method), ROUNDS), **rivals(method)}
            best = dict.fromkeys(players, float("inf"))
            for _ in range(5):  # in turns, so that a change of load falls on all alike
                for name, (play, count) in players.items():
                    played = rounds[: count // share]
                    seconds = cpu_seconds(partial(play, played), repeats=1) / len(played)
                    best[name] = min(best[name], seconds)
            seconds = best.pop("")
            peer = min(best, key=best.get)
            feature = f"`{method}`: select and reward"
            yield Timing(feature, "library", f"{arms} arms", seconds, peer, best[peer])


if __name__ == "__main__":
    print_timings(timings())
