"""The fold in bulk: SQL that gives its counters for a whole log.

A test holds the two equal. What depends only on a search's setup is left to the fold's own code,
once per setup, and parts that a log has no rows for are left out.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import msgspec

from interleave.errors import InputError
from interleave.evidence.conversions import sent_until
from interleave.evidence.events import Clock, Search
from interleave.evidence.kind import counted_name
from interleave.evidence.registry import kind_of
from interleave.evidence.scoring import FOR_GOAL, count_search
from interleave.offline.database import Database
from interleave.offline.readers.logs import (
    MAX_SETUPS,
    ORPHAN,
    RATED,
    REWARDED,
    InterleavedLog,
    Scope,
    in_time_order,
)
from interleave.offline.readers.skips import Skips, describe
from interleave.offline.readers.times import to_micros, to_time
from interleave.offline.sql.attribution import open_credits, open_orders, read_feed
from interleave.statistics.calendar import DAY, Calendar, Stretch, microseconds, period
from interleave.statistics.feed import Feed
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import (
    Key,
    Tallies,
    Totals,
    add_counts,
)
from interleave.stores.state import State, tests_in
from interleave.validation import convert

PLACED, LATE, STRAY = 1, 2, 4  # what became of an event; its repeats may fare differently
_PLACEMENT = """id, goal, doc, score, run, moment, turn, seq, code, micros, who, sound,
    held, team, points"""
_SEARCHES_AT_ONCE = 8_000_000


class BulkTally:
    """Counts the searches and places their feedback; `votes` does the rest."""

    def __init__(
        self,
        db: Database,
        log: InterleavedLog,
        scope: Scope,
        skips: Skips,
        orders: Sequence[str] = (),
    ) -> None:
        """`orders` is SQL for versions of orders besides those in the log."""
        self.db, self.log, self.skips = db, log, skips
        self.so_far, self.closed = Totals(Counter()), Totals(Counter())
        self.counts = self.so_far.counts
        self.setups = {code: _with_rules(setup, scope) for code, setup in log.setups.items()}
        conditions = scope.conditions(db)
        chosen = " AND ".join([db.among("code", self.setups), *conditions])
        healthy = db.among("code", (code for code, s in self.setups.items() if not s.degraded))
        db.view(
            "searches",
            f"""SELECT *, coalesce({chosen}, false) AS chosen,
            coalesce({" AND ".join([healthy, *conditions])}, false) AS sound FROM logged""",
        )
        # A part of the log would choose an A/B test's users by what they did after exposure.
        self._tested = {} if conditions else log.tested
        self._dated = f"searches WHERE (chosen OR {db.among('code', self._tested)})"
        self._count_searches(filtered=bool(conditions))
        self._count_failures()
        self._follow_steering(scope)
        self.has_orders = open_orders(db, log, [*log.orders, *orders], skips)
        self._close_windows(scope, filtered=bool(conditions))
        self._open_setups()
        if self.has_orders:
            setups = {**log.other_setups, **log.setups}
            windows = {code: _replaced(s.rules, scope).window for code, s in setups.items()}
            open_credits(db, log, windows, self.rules.window)
        self._place_feedback(filtered=bool(conditions))

    def tallies(self) -> Tallies:
        return replace(Tallies.current(self.so_far, self.fingerprints, self.closed), feed=self.feed)

    def step(self, name: str, sql: str) -> None:
        """Opens a step that one other reads. On a large log, both at once would exhaust memory."""
        large = self.counts[_overall("searches")] > _SEARCHES_AT_ONCE
        (self.db.table if large else self.db.view)(name, sql)

    def _count_searches(self, filtered: bool) -> None:
        groups = self.db.rows(
            f"""SELECT code, segment, count(*), min(micros), max(micros), max(seq)
            FROM searches WHERE chosen GROUP BY ALL LIMIT {MAX_SETUPS + 1}"""
        )
        if len(groups) > MAX_SETUPS:
            raise InputError(f"the log has over {MAX_SETUPS:,} pairs of segment and rankers")
        if not (groups or self._tested):
            cause = "passes --since, --until and --segment" if filtered else "can be used"
            raise InputError(
                "\n".join([f"no search in the log {cause}", *describe(self.skips.listed())])
            )
        self.fingerprints: dict[str, str] = {}
        self.rules = next((setup.rules for setup in self._tested.values()), Rules())
        for code, segment, count, *_ in sorted(groups, key=lambda row: (row[4] or 0, row[5])):
            search = msgspec.structs.replace(self.setups[code], segment=segment)
            self.rules = search.rules
            self.fingerprints |= {
                name: search.fingerprints.get(name, "") for name in search.rankers
            }
            for totals in (self.so_far, self.closed):
                add_counts(totals.counts, count_search(search), count)
        self.has_segments = any(row[1] for row in groups)
        for row in groups:
            to_time(row[3]), to_time(row[4])  # refuses what is no date
        self.so_far.searched = self._calendar(self._dated)

    def _count_failures(self) -> None:
        failed = [
            (code, counted_name(setup, name))
            for code, setup in self.setups.items()
            for name in setup.degraded
        ]
        if not failed:
            return
        self.db.constants("failures", "code INT, ranker STRING", failed)
        for ranker, users in self.db.rows(
            """SELECT ranker, count(DISTINCT who) + count(*) - count(who)
            FROM searches JOIN failures USING (code) WHERE chosen GROUP BY ranker"""
        ):
            self.counts["failed_users", ranker, "", "", ""] = users

    def _follow_steering(self, scope: Scope) -> None:
        """Our own log says which rankers are left, and what was decided."""
        self.state = State()
        for event in self.log.steering:
            if event.run == self.log.run:
                self.state = self.state.after(event)
        if (setup := self.state.setup) and setup.version >= 2:
            self.fingerprints, self.rules = setup.fingerprints, _replaced(setup.rules, scope)
        is_whole = not scope.conditions(self.db)
        self.tune = setup.tune if setup and is_whole else None
        tests = tests_in(self.log.steering, self.log.run) if is_whole else ()
        self.tests = tuple(msgspec.structs.replace(t, window=self.rules.window) for t in tests)

    def _close_windows(self, scope: Scope, filtered: bool) -> None:
        """Sets `is_closed`, SQL for whether the log holds all of a search's attribution window."""
        searched = self._calendar("searches") if filtered else self.so_far.searched
        times = [whole.last] if (whole := period(searched)) else []
        for event in self.log.steering:
            if isinstance(event, Clock) or event.run > self.log.run:
                times.append(microseconds(event.time))
        self.feed = Feed()
        if scope.as_of is not None:
            times = [to_micros(scope.as_of, "--as-of")]
        elif whole and self.has_orders:
            self.feed, goal = read_feed(self.db, whole.last), self.rules.goal
            times = [sent_until(self.feed, searched, goal, bool(self._tested), max(times))]
            if self.state.setup and self.state.setup.rules.goal == goal:
                # What had closed live, before orders were seen to be late, stays closed.
                clocks = (each for each in self.log.steering if isinstance(each, Clock))
                times += [microseconds(each.time) for each in clocks if each.run == self.log.run]
        self.closed_until = max(times) - self.rules.window if times else 2**62
        self.is_closed = f"coalesce(micros <= {self.closed_until}, true)"
        if self.tests:
            self.closed.searched = self._calendar(f"{self._dated} AND {self.is_closed}")
        for code, segment, count in self.db.rows(
            f"""SELECT code, segment, count(*) FROM searches
            WHERE chosen AND micros > {self.closed_until} GROUP BY ALL"""
        ):
            search = msgspec.structs.replace(self.setups[code], segment=segment)
            add_counts(self.closed.counts, count_search(search), -count)

    def _calendar(self, rows: str) -> Calendar:
        days = self.db.rows(
            f"""SELECT count(*), min(micros), max(micros) FROM (SELECT micros FROM {rows}) AS timed
            WHERE micros IS NOT NULL GROUP BY floor(micros / {DAY})"""
        )
        return {first // DAY: Stretch(count, first, last) for count, first, last in days}

    def _open_setups(self) -> None:
        pairs: dict[tuple[str, str], int] = {}
        matches, rules, levels = [], [], []
        for code, setup in self.setups.items():
            ranked = enumerate(sorted(setup.rankers), 1)
            for nth, ((i, a), (j, b)) in enumerate(combinations(ranked, 2), 1):
                names = counted_name(setup, a), counted_name(setup, b)
                matches.append((code, pairs.setdefault(names, len(pairs)), a, b, nth, i, j))
            scale = setup.rules.scale
            rules.append((code, setup.rules.window, *setup.rules.reward_range))
            levels += [
                (code, level, text) for level, each in enumerate(scale) for text in spellings(each)
            ]
        self.pairs = list(pairs)
        self.db.constants(
            "matches",
            "code INT, pair INT, a STRING, b STRING, nth_pair INT, nth_a INT, nth_b INT",
            matches,
        )
        self.db.constants("setups", "code INT, attribution BIGINT, low DOUBLE, high DOUBLE", rules)
        self.db.constants(
            "levels", "code INT, level INT, score STRING", levels * (RATED in self.log.goals)
        )

    def _place_feedback(self, filtered: bool) -> None:
        """Opens `interactions`: each distinct feedback event of a sound search, and each orphan."""
        db = self.db
        level, reward, levels, misfit = "CAST(NULL AS INT)", "CAST(NULL AS DOUBLE)", "", ""
        # The latest rating or reward that came in time stands.
        order = f"if(outcome = {PLACED}, {in_time_order('moment', 'turn')}, NULL)"
        if RATED in self.log.goals:
            level, levels = f"max_by(level, {order})", "LEFT JOIN levels USING (code, score)"
            misfit += f"OR goal = '{RATED}' AND level IS NULL"
        if REWARDED in self.log.goals:
            value = f"if(goal = '{REWARDED}', try_cast(score AS DOUBLE), NULL)"
            reward = f"max_by({value}, {order})"
            misfit += f" OR NOT {value} BETWEEN low AND high"
        placements = self.log.placements()
        if self.has_orders:
            both = placements, self.log.placements("credits")
            placements = " UNION ALL ".join(
                f"SELECT {_PLACEMENT} FROM ({sql}) AS part" for sql in both
            )
        self.step(
            "checked_feedback",
            f"""SELECT seq, code, if(seq IS NULL, id, NULL) AS lost, goal, doc, team, points, score,
                micros, who IS NULL AS anonymous, moment, turn{", level" * bool(levels)},
                CASE WHEN seq IS NULL THEN 0
                WHEN doc IS NOT NULL AND NOT held {misfit} THEN {STRAY}
                WHEN abs(moment - micros) > attribution THEN {LATE} ELSE {PLACED} END AS outcome
            FROM ({placements}) AS placement LEFT JOIN setups USING (code) {levels}
            WHERE sound OR seq IS NULL AND run = {self.log.run}""",
        )
        db.table(
            "interactions",
            f"""SELECT seq, code, lost, goal, doc, team, points, micros, anonymous,
                bit_or(outcome) AS outcome, {level} AS level, {reward} AS reward,
                CAST(count(*) AS INT) AS repeats
            FROM checked_feedback GROUP BY ALL""",
        )
        # Counting distinct values spills badly, so a large log is counted in slices.
        slices = 1 + self.counts[_overall("searches")] // _SEARCHES_AT_ONCE
        for part in range(slices):
            placed = f"interactions WHERE outcome & {PLACED} > 0 AND seq % {slices} = {part}"
            for anonymous, count in db.rows(
                f"SELECT anonymous, count(DISTINCT seq) FROM {placed} GROUP BY anonymous"
            ):
                self.counts[_overall("answered")] += count
                self.counts[_overall("anonymous")] += count * anonymous
        placed = f"{self._for_goal()} AND outcome & {PLACED} > 0"
        self.so_far.answered = self._calendar(placed)
        self.counts[FOR_GOAL] = sum(day.events for day in self.so_far.answered.values())
        self.closed.answered = self._calendar(f"{placed} AND micros <= {self.closed_until}")
        for outcome, count, repeats in db.rows(
            "SELECT outcome, count(*), sum(repeats) FROM interactions GROUP BY ALL ORDER BY ALL"
        ):
            if outcome & PLACED:
                self.counts[_overall("feedback")] += count
            elif outcome & LATE:
                self._set_aside(
                    "late",
                    outcome,
                    count,
                    repeats,
                    "the feedback came outside its search's attribution window",
                )
            if outcome & STRAY:
                reason = "the feedback's doc was not on the page, or its score is out of range"
                self._set_aside(
                    "strays", outcome, count, repeats if outcome == STRAY else count, reason
                )
            if not outcome:
                # An orphan has no segment or search time, so it cannot be put in a filtered part.
                self._set_aside("orphans", outcome, 0 if filtered else count, repeats, ORPHAN)

    def _for_goal(self) -> str:
        """SQL for the `interactions` that make votes."""
        names = self.db.among("goal", kind_of(self.rules.feedback).deciding(self.rules.goal))
        if self.rules.weigh_by == "count":
            return f"interactions WHERE {names}"
        if not self.has_orders:
            return "interactions WHERE false"
        valued = "(SELECT seq, goal, doc FROM earned WHERE value IS NOT NULL) AS valued"
        return f"interactions SEMI JOIN {valued} USING (seq, goal, doc) WHERE {names}"

    def _set_aside(self, statistic: str, outcome: int, count: int, rows: int, reason: str) -> None:
        self.counts[_overall(statistic)] += count
        [(seq, search, goal, doc)] = self.db.rows(
            f"""SELECT seq, lost, goal, doc FROM interactions WHERE outcome = {outcome}
            ORDER BY ALL LIMIT 1"""
        )
        if seq is not None:
            [(search,)] = self.db.rows(f"SELECT id FROM logged WHERE seq = {seq}")
        target = f"{doc} in " if doc else ""
        self.skips.add(reason, rows, f"{goal.lstrip(':')} on {target}search {search}")


def _with_rules(setup: Search, scope: Scope) -> Search:
    return msgspec.structs.replace(setup, rules=_replaced(setup.rules, scope))


def _replaced(rules: Rules, scope: Scope) -> Rules:
    given = dict(scope.rules)
    if given.get("goal", rules.goal) != rules.goal:  # another goal may have no values
        given.setdefault("weigh_by", "count")
    return convert(msgspec.structs.asdict(rules) | given, Rules)


def spellings(level: object) -> set[str]:
    """How a level of the scale may stand in a log: 4 also as 4.0."""
    if isinstance(level, int | float) and level == int(level):
        return {str(int(level)), str(float(level))}
    return {str(level)}


def _overall(statistic: str) -> Key:
    return statistic, "", "", "", ""
