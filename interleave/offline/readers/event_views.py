"""Sorts the lines of a log of events into its searches, each of them once, and its feedback."""

from collections.abc import Sequence

from interleave.evidence.log_1 import REPEAT_MICROS
from interleave.evidence.registry import FEEDBACK
from interleave.offline.database import Database
from interleave.offline.readers.event_lines import SEED
from interleave.offline.readers.identity import refuse_shared_ids
from interleave.offline.readers.line_kinds import LineKind, of_kind
from interleave.offline.readers.skips import Skips
from interleave.offline.readers.sources import LogInput


def open_kinds(source: LogInput, kinds: Sequence[LineKind], lines: str = "lines") -> None:
    """Opens `page_kinds`, `feedback` and `showings`. A kind's code is its place in `kinds`."""
    db = source.db
    pages = [(k.text, code, k.type) for code, k in enumerate(kinds) if k.type in ("search", "page")]
    db.constants("page_kinds", "kind STRING, code INT, type STRING", pages)
    db.constants(
        "feedback_kinds",
        "kind STRING, goal STRING, score STRING, run INT, of_result BOOLEAN",
        [
            (kind.text, kind.goal, kind.score, kind.run, "doc" in event.__struct_fields__)
            for kind in kinds
            if (event := FEEDBACK.get(kind.type))
        ],
    )
    db.view(
        "all_feedback",
        f"""SELECT id, goal, if(of_result, docs, NULL) AS doc, run, micros AS moment,
            coalesce(score, detail) AS score, seq AS turn
        FROM {lines} JOIN feedback_kinds USING (kind) WHERE fault IS NULL""",
    )
    db.view("feedback", "SELECT * FROM all_feedback")
    shown = db.among("kind", [kind.text for kind in kinds if kind.type == "shown"])
    db.view("showings", f"SELECT id, docs FROM {lines} WHERE fault IS NULL AND {shown}")


def open_logged(db: Database, skips: Skips) -> None:
    """Opens `logged`: the earliest of the searches in `sent` with each id."""
    # Numbers group faster than text. Ids that only share a hash do no harm below.
    db.table("hashes", "SELECT xxhash64(id) AS hashed FROM sent GROUP BY 1 HAVING count(*) > 1")
    if not db.has_rows("hashes"):
        db.view("logged", "SELECT * FROM sent")
        return
    db.view("repeated", "SELECT * FROM sent SEMI JOIN hashes ON xxhash64(id) = hashed")
    # A store counts the first search with an id, so our own logs must too.
    refuse_shared_ids(
        db,
        "repeated WHERE NOT ours",
        {"users": "who", "queries": "query", "pages": "concat_ws(' ', docs, teams)"},
    )
    db.table(
        "repeats",
        """SELECT id, seq FROM (
            SELECT id, seq,
                row_number() OVER (PARTITION BY id ORDER BY coalesce(micros, 0), seq) AS nth
            FROM repeated) AS ranked WHERE nth > 1""",
    )
    skips.count(db, "an earlier search has the same id", "repeats", "'search ' || id")
    db.view("logged", "SELECT * FROM sent ANTI JOIN repeats USING (seq)")


def join_repeats(db: Database, kinds: list[LineKind], lines: str) -> str:
    """`log_1.with_repeats_joined` in SQL: a repeat becomes a page of the first search.

    Gives the name of the lines that result, and adds any new kind to `kinds`.
    """
    old = [k.text for k in kinds if k.setup and k.setup.version == 1 and not k.setup.degraded]
    if not old:
        return lines
    db.table(
        "repeats_1",
        f"""SELECT DISTINCT id, first_id FROM (
            SELECT id, micros, first_value(id) OVER drawn AS first_id,
                first_value(micros) OVER drawn AS first_micros
            FROM (SELECT id, who, micros, seq, {SEED} AS seed,
                    {of_kind("run")} AS run
                FROM lines WHERE fault IS NULL AND {db.among("kind", old)}) AS search
            WHERE who IS NOT NULL AND seed IS NOT NULL
            WINDOW drawn AS (PARTITION BY run, who, seed ORDER BY micros, seq)
        ) AS drawn WHERE id <> first_id AND micros - first_micros <= {REPEAT_MICROS}""",
    )
    if not db.has_rows("repeats_1"):
        return lines
    kept = ", ".join(name for name in db.columns("lines") if name not in ("id", "kind"))
    db.view(
        "joined_lines",
        f"""SELECT coalesce(first_id, id) AS id, {kept},
            if(first_id IS NOT NULL AND {db.among("kind", old)}, 'repeat', kind) AS kind
        FROM {lines} LEFT JOIN repeats_1 USING (id)""",
    )
    kinds.append(LineKind("repeat", "page", "", 0, "", None, None))
    return "joined_lines"
