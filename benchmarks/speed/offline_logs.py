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

# Pages of one ranker, whose chances change every hundred searches. Half of them get feedback.
_CHANCE = "(0.3 + hash(n // 100) % 100003 / 250000)"
_SERVED = f"if(hash(n, 5) % 1000 < 1000 * {_CHANCE}, 'bm25', 'ltr')"
_SOLO_LINES = f"""
SELECT unnest(list_prepend(
    json_object('type', 'search', 'id', id, 'time', stamp, 'user', user, 'query', query,
        'rankers', [{_SERVED}], 'docs', [{_DOC} FOR place IN range(10)],
        'chances', json_object('bm25', {_CHANCE}, 'ltr', 1 - {_CHANCE})),
    if(hash(n, 6) % 2 = 0, [json_object('search', id, 'time', stamp, {{feedback}})], [])))
FROM (SELECT *, strftime(time, '%Y-%m-%dT%H:%M:%S.%gZ') AS stamp FROM ({_SEARCHES}))
"""
FEEDBACK = {
    "ratings": "'type', 'rating', 'score', 1 + hash(n, 7) % 5",
    "rewards": "'type', 'reward', 'value', hash(n, 7) % 101 / 100",
}


def write_log(size: int, path: Path, feedback: str = "clicks") -> Path:
    query, form = (_FLAT, "FORMAT parquet")
    if path.suffix != ".parquet":
        query, form = (_LINES, "FORMAT csv, HEADER false, QUOTE ''")
        query = _SOLO_LINES if feedback in FEEDBACK else query
    query = query.format(size=size, feedback=FEEDBACK.get(feedback))
    duckdb.execute(f"COPY ({query}) TO $1 ({form})", [str(path)])
    return path


if __name__ == "__main__":
    write_log(int(sys.argv[1]), Path(sys.argv[2]))
