"""Generates logs with everything that can go wrong, and counts them both ways."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import combinations

import msgspec

from interleave.evidence.clicks import Click
from interleave.evidence.events import NextPage, Search, Shown
from interleave.evidence.ratings import Rating
from interleave.evidence.rewards import Reward
from interleave.offline.analyze import count_log
from interleave.offline.backends import open_database
from interleave.offline.readers.logs import Scope
from interleave.offline.readers.skips import Skips
from interleave.offline.readers.sources import LogInput, Reading
from interleave.offline.sql.opening import open_tally
from interleave.statistics.tallies import COINS, SHOWN, Sums
from testbed.whole_log import tally_log

START = datetime(2027, 1, 1, tzinfo=UTC)
RANKERS = ["bm25", "l'tr", "é\\${x}", "Zed"]


def messy_log(seed, rules, size=400, version=2):
    rng = random.Random(seed)
    events = []
    for number in range(size):
        search = _search(rng, number, size, rules)
        search.version = version
        events += [search, *_follow_ups(rng, search)]
        if rng.random() < 0.02 and number < size * 0.8:  # a store never ends on a repeated id
            events.append(msgspec.structs.replace(search, time=search.time + timedelta(hours=9)))
        if version == 1 and rng.random() < 0.3:
            later = search.time + timedelta(minutes=10)
            again = msgspec.structs.replace(search, id=f"again{number}", time=later)
            events += [again, *_follow_ups(rng, again)]
            again.time -= timedelta(seconds=1)  # a store logs feedback after its search
        if rng.random() < 0.05:
            events += [Click(search=f"lost{number}", doc="1", run=search.run)] * 2
    rng.shuffle(events)
    return events


def _search(rng, number, size, rules):
    one_ranker = rules.feedback != "clicks"
    rankers = sorted(rng.sample(RANKERS, 1 if one_ranker else rng.choice([1, 2, 2, 2, 2, 3])))
    docs = [str(doc) for doc in rng.sample(range(20), rng.randint(0, 6))]
    shares = [rng.random() + 0.1 for _ in RANKERS]
    chances = {name: share / sum(shares) for name, share in zip(RANKERS, shares, strict=True)}
    method = rng.choice(["team-draft", "competitive-blocks"])
    coins = [rng.randint(-1, 1) for _ in combinations(rankers, 2)]
    return Search(
        method=method,
        coins=coins if "blocks" in method else None,
        id=f"s{number}",
        run=1 if number < size / 10 else 2,
        time=START + timedelta(minutes=number // 3 * 30),
        user=rng.choice([None, "heavy", "heavy", f"u{rng.randrange(12)}"]),
        query=rng.choice(["", "x" * 199 + "éa", "x" * 199 + "éb", *"abcdefghijklmnopé"]),
        segment=rng.choice(["", "app", "web"]),
        rankers=rankers,
        docs=docs,
        teams=[rng.choice([None, *rankers, *rankers]) for _ in docs],
        weights=rng.choice([None, [rng.choice([0.0005, 0.0015, 0.3, 1.7]) for _ in docs]]),
        **_lists(rng, rankers, docs, method),
        degraded=rankers[: 1 + number % 2] if rng.random() < 0.05 else [],
        milliseconds={name: number**2 % (97 * len(name)) for name in rankers[: number % 4]},
        fingerprints={"bm25": "old" if number < size / 3 else "new"},
        chance=chances[rankers[0]],
        chances=chances if one_ranker else {},
        baseline=rng.random() if one_ranker else 0.0,
        seed=number + 2**63,
        rules=rules,
    )


def _lists(rng, rankers, docs, method):
    def table(chance):
        rows = [[rng.randint(-400, 400) for _ in rankers] for _ in docs]
        return rows if "blocks" in method and rng.random() < chance else None

    return {
        "credit": table(len(rankers) > 2),
        "coverage": table(0.2),
        "short": [name for name in rankers if rng.random() < 0.25],
        "rankings": {name: rng.sample(docs, rng.randint(0, len(docs))) for name in rankers},
    }


def _follow_ups(rng, search):
    def common():
        delay = rng.choice([0, 1, 1, 2, 24, 25])
        return {
            "search": search.id,
            "run": search.run,
            "time": search.time + timedelta(hours=delay),
        }

    docs = [*search.docs, "99"]
    for offset in (10, 20):
        if rng.random() < 0.15:
            more = [str(doc) for doc in rng.sample(range(20), 4)]
            teams = [rng.choice([None, *search.rankers]) for _ in more]
            yield NextPage(
                offset=offset,
                docs=more,
                teams=teams,
                weights=[0.4] * 4,
                **_lists(rng, search.rankers, more, search.method),
                **common(),
            )
            docs += more
    for _ in range(rng.choice([0, 0, 1, 2, 5])):
        doc = rng.choice(docs)
        action = rng.choice(["click", "click", "purchase"])
        yield Click(doc=rng.choice([doc, int(doc)]), action=action, **common())
    for _ in range(rng.choice([0, 0, 1, 8])):
        score = rng.choice([*search.rules.scale, 77])
        yield Rating(doc=rng.choice([None, None, *docs]), score=score, **common())
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        yield Shown(docs=rng.sample(docs, rng.randint(0, len(docs))), **common())
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        yield Reward(value=rng.choice([0.0, 0.25, 1.0, 7.0]), **common())


def write_log(path, events):
    path.write_bytes(msgspec.json.Encoder().encode_lines(events))
    return path


def count_in_bulk(logs, spark=None, whole=False, **reading):
    with open_database(spark) as db:
        tallies, queries = count_log(
            open_tally(LogInput(db, logs, Skips()), Reading(**reading), Scope())
        )
    return tallies if whole else for_a_verdict(tallies), queries


def for_a_verdict(tallies):
    """Of the closed tallies, the SQL works out only what a verdict reads."""
    read = ("searches", "voters", "coverage", "revised", *Sums._fields, "ratings", "earned")
    counts = {
        (statistic, a, b, topic, segment): value
        for (statistic, a, b, topic, segment), value in tallies.closed.counts.items()
        if statistic in read and topic not in (COINS, SHOWN)
    }
    return replace(tallies, closed=replace(tallies.closed, counts=counts, searched={}))


def count_by_fold(events, rules):
    """As of the last search, like `analyze`."""
    latest = tally_log(events).searched
    return for_a_verdict(tally_log(events, latest[max(latest)].last - rules.window))
