"""Feeds a log to the fold, a voter at a time, so that a kind of evidence needs no SQL."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec

from interleave.errors import InputError
from interleave.evidence.clicks import Click
from interleave.evidence.events import FollowUp, NextPage, Search, Shown
from interleave.evidence.fold import Change, Fold
from interleave.evidence.registry import FEEDBACK, kind_of
from interleave.offline.readers.event_lines import CHANCE
from interleave.offline.readers.event_log import EventLog
from interleave.offline.readers.line_kinds import MARK
from interleave.offline.readers.times import to_time
from interleave.offline.sql.tally import PLACED, BulkTally, spellings
from interleave.statistics.calendar import microseconds
from interleave.statistics.tallies import UNIT

_BATCH = 1000
_SHOWN = ":shown"
_CHANCES = msgspec.json.Decoder(dict[str, float | None])
_IDS = msgspec.json.Decoder(list[str | int | None] | None)


def fold_log(tally: BulkTally) -> tuple[Fold, Fold]:
    """Gives what depends on a page's feedback, and the votes: so far, and on closed windows."""
    so_far, closed = Fold(), Fold(closed=True)
    batch: list[Change] = []

    def flush() -> None:
        so_far.add(batch)
        closed.add(each for each in batch if microseconds(each.after[0].time) <= tally.closed_until)
        for kept in (batch, so_far.votes, closed.votes):
            kept.clear()

    last_user = None
    for order, (search, follow_ups) in enumerate(_searches(tally)):
        if len(batch) >= _BATCH and (search.user is None or search.user != last_user):
            flush()
        last_user = search.user
        batch.append(Change((), [search, *follow_ups], order))
    flush()
    return so_far, closed


def _searches(tally: BulkTally) -> Iterator[tuple[Search, list[FollowUp]]]:
    """Each sound search with its feedback that earned a place, by user, then by time."""
    fixed = fixed_chances(tally)
    placed = f"""SELECT seq, goal, doc, score, team, points, moment, turn
        FROM checked_feedback WHERE outcome = {PLACED}"""
    page = "NULL, NULL"
    if kind_of(tally.rules.feedback).interleaves and isinstance(tally.log, EventLog):
        page = "docs, teams"
        placed += f""" UNION ALL SELECT seq, '{_SHOWN}', NULL, showings.docs, NULL, NULL, 0, 0
            FROM showings JOIN logged USING (id)"""
    rows = tally.db.stream(
        f"""SELECT seq, code, who, micros, segment, query, detail, {page},
            goal, doc, score, team, points
        FROM searches LEFT JOIN ({placed}) AS placed USING (seq) WHERE sound
        ORDER BY who, coalesce(micros, 0), seq, coalesce(moment, 0), turn"""
    )
    for _, group in groupby(rows, key=itemgetter(0)):
        events = list(group)
        _, code, *columns = events[0][:9]
        search = _search(tally.setups[code], *columns)
        if not (search.chances or search.version):
            search.chances = fixed
        feedback = [row[9:] for row in events if row[9]]
        credit = {doc: (team, points) for _, doc, _, team, points in feedback if doc is not None}
        follow_ups = [_follow_up(search, goal, doc, score) for goal, doc, score, *_ in feedback]
        yield search, [*_credited(search, credit), *follow_ups]


def fixed_chances(tally: BulkTally) -> dict[str, float]:
    """Every ranker's chance, if the log gives only that of the one served but none ever changed."""
    chances: dict[str, float] = {}
    for code, least, most in tally.db.rows(
        f"""SELECT code, min(chance), max(chance) FROM (
            SELECT code, coalesce(try_cast({CHANCE} AS DOUBLE), 0) AS chance
            FROM searches WHERE sound
        ) AS served GROUP BY code"""
    ):
        if not 0 < least == most == chances.setdefault(tally.setups[code].rankers[0], least):
            return {}
    return chances if abs(sum(chances.values()) - 1) < 0.02 else {}


def _search(
    setup: Search,
    user: str | None,
    micros: int | None,
    segment: str,
    query: str | None,
    detail: str | None,
    docs: str | None,
    teams: str | None,
) -> Search:
    chance, chances, baseline, _, seed, *_ = (detail or MARK * 5).split(MARK)
    try:
        return msgspec.structs.replace(
            setup,
            user=user,
            time=to_time(micros),
            segment=segment,
            query=query or "",
            docs=read_ids(docs),
            teams=read_ids(teams),
            chance=float(chance) if chance else None,
            chances={
                name: p for name, p in _CHANCES.decode(chances or "{}").items() if p is not None
            },
            baseline=float(baseline or 0),
            seed=int(seed) if seed.isdecimal() else None,
        )
    except ValueError:
        shown = f"{chance} {chances} {baseline}"[:200]
        raise InputError(f"a search's chances must be numbers, not {shown!r}") from None


def read_ids(text: str | None) -> list[Any]:
    return [each if each is None else str(each) for each in _IDS.decode(text or "[]") or ()]


def _credited(search: Search, credit: dict[str, tuple[str | None, int]]) -> list[FollowUp]:
    """Gives the results with feedback the credit that the SQL found, on whichever page."""
    weights = {doc: (points or 0) / UNIT for doc, (_, points) in credit.items()}
    search.weights = [weights.get(doc, 0.0) for doc in search.docs]
    later = [doc for doc in credit if doc not in search.docs]
    teams = [credit[doc][0] for doc in later]
    page = NextPage(
        search="-", offset=0, docs=later, teams=teams, weights=[weights[d] for d in later]
    )
    return [page] if later else []


def _follow_up(search: Search, goal: str, doc: str, score: str) -> FollowUp:
    if goal == _SHOWN:
        return Shown(search="-", docs=read_ids(score))
    event = FEEDBACK.get(goal[1:]) if goal.startswith(":") else None
    if event is None:
        return Click(search=search.id, doc=doc, action=goal)
    fields: dict[str, object] = {"search": "-"} if doc is None else {"search": "-", "doc": doc}
    if event.content == "score":
        fields["score"] = next(level for level in search.rules.scale if score in spellings(level))
    elif event.content:
        fields[event.content] = score
    try:
        return msgspec.convert(fields, event, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"an event of type {goal[1:]!r} is malformed: {error}") from None
