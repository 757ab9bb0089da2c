"""Loads a log for replay: for each search in time order, what was shown and what came of it."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from interleave.errors import InputError, unknown
from interleave.evidence.kind import counted_name
from interleave.offline.database import DuckDatabase
from interleave.offline.readers.cells import refuse_outside, refuse_thousands, with_ids
from interleave.offline.readers.event_lines import CHANCE
from interleave.offline.readers.event_log import EventLog
from interleave.offline.readers.flat_rows import NAMES
from interleave.offline.readers.identity import blank_users
from interleave.offline.readers.logs import Scope
from interleave.offline.readers.ranker_names import refuse_lookalikes
from interleave.offline.readers.sources import LogInput, Names, Reading
from interleave.offline.readers.times import timed_table
from interleave.offline.replay.kinds import KINDS
from interleave.offline.sql.opening import open_tally
from interleave.offline.sql.tally import BulkTally
from interleave.offline.sql.votes import OCCASIONS, voter_columns
from interleave.simulation.problem import MAX_RANKERS
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import versioned
from interleave.tables import column_key
from interleave.validation import convert

MAX_SEARCHES = 20_000_000  # they are held in memory, at about 80 bytes each

REWARD_NAMES: Names = {
    "ranker": ("item_id",),
    "reward": ("click",),
    "chance": ("propensity_score", "action_prob", "propensity", "pscore"),
    **{name: NAMES[name] for name in ("position", "user", "time", "segment")},
}


class Traffic(NamedTuple):
    """An arm is what a policy picks: a pair for clicks, and otherwise one ranker."""

    rules: Rules
    rankers: tuple[str, ...]
    arms: list[tuple[int, ...]]
    contexts: list[str]  # the positions, or else the segments
    arm: Any  # -1 for a page that is no arm's, such as a ranker alone among pairs
    value: Any  # a margin in points, a level, or a fraction of the reward range; NaN for none
    chance: Any  # NaN where the log does not say
    voter: Any  # numbered from 0
    context: Any


def load_traffic(db: DuckDatabase, source: LogInput, reading: Reading, scope: Scope) -> Traffic:
    if not reading.is_for_searches and _holds_rewards(source, reading):
        rules, rankers = _open_reward_rows(source, reading, scope)
    else:
        tally = open_tally(source, reading, scope)
        if not tally.setups:
            raise InputError("all of this run's searches are of A/B tests, where no policy chooses")
        rules, rankers = tally.rules, sorted(tally.fingerprints)
        _open_searches(tally, rankers)
    [(size,)] = db.rows("SELECT count(*) FROM served")
    if size > MAX_SEARCHES:
        raise InputError(f"replay takes up to {MAX_SEARCHES:,} searches; narrow it with --since")
    if not 2 <= len(rankers) <= MAX_RANKERS:
        raise InputError(f"replay needs 2 to {MAX_RANKERS:,} rankers; the log has {len(rankers):,}")
    is_good = "try_cast(chance AS DOUBLE) BETWEEN 1e-100 AND 1.000001"
    refuse_outside(db, "served", "chance", is_good, "a number above 0 and up to 1")
    db.numbered("contexts", "SELECT DISTINCT context FROM served ORDER BY context")
    db.numbered("voters", "SELECT DISTINCT who, occasion FROM served WHERE who > ''")
    arm, value, chance, voter, context = db.arrays(
        """SELECT coalesce(arm, -1)::INT AS arm, coalesce(value, 'NaN') AS value,
            coalesce(try_cast(chance AS DOUBLE), 'NaN') AS chance,
            coalesce(voters.seq, -1)::INT AS voter, contexts.seq::INT AS context
        FROM served JOIN contexts USING (context) LEFT JOIN voters USING (who, occasion)
        ORDER BY coalesce(micros, 0), served.seq"""
    )
    anonymous = voter < 0
    voter[anonymous] = voter.max() + 1 + np.arange(anonymous.sum())
    value = KINDS[rules.feedback].scale(value, rules)
    contexts = [name for (name,) in db.rows("SELECT context FROM contexts ORDER BY seq")]
    arms = _arms(rules, len(rankers))
    return Traffic(rules, tuple(rankers), arms, contexts, arm, value, chance, voter, context)


def _arms(rules: Rules, rankers: int) -> list[tuple[int, ...]]:
    return list(combinations(range(rankers), KINDS[rules.feedback].arm_size))


def _open_searches(tally: BulkTally, rankers: list[str]) -> None:
    """Opens `served`: seq, micros, who, occasion, context, arm, chance and value of each search."""
    db, rules = tally.db, tally.rules
    present = [versioned(name, tally.fingerprints[name]) for name in rankers]
    arms = {tuple(present[n] for n in arm): at for at, arm in enumerate(_arms(rules, len(rankers)))}
    codes = []
    for code, setup in tally.setups.items():
        if len(setup.rankers) > 2:
            raise InputError("replay needs pages of one or two rankers; this log is multileaved")
        names = tuple(counted_name(setup, name) for name in sorted(setup.rankers))
        # Searches of a ranker's earlier definition are no traffic of this experiment.
        if set(names) <= set(present) and setup.rules.feedback == rules.feedback:
            codes.append((code, arms.get(names)))
    db.constants("arms", "code INT, arm INT", codes)
    values = KINDS[rules.feedback].values(tally)
    logs_chances = isinstance(tally.log, EventLog)
    chance = CHANCE if logs_chances else "NULL::STRING"
    db.table(
        "served",
        f"""SELECT seq, micros, {voter_columns(tally)}, segment AS context, arm,
            {chance} AS chance, value
        FROM searches JOIN arms USING (code) LEFT JOIN ({values}) USING (seq) WHERE sound""",
    )


def _holds_rewards(source: LogInput, reading: Reading) -> bool:
    """A table with a row for each page of one ranker has no documents."""
    if "reward" in reading.columns:
        return True
    hints = [name for key, others in {**NAMES, **REWARD_NAMES}.items() for name in (key, *others)]
    header = set(map(column_key, source.header(hints)))
    has_docs = "doc" in reading.columns or not header.isdisjoint(("doc", "docid", "docs", "type"))
    return not has_docs and not header.isdisjoint(("reward", "click"))


def _open_reward_rows(source: LogInput, reading: Reading, scope: Scope) -> tuple[Rules, list[str]]:
    db = source.db
    for name in reading.columns:
        if name not in REWARD_NAMES:
            raise unknown("column of a reward log", name, REWARD_NAMES)
    scope.refuse_runs()
    rules = structs.replace(convert(scope.rules, Rules), feedback="reward")
    present = source.load_columns(REWARD_NAMES, ("ranker", "reward"), reading.columns)
    rows = with_ids(source, ("ranker",))
    if not db.has_rows(rows):
        raise InputError("the log has no row with a ranker")
    words = "CASE lower(reward) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE reward END"
    reward = f"try_cast(replace({words}, ',', '.') AS DOUBLE)"
    low, high = rules.reward_range
    refuse_thousands(db, rows, "reward", max(abs(low), abs(high)))
    expected = f"a number from {low:g} to {high:g}, or give --reward-range"
    refuse_outside(db, rows, "reward", f"{reward} BETWEEN {low} AND {high}", expected)
    position = r"regexp_replace(position::STRING, '[.,]0$', '')"
    timed_table(
        db,
        "reward_rows",
        "seq, who, segment, context, ranker, chance, value",
        f"""(SELECT seq, {blank_users(source, rows)} AS who, time, segment, ranker,
            replace(chance, ',', '.') AS chance,
            coalesce({position if "position" in present else "segment"}, '') AS context,
            coalesce({reward}, 0) AS value FROM {rows})""",
        reading.dates,
    )
    kept = " AND ".join(["true", *scope.conditions(db)])
    names = db.rows(f"SELECT DISTINCT ranker FROM reward_rows WHERE {kept} LIMIT {MAX_RANKERS + 1}")
    rankers = sorted(name for (name,) in names)
    refuse_lookalikes(rankers)
    db.constants("arms", "arm INT, ranker STRING", list(enumerate(rankers)))
    db.view(
        "served",
        f"""SELECT *, {OCCASIONS[rules.voter]} AS occasion
        FROM reward_rows JOIN arms USING (ranker) WHERE {kept}""",
    )
    return rules, rankers
