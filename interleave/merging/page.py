"""A merged page, and what its clicks say about the rankers."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from interleave.errors import InputError

UNIT = 1000  # credit is counted in thousandths of a point
NOBODY = -1  # in place of a ranker's number, as for a result that credits none
_LOWEST = float("-inf")
_FEW = 10  # clicks that are quicker to look up one by one


class Outcome(Struct, frozen=True):
    credit: dict[str, float]  # per ranker
    winner: str | None  # None for a tie

    @staticmethod
    def of(credit: dict[str, float]) -> "Outcome":
        best, winner = _LOWEST, None
        for ranker in credit:
            lead = credit[ranker] - best
            if lead > 1e-9:  # sums that differ only by rounding are a tie
                best, winner = credit[ranker], ranker
            elif lead > -1e-9:
                winner = None
        return Outcome(credit, winner)


class Page(Struct, frozen=True):
    """The results to show, each with the ranker that a click on it credits, and by how much."""

    docs: list[Any]  # ints if every id given was an int, otherwise text
    teams: list[str | None]
    weights: list[float]  # 0 where the team is None
    rankers: tuple[str, ...]  # sorted
    short: tuple[str, ...] = ()  # the rankers that ran out while a rival had more for the page
    # By position and then ranker, in thousandths. Where a method gives it, clicks are scored by it.
    credit: list[list[int]] | None = None
    coverage: list[list[int]] | None = None  # the part of `credit` owed to a list's greater length

    def positions(self, clicked: Iterable[object]) -> list[int]:
        """Where the clicked ids stand, from the top. Repeats and unknown ids are left out."""
        return sorted(_find(self.docs, clicked))

    def outcome(self, clicked: Iterable[object]) -> Outcome:
        """Each ranker's credit for the clicked ids, and the ranker with the most."""
        credit = {}
        if self.credit is not None:
            rows = [self.credit[position] for position in _find(self.docs, clicked)]
            for place, ranker in enumerate(self.rankers):
                total = 0
                for row in rows:
                    total += row[place]
                credit[ranker] = total / UNIT
            return Outcome.of(credit)
        for ranker in self.rankers:
            credit[ranker] = 0.0
        for position in _find(self.docs, clicked):
            team = self.teams[position]
            if team is not None:
                credit[team] += self.weights[position]
        return Outcome.of(credit)


def _find(docs: list[Any], clicked: Iterable[object]) -> set[int]:
    if type(clicked) is list and len(clicked) <= _FEW:
        positions = set()
        try:
            for doc in clicked:
                positions.add(docs.index(doc))
            return positions
        except ValueError:
            pass  # an unknown id, or 1 for "1"
    if isinstance(clicked, str | bytes) or not isinstance(clicked, Iterable):
        raise InputError(f"clicked must be a list of ids, such as [{clicked!r:.60}]")
    wanted = set(map(str, clicked))
    return {position for position, doc in enumerate(docs) if str(doc) in wanted}


def short_lists(names: tuple[str, ...], lists: list[list[Any]], docs: list[Any]) -> tuple[str, ...]:
    """The rankers whose whole list is on the page, while a rival's list is longer."""
    shown, longest = set(docs), min(max(map(len, lists)), len(docs))
    pairs = zip(names, lists, strict=True)
    return tuple(name for name, ids in pairs if len(ids) < longest and shown.issuperset(ids))


def short_page(
    names: tuple[str, ...],
    lists: Sequence[list[Any]],
    docs: list[Any],
    teams: list[str | None],
    weights: list[float],
    filled: int,
) -> Page:
    """The page in the first `filled` slots of a draft in which a list may have run out."""
    del docs[filled:], teams[filled:], weights[filled:]
    shown = set(docs)
    uncredited = {doc for doc, team in zip(docs, teams, strict=True) if team is None}
    short = tuple(
        name
        for name, ids in zip(names, lists, strict=True)
        if len(ids) < filled and shown.issuperset(ids) and not uncredited.issubset(ids)
    )
    return Page(docs, teams, weights, names, short)
