"""Ids in another system's log: those that stand in for none, and those that searches share."""

from collections.abc import Callable, Collection, Mapping

from interleave.errors import InputError
from interleave.evidence.events import STAND_INS
from interleave.offline.database import PART_BITS, Database
from interleave.offline.readers.sources import LogInput

NO_USER = "the user's id stands in for none, so the row counts without it"

_CUT_SHARE = 0.05  # more searches than this do not straddle the ends of files
_PART = f"div(seq, {1 << PART_BITS})"


def is_stand_in(db: Database, column: str) -> str:
    """`known_id` in SQL. A pattern is several times quicker than changing each cell's case."""
    words = "|".join(f"\\Q{word}\\E" for word in sorted(STAND_INS))
    return f"regexp_like({column}, {db.text(f'(?i)^ *(?:{words}) *$')})"


def blank_users(source: LogInput, rows: str) -> str:
    """SQL for `who` without its stand-ins, which it accounts for."""
    db = source.db
    found = db.rows(
        f"SELECT who, count(*) FROM {rows} WHERE {is_stand_in(db, 'who')} GROUP BY who ORDER BY who"
    )
    source.skips.extend((NO_USER, count, who) for who, count in found if who)
    return f"if({db.among('who', (who for who, _ in found))}, NULL, who)" if found else "who"


def refuse_if_most(db: Database, rows: str, column: str, noun: str) -> None:
    """A few searches without an id are skipped. The rest of a log cannot speak for most of it."""
    lacks = f"coalesce({is_stand_in(db, column)}, true)"
    [(total, lacking, example)] = db.rows(
        f"SELECT count(*), count_if({lacks}), max(if({lacks}, {column}, NULL)) FROM {rows}"
    )
    if total and lacking > total / 2:
        raise InputError(
            f"{lacking:,} of {total:,} {noun} have no search id"
            f"{f', only a stand-in such as {example!r}' if example else ''}; "
            "give each search an id of its own"
        )


def refuse_shared_ids(
    db: Database, rows: str, single: Mapping[str, str], within: str = "id"
) -> None:
    """`single` names what one search has only one of, with its SQL."""
    ends = ", ".join(f"min({value}), max({value})" for value in single.values())
    differs = " OR ".join(f"min({value}) <> max({value})" for value in single.values())
    for search, *found in db.rows(
        f"""SELECT id, {ends} FROM {rows} GROUP BY {within} HAVING {differs}
        ORDER BY {within} LIMIT 1"""
    ):
        for noun, one, other in zip(single, found[::2], found[1::2], strict=True):
            if one != other:
                raise _shared(search, f"different {noun}, {one[:60]!r} and {other[:60]!r}")


def doubtful(present: Collection[str]) -> str:
    """A quick aggregate over one id's rows, true at least if they are of several searches."""
    tests = [f"div(min(seq), {1 << PART_BITS}) <> div(max(seq), {1 << PART_BITS})"]
    if {"user", "query"} & set(present):
        tests.append("min(hash(who, query)) <> max(hash(who, query))")
    if "position" in present:
        bits = "bit_or(CAST(1 AS BIGINT) << abs(position % 62))"
        tests.append(f"count(position) > bit_count({bits})")
    return f"({' OR '.join(tests)})"


def identify(
    source: LogInput, heads: str, open_heads: Callable[[], None], present: Collection[str]
) -> None:
    """Opens `heads`, a row for each search in `results`, and sees that their ids are sound.

    Stand-ins are looked for there, among far fewer rows. Only if there are any is it made again.
    """
    db = source.db
    open_heads()
    if db.has_rows(f"{heads} WHERE {is_stand_in(db, 'id')} OR {is_stand_in(db, 'who')}"):
        refuse_if_most(db, "given_results", "search", "rows")
        lacks = is_stand_in(db, "search")
        reason = "the row's search id stands in for none"
        source.skips.count(db, reason, f"given_results WHERE {lacks}", "search")
        rows = f"(SELECT * FROM given_results WHERE NOT {lacks}) AS named"
        kept = ", ".join(name for name in db.columns("given_results") if name != "who")
        db.view("results", f"SELECT {kept}, {blank_users(source, rows)} AS who FROM {rows}")
        open_heads()
    _refuse_merged_rows(db, heads, present)


def _refuse_merged_rows(db: Database, heads: str, present: Collection[str]) -> None:
    """Stops if the `results` under one id are those of several searches. Repeated rows are not."""
    if not db.has_rows(f"{heads} WHERE doubtful"):
        return
    db.view(
        "doubted",
        f"""SELECT * FROM (SELECT search AS id, * FROM results) AS result
        SEMI JOIN (SELECT id FROM {heads} WHERE doubtful) AS head USING (id)""",
    )
    user = f"if({is_stand_in(db, 'who')}, NULL, who)"
    query = "nullif(lower(trim(replace(query, chr(160), ' '))), '')"
    refuse_shared_ids(db, "doubted", {"users": user, "queries": query})
    if "position" in present:
        in_place = {"results in one position": "doc", "teams in one position": "nullif(ranker, '')"}
        refuse_shared_ids(db, "doubted WHERE position IS NOT NULL", in_place, "id, position")
    # Files may share a search's rows, or repeat them. They may not each begin it differently.
    [(count, example)] = db.rows(
        f"""SELECT count(*), min(id) FROM (
            SELECT id FROM (
                SELECT id, min(position) AS top,
                    bit_xor(DISTINCT hash(doc, ranker, clicked, time)) AS page
                FROM doubted GROUP BY id, {_PART}
            ) AS parts GROUP BY id, top HAVING min(page) <> max(page)) AS restarted"""
    )
    if count:
        # Where a file's end cuts a search in two, and it has no positions, it looks the same.
        [(files, searches)] = db.rows(f"SELECT count(DISTINCT {_PART}), count(*) FROM {heads}")
        if "position" in present or count > max(files, _CUT_SHARE * searches):
            raise _shared(example, "different pages in different files")


def _shared(search: str, sign: str) -> InputError:
    return InputError(
        f"several searches share the id {search[:60]!r}: it has {sign}. Give each search an id of "
        "its own, across all files, such as its user, time and id joined"
    )
