"""Our own log, or another system's in the same form, as an interleaved log."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from interleave.errors import InputError, unknown
from interleave.evidence.events import Control, Event, Search
from interleave.evidence.registry import FEEDBACK, KINDS, kind_of
from interleave.evidence.rewards import KIND as REWARDS
from interleave.merging.methods import BLOCKS
from interleave.offline.readers.event_lines import COINS, COVERAGE, CREDIT, SEED, load_lines
from interleave.offline.readers.event_views import join_repeats, open_kinds, open_logged
from interleave.offline.readers.line_kinds import LineKind, excluded_users, read_steering
from interleave.offline.readers.logs import SIDE, STRANGER, Scope, balance
from interleave.offline.readers.orders import logged_orders, open_identities
from interleave.offline.readers.sources import LogInput
from interleave.statistics.tallies import UNIT

_DOCS = "from_json(docs, 'array<string>')"
_TEAMS = "from_json(teams, 'array<string>')"
_WEIGHTS = "from_json(weights, 'array<double>')"
_LAYOUT = "code, length, teams"
_POINTS = f"""CAST(bround(least(greatest(
    coalesce(try_element_at({_WEIGHTS}, place), 1), -1e9), 1e9) * {UNIT}) AS BIGINT)"""


class EventLog:
    def __init__(self, source: LogInput, scope: Scope, nobodies: Sequence[str]) -> None:
        self.db, self.skips = source.db, source.skips
        every = load_lines(source)
        experiment = _choose_experiment(every, scope.experiment)
        self.name = experiment or source.title
        own = [k for k in every if k.experiment in ((experiment,) if k.setup else (experiment, ""))]
        runs = sorted({kind.run for kind in own if kind.setup}) or [1]
        self.run = runs[-1] if scope.run is None else scope.run
        if self.run not in runs:
            raise unknown("run", self.run, map(str, runs))
        every_setup = {code: kind.setup for code, kind in enumerate(own) if kind.setup}
        in_run = {code: setup for code, setup in every_setup.items() if setup.run == self.run}
        self.tuned = [code for code in in_run if own[code].tunes]
        self.tested: Mapping[int, Search] = {
            code: setup for code, setup in in_run.items() if setup.arm or own[code].tunes
        }
        self.setups = {code: setup for code, setup in in_run.items() if code not in self.tested}
        self.differing = [code for code, kind in enumerate(own) if kind.differs]
        self.goals = {kind.goal for kind in own}
        self._guess_feedback({kind.type for kind in own})
        self.steering: Sequence[Event] = list(read_steering(source, experiment))
        self.other_setups: Mapping[int, Search] = {
            code: setup for code, setup in every_setup.items() if code not in self.setups
        }
        self._lines, self._excluded = "lines", ""
        self.orders: Sequence[str] = ()
        if self.db.has_rows("lines WHERE fault = 'person'"):
            self._lines = open_identities(self.db, self.skips, experiment)
            self.orders = [logged_orders(self.db, self.skips, experiment)]
        self._has_identities = self._lines != "lines"
        self._drop_excluded(own, experiment)
        self._lines = join_repeats(self.db, own, self._lines)
        self._types = {kind.type for kind in own}
        open_kinds(source, own, self._lines)
        self._open_searches()
        if any(kind.setup and kind.experiment != experiment for kind in every):
            self._drop_rivals_feedback([kind.text for kind in every if kind.setup])
        self._note_strangers(nobodies)

    def duels(self) -> str:
        blocks = self.db.among("code", (c for c, s in self.setups.items() if s.method == BLOCKS))
        self.db.table(
            "openings",
            f"""SELECT layout, pair, {balance("place")}
            FROM layout_results JOIN matches USING (code) WHERE NOT {blocks} GROUP BY ALL""",
        )
        shown, displayed = "coalesce(shown, 0)", ""
        if "shown" in self._types:
            shown = "coalesce(displayed, shown, 0)"
            displayed = (
                f"LEFT JOIN ({self._displayed_balance(blocks)}) AS showing USING (seq, pair)"
            )
        coin = (
            "coin"
            if blocks == "false"
            else f"if({blocks}, try_element_at({COINS}, nth_pair), coin)"
        )
        return f"""SELECT seq, micros, who, segment, code, pair, {coin} AS coin, {shown} AS shown
            FROM searches JOIN matches USING (code) JOIN layouts USING ({_LAYOUT})
            LEFT JOIN openings USING (layout, pair) {displayed} WHERE sound"""

    def _displayed_balance(self, blocks: str) -> str:
        """`evidence.credit.room` in SQL, for the searches that have `shown` events."""
        self.db.table(
            "displays",
            f"""SELECT DISTINCT id, doc FROM (
                SELECT id, explode({_DOCS}) AS doc FROM showings) AS every""",
        )
        results = _placed(
            f"""(SELECT seq, code, doc, docs, teams, weights, detail, displays.id > '' AS on_show
            FROM (SELECT *, explode({_DOCS}) AS doc FROM searches SEMI JOIN displays USING (id)
                WHERE sound) AS served LEFT JOIN displays USING (id, doc))"""
        )
        worth = f"""if({CREDIT} IS NULL, {SIDE} * points, {gap(CREDIT)}) - {gap(COVERAGE)}"""
        return f"""SELECT seq, pair, if({blocks},
                CASE WHEN lost < -lot THEN 2 WHEN lost > lot THEN -2 ELSE 0 END, kept) AS displayed
            FROM (SELECT seq, code, pair, coalesce(CAST(right({SEED}, 3) AS INT), 0) AS lot,
                sum(if(on_show, {SIDE}, 0)) AS kept, sum(if(on_show, 0, {worth})) AS lost,
                count(on_show) AS showing
                FROM {results} JOIN matches USING (code) GROUP BY ALL) AS sums WHERE showing > 0"""

    def lengths(self) -> str:
        return "SELECT id, length FROM logged"

    def listings(self, asked: str) -> str:
        """A site that says which results of the first page it displayed has shown no others."""
        has = f"array_contains({_DOCS}, doc)"
        return f"""SELECT turn, id, bool_or(later OR coalesce(displayed, true)) AS on_show FROM (
                SELECT turn, id, later FROM {asked} JOIN (
                    SELECT id, docs, false AS later FROM logged
                    UNION ALL SELECT id, docs, true FROM next_pages
                ) AS page USING (id) WHERE {has}
            ) AS held LEFT JOIN (
                SELECT turn, id, bool_or({has}) AS displayed FROM {asked} JOIN showings USING (id)
                WHERE size({_DOCS}) > 0 GROUP BY ALL
            ) AS told USING (turn, id) GROUP BY ALL"""

    def of_people(self, rows: str) -> str:
        if self._has_identities:
            rows = f"""(SELECT turn, coalesce(customer, who) AS who, doc, action, value, run,
                micros, slack FROM {rows} AS given LEFT JOIN identities USING (who))"""
        left_out = f"ANTI JOIN ({self._excluded}) AS named USING (who)" if self._excluded else ""
        return f"SELECT * FROM {rows} AS personal {left_out}"

    def placements(self, events: str = "") -> str:
        events = events or "feedback"
        first = _placed(
            f"""(SELECT event.*, seq, code, micros, who, sound, docs, teams, weights
            FROM {events} AS event LEFT JOIN searches USING (id))"""
        )
        event = "id, goal, doc, score, run, moment, turn, seq, code, micros, who, sound"
        if "page" not in self._types:
            return f"SELECT {event}, place IS NOT NULL AS held, team, points FROM {first}"
        later = _placed(
            f"""(SELECT turn, doc, seq, micros, docs, teams, weights
            FROM {events} JOIN next_pages USING (id))"""
        )
        return f"""SELECT {event}, coalesce(place, nth) IS NOT NULL AS held,
            if(place IS NULL, later_team, team) AS team,
            if(place IS NULL, later_points, points) AS points
            FROM {first} LEFT JOIN (SELECT * FROM (
                SELECT turn, team AS later_team, points AS later_points,
                row_number() OVER (PARTITION BY turn ORDER BY coalesce(micros, 0), seq) AS nth
                FROM {later} WHERE place IS NOT NULL) AS ranked WHERE nth = 1) AS later
            USING (turn)"""

    def _guess_feedback(self, types: set[str]) -> None:
        """Another system's log of one-ranker pages need not say that they are rated or rewarded."""
        setups = self.setups.values()
        if all(len(s.rankers) == 1 and not s.version and _interleaves(s) for s in setups):
            tags = {event: tag for tag, event in FEEDBACK.items()}
            alone = [kind for kind in KINDS.values() if not kind.interleaves]
            # Rewards come last, as clicks can stand in for them.
            sent = (kind for kind in alone if tags[kind.event] in types)
            feedback = next(sent, REWARDS).name
            for setup in setups:
                setup.rules = structs.replace(setup.rules, feedback=feedback)

    def _drop_excluded(self, kinds: Sequence[LineKind], experiment: str) -> None:
        """The searches of users whom a control excludes, with all their feedback."""
        db = self.db
        if any(isinstance(each, Control) and each.action == "exclude" for each in self.steering):
            searches = db.among("kind", [kind.text for kind in kinds if kind.setup])
            self._excluded = excluded_users(db, self._lines, experiment)
            db.view(
                "included_lines",
                f"""SELECT * FROM {self._lines} ANTI JOIN (
                    SELECT id FROM {self._lines} SEMI JOIN ({self._excluded}) AS named
                    USING (who) WHERE {searches}) AS left_out USING (id)""",
            )
            self._lines = "included_lines"

    def _open_searches(self) -> None:
        db = self.db
        page = """id, seq, micros, who, query, coalesce(segment, '') AS segment, detail, docs,
            ours, code, length, coalesce(teams, '') AS teams, weights, type"""
        db.view(
            "pages",
            f"SELECT {page} FROM {self._lines} JOIN page_kinds USING (kind) WHERE fault IS NULL",
        )
        # Pages repeat a few arrangements of teams, and each is worked out once.
        db.numbered("arrangements", f"SELECT DISTINCT {_LAYOUT} FROM pages")
        alone = db.among("code", (code for code, s in self.setups.items() if len(s.rankers) == 1))
        db.table(
            "layouts",
            f"""SELECT seq AS layout, {_LAYOUT},
                coalesce(size({_TEAMS}) = length, teams = '' AND {alone}) AS fits
            FROM arrangements""",
        )
        db.view(
            "layout_results",
            f"""SELECT layout, code, place, try_element_at(teams, place) AS team FROM (
                SELECT layout, code, {_TEAMS} AS teams, explode(sequence(1, length)) AS place
                FROM layouts WHERE fits AND length > 0) AS exploded""",
        )
        pages = "pages"
        if db.has_rows("layouts WHERE NOT fits"):
            db.view("checked", f"SELECT * FROM pages JOIN layouts USING ({_LAYOUT})")
            reason = "the teams do not match the docs"
            self.skips.count(db, reason, "checked WHERE NOT fits", "'search ' || id")
            db.view("fitting", f"SELECT {page} FROM checked WHERE fits")
            pages = "fitting"
        db.view("next_pages", f"SELECT * FROM {pages} WHERE type = 'page'")
        db.view("sent", f"SELECT * FROM {pages} WHERE type = 'search'")
        open_logged(self.db, self.skips)

    def _drop_rivals_feedback(self, search_kinds: Sequence[str]) -> None:
        """Feedback need not name its experiment; that of the others is no orphan."""
        self.db.view(
            "feedback",
            f"""SELECT * FROM all_feedback ANTI JOIN (
                SELECT id FROM lines WHERE {self.db.among("kind", search_kinds)}
                EXCEPT SELECT id FROM logged) AS others USING (id)""",
        )

    def _note_strangers(self, nobodies: Sequence[str]) -> None:
        """A team that is not among the search's rankers earns nothing, and may be a misspelling."""
        known = [(code, tag) for code, s in self.setups.items() for tag in (*s.rankers, *nobodies)]
        self.db.constants("known_teams", "code INT, team STRING", known)
        self.db.table(
            "strangers",
            f"""SELECT layout, team FROM layout_results ANTI JOIN known_teams USING (code, team)
            WHERE team > '' AND {self.db.among("code", self.setups)}""",
        )
        if self.db.has_rows("strangers"):
            results = f"logged JOIN layouts USING ({_LAYOUT}) JOIN strangers USING (layout)"
            self.skips.count(self.db, STRANGER, results, "'team ' || team || ' in search ' || id")


def _interleaves(search: Search) -> bool:
    return kind_of(search.rules.feedback).interleaves


def gap(table: str) -> str:
    """SQL for a pair's difference at `place`, in a table by position and ranker."""
    row = f"try_element_at({table}, place)"
    return f"coalesce(try_element_at({row}, nth_a) - try_element_at({row}, nth_b), 0)"


def _placed(source: str) -> str:
    """Adds the place, team and points of each row's `doc` among its `docs`."""
    return f"""(SELECT *, nullif(try_element_at({_TEAMS}, place), '') AS team,
        {_POINTS} AS points
        FROM (SELECT *, CAST(nullif(array_position({_DOCS}, doc), 0) AS INT) AS place
        FROM {source} AS given) AS found) AS placed"""


def _choose_experiment(kinds: Sequence[LineKind], asked: str | None) -> str:
    names = sorted({kind.experiment for kind in kinds if kind.setup})
    if asked is not None and asked not in names:
        raise unknown("experiment", asked, names)
    if asked is None and len(names) > 1:
        raise InputError(f"the log holds the experiments {names}; choose one with --experiment")
    return asked if asked is not None else next(iter(names), "")
