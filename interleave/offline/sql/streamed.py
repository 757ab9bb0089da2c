"""Feeds a log of one-ranker pages to the ledger, a voter at a time, so memory stays flat."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import msgspec

from interleave.errors import InputError
from interleave.evidence.events import Click, Feedback, Rating, Reward, Search
from interleave.evidence.fold import Ledger, Thread
from interleave.offline.database import Row
from interleave.offline.readers.event_lines import CHANCE, MARK
from interleave.offline.readers.logs import RATED, REWARDED
from interleave.offline.readers.times import to_time
from interleave.offline.sql.tally import PLACED, BulkTally, spellings
from interleave.statistics.tallies import Counts

_BATCH = 1000
_CHANCES = msgspec.json.Decoder(dict[str, float | None])


def count_pages(tally: BulkTally) -> Counts:
    """The counters that depend on a page's feedback, and those of the votes."""
    ledger = Ledger()
    batch: list[Thread] = []
    last_user = None
    for order, (search, follow_ups) in enumerate(_threads(tally)):
        if len(batch) >= _BATCH and (search.user is None or search.user != last_user):
            ledger.post(batch)
            batch.clear()
            ledger.votes.clear()
        last_user = search.user
        batch.append(Thread((), [search, *follow_ups], order))
    ledger.post(batch)
    return ledger.counts[tally.log.run]


def _threads(tally: BulkTally) -> Iterator[tuple[Search, list[Feedback]]]:
    """Each sound search with its feedback that earned a place, by user, then by time."""
    fixed = _fixed_chances(tally)
    rows = tally.db.stream(
        f"""SELECT seq, code, who, micros, segment, detail, goal, doc, score
        FROM searches LEFT JOIN (
            SELECT seq, goal, doc, score, moment, turn FROM fated WHERE fate = {PLACED}
        ) AS placed USING (seq) WHERE sound
        ORDER BY who, coalesce(micros, 0), seq, coalesce(moment, 0), turn"""
    )
    for _, group in groupby(rows, key=itemgetter(0)):
        thread = list(group)
        search = _search(tally.setups[thread[0][1]], thread)
        if not (search.chances or search.version):
            search.chances = fixed
        yield search, [_feedback(search, *row[6:]) for row in thread if row[6]]


def _fixed_chances(tally: BulkTally) -> dict[str, float]:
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


def _search(setup: Search, thread: list[Row]) -> Search:
    _, _, user, micros, segment, detail, *_ = thread[0]
    chance, chances, baseline, _, seed = (detail or MARK * 4).split(MARK)
    docs = list({row[7] for row in thread} - {None})
    try:
        return msgspec.structs.replace(
            setup,
            user=user,
            time=to_time(micros),
            segment=segment,
            docs=docs,
            teams=[None] * len(docs),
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


def _feedback(search: Search, goal: str, doc: str, score: str) -> Feedback:
    if goal == REWARDED:
        return Reward(search="", value=float(score))
    if goal == RATED:
        level = next(level for level in search.rules.scale if score in spellings(level))
        return Rating(search="", score=level, doc=doc)
    return Click(search="", doc=doc, action=goal)
