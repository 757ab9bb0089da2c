"""Pairwise-preference multileaving (Oosterhuis and de Rijke, 2017)."""

from collections import defaultdict
from collections.abc import Iterable
from math import exp, log1p

from interleave.arrays import Row, Table
from interleave.merging.inputs import Rankings, read_rankings, toss_coins
from interleave.merging.page import Outcome, Page
from interleave.merging.surplus import add_surplus, cut_even


class PreferencePage(Page, frozen=True, kw_only=True):
    """No result has a team. The fields here are by position, and leave out the surplus."""

    ranks: list[list[int]]  # a row per ranker
    entries: list[int]
    hazards: list[float]

    def outcome(self, clicked: Iterable[object]) -> Outcome:
        slots = range(len(self.entries))
        clicks = [False] * len(self.docs)
        for position in self.positions(clicked):
            clicks[position] = True
        credit = [0.0] * len(self.rankers)
        order = range(len(credit))
        credit_preferences(
            self.ranks, order, slots, self.entries, self.hazards, clicks, len(slots), credit
        )
        return Outcome.of(dict(zip(self.rankers, credit, strict=True)))


def pairwise_preference(rankings: Rankings, k: int = 10, seed: int | None = None) -> Page:
    """Merges two or more rankings into a page of at most `k` results.

    Slot n is drawn evenly from the results that some ranker has in its top n. A clicked result
    is then preferred to those passed over, and a ranker gains or loses by how it orders each such
    pair. Random clicks give every ranker the same credit on average.

    >>> page = pairwise_preference({"old": ["a", "b"], "new": ["b", "a"]}, seed=0)
    >>> page.outcome(["b"])
    Outcome(credit={'new': 1.0, 'old': -1.0}, winner='new')
    """
    names, lists, ranks, k = read_rankings(rankings, k)
    heads, ranks = cut_even(names, lists, ranks)
    docs, entries, hazards = [None] * k, [0] * k, [0.0] * k
    pool = [None] * (len(names) * min(k, len(heads[0])))
    order, coins = range(len(names)), toss_coins(seed, k)
    filled = draft_preferences(
        heads, order, pool, defaultdict(int), k, coins, docs, entries, hazards
    )
    shown_ranks = [list(map(rank.__getitem__, docs[:filled])) for rank in ranks]
    short = add_surplus(names, lists, docs, filled)
    return PreferencePage(
        docs,
        [None] * len(docs),
        [0.0] * len(docs),
        names,
        short,
        ranks=shown_ranks,
        entries=entries[:filled],
        hazards=hazards[:filled],
    )


def draft_preferences(
    lists: Table,
    order: Row,
    pool: Row,
    entered: Row,
    k: int,
    coins: Row,
    docs: Row,
    entries: Row,
    hazards: Row,
) -> int:
    """Fills up to `k` slots and gives their number. A slot has its own coin.

    `order` holds the rankers that take part. `pool`, with room for k results of each, and
    `entered`, by result, are working space; `entered` must come zeroed. `entries` gets the first
    slot that each shown result could have had. A result that can have slot i is passed over
    until slot j with chance exp(hazards[i] - hazards[j]).
    """
    size = 0
    hazard = 0.0
    for slot in range(k):
        for ranker in order:
            ids = lists[ranker]
            if slot < len(ids) and not entered[ids[slot]]:
                entered[ids[slot]] = slot + 1
                pool[size] = ids[slot]
                size += 1
        if size == 0:
            return slot
        drawn = coins[slot] % size
        docs[slot] = doc = pool[drawn]
        entries[slot] = entered[doc] - 1
        hazards[slot] = hazard
        if size > 1:  # nothing is passed over in a pool of one
            hazard -= log1p(-1 / size)
        size -= 1
        pool[drawn] = pool[size]
    return k


def credit_preferences(
    ranks: Table,
    order: Row,
    docs: Row,
    entries: Row,
    hazards: Row,
    clicks: Row,
    filled: int,
    credit: Row,
) -> None:
    """Adds to `credit`, by ranker. `clicks` holds a flag per slot."""
    seen = 0  # the user is taken to have read one result past the last click
    for slot in range(filled):
        if clicks[slot]:
            seen = min(slot + 2, filled)
    for chosen in range(seen):
        if not clicks[chosen]:
            continue
        for passed in range(entries[chosen], seen):
            # Only two results that were in the pool together had the same chance of each slot.
            if clicks[passed] or entries[passed] > chosen:
                continue
            weight = exp(abs(hazards[entries[chosen]] - hazards[entries[passed]]))
            for ranker in order:
                rank = ranks[ranker]
                lead = rank[docs[passed]] - rank[docs[chosen]]
                if lead:
                    credit[ranker] += weight if lead > 0 else -weight
