"""Competitive blocks: any number of rankers on a page, each click weighed by how they differ."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import combinations, repeat
from math import log2
from operator import sub
from typing import Any

from interleave.arrays import Row, Table
from interleave.merging.inputs import Rankings, read_lists, toss_coins
from interleave.merging.page import UNIT, Page, short_lists

HORIZON = 10  # the ranks that count for the first ten slots; it doubles for those that follow

# In thousandths. Small enough that a user's vote seldom meets its limit: a block's credit has a
# mean of zero but is not symmetric, so clipping it would favour one side.
_TOP_VALUE = 700

# One list is a shift of another if their values of a block add up to sums more than _LEAST_GAP
# thousandths apart, and their next _ALIKE offers are the same.
_LEAST_GAP = 100
_ALIKE = 3
_MORE_ROUNDS = 5  # of offers, in a block that begins a shift


def competitive_blocks(rankings: Rankings, k: int = 10, seed: int | None = None) -> Page:
    """Merges two or more rankings into a page of at most `k` results.

    Each ranker offers its best result that is not yet on the page, and the offers go on it as a
    shuffled block. A click gives each ranker its value of that result, less its mean value of
    the block. So clicks that ignore content favour nobody, as long as every list fills the page.
    Where one list is a shift of another the block takes in the next offers too, so that an
    inserted result is judged against several of those that it pushed down.

    >>> page = competitive_blocks({"old": ["a", "b", "c"], "new": ["a", "c", "b"]}, seed=1)
    >>> page.credit[0], page.outcome(["a", "c"]).winner
    ([0, 0], 'new')
    """
    names, lists, k = read_lists(rankings, k)
    n, horizon, filled = len(names), HORIZON, 0
    order, lengths = range(n), []
    for ranker in order:
        lists[ranker] = ids = list(dict.fromkeys(lists[ranker]))
        lengths.append(len(ids))
    some_short = min(lengths) < k
    docs: list[Any] = [None] * (list_depth(k) + n)
    credit = [[0] * n for _ in range(k)]
    coverage = [[0] * n for _ in range(k)] if some_short else credit
    placed: dict[Any, int] = defaultdict(int)
    work, coins = [[0] * n, [0] * n, [0] * n], toss_coins(seed, k)
    while True:
        absent, top = repeat(horizon).__next__, range(horizon)
        ranks = [defaultdict(absent, zip(ids, top)) for ids in lists]  # noqa: B905
        rankers = lists, lengths, ranks, order, rank_values(horizon), horizon
        filled = draft_blocks(*rankers, filled, k, coins, placed, work, docs, credit, coverage)
        if filled >= k or filled < horizon:
            break
        horizon *= 2
    filled = min(filled, k)
    del docs[filled:], credit[filled:], coverage[filled:]
    teams, weights = _favourites(names, credit)
    if not some_short:
        return Page(docs, teams, weights, names, (), credit)
    covered = coverage if any(map(any, coverage)) else None
    return Page(docs, teams, weights, names, short_lists(names, lists, docs), credit, covered)


def first_coins(credit: Sequence[list[int]], coverage: Sequence[list[int]] | None) -> list[int]:
    """For each pair, 1 or -1 for the ranker that the page's first shuffle favoured, or else 0.

    The first two results that tell a pair apart were shuffled together, so either may lead.
    """
    if coverage:
        credit = [list(map(sub, *rows)) for rows in zip(credit, coverage, strict=True)]
    found = []
    for ours, theirs in combinations(zip(*credit, strict=True), 2):
        gaps = filter(None, map(sub, ours, theirs))
        first, second = next(gaps, 0), next(gaps, 0)
        found.append(second and (first > second) - (second > first))
    return found


def list_depth(k: int) -> int:
    """How much of each list the first `k` results and their credit depend on."""
    return HORIZON << ((k - 1) // HORIZON).bit_length()


@cache
def rank_values(horizon: int) -> tuple[int, ...]:
    """A ranker's value of a result by its rank, in thousandths, down to 0 at the horizon."""
    floor = 0.35 / log2(horizon + 2)
    values = [0.7 / log2(rank + 2) + 0.3 * (1 - rank / horizon) - floor for rank in range(horizon)]
    return (*(round(_TOP_VALUE * value / values[0]) for value in values), 0)


def draft_blocks(
    lists: Table,
    lengths: Row,
    ranks: Table,
    order: Row,
    values: Row,
    horizon: int,
    slot: int,
    k: int,
    coins: Row,
    placed: Row,
    work: Table,
    docs: Row,
    credit: Table,
    coverage: Table,
) -> int:
    """Adds blocks from `slot` until `k` or the horizon is reached, and gives the next free slot.

    `order` holds the rankers that take part. `credit`, `coverage` and the three rows of `work`
    have an entry for each, in that order. `placed`, by result, and the first row of `work` must
    come zeroed. `docs` needs room to pass the horizon by a result for each ranker. A slot has its
    own coin. `coverage` is written only at slots that some list is too short for.
    """
    cursors, sums, covered = work[0], work[1], work[2]
    places, shortest = range(len(order)), horizon
    for ranker in order:
        if lengths[ranker] < shortest:
            shortest = lengths[ranker]
    while slot < k and slot < horizon:
        end = _offer(lists, lengths, order, horizon, placed, cursors, docs, slot)
        if end == slot:
            break
        covering = slot >= shortest
        if end == slot + 1 and not covering:
            for place in places:
                credit[slot][place] = 0
            slot = end
            continue
        _add_values(ranks, order, values, docs[slot:end], sums)
        if _has_shift(lists, lengths, order, horizon, placed, cursors, sums):
            for _ in range(_MORE_ROUNDS):
                if end < horizon:
                    end = _offer(lists, lengths, order, horizon, placed, cursors, docs, end)
            _add_values(ranks, order, values, docs[slot:end], sums)
        size, shown = end - slot, range(slot, end if end < k else k)
        for at in shown:
            other = at + coins[at] % (end - at)
            docs[at], docs[other] = docs[other], docs[at]
        if covering:
            for at in range(slot, end):
                row = coverage[at] if at < k else covered
                _cover(lengths, ranks, order, values, horizon, slot, docs[at], row)
                for place in places:
                    sums[place] -= row[place]
        # The mean is rounded up or down by lot, so that rounding favours nobody either.
        dither = coins[slot] // size % size
        for place in places:
            rank, mean = ranks[order[place]], (sums[place] + dither) // size
            for at in shown:
                credit[at][place] = values[rank[docs[at]]] - mean
        slot = end
    return slot


def _offer(
    lists: Table,
    lengths: Row,
    order: Row,
    horizon: int,
    placed: Row,
    cursors: Row,
    docs: Row,
    slot: int,
) -> int:
    """Writes each ranker's best result that is not yet placed from `slot` on, and gives the end."""
    end, this_round = slot, slot + 1
    for place in range(len(order)):
        ranker = order[place]
        ids, cursor, depth = lists[ranker], cursors[place], lengths[ranker]
        while cursor < depth and cursor < horizon:
            doc = ids[cursor]
            cursor += 1
            mark = placed[doc]
            if not mark:
                placed[doc], docs[end] = this_round, doc
                end += 1
                break
            if mark == this_round:  # a rival offers it too
                break
        cursors[place] = cursor
    return end


def _add_values(ranks: Table, order: Row, values: Row, block: Row, sums: Row) -> None:
    for place in range(len(order)):
        rank, total = ranks[order[place]], 0
        for doc in block:
            total += values[rank[doc]]
        sums[place] = total


def _has_shift(
    lists: Table, lengths: Row, order: Row, horizon: int, placed: Row, cursors: Row, sums: Row
) -> bool:
    """Whether two rankers value the block differently, and then go on alike."""
    for first in range(1, len(order)):
        for second in range(first):
            if -_LEAST_GAP <= sums[first] - sums[second] <= _LEAST_GAP:
                continue
            a, b = order[first], order[second]
            ours, theirs, i, j, alike = lists[a], lists[b], cursors[first], cursors[second], 0
            while alike < _ALIKE and i < lengths[a] and j < lengths[b] and i < horizon > j:
                if placed[ours[i]]:
                    i += 1
                elif placed[theirs[j]]:
                    j += 1
                elif ours[i] == theirs[j]:
                    i, j, alike = i + 1, j + 1, alike + 1
                else:
                    alike = 0
                    break
            if alike:
                return True
    return False


def _cover(
    lengths: Row, ranks: Table, order: Row, values: Row, horizon: int, slot: int, doc: Any, out: Row
) -> None:
    """Writes the value that `doc` has at ranks where some list, ended by `slot`, has nothing.

    All the rankers that reach such a rank get the same, so none of them gains on another.
    """
    for place in range(len(order)):
        out[place] = 0
    for ranker in order:
        rank, reaching = ranks[ranker][doc], 0
        if rank < horizon:
            for rival in order:
                reaching += lengths[rival] > min(rank, slot)
            if reaching < len(order):
                for place in range(len(order)):
                    if lengths[order[place]] > min(rank, slot):
                        out[place] += values[rank] // reaching


def _favourites(
    names: tuple[str, ...], credit: list[list[int]]
) -> tuple[list[str | None], list[float]]:
    """The one ranker that each result favours most, and its lead over the least favoured."""
    if len(names) == 2:
        leads = [ours - theirs for ours, theirs in credit]
        return [names[lead < 0] if lead else None for lead in leads], [
            abs(lead) / UNIT for lead in leads
        ]
    teams: list[str | None] = []
    weights = []
    for row in credit:
        most = max(row)
        if row.count(most) == 1:
            teams.append(names[row.index(most)])
            weights.append((most - min(row)) / UNIT)
        else:
            teams.append(None)
            weights.append(0.0)
    return teams, weights
