"""Tallies made from a few numbers, through the real vote counting."""

from collections import Counter

from interleave.evidence.clicks import count_vote
from interleave.reporting.report import build_report
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import COINS, SHOWN, UNIT, Tallies


def duel(a, b, wins, losses, ties=0, *, goal="click", segment=""):
    """The counters of anonymous searches on fair pages, each clicked once."""
    counts = Counter()
    for margin, voters in ((UNIT, wins), (-UNIT, losses), (0, ties)):
        for coin, share in ((UNIT, voters // 2), (-UNIT, voters - voters // 2)):
            vote = count_vote((a, b), [[segment, {goal: margin, COINS: coin, SHOWN: 0}]], 1)
            counts.update({key: value * share for key, value in vote.items()})
    searches = wins + losses + ties
    for part in {"", segment}:
        counts["searches", "", "", "", part] = counts["searches", a, b, "", part] = searches
    counts.update(overall(feedback=searches, answered=searches))
    counts.update(of_ranker(a, searches=searches) | of_ranker(b, searches=searches))
    return counts


def overall(**counters):
    return of_ranker("", **counters)


def of_ranker(name, **counters):
    return {(statistic, name, "", "", ""): value for statistic, value in counters.items()}


def leaning(a, b, topic, margins):
    """The counters of a pseudo-goal, from the number of pages with each margin."""
    counts = Counter()
    for margin, pages in margins.items():
        vote = count_vote((a, b), [["", {topic: margin * UNIT}]], 1)
        counts.update({key: value * pages for key, value in vote.items() if key[3] == topic})
    return counts


def tallies_of(*parts, **fields):
    counts = Counter()
    for part in parts:
        counts.update(part)
    rankers = sorted({name for key in counts for name in key[1:3]} - {""})
    return Tallies(tuple(rankers), dict(counts), **fields)


def report_of(*parts, rules=None, **fields):
    return build_report("home", tallies_of(*parts, **fields), rules or Rules())


def check(report, name):
    (found,) = [each for each in report.health if each.check == name]
    return found
