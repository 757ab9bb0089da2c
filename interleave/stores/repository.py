"""How the log, the ledger's results and the history are laid out in a store."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache

import msgspec

from interleave.evidence.events import SearchEvent, search_id
from interleave.evidence.fold import Ledger, Thread, Vote
from interleave.evidence.registry import LogEvent, kind_of
from interleave.statistics.rules import Rules
from interleave.statistics.tallies import QUERIES_SHOWN, UNIT, Counts, Key, QueryTally, versioned
from interleave.stores.state import State
from interleave.stores.store import Store
from interleave.stores.transaction import Transaction

STATE = "state"

_encoder = msgspec.json.Encoder()
read_event = msgspec.json.Decoder(LogEvent).decode
_read_state = msgspec.json.Decoder(State).decode
_read_key = lru_cache(maxsize=65536)(msgspec.json.Decoder(Key).decode)
_read_snapshot = msgspec.json.Decoder(tuple[datetime, list[tuple[Key, int]]]).decode


def as_json(value: object) -> str:
    return _encoder.encode(value).decode()


def state_in(records: Mapping[str, str]) -> State:
    return _read_state(records.get(STATE, "{}"))


def append(transaction: Transaction, events: Iterable[SearchEvent]) -> None:
    transaction.append((_indexed(search_id(event)), as_json(event)) for event in events)


def threads_of(
    transaction: Transaction, ids: Iterable[str], before: float = float("inf")
) -> dict[str, list[SearchEvent]]:
    """The logged events of each search, up to a position in the log."""
    threads: dict[str, list[SearchEvent]] = {name: [] for name in ids}
    for position, body in transaction.events_of(set(map(_indexed, threads))):
        event = read_event(body)
        if position < before and search_id(event) in threads:
            threads[search_id(event)].append(event)
    return threads


def log_pages(store: Store) -> Iterator[list[tuple[int, str]]]:
    """The log in short reads: one long read would keep SQLite from trimming its journal."""
    after = 0
    while True:
        with store.reading() as transaction:
            rows = transaction.events_after(after, 5000)
        if not rows:
            return
        yield rows
        after = rows[-1][0]


def log_lines(store: Store) -> Iterator[bytes]:
    return (f"{body}\n".encode() for rows in log_pages(store) for _, body in rows)


def post(transaction: Transaction, threads: Iterable[Thread], events: int) -> dict[str, str]:
    """Adds what the threads change to the sums, and returns the vote records to put."""

    def stored_votes(keys: set[str]) -> dict[str, Vote]:
        return {key: msgspec.json.decode(vote) for key, vote in transaction.get(keys).items()}

    ledger = Ledger()
    ledger.post(threads, stored_votes)
    transaction.add_to_tallies(
        (run, as_json(key), amount, events)
        for run, counts in ledger.counts.items()
        for key, amount in counts.items()
        if amount
    )
    post_queries(transaction, ledger)
    return {key: as_json(vote) for key, vote in ledger.votes.items()}


def post_queries(transaction: Transaction, ledger: Ledger) -> None:
    transaction.add_to_queries(
        [
            (as_json((run, ranker, goal)), query, searches, margin)
            for (run, ranker, goal, query), (searches, margin) in ledger.queries.items()
            if searches or margin
        ]
    )


def read_counts(transaction: Transaction, run: int, changed_after: int = -1) -> Counts:
    return {_read_key(key): value for key, value in transaction.tallies(run, changed_after)}


def read_queries(
    transaction: Transaction, run: int, fingerprints: Mapping[str, str], goal: str
) -> list[QueryTally]:
    return [
        QueryTally(name, query, searches, margin / UNIT)
        for name in sorted(fingerprints)
        for query, searches, margin in transaction.extreme_queries(
            as_json((run, versioned(name, fingerprints[name]), goal)), QUERIES_SHOWN
        )
    ]


def snapshot(transaction: Transaction, state: State, rules: Rules) -> dict[str, str]:
    """A record of the present tallies for the charts. They come ever further apart."""

    def is_charted(statistic: str, a: str, b: str, topic: str, segment: str) -> bool:
        if segment or not kind_of(rules.feedback).interleaves:
            return not segment
        return topic == rules.goal or (statistic == "searches" and not b)

    kept = [item for item in read_counts(transaction, state.run).items() if is_charted(*item[0])]
    state.next_snapshot = state.searches + max(10, state.searches // 10)
    return {f"history/{state.run}/{state.searches:015}": as_json((state.clock, kept))}


def read_history(transaction: Transaction, run: int) -> Iterator[tuple[datetime, Counts]]:
    for record in transaction.between(*starting_with(f"history/{run}/")).values():
        time, counts = _read_snapshot(record)
        yield time, dict(counts)


def starting_with(prefix: str) -> tuple[str, str]:
    return prefix, prefix + "~"


def _indexed(search: str) -> str:
    return search.replace("\0", "")  # PostgreSQL text cannot hold it
