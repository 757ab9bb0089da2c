"""Team-Draft (Radlinski, Kurup and Joachims, 2008) and its multileaved form (Schuth, 2014)."""

from collections.abc import Iterable
from typing import Any

from interleave.arrays import Row, Table
from interleave.merging.inputs import Rankings, read_lists, toss_coins
from interleave.merging.page import Page, short_page


def team_draft(rankings: Rankings, k: int = 10, seed: int | None = None) -> Page:
    """Merges two or more rankings into a page of at most `k` results, one point a click.

    In each round the rankers, in a random order, add their best result that is not yet on the
    page. A round in which some order would leave a ranker with nothing to add credits nobody,
    so random clicks favour nobody even when a list is short.

    >>> page = team_draft({"bm25": ["a", "b", "c"], "ltr": ["c", "a", "d"]}, seed=0)
    >>> page.outcome(["c"])
    Outcome(credit={'bm25': 0.0, 'ltr': 1.0}, winner='ltr')
    """
    names, lists, k = read_lists(rankings, k)
    placed: dict[Any, int] = {}
    order: list[int] = []
    ample = True
    for ids in lists:
        own = dict.fromkeys(ids, 0)
        if (size := len(own)) < len(ids):
            lists[len(order)] = list(own)
        if size < k:
            ample = False
        if order:
            placed |= own
        else:
            placed = own
        order.append(len(order))
    cursors, coins = [0] * len(names), toss_coins(seed, k, len(names) == 2)
    docs, weights = [None] * k, [0.0] * k
    teams: list[str | None] = [None] * k
    lengths = () if ample else list(map(len, lists))
    filled = draft_teams(
        lists, lengths, names, order, cursors, placed, ample, k, coins, docs, teams, weights
    )
    if ample:
        return Page(docs, teams, weights, names)
    return short_page(names, lists, docs, teams, weights, filled)


def draft_teams(
    lists: Table,
    lengths: Row,
    names: Row,
    order: Row,
    cursors: Row,
    placed: Row,
    ample: bool,
    k: int,
    coins: Row,
    docs: Row,
    teams: Row,
    weights: Row,
) -> int:
    """Fills up to `k` slots and gives their number. A slot has its own coin.

    `order` holds the rankers that take part, and is shuffled in place. `cursors`, by ranker, and
    `placed`, by result, are working space and must come zeroed. `ample` says that every list is
    as long as the page, and so cannot run out; otherwise `lengths` says where each ends. `teams`
    and `weights` are written only where a click credits one of the `names`.
    """
    rankers = len(order)
    slot = start = turn = 0
    fair = True
    while slot < k:
        if not ample and turn == 0:
            fair = _round_is_fair(lists, lengths, order, cursors, placed, min(rankers, k - slot))
        ranker = order[turn]
        if turn < rankers - 1:
            drawn = turn + coins[slot] % (rankers - turn)
            order[turn], order[drawn], ranker = order[drawn], ranker, order[drawn]
        ids = lists[ranker]
        cursor = cursors[ranker]
        while ample or cursor < lengths[ranker]:
            doc = ids[cursor]
            cursor += 1
            if not placed[doc]:
                placed[doc] = 1
                docs[slot] = doc
                if fair:
                    teams[slot], weights[slot] = names[ranker], 1.0
                slot += 1
                break
        cursors[ranker] = cursor
        turn += 1
        if turn == rankers:
            if slot == start:
                break
            turn, start = 0, slot
    return slot


def _round_is_fair(
    lists: Table, lengths: Row, order: Row, cursors: Row, placed: Row, picks: int
) -> bool:
    """Whether every ranker is sure of a result even if it comes last of this round's `picks`."""
    for ranker in order:
        ids = lists[ranker]
        left = 0
        sure = False
        for cursor in range(cursors[ranker], lengths[ranker]):
            doc = ids[cursor]
            if not placed[doc]:
                left += 1
                if left == picks or not _in_reach(
                    lists, lengths, order, cursors, placed, ranker, doc, picks
                ):
                    sure = True
                    break
        if not sure:
            return False
    return True


def _in_reach(
    lists: Table,
    lengths: Row,
    order: Row,
    cursors: Row,
    placed: Row,
    owner: int,
    doc: object,
    picks: int,
) -> bool:
    """Whether one of the owner's rivals might take `doc` before the last of `picks`."""
    for rival in order:
        if rival != owner:
            ids = lists[rival]
            ahead = 0
            for cursor in range(cursors[rival], lengths[rival]):
                if ids[cursor] == doc:
                    return True
                ahead += 1 - placed[ids[cursor]]
                if ahead >= picks - 1:
                    break
    return False


def top(name: str, ids: Iterable[Any], k: int) -> list[Any]:
    """The first `k` ids of one list, checked and without repeats, as any merge would take them."""
    return team_draft({name: ids, "": []}, k, 0).docs
