"""Awkward traffic of ratings, played through the live policy, scoring and test."""

import random
from bisect import bisect
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

from interleave.evidence.events import Search
from interleave.evidence.fold import Change, Fold
from interleave.evidence.ratings import Rating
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


def looks(traffic, seed, growth):
    """Yields the tallies of one experiment whenever its ratings have grown by that share."""
    rng = random.Random(seed)
    names = tuple(f"r{number}" for number in range(len(traffic.qualities)))
    policy = make_policy(None, PolicySetup(names, RULES, parameters={"explore": traffic.explore}))
    fold, waiting, unfolded = Fold(), defaultdict(list), []
    counts = fold.totals[1].counts = Counter()
    tallies = Tallies(names, counts)
    pages, rated, next_look = round(traffic.ratings / traffic.rated), 0, 1
    policy.update(tallies)
    for page in range(pages):
        if rng.random() >= traffic.rated:
            counts["searches", "", "", "", ""] += 1
        else:
            choice = policy.choose(rng.getrandbits(64), "")
            is_regular = traffic.regulars and rng.random() < traffic.their_share
            user = rng.randrange(traffic.regulars) if is_regular else -1 - page
            level = _level(traffic, names.index(choice.rankers[0]), user, page / pages, rng)
            waiting[page + rng.randint(0, traffic.delay)].append((page, user, choice, level))
        for served, user, choice, level in waiting.pop(page, ()):
            unfolded.append(_rated_page(served, user, choice, level))
            rated += 1
        if rated >= next_look:
            next_look = max(rated * (1 + growth), rated + 1)
            fold.add(unfolded)
            unfolded.clear()
            policy.update(tallies)
            yield tallies


def _level(traffic, ranker, user, time, rng):
    mean = traffic.qualities[ranker] + traffic.drift * (time - 0.5)
    if user >= 0:
        mean += traffic.leniency + traffic.taste * (-1) ** (user + ranker)
    spread = traffic.spreads[ranker] if traffic.spreads else 1.0
    # Centred on the middle level, so that rankers which differ only in spread are about even.
    return bisect(CUTS, rng.gauss(mean - 0.25, spread)) + 1


def _rated_page(page, user, choice, level):
    search = Search(
        id="s",
        version=2,
        user=str(user),
        rankers=list(choice.rankers),
        docs=[],
        teams=[],
        chances=choice.chances,
        seed=page,
        rules=RULES,
    )
    return Change((), [search, Rating(search="s", score=level)], page)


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


def rates(traffic, runs, growth=0.01, first_seed=0):
    """The shares of runs that ever named a winner, would have without weights, or ever missed."""
    truth, found = true_preference(traffic), Counter()
    for seed in range(first_seed, first_seed + runs):
        events = set()
        for tallies in looks(traffic, seed, growth):
            evidence = weigh(tallies, RULES)
            if evidence.status in ("winner", "cycle"):
                events.add("winner")
            if not evidence.pairs[0].low <= truth <= evidence.pairs[0].high:
                events.add("missed")
            if traffic.explore < 0.5 and weigh(without_weights(tallies), RULES).status == "winner":
                events.add("unweighted")
        found.update(events)
    return tuple(found[event] / runs for event in ("winner", "unweighted", "missed"))
