"""Writes large interleaved logs for timing: ten results a search, and returning users.

python -m benchmarks.speed.offline_logs 5000000 log.parquet     (or log.jsonl)
"""

import sys
from pathlib import Path

import duckdb

# Hashes stand in for random draws. Squaring one makes a few users and queries busy.
_SEARCHES = """
SELECT hex(hash(n)) AS id, TIMESTAMP '2027-01-01' + to_milliseconds(n * 20) AS time,
       'u' || floor(pow(hash(n, 1) % 1000003 / 1000003, 2) * {size} / 4)::INT AS user,
       'query ' || floor(pow(hash(n, 2) % 1000003 / 1000003, 3) * 50000)::INT AS query,
       hash(n, 3) AS coins, hash(n, 4) % 900000 AS first_doc, n
FROM range({size}) AS numbers(n)
"""
_DOC = "'d' || (first_doc + place * 7919)"
_TEAM = "['bm25', 'ltr'][1 + ((coins >> (place // 2)::UBIGINT) % 2 + place)::INT % 2]"
_CLICKED = f"hash(n * 10 + place + 7) % 1000 < if({_TEAM} = 'ltr', 250, 240) / (place + 1)"

_FLAT = f"""
SELECT id AS search, time, user, query, (place + 1)::INT AS position, {_DOC} AS doc,
       {_TEAM} AS ranker, {_CLICKED} AS clicked
FROM (SELECT *, unnest(range(10)) AS place FROM ({_SEARCHES}))
"""
_LINES = f"""
SELECT unnest(list_prepend(
    '{{{{"type":"search","id":"' || id || '","time":"' || stamp || '","user":"' || user
    || '","query":"' || query || '","rankers":["bm25","ltr"],"docs":'
    || to_json([{_DOC} FOR place IN range(10)]) || ',"teams":'
    || to_json([{_TEAM} FOR place IN range(10)]) || '}}}}',
    ['{{{{"type":"click","search":"' || id || '","time":"' || stamp || '","doc":"' || {_DOC}
     || '"}}}}' FOR place IN range(10) IF {_CLICKED}]))
FROM (SELECT *, strftime(time, '%Y-%m-%dT%H:%M:%S.%gZ') AS stamp FROM ({_SEARCHES}))
"""

FEEDBACK = {
    "ratings": "'type', 'rating', 'score', 1 + hash(n, 7) % 5",
    "rewards": "'type', 'reward', 'value', hash(n, 7) % 101 / 100",
}


def _solo_lines(feedback: str, rankers: int) -> str:
    """Pages of one ranker, whose chances change every hundred searches. Half get feedback."""
    names = ["bm25", "ltr", *(f"ltr{number}" for number in range(2, rankers))]
    weights = f"[0.3 + hash(n // 100, nth) % 100003 / 250000 FOR nth IN range({rankers})]"
    passed = f"list_sum(chances[:nth]) * 1000 <= hash(n, 5) % 1000 FOR nth IN range(1, {rankers})"
    return f"""
    SELECT unnest(list_prepend(
        json_object('type', 'search', 'id', id, 'time', stamp, 'user', user, 'query', query,
            'rankers', [{names}[1 + list_sum([{passed}])::INT]],
            'docs', [{_DOC} FOR place IN range(10)], 'chances', map({names}, chances)),
        if(hash(n, 6) % 2 = 0, [json_object('search', id, 'time', stamp, {feedback})], [])))
    FROM (SELECT *, strftime(time, '%Y-%m-%dT%H:%M:%S.%gZ') AS stamp,
        [weight / list_sum(weights) FOR weight IN weights] AS chances
        FROM (SELECT *, {weights} AS weights FROM ({_SEARCHES})))"""


def write_log(size: int, path: Path, feedback: str = "clicks", rankers: int = 2) -> Path:
    query, form = (_FLAT, "FORMAT parquet")
    if path.suffix != ".parquet":
        query, form = (_LINES, "FORMAT csv, HEADER false, QUOTE ''")
        query = _solo_lines(FEEDBACK[feedback], rankers) if feedback in FEEDBACK else query
    duckdb.execute(f"COPY ({query.format(size=size)}) TO $1 ({form})", [str(path)])
    return path


if __name__ == "__main__":
    write_log(int(sys.argv[1]), Path(sys.argv[2]))
