"""Rows of results, from the flat form or UBI, as an interleaved log."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence

from interleave.errors import InputError
from interleave.evidence.events import STAND_INS, Event, Search
from interleave.offline.readers.flat_rows import first, heads
from interleave.offline.readers.identity import identify
from interleave.offline.readers.logs import MAX_SETUPS, SIDE, STRANGER, balance
from interleave.offline.readers.ranker_names import find_strays, refuse_lookalikes
from interleave.offline.readers.sources import LogInput, Reading
from interleave.offline.readers.times import timed_table
from interleave.statistics.tallies import UNIT

MAX_RANKERS = 1000
_MAX_UNNAMED = 62  # a page's rankers are told by the bits of one integer
_NOBODY = STAND_INS - {"-1"} | {"both", "shared", "common", "tie"}
_ORDER = "least(greatest(coalesce(position, 0), 0), 4000) * 1000000000000000 + seq"
_LISTED_SIDE = f"if(listed, {SIDE}, 0)"


class FlatLog:
    run = 1
    steering: Sequence[Event] = ()
    other_setups: Mapping[int, Search] = {}
    tested: Mapping[int, Search] = {}
    orders: Sequence[str] = ()

    def __init__(self, source: LogInput, reading: Reading, present: Collection[str]) -> None:
        self.db, self.skips, self.name = source.db, source.skips, source.title
        self._present = present
        self.goals: set[str] = set()
        db = self.db
        tags = db.rows(f"SELECT DISTINCT ranker FROM results LIMIT {MAX_RANKERS + 2}")
        teams = _check_teams([tag for (tag,) in tags], reading.nobodies)
        self._doubts_tags = "" not in reading.nobodies
        self._one_pair = len(teams) == 2 and "rankers" not in present
        identify(source, "heads", lambda: self._open_heads(teams, reading.dates), present)
        self._open_logged(teams)

    def duels(self) -> str:
        columns = "seq, micros, who, segment, code, pair, coin, shown"
        if self._one_pair:
            return f"SELECT {columns} FROM searches JOIN matches USING (code) WHERE sound"
        return f"""SELECT {columns} FROM searches JOIN (
            SELECT id, pair, {balance(_ORDER, _LISTED_SIDE)} FROM teamed
            JOIN (SELECT id, code FROM searches WHERE sound) AS page ON search = id
            JOIN matches USING (code) GROUP BY ALL) AS opening USING (id)"""

    def lengths(self) -> str:
        return "SELECT search AS id, count(DISTINCT doc) AS length FROM results GROUP BY search"

    def listings(self, asked: str) -> str:
        return f"""SELECT DISTINCT turn, id, true AS on_show FROM {asked}
            JOIN (SELECT search AS id, doc FROM results) AS result USING (id, doc)"""

    def of_people(self, rows: str) -> str:
        return f"SELECT * FROM {rows} AS personal"

    def placements(self, events: str = "") -> str:
        parts = [
            """SELECT search AS id, 'click' AS goal, doc, CAST(NULL AS BIGINT) AS moment,
            seq AS turn, true AS held, team FROM teamed WHERE clicked"""
        ] * ("clicked" in self._present and not events)
        if events or "clicks" in self._present:
            clicks = f"{events or 'clicks'} AS clicks"
            # A result that stands twice on its page keeps the credit of its first appearance.
            parts.append(
                f"""SELECT id, goal, doc, moment, turn, search IS NOT NULL AS held, team
                FROM {clicks} LEFT JOIN (SELECT * FROM (
                    SELECT search, doc AS shown_doc, team,
                    row_number() OVER (PARTITION BY search, doc ORDER BY {_ORDER}) AS nth
                    FROM teamed SEMI JOIN {clicks} ON search = id AND teamed.doc = clicks.doc
                ) AS ranked WHERE nth = 1) AS result ON search = id AND shown_doc = doc"""
            )
        return f"""SELECT event.*, CAST(NULL AS STRING) AS score, 1 AS run, {UNIT} AS points,
            seq, code, micros, who, sound
            FROM ({" UNION ALL ".join(parts)}) AS event LEFT JOIN searches USING (id)"""

    def _open_heads(self, teams: Sequence[str], dates: str | None) -> None:
        db = self.db
        db.view("teamed", "SELECT *, ranker AS team FROM results")
        rows, columns = "teamed", "id, seq, who, query, segment, label, doubtful"
        if self._one_pair:  # the usual log needs only this one pass over its rows
            a, b = map(db.text, teams)
            paired = f"(SELECT *, {a} AS a, {b} AS b FROM teamed) AS paired"
            rows = f"(SELECT *, {_LISTED_SIDE} AS side FROM {paired}) AS sided"
            sums = f"0 AS label, {balance(_ORDER, 'side')}"
            columns += ", coin, shown"
        else:
            sums = f"{self._label(teams)} AS label"
        pages = f"(SELECT {heads(self._present)}, {sums} FROM {rows} GROUP BY search) AS page"
        timed_table(db, "heads", columns, pages, dates)

    def _label(self, teams: Sequence[str]) -> str:
        if "rankers" in self._present:
            return f"coalesce({first('rankers')}, '')"
        if len(teams) > _MAX_UNNAMED:
            raise InputError(f"with over {_MAX_UNNAMED} rankers the log needs a `rankers` column")
        if len(teams) < 2:
            raise InputError(f"an interleaved log needs two rankers, and this one names {teams}")
        bits = " ".join(f"WHEN {self.db.text(team)} THEN {1 << n}" for n, team in enumerate(teams))
        return f"bit_or(CAST(CASE team {bits} ELSE 0 END AS BIGINT))"

    def _open_logged(self, teams: Sequence[str]) -> None:
        db = self.db
        if self._one_pair:
            self.setups = {0: _setup(teams)}
            db.view("logged", "SELECT *, 0 AS code FROM heads")
            return
        labels = db.rows(
            f"SELECT label, count(*), min(id) FROM heads GROUP BY label LIMIT {MAX_SETUPS + 1}"
        )
        if len(labels) > MAX_SETUPS:
            raise InputError(f"the log has over {MAX_SETUPS:,} sets of rankers")
        self.setups, pages = {}, []
        for code, (label, count, example) in enumerate(labels):
            if isinstance(label, str):
                names = _split(label, teams)
            else:
                names = [team for place, team in enumerate(teams) if label >> place & 1]
            self.setups[code] = _setup(names)
            pages.append((names, count))
            if len(names) < 2:
                reason = "a search shows no two rankers and has no `rankers` cell to name them"
                self.skips.add(reason, count, f"search {example}")
                del self.setups[code]
        if self._doubts_tags and "rankers" not in self._present:
            _ask_about(find_strays(pages), "is on too few pages to have had a fair chance")
        kind = "STRING" if "rankers" in self._present else "BIGINT"
        db.constants(
            "labels", f"label {kind}, code INT", [(row[0], n) for n, row in enumerate(labels)]
        )
        db.view("logged", "SELECT * FROM heads JOIN labels USING (label)")
        if "rankers" in self._present:
            self._note_strangers(teams)

    def _note_strangers(self, teams: Sequence[str]) -> None:
        db = self.db
        known = [(code, name) for code, setup in self.setups.items() for name in setup.rankers]
        db.constants("known_teams", "code INT, team STRING", known)
        strangers = f"""teamed JOIN (SELECT id, code FROM logged) AS page ON search = id
            ANTI JOIN known_teams USING (code, team)
            WHERE {db.among("team", teams)} AND {db.among("code", self.setups)}"""
        self.skips.count(db, STRANGER, strangers, "'team ' || team || ' in search ' || id")


def _check_teams(tags: Sequence[str | None], nobodies: Collection[str]) -> list[str]:
    teams = sorted(tag for tag in tags if tag and tag not in nobodies)
    if len(teams) > MAX_RANKERS:
        raise InputError(f"the ranker column has over {MAX_RANKERS:,} names; is it the right one?")
    refuse_lookalikes(teams)
    if "" not in nobodies:
        _ask_about([team for team in teams if team.lower() in _NOBODY], "often means nobody")
    return teams


def _ask_about(tags: Sequence[str], doubt: str) -> None:
    if tags:
        flags = " ".join(f"--no-team {shlex.quote(tag)}" for tag in tags[:10])
        raise InputError(
            f"is {tags[0]!r} a ranker? It {doubt}. If it is none, give {flags}; "
            "if it is one, give --no-team ''"
        )


def _split(cell: str, teams: Sequence[str]) -> list[str]:
    """Names from `a,b`, `a;b`, `a|b`, `a b` or a list."""
    names = [name.strip(" \"'") for name in re.split(r"[,;|]", cell.strip("[]{} "))]
    if len(names) == 1 and names[0] not in teams:
        names = [name.strip("\"'") for name in names[0].split()]
    return sorted(set(names) - {""})


def _setup(rankers: Sequence[str]) -> Search:
    return Search(id="", rankers=list(rankers), docs=[], teams=[])
