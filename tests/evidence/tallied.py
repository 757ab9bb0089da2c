"""Tallies made from a few numbers, through the real vote counting."""

from collections import Counter

from interleave.evidence.pair_votes import add_leanings, add_voters, add_votes
from interleave.reporting.report import build_report
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import COINS, UNIT, Tallies


def duel(a, b, wins, losses, ties=0, *, goal="click", segment=""):
    """The counters of one-time users on fair pages, each clicked once."""
    counts = Counter()
    for margin, voters in ((UNIT, wins), (-UNIT, losses), (0, ties)):
        add_voters(counts, ((a, b),), segment, 1, 1, voters)
        add_votes(counts, (a, b), goal, segment, [margin], times=voters)
        for coin, share in ((1, voters // 2), (-1, voters - voters // 2)):
            add_leanings(counts, (a, b), COINS, [coin], share)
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
        add_votes(counts, (a, b), topic, "", [margin * UNIT], times=pages)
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
