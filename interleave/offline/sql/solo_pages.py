"""Pages that each come from one ranker, with their rivals' chances: for ratings and rewards."""

import json

from interleave.evidence.kind import counted_name
from interleave.evidence.registry import kind_of
from interleave.offline.readers.event_lines import BASELINE, CHANCE, CHANCES
from interleave.offline.readers.event_log import EventLog
from interleave.offline.sql.streamed import fixed_chances
from interleave.offline.sql.tally import BulkTally
from interleave.offline.sql.votes import voter_columns

_NUMBER = "[0-9][-+.0-9eE]*"
_ENTRY = rf' *"([^"\\]|\\.)*" *: *({_NUMBER}|null) *'
_PLAIN_CHANCES = f"^[{{]({_ENTRY}(,{_ENTRY})*)?[}}]$"


def open_solo_pages(tally: BulkTally, values: str, join: str) -> bool:
    """Opens `solo_pages` and `rivals`, and tells whether the log is regular enough for that.

    `solo_pages` is the sound searches in a `join` with `values`, SQL for a `seq` and `value`.
    A voter is a `who` on an `occasion`. Pages with one `split` had the same ranker and chances, and
    `rivals` gives each split's other rankers that had a chance.
    """
    db = tally.db
    if not _is_uniform(tally):
        return False
    ours = db.among("code", (code for code, setup in tally.setups.items() if setup.version))
    chances = "coalesce(nullif(given, ''), '{}')"
    if not all(setup.version for setup in tally.setups.values()):
        is_given = "regexp_like(given, '\" *: *[^ n]')"  # anything but nulls
        fixed = db.text(json.dumps(fixed_chances(tally)))
        chances = f"if({ours} OR {is_given}, {chances}, {fixed})"
    db.table(
        "solo_given",
        f"""SELECT seq, code, {voter_columns(tally)}, segment, coalesce(micros, 0) AS micros,
            {tally.is_closed} AS is_closed, value, coalesce({CHANCES}, '') AS given,
            {_number(CHANCE)} AS chance, {_number(BASELINE)} AS baseline
        FROM searches {join} ({values}) AS feedback USING (seq) WHERE sound""",
    )
    db.numbered(
        "solo_splits",
        f"""SELECT code, given, {chances} AS chances
        FROM (SELECT DISTINCT code, given FROM solo_given) AS seen""",
    )
    if db.has_rows("solo_given WHERE isnan(chance + baseline) OR chance < 0") or db.has_rows(
        f"solo_splits WHERE NOT regexp_like(chances, {db.text(_PLAIN_CHANCES)})"
    ):
        return False
    _open_rivals(tally, ours)
    db.view(
        "solo_pages",
        """SELECT seq, who, occasion, segment, micros, is_closed, value, baseline, split, ranker,
            coalesce(own, chance) AS chance, is_weighed
        FROM solo_given JOIN splits USING (code, given)""",
    )
    return True


def _is_uniform(tally: BulkTally) -> bool:
    """Whether each page has one ranker, and its feedback means the same on all of them."""
    kind = kind_of(tally.rules.feedback)
    return isinstance(tally.log, EventLog) and all(
        setup.rules.feedback == kind.name
        and kind.meaning(setup.rules) == kind.meaning(tally.rules)
        and (len(setup.rankers) == 1 or bool(setup.degraded))
        for setup in tally.setups.values()
    )


def _number(text: str) -> str:
    """SQL that gives 0 for none, and NaN for what is no number."""
    return f"coalesce(try_cast(coalesce({text}, '0') AS DOUBLE), CAST('NaN' AS DOUBLE))"


def _open_rivals(tally: BulkTally, ours: str) -> None:
    db = tally.db
    served = [
        (code, name, counted_name(setup, name))
        for code, setup in tally.setups.items()
        for name in setup.rankers[:1]
    ]
    db.constants("solo_rankers", "code INT, name STRING, ranker STRING", served)
    db.table(
        "splits",
        f"""SELECT split, code, given, name, ranker, parsed, try_element_at(parsed, name) AS own,
            {ours} OR chances <> '{{}}' AS is_weighed
        FROM (SELECT *, seq AS split, from_json(chances, 'map<string,double>') AS parsed
            FROM solo_splits) AS numbered JOIN solo_rankers USING (code)""",
    )
    db.table(
        "named_rivals",
        """SELECT split, code, own, entry.key AS name, entry.value AS other FROM (
            SELECT split, code, own, name, explode(map_entries(parsed)) AS entry FROM splits
        ) AS entries WHERE entry.key <> name AND entry.value > 0""",
    )
    counted = [
        (code, name, counted_name(tally.setups[code], name))
        for code, name in db.rows("SELECT DISTINCT code, name FROM named_rivals")
    ]
    db.constants("rival_names", "code INT, name STRING, rival STRING", counted)
    db.view(
        "rivals",
        """SELECT split, rival, coalesce(own, 0) AS own, other
        FROM named_rivals JOIN rival_names USING (code, name)""",
    )


def rounded(number: str) -> str:
    """SQL for Python's `round`."""
    return f"CAST(rint({number}) AS BIGINT)"
