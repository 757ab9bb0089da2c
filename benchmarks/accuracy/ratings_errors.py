"""How often ratings give a wrong verdict, and how soon the right one.

python -m benchmarks.accuracy.ratings_errors [RUNS]

The first table drives the live policy, scoring and test with awkward traffic. The second is the
compiled simulator, which can afford a look after every rating of long experiments.
"""

import random
import sys
from bisect import bisect
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

from interleave import simulate
from interleave.evidence.events import Rating, Search
from interleave.evidence.ratings import SCORING
from interleave.evidence.weighing import weigh
from interleave.policies.base import PolicySetup
from interleave.policies.registry import make_policy
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import Tallies

RULES = Rules(feedback="ratings")
CUTS = (-1.2, -0.6, 0.1, 0.9)


class Traffic(NamedTuple):
    """A rating is a normal draw, shifted by the ranker, the time and the user, cut into levels."""

    qualities: tuple[float, ...] = (0.0, 0.0)
    spreads: tuple[float, ...] = ()
    explore: float = 0.5
    drift: float = 0.0  # over the whole experiment
    rated: float = 1.0  # the share of pages
    delay: int = 0  # the most, in pages
    regulars: int = 0  # users who come back
    their_share: float = 1.0  # of the pages
    leniency: float = 0.0  # of the regulars
    taste: float = 0.0  # how far each regular is for or against the first ranker
    ratings: int = 2000


EQUAL = {
    "2 rankers": Traffic(),
    "8 rankers": Traffic((0.0,) * 8),
    "one polarising, `explore = 0.1`": Traffic(spreads=(0.3, 3.0), explore=0.1),
    "ratings fall, `explore = 0.1`": Traffic(drift=-3, explore=0.1),
    "ratings rise, `explore = 0.1`": Traffic(drift=3, explore=0.1),
    "3 rankers, ratings rise, 1 page in 5 rated, late": Traffic(
        (0.0,) * 3, drift=3, rated=0.2, delay=1000
    ),
    "200 regulars, split in taste": Traffic(regulars=200, taste=1.5, ratings=1200),
    "harsh regulars among newcomers, `explore = 0.1`": Traffic(
        explore=0.1, regulars=300, their_share=0.7, leniency=-2
    ),
}
UNEQUAL = {
    "one is better": Traffic((0.2, 0.0)),
    "one is far better, `explore = 0.1`": Traffic((1.0, 0.0), explore=0.1),
    "3 rankers of unequal spread": Traffic((0.3, 0.0, 0.1), (1.0, 0.5, 2.0)),
}


def looks(traffic, seed):
    """Yields the tallies of one experiment whenever its ratings have grown by a hundredth."""
    rng = random.Random(seed)
    names = tuple(f"r{number}" for number in range(len(traffic.qualities)))
    policy = make_policy(None, PolicySetup(names, RULES, parameters={"explore": traffic.explore}))
    counts, votes, waiting = Counter(), defaultdict(list), defaultdict(list)
    tallies = Tallies(names, counts)
    pages, rated, next_look = round(traffic.ratings / traffic.rated), 0, 1
    policy.update(tallies)
    for page in range(pages):
        counts["searches", "", "", "", ""] += 1
        if rng.random() < traffic.rated:
            choice = policy.choose(rng.getrandbits(64), "")
            is_regular = traffic.regulars and rng.random() < traffic.their_share
            user = rng.randrange(traffic.regulars) if is_regular else -1 - page
            level = _level(traffic, names.index(choice.rankers[0]), user, page / pages, rng)
            waiting[page + rng.randint(0, traffic.delay)].append((page, user, choice, level))
        for served, user, choice, level in waiting.pop(page, ()):
            _count(counts, votes, served, user, choice, level)
            rated += 1
        if rated >= next_look:
            next_look = rated * 1.01
            policy.update(tallies)
            yield tallies


def _level(traffic, ranker, user, time, rng):
    mean = traffic.qualities[ranker] + traffic.drift * (time - 0.5)
    if user >= 0:
        mean += traffic.leniency + traffic.taste * (-1) ** (user + ranker)
    spread = traffic.spreads[ranker] if traffic.spreads else 1.0
    # Centred on the middle level, so that rankers which differ only in spread are about even.
    return bisect(CUTS, rng.gauss(mean - 0.25, spread)) + 1


def _count(counts, votes, page, user, choice, level):
    search = Search(
        id="s",
        version=1,
        rankers=list(choice.rankers),
        docs=[],
        teams=[],
        chances=choice.chances,
        seed=page,
        rules=RULES,
    )
    for subject, ballot in SCORING.page(search, [Rating(search="s", score=level)]).ballots.items():
        ballots = votes[user, subject]
        if ballots:
            counts.subtract(SCORING.vote(subject, ballots, len(ballots)))
        ballots.append(ballot)
        counts.update(SCORING.vote(subject, ballots, len(ballots)))


def without_weights(tallies):
    """What a test on the plain counts would be given."""
    counts = tallies.counts.items()
    plain = {("unweighted", *key[1:]): count for key, count in counts if key[0] == "ratings"}
    return Tallies(tallies.rankers, plain)


def true_preference(traffic):
    """Of the first ranker over the second."""
    ours, theirs = (
        [0.0, *map(NormalDist(mean - 0.25, spread).cdf, CUTS), 1.0]
        for mean, spread in zip(traffic.qualities[:2], traffic.spreads or (1, 1), strict=False)
    )
    above = sum((high - low) * lower for (low, high), lower in zip(pairwise(ours), theirs))  # noqa: B905
    below = sum((high - low) * lower for (low, high), lower in zip(pairwise(theirs), ours))  # noqa: B905
    return above / (above + below)


def rates(traffic, runs):
    """The shares of runs that ever named a winner, would have without weights, or ever missed."""
    truth, found = true_preference(traffic), Counter()
    for seed in range(runs):
        events = set()
        for tallies in looks(traffic, seed):
            evidence = weigh(tallies, RULES)
            if evidence.status in ("winner", "cycle"):
                events.add("winner")
            if not evidence.pairs[0].low <= truth <= evidence.pairs[0].high:
                events.add("missed")
            if traffic.explore < 0.5 and weigh(without_weights(tallies), RULES).status == "winner":
                events.add("unweighted")
        found.update(events)
    return tuple(found[event] / runs for event in ("winner", "unweighted", "missed"))


def main(runs=200):
    print("| traffic | a winner is named | without the weights | interval always holds |")
    print("|---|---|---|---|")
    for name, traffic in (EQUAL | UNEQUAL).items():
        winner, unweighted, missed = rates(
            traffic, runs if len(traffic.qualities) < 8 else runs // 4
        )
        plain = f"{unweighted:.1%}" if traffic.explore < 0.5 else ""
        print(f"| {name} | {winner:.1%} | {plain} | {1 - missed:.1%} |", flush=True)

    usual = [0.1, 0.15, 0.25, 0.3, 0.2]
    dice = [
        [(face in die) / 3 for face in range(1, 10)] for die in ((2, 4, 9), (1, 6, 8), (3, 5, 7))
    ]
    print("\n| rankers | verdict reached | wrong | median ratings |\n|---|---|---|---|")
    for name, ratings, share in (
        ("2 equal", [usual] * 2, 10),
        ("8 equal", [usual] * 8, 1),
        ("2 equal, 97% thumbs up", [[0.03, 0.97]] * 2, 10),
        ("2, preference 0.54", [usual, [0.085, 0.135, 0.235, 0.305, 0.24]], 2),
        ("2, preference 0.68", [usual, [0.03, 0.08, 0.19, 0.32, 0.38]], 2),
        ("`data/ratings.csv`", Path(__file__).parents[2] / "data" / "ratings.csv", 2),
        ("3 in a cycle", dice, 2),
    ):
        simulation = simulate(
            ratings=ratings, steps=100_000, runs=runs * share, seed=1, until_verdict=True
        )
        verdicts = simulation.results[0].verdicts
        median = f"{verdicts.median_steps:,.0f}" if verdicts.median_steps else "over 100,000"
        print(f"| {name} | {verdicts.reached:.1%} | {verdicts.wrong:.1%} | {median} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
