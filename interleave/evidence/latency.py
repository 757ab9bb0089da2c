"""How long the rankers take, as histograms in the tallies."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate

from interleave.evidence.events import Search
from interleave.evidence.kind import counted_name
from interleave.statistics.tallies import Counts, Tallies

TOOK = "took"
ALL_TOOK = "all_took"  # the time of the page's quickest ranker, where a page has several

# The buckets' upper ends, in milliseconds. They are round, as the limits that people set are.
_STEPS = (10, 12, 15, 20, 25, 30, 35, 40, 45, 50, 60, 70, 80, 90)
ENDS = (*range(1, 10), *(step * 10**power for power in range(5) for step in _STEPS))
_TOPICS = [f":{end}" for end in ENDS]

Histogram = dict[int, int]  # answers, by their bucket's upper end


def count_times(search: Search, milliseconds: Mapping[str, int]) -> Counts:
    counts: Counts = {}
    quickest = len(milliseconds) > 1 and _topic(min(milliseconds.values()))
    for name, took in milliseconds.items():
        if name in search.rankers:
            ranker = counted_name(search, name)
            counts[TOOK, ranker, "", _topic(took), ""] = 1
            if quickest:
                counts[ALL_TOOK, ranker, "", quickest, ""] = 1
    return counts


def histograms(tallies: Tallies, statistic: str = TOOK) -> dict[str, Histogram]:
    """Per ranker; an empty one for a ranker that was never timed."""
    found: dict[str, Histogram] = defaultdict(dict)
    for key, count in tallies.counts.items():
        if key[0] == statistic:
            _, ranker, _, topic, _ = key
            found[ranker][int(topic[1:])] = count
    return found


def quantile(histogram: Histogram, share: float) -> int | None:
    """The end of the bucket by which that share of the answers had come."""
    ends = sorted(histogram)
    so_far = list(accumulate(histogram[end] for end in ends))
    return ends[bisect_left(so_far, share * so_far[-1])] if ends else None


def slower_than(histogram: Histogram, limit: float) -> int:
    """The answers that surely took longer: those of the buckets that lie wholly above it."""
    last_within = ENDS[_bucket(int(limit))]
    return sum(count for end, count in histogram.items() if end > last_within)


def _bucket(milliseconds: int) -> int:
    return min(bisect_left(ENDS, milliseconds), len(ENDS) - 1)


def _topic(milliseconds: int) -> str:
    return _TOPICS[_bucket(milliseconds)]
