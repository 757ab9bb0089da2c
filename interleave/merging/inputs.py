"""What every method does before its draft: check the lists and toss the coins."""

import secrets
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import partial
from hashlib import blake2b, shake_128
from itertools import repeat
from numbers import Integral, Number
from struct import unpack
from typing import Any

from interleave.errors import InputError

Rankings = Mapping[str, Iterable[Any]]

ABSENT = 1 << 30  # the rank of a result that a list does not hold
COIN_RANGE = 1 << 32

RANKS = range(ABSENT)


class Ranks(dict[Any, int]):
    """Each result's rank in one list, from 0, or ABSENT."""

    __slots__ = ()
    __missing__ = staticmethod(partial(next, repeat(ABSENT)))  # quicker than a method


def read_lists(
    rankings: Rankings, k: int, pair_only: str = ""
) -> tuple[tuple[str, ...], list[list[Any]], int]:
    """The sorted names, their lists with ids of one type, and the page's room.

    `pair_only` names the calling method if it cannot merge more than two.
    """
    if type(rankings) is dict and len(rankings) == 2 and type(k) is int and k > 0:
        # The usual call is known in a few steps: join takes only text, and only ints sum to an int.
        first, second = rankings
        a, b = rankings[first], rankings[second]
        if type(a) is type(b) is list and type(first) is type(second) is str and len(a) >= k:
            try:
                uniform = "".join(a + b) if type(a[0]) is str else type(sum(a + b)) is int
            except TypeError:
                uniform = False
            if uniform and first < second:
                return (first, second), [a, b], k
            if uniform:
                return (second, first), [b, a], k
    k = _whole_number("k", k)
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}")
    try:
        "".join(rankings.keys())
    except (AttributeError, TypeError):
        raise InputError("rankings must map each ranker's name to its list of ids") from None
    names = tuple(sorted(rankings))
    if len(names) < 2:
        raise InputError(f"merging needs at least two rankings, but got {len(names)}")
    if pair_only and len(names) > 2:
        raise InputError(
            f"{pair_only} merges two rankings, but got {len(names)}; team_draft takes any number"
        )
    lists = _same_type(names, [_as_list(name, rankings[name]) for name in names])
    return names, lists, min(k, sum(map(len, lists)))


def ranked(ids: list[Any]) -> tuple[list[Any], dict[Any, int]]:
    """The list without repeats, and its ranks."""
    rank = Ranks(zip(ids, RANKS))  # noqa: B905
    return (ids, rank) if len(rank) == len(ids) else ranked(list(rank))


def read_rankings(
    rankings: Rankings, k: int, pair_only: str = ""
) -> tuple[tuple[str, ...], list[list[Any]], list[dict[Any, int]], int]:
    """`read_lists`, with every list `ranked`: names, lists, ranks and room."""
    names, lists, k = read_lists(rankings, k, pair_only)
    ranks, room = [], 0
    for ranker, ids in enumerate(lists):
        lists[ranker], rank = ranked(ids)
        ranks.append(rank)
        room += len(rank)
    return names, lists, ranks, k if k < room else room


def toss_coins(seed: int | None, number: int, two_sided: bool = False) -> Sequence[int]:
    """At least `number` uniform integers below COIN_RANGE. A seed's first ones never change.

    `two_sided` coins are only read as odd or even, so their lowest bytes will do.
    """
    if type(seed) is not int:
        seed = secrets.randbits(64) if seed is None else _whole_number("seed", seed)
    # Seeding a random.Random would take longer than the whole merge.
    key = b"%x" % seed
    drawn = blake2b(key).digest()
    if number > 16:
        drawn += shake_128(key).digest(4 * (number - 16))
    return drawn[::4] if two_sided else unpack(f"<{len(drawn) // 4}I", drawn)


def _whole_number(name: str, value: object) -> int:
    if type(value) is int:
        return value
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r:.60}")
    return int(value)


def _as_list(name: str, ids: object) -> list[Any]:
    if type(ids) is list:
        return ids
    if type(ids) is tuple:
        return list(ids)
    unordered = isinstance(ids, Mapping | Set) and not hasattr(ids, "mapping")  # dict keys pass
    if unordered or isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InputError(
            f"the ranking of {name!r} must be a list of ids, best first, not {type(ids).__name__}"
        )
    return list(ids)


def _same_type(names: tuple[str, ...], lists: list[list[Any]]) -> list[list[Any]]:
    kinds: set[type] = set()
    for ids in lists:
        kinds.update(map(type, ids))
    if kinds == {int} or kinds <= {str}:
        return lists
    whole = {kind for kind in kinds - {bool} if issubclass(kind, Integral)}
    for kind in kinds - whole:
        if not issubclass(kind, str) and issubclass(kind, Number | Iterable | type(None)):
            name, doc = next(
                (name, doc)
                for name, ids in zip(names, lists, strict=True)
                for doc in ids
                if type(doc) is kind
            )
            raise InputError(f"the ranking of {name!r} holds {doc!r:.60}; an id is text or an int")
    convert = int if whole == kinds else str
    return [list(map(convert, ids)) for ids in lists]
