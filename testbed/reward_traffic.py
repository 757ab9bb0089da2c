"""Awkward traffic of rewards, played through the live policy, scoring and test."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

from interleave.evidence.events import Search
from interleave.evidence.fold import Change, Fold
from interleave.evidence.rewards import FINE, PLAYER, Reward, mean_reward
from interleave.evidence.weighing import weigh
from interleave.policies.base import PolicySetup
from interleave.policies.registry import make_policy
from interleave.statistics import sequential
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies

RULES = Rules(feedback="reward")
RANKERS = ("a", "b")
LOOK_EVERY = 50  # pages
PAGES = 2000


class Visit(NamedTuple):
    rate: float  # of rewards, whichever the ranker
    user: str | None = None
    segment: str = ""
    delay: int = 0  # pages until the reward arrives
    reload: bool = False  # gets the ranker of the user's last page


Traffic = Callable[[float, random.Random], Visit]  # is told the share of all pages served so far


def heavy_user(progress: float, rng: random.Random) -> Visit:
    return Visit(0.9, "bot", reload=rng.random() < 0.99) if rng.random() < 0.4 else Visit(0.2)


def returning_users(progress: float, rng: random.Random) -> Visit:
    user = rng.randrange(200)
    return Visit(0.9 if user % 4 == 0 else 0.1, str(user), reload=rng.random() < 0.7)


def two_segments(progress: float, rng: random.Random) -> Visit:
    return Visit(0.6, segment="app") if rng.random() < 0.5 else Visit(0.1, segment="web")


TRAFFIC: dict[str, Traffic] = {
    "one user makes 40%": heavy_user,
    "200 users who reload": returning_users,
    "rewards 300 pages late": lambda progress, rng: Visit(0.5, delay=300),
    "rate drifts from 0.1 to 0.7": lambda progress, rng: Visit(0.1 + 0.6 * progress),
    "segments at 0.1 and 0.6": two_segments,
}
SPLITS = {"default": ("ts", {}), "uneven": ("epsilon_greedy", {"epsilon": 0.2, "explore": 0})}


def looks(
    traffic: Traffic,
    seed: int,
    policy_name: str,
    parameters: dict[str, float],
    pages: int = PAGES,
) -> Iterator[Tallies]:
    """The tallies at each look. They change in place."""
    rng, fold = random.Random(seed), Fold()
    policy = make_policy(policy_name, PolicySetup(RANKERS, RULES, False, parameters))
    policy.update(Tallies(RANKERS))
    last_choice, due, unfolded = {}, defaultdict(list), []
    for page in range(pages):
        visit = traffic(page / pages, rng)
        choice = last_choice.get(visit.user) if visit.reload else None
        choice = choice or policy.choose(rng.getrandbits(64), visit.segment)
        last_choice[visit.user] = choice
        search = Search(
            id=str(page),
            user=visit.user,
            segment=visit.segment,
            rankers=list(choice.rankers),
            docs=[],
            teams=[],
            chances=choice.chances,
            baseline=choice.baseline,
            rules=RULES,
        )
        thread = [search]
        if rng.random() < visit.rate:
            thread.append(Reward(search=search.id, value=1.0))
            if visit.delay:
                due[page + visit.delay].append(Change([search], thread, page))
                thread = [search]
        unfolded += [Change((), thread, page), *due.pop(page, ())]
        if (page + 1) % LOOK_EVERY == 0:
            fold.add(unfolded)
            unfolded.clear()
            tallies = Tallies(RANKERS, fold.totals[1].counts)
            policy.update(tallies)
            yield tallies


def plain_means_differ(tallies: Tallies) -> bool:
    """The obvious test, for comparison: the same boundary, on the means of all pages."""
    sums = {ranker: {"pages": 0, "reward": 0} for ranker in tallies.rankers}
    for (statistic, ranker, _, topic, _), value in tallies.counts.items():
        if topic == PLAYER and statistic in ("pages", "reward"):
            sums[ranker][statistic] += value
    for a, b in combinations(sums.values(), 2):
        if a["pages"] and b["pages"]:
            size = 2 * a["pages"] * b["pages"] / (a["pages"] + b["pages"])
            gap = (a["reward"] / a["pages"] - b["reward"] / b["pages"]) / FINE
            mean = (a["reward"] + b["reward"]) / FINE / (a["pages"] + b["pages"])
            bar = sequential.winner_threshold(len(sums), len(sums), RULES.alpha)
            if size * abs(gap) > sequential.radius(2 * size * mean * (1 - mean), bar):
                return True
    return False


def false_winners(
    traffic: Traffic, split: str, runs: int, pages: int = PAGES, first_seed: int = 0
) -> tuple[float, float]:
    """The share of runs with equal rankers in which we, and the plain test, ever see a winner."""
    ours = plain = 0
    for seed in range(first_seed, first_seed + runs):
        named = differed = False
        for tallies in looks(traffic, seed, *SPLITS[split], pages):
            named = named or weigh(tallies, RULES).status == "winner"
            differed = differed or plain_means_differ(tallies)
        ours, plain = ours + named, plain + differed
    return ours / runs, plain / runs


def missed_means(traffic: Traffic, mean: float, runs: int) -> float:
    """The share of runs in which some ranker's interval ever left out its true mean."""
    missed = 0
    for seed in range(runs):
        missed += any(
            not found.low <= mean <= found.high
            for tallies in looks(traffic, seed, "ts", {"explore": 0})
            for found in (mean_reward(tallies, RULES, name) for name in tallies.rankers)
        )
    return missed / runs
