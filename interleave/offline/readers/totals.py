"""Tallies from plain totals of wins, losses and ties, each taken as one voter's vote."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import NamedTuple

from interleave.errors import InputError, unknown
from interleave.evidence.pair_votes import add_voters, add_votes
from interleave.offline.readers.ranker_names import refuse_lookalikes
from interleave.offline.readers.skips import Skips
from interleave.offline.readers.sources import LogInput, Names
from interleave.statistics.tallies import UNIT, Key, Tallies, Totals
from interleave.tables import NO_NUMBER, means_total

NAMES: Names = {"a": (), "b": (), "wins": (), "losses": (), "ties": ()}
_MAX_ROWS = 100_000
_MAX_COUNT = 10**12
_MAX_RANKERS = 1000


class Outcomes(NamedTuple):
    """From the side of `a`."""

    a: str
    b: str
    wins: int
    losses: int
    ties: int


def read_totals(
    source: LogInput, columns: Mapping[str, str], control: str | None
) -> list[Outcomes]:
    """Without a column `b`, every row is against the control."""
    for name in columns:
        if name not in NAMES:
            raise unknown("column of totals", name, NAMES)
    present = source.load_columns(NAMES, ("wins", "losses"), columns)
    rows = source.db.rows(
        f"SELECT {', '.join(NAMES)} FROM given ORDER BY seq LIMIT {_MAX_ROWS + 1}"
    )
    if not 0 < len(rows) <= _MAX_ROWS:
        raise InputError(f"a table of totals needs from 1 to {_MAX_ROWS:,} rows")
    if len(rows) > 1 and "a" not in present:
        raise InputError("say whose wins each row counts, with --column a=NAME")
    totals = []
    for row in rows:
        a = row[0] if "a" in present else "a"
        b = row[1] if "b" in present else control or ("control" if "a" in present else "b")
        if a is None or b is None or means_total(a):
            source.skips.add("the row names no two rankers", 1, ",".join(filter(None, row)))
        else:
            ties = 0 if not row[4] or row[4].lower() in NO_NUMBER else _count(row[4])
            totals.append(Outcomes(a, b, _count(row[2]), _count(row[3]), ties))
    return list(_from_one_side(totals, source.skips))


def _from_one_side(totals: Iterable[Outcomes], skips: Skips) -> Iterator[Outcomes]:
    """A full matrix gives each pair from both sides, and they are the same voters."""
    mirrors: Counter[Outcomes] = Counter()
    for row in totals:
        if mirrors[row]:
            mirrors[row] -= 1
            skips.add("the row repeats another from its other side", 1, ",".join(map(str, row)))
        else:
            mirrors[Outcomes(row.b, row.a, row.losses, row.wins, row.ties)] += 1
            yield row


def tally_totals(rows: Iterable[Outcomes], goal: str) -> Tallies:
    counts: Counter[Key] = Counter()
    names = set()
    for a, b, wins, losses, ties in rows:
        if a == b:
            raise InputError(f"{a!r} cannot be compared with itself")
        if not all(isinstance(n, Integral) and 0 <= n <= _MAX_COUNT for n in (wins, losses, ties)):
            raise InputError(
                f"wins, losses and ties must be whole numbers from 0 to {_MAX_COUNT:,}"
            )
        names |= {a, b}
        wins, losses, ties = int(wins), int(losses), int(ties)
        pair, win = (min(a, b), max(a, b)), UNIT if a < b else -UNIT
        # A tie may have had no click at all, so it is no evidence that the rankers are alike.
        add_voters(counts, (pair,), "", 1, 1, wins + losses + ties)
        for vote, voters in (win, wins), (-win, losses):
            add_votes(counts, pair, goal, "", [vote], times=voters)
        for first, second in ("", ""), (a, ""), (b, ""), pair:
            counts["searches", first, second, "", ""] += wins + losses + ties
        for statistic in "answered", "feedback":
            counts[statistic, "", "", "", ""] += wins + losses
    if not 0 < len(names) <= _MAX_RANKERS:
        raise InputError(f"totals must name from 2 to {_MAX_RANKERS:,} rankers")
    refuse_lookalikes(names)
    return Tallies.current(Totals(counts), dict.fromkeys(names, ""))


def _count(cell: str | None) -> int:
    """A count has no fraction, so a mark before three digits separates thousands."""
    digits = re.sub(r"[.,]0{1,2}$", "", cell or "")
    # A spreadsheet's 1.400E+03 has every digit; its 1.4E+03 may have been rounded.
    scientific = re.fullmatch(r"([0-9])[.,]([0-9]+)[eE]\+?([0-9]{1,2})", digits)
    if scientific:
        whole, decimals, power = scientific[1], scientific[2], int(scientific[3])
        if len(decimals) >= power and not decimals[power:].strip("0"):
            digits = whole + decimals[:power]
    if not re.fullmatch(r"[0-9]{1,15}|[1-9][0-9]{0,2}([.,'\s][0-9]{3}){1,4}", digits):
        raise InputError(
            f"wins, losses and ties must be whole numbers, not {(cell or '')[:60]!r}"
            + ", which may have been rounded; save them with all their digits" * bool(scientific)
        )
    return int(re.sub(r"\D", "", digits))
