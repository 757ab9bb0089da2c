"""The rankers' times in bulk. Searches with the same times are counted once, by the fold's code."""

import msgspec

from interleave.evidence.latency import count_times
from interleave.offline.readers.event_lines import of_detail
from interleave.offline.readers.event_log import EventLog
from interleave.offline.sql.tally import BulkTally
from interleave.statistics.tallies import add_counts

_decode = msgspec.json.Decoder(dict[str, float | None]).decode


def count_latency(tally: BulkTally) -> None:
    if not isinstance(tally.log, EventLog):
        return
    for code, text, searches in tally.db.stream(
        f"""SELECT code, times, count(*) FROM (
            SELECT code, {of_detail("milliseconds")} AS times FROM searches WHERE chosen
        ) AS timed WHERE times > '' GROUP BY ALL"""
    ):
        try:
            times = {name: round(ms) for name, ms in _decode(text).items() if ms is not None}
        except msgspec.DecodeError:
            tally.skips.add("the milliseconds are not a number for each ranker", searches, text)
        else:
            add_counts(tally.counts, count_times(tally.setups[code], times), searches)
